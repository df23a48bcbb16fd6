/** What each command's help says before its flags. `docs/flags.md` derives from here too. */

export interface HelpPage {
  /** One sentence without its full stop. It is also the command's line in the list of commands. */
  readonly summary: string;
  /** Two or three command lines. */
  readonly examples: readonly string[];
  /** The flags that are listed first, in this order. */
  readonly mainFlags: readonly string[];
  /** Replaces the help of a flag that has a meaning of its own in this command. */
  readonly meanings?: Readonly<Record<string, string>>;
  /** A paragraph that follows the main flags. */
  readonly notes?: string;
}

const RUN_EXAMPLES = [
  'loadgen --rate 20 --duration 10s   # no --url: uses the built-in simulator',
  'loadgen --url localhost:8000 --rate 20 --duration 1m',
];

const MAIN_RUN_FLAGS = [
  '--url',
  '--model',
  '--rate',
  '--max-concurrency',
  '--duration',
  '--input-tokens',
  '--output-tokens',
  '--slo',
];

/** The page of `loadgen --help`. */
export const OVERVIEW: HelpPage = {
  summary: 'A load generator for LLM inference servers',
  examples: [...RUN_EXAMPLES, 'loadgen capacity --url localhost:8000 --slo ttft.p99=500ms'],
  mainFlags: MAIN_RUN_FLAGS,
};

function frontEndNotes(tool: string): string {
  return `A flag has the meaning that it has in ${tool}, unless its line says otherwise. Any other flag of loadgen run works here too, such as --slo, --out and --too-long.`;
}

