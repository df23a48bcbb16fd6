/** Each is `commands/<name>.ts`, which exports `command(): Command`. */
export const COMMANDS: Readonly<Record<string, string>> = {
  run: 'Send load and write a run folder (the default)',
  check: 'Examine a server and the settings of a run, without sending load',
  sim: 'Start a simulated inference server',
  calibrate: "Measure this host's timing error and the load that it can time",
  report: "Print a run's summary, even after a crash, and write its HTML",
  export: 'Print one row for each request of a run',
  compare: 'Compare runs, and say which differences exceed the noise',
  merge: 'Join the runs of several hosts into one',
  sweep: 'Run a list or range of settings',
  capacity: 'Find the highest load that meets the SLOs',
  tune: "Search a server's settings",
  vllm: "Run a command line of vLLM's or KubeAI's benchmark, as typed",
  'genai-perf': 'Run a command line of GenAI-Perf, as typed',
  k8s: 'Spread one run over Kubernetes pods',
};