/** Each is `commands/<name>.ts`. */
export const COMMAND_PAGES: Readonly<Record<string, HelpPage>> = {
  run: {
    summary: 'Send load to a server and report latency and throughput',
    examples: [
      ...RUN_EXAMPLES,
      'loadgen --url localhost:8000 --max-concurrency 32 --dataset chats.jsonl',
    ],
    mainFlags: [...MAIN_RUN_FLAGS, '--dataset', '--preset', '--out'],
    notes: 'This is the default command, so the word "run" is optional.',
  },
  check: {
    summary: "Check a server and a run's settings, without sending load",
    examples: [
      'loadgen check --url localhost:8000',
      'loadgen check --url localhost:8000 --dataset chats.jsonl --verbose',
    ],
    mainFlags: ['--url', '--model', '--backend', '--api-key', '--wait', '--verbose'],
    notes:
      'It takes the flags of a run, and makes the checks that precede that run. A few more requests then show whether the server streams, whether a proxy buffers it, and whether it truncates prompts or ignores the output limit. It exits with 0 if the run could start.',
  },
  capacity: {
    summary: 'Find the highest load that meets your SLOs',
    examples: [
      'loadgen capacity --url localhost:8000 --slo ttft.p99=500ms --slo errors=1%',
      'loadgen capacity --url localhost:8000 --slo ttft.p95=5s --search sessions \\\n  --preset coding-agent',
    ],
    mainFlags: [
      '--url',
      '--slo',
      '--search',
      '--budget',
      '--target-rate',
      '--duration',
      '--input-tokens',
      '--output-tokens',
      '--out',
    ],
    meanings: {
      '--slo':
        'a limit to meet in steady state, such as ttft.p99=500ms or errors=1%; required, repeatable',
      '--duration':
        'the length of a trial; those near the answer run up to nine times as long (default: 10s, or 60s for sessions)',
      '--out': "the search's folder: new, empty or its own (default: under loadgen-runs)",
    },
    notes:
      'The search sets the load of each trial, so it refuses --rate, --requests, --stage and the like. To resume a search that was stopped, run the same command again.',
  },
  sweep: {
    summary: 'Run every combination of several loads or settings',
    examples: [
      'loadgen sweep --url localhost:8000 --rate 5,10,20,40',
      'loadgen sweep --url localhost:8000 --max-concurrency 1..64 \\\n  --input-tokens 128,2048',
    ],
    mainFlags: [
      '--url',
      '--rate',
      '--max-concurrency',
      '--vary',
      '--duration',
      '--repeats',
      '--out',
    ],
    meanings: {
      '--rate':
        'requests per second, as a list (5,10,20) or a range that doubles (1..64), multiplies (1..100:x3) or adds (10..50:10)',
      '--max-concurrency': 'most requests open at once, as a list or a range',
      '--out': "the sweep's folder: new, empty or its own (default: under loadgen-runs)",
    },
    notes:
      'Most other amounts, such as --input-tokens, take a list or a range too. The report marks the knee of the curve of latency against throughput. To resume a sweep that was stopped, run the same command again.',
  },
  tune: {
    summary: "Search a server's settings for the best result under load",
    examples: [
      'loadgen tune examples/tune-vllm.yaml',
      'loadgen tune tune.yaml --out tuning --seed 1',
    ],
    mainFlags: ['--out', '--seed', '--cooldown'],
    notes:
      "The file gives the settings to try, how to apply them, the load, constraints and an objective: the most capacity or throughput, or the least latency or cost. docs/studies.md describes it. The server's original config is restored at the end. To resume a search that was stopped, run the same command again.",
  },
  compare: {
    summary: 'Compare runs, and say which differences exceed the noise',
    examples: [
      'loadgen compare before after',
      'loadgen compare before after --max-regression 5% --gate-on ttft.p99,errors',
      'loadgen compare l40s h100 --format html > chart.html',
    ],
    mainFlags: ['--max-regression', '--gate-on', '--strict', '--format'],
  },
  report: {
    summary: "Print a saved run's summary and write its HTML report",
    examples: ['loadgen report my-run', 'loadgen report my-run --junit result.xml'],
    mainFlags: ['--json', '--junit', '--markdown', '--verbose'],
    notes: 'It also rebuilds the summary of a run that crashed, from the requests that were saved.',
  },
  export: {
    summary: 'Print one row for each request of a saved run',
    examples: [
      'loadgen export my-run > requests.jsonl',
      'loadgen export my-run --format csv > requests.csv',
    ],
    mainFlags: ['--format'],
  },
  preset: {
    summary: 'List the built-in workloads, or print one as a config file',
    examples: [
      'loadgen preset',
      'loadgen preset coding-agent > agent.yaml',
      'loadgen --config agent.yaml --sessions 50',
    ],
    mainFlags: [],
  },
  sim: {
    summary: 'Start a simulated inference server, which needs no GPU',
    examples: [
      'loadgen sim --port 8000',
      'loadgen sim --ttft 200ms --itl 30ms',
      'loadgen sim --replicas 4 --router prefix-hash --fault http-429=5%',
    ],
    mainFlags: ['--port', '--host', '--model', '--ttft', '--itl', '--replicas', '--fault'],
    meanings: {
      '--ttft': 'a fixed time to the first token, in place of simulated batching (default: 0)',
      '--itl': 'a fixed gap between tokens, in place of simulated batching (default: 0)',
    },
  },
  calibrate: {
    summary: 'Measure how much load this host can time accurately',
    examples: [
      'loadgen calibrate --rate 200 --output-tokens 128 --itl 60ms',
      'loadgen calibrate --config run.yaml',
    ],
    mainFlags: ['--rate', '--output-tokens', '--itl', '--max-error', '--config', '--url'],
    notes:
      "Describe the load that you plan to send. It goes to a simulator whose timing is known, never to your server. A run's other flags are accepted and reported as unused, so you can paste its command line.",
  },
  k8s: {
    summary: 'Send the load of one run from several Kubernetes pods',
    examples: [
      'loadgen k8s run --pods 4 --image IMAGE --url vllm:8000 --rate 2000',
      'loadgen k8s render --pods 1 --image IMAGE --url vllm:8000 > job.yaml',
    ],
    mainFlags: [],
    notes: 'loadgen sweep and loadgen capacity take --pods and --image too.',
  },
  merge: {
    summary: 'Join the runs of hosts that each sent a part of one load',
    examples: [
      'loadgen --config run.yaml --seed 1 --start-at TIME --shard 0/2 --out a',
      'loadgen --config run.yaml --seed 1 --start-at TIME --shard 1/2 --out b',
      'loadgen merge a b --out all',
    ],
    mainFlags: ['--out'],
  },
  vllm: {
    summary: "Run a command line written for vLLM's or KubeAI's benchmark",
    examples: [
      'loadgen vllm bench serve --model MODEL --request-rate 20 --num-prompts 500',
      'loadgen vllm bench serve --model MODEL --request-rate 20 --print-command',
    ],
    mainFlags: [
      '--base-url',
      '--model',
      '--backend',
      '--request-rate',
      '--max-concurrency',
      '--num-prompts',
      '--dataset-name',
      '--save-result',
      '--print-command',
    ],
    notes: frontEndNotes("vLLM's benchmark"),
  },
  'genai-perf': {
    summary: 'Run a command line written for GenAI-Perf',
    examples: [
      'loadgen genai-perf profile -m MODEL --endpoint-type chat --streaming',
      'loadgen genai-perf profile -m MODEL --concurrency 8 --print-command',
    ],
    mainFlags: [
      '--url',
      '--model',
      '--endpoint-type',
      '--streaming',
      '--concurrency',
      '--request-rate',
      '--request-count',
      '--print-command',
    ],
    notes: frontEndNotes('GenAI-Perf'),
  },
  aiperf: {
    summary: 'Run a command line written for AIPerf',
    examples: [
      'loadgen aiperf profile -m MODEL --streaming --concurrency 8 --request-count 80',
      'loadgen aiperf profile -m MODEL --request-rate 20 --print-command',
    ],
    mainFlags: [
      '--url',
      '--model',
      '--streaming',
      '--concurrency',
      '--request-rate',
      '--request-count',
      '--endpoint-type',
      '--print-command',
    ],
    notes: frontEndNotes('AIPerf'),
  },
  sglang: {
    summary: "Run a command line written for SGLang's serving benchmark",
    examples: [
      'loadgen sglang bench_serving --dataset-name random --request-rate 20',
      'loadgen sglang bench_serving --dataset-name random --print-command',
    ],
    mainFlags: [
      '--base-url',
      '--backend',
      '--request-rate',
      '--max-concurrency',
      '--num-prompts',
      '--dataset-name',
      '--print-command',
    ],
    notes: frontEndNotes("SGLang's benchmark"),
  },
};

/** By their names after `loadgen`. */
export const SUBCOMMAND_PAGES: Readonly<Record<string, HelpPage>> = {
  'k8s run': {
    summary: 'Run the load as a Job, fetch the result and remove the Job',
    examples: [
      'loadgen k8s run --pods 4 --image IMAGE --url vllm:8000 --rate 2000',
      'loadgen k8s run --pods 4 --image IMAGE --namespace bench --config run.yaml',
    ],
    mainFlags: [
      '--pods',
      '--image',
      '--url',
      '--rate',
      '--duration',
      '--namespace',
      '--cpu',
      '--out',
    ],
    notes: 'It needs kubectl. The pods share the load, so --rate is the total of all of them.',
  },
  'k8s render': {
    summary: 'Print the manifests of a Job, for kubectl apply or GitOps',
    examples: [
      'loadgen k8s render --pods 1 --image IMAGE --url vllm:8000 > job.yaml',
      'loadgen k8s render --pods 4 --image IMAGE --url vllm:8000 --rate 2000 \\\n  --results-claim results > job.yaml',
    ],
    mainFlags: [
      '--pods',
      '--image',
      '--url',
      '--rate',
      '--results-claim',
      '--data-claim',
      '--secret',
    ],
  },
  'k8s fetch': {
    summary: 'Finish an interrupted k8s run: fetch the result and remove the Job',
    examples: ['loadgen k8s fetch JOB', 'loadgen k8s fetch JOB --namespace bench --out my-run'],
    mainFlags: ['--out', '--namespace', '--kube-context'],
  },
  'k8s pod': {
    summary: "Run as one pod of a Job, as loadgen's manifests do",
    examples: [
      'loadgen k8s pod --pods 4 --url vllm:8000 --rate 2000',
      'loadgen k8s pod --pods 4 --url vllm:8000 --rate 2000 --keep 1h',
    ],
    mainFlags: ['--pods'],
    notes: 'It works only inside such a Job. To start one, use loadgen k8s run.',
  },
};

/** Shown by each command that takes the flags of a run. */
export const VALUE_FORMS: Readonly<Record<string, string>> = {
  duration: '500ms, 30s, 5m or 1h; a bare number is seconds',
  share: '5% or 0.05',
  distribution: 'one value, uniform:MIN:MAX, normal:MEAN:SD, lognormal:MEAN:SD or exponential:MEAN',
};
