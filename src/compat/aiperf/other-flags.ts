/** The flags of `aiperf profile` that have no effect here, or are refused. */

import { ignored, type ToolFlag, unsupported } from '../flag-table.js';

/** `named('otel-', 'url port')` gives `--otel-url` and `--otel-port`. */
function named(prefix: string, endings: string): string[] {
  return endings.split(/\s+/).map((ending) => `--${prefix}${ending}`);
}

const IGNORED: readonly ToolFlag[] = [
  ...ignored(
    'loadgen is one process, whose threads --workers sets',
    '--workers-max, --max-workers <n>',
    '--record-processors, --record-processor-service-count <n>',
    '--zmq-host <host>',
    '--zmq-ipc-path <path>',
    '--zmq-dual-bind',
  ),
  ...ignored(
    'loadgen shows its own progress and messages',
    '--ui, --ui-type <name>',
    '--log-level <level>',
    '--stats-interval <s>',
    '--no-sweep-table',
    '--show-trace-timing',
  ),
  ...ignored(
    'a tokenizer is read from its tokenizer.json, and runs no code',
    '--tokenizer-trust-remote-code',
  ),
  ...ignored(
    'preflight waits until the server answers a request',
    '--wait-for-model-mode <mode>',
    '--wait-for-model-interval <s>',
  ),
  ...ignored(
    'a warm-up waits for all of its replies',
    '--warmup-grace-period <s>',
    '--agentic-warmup-grace-period <s>',
  ),
  ...ignored('synthetic text is common English words', '--prompt-corpus <name>'),
  ...ignored(
    'a dataset that runs out is reused, with a warning',
    '--allow-dataset-wrap',
    '--no-allow-dataset-wrap',
  ),
  ...ignored(
    'a WEKA pause is always the time between a reply and the next request',
    '--use-think-time-only',
  ),
  ...ignored(
    "the run folder holds the report, the replies and the server's metrics",
    '--auto-plot',
    '--no-auto-plot',
    '--plot-required',
    '--export-outputs-json',
    '--export-http-trace',
    '--server-metrics-formats <name...>',
  ),
];

const UNSUPPORTED: readonly ToolFlag[] = [
  ...unsupported("AIPerf's config files are not read", '-f, --config'),
  ...unsupported(
    '`loadgen capacity`, `sweep` and `tune` search settings',
    ...named('search-', 'space metric stat direction max-iterations initial-points random-seed'),
    ...named('search-', 'planner percentile-pooling sla sla-tier recipe style'),
    ...named('optuna-', 'sampler acquisition terminator'),
    ...named('degradation-', 'threshold metric-tag stat'),
    ...['isl-', 'osl-', 'concurrency-'].flatMap((prefix) => named(prefix, 'min max steps')),
    ...named('', 'ttft-sla-ms itl-sla-ms tpot-sla-ms e2e-sla-ms error-rate-sla isl-osl-pairs'),
    ...named('', 'slo-attainment-fraction bo-constraint-mode'),
    '--variant, --sweep-variant',
  ),
  ...unsupported(
    '`loadgen --repeat` and `loadgen compare` measure the noise between runs',
    ...named('', 'num-profile-runs profile-run-cooldown-seconds confidence-level'),
    ...named('convergence-', 'metric stat threshold mode'),
    ...['', 'no-'].flatMap((prefix) =>
      named(
        prefix,
        'profile-run-disable-warmup-after-first set-consistent-seed vary-seed-per-trial',
      ),
    ),
    '--parameter-sweep-mode',
  ),
  ...unsupported(
    '--stage gives a load that changes',
    '--concurrency-ramp-duration',
    '--request-rate-series',
  ),
  ...unsupported(
    'requests that wait for a first token have no cap of their own',
    ...['', 'warmup-'].flatMap((prefix) =>
      named(prefix, 'prefill-concurrency prefill-concurrency-ramp-duration'),
    ),
  ),
  ...unsupported(
    "a warm-up is a closed loop, or has the run's own load",
    ...named('warmup-', 'request-rate arrival-pattern'),
    ...named('warmup-', 'concurrency-ramp-duration request-rate-ramp-duration'),
    '--agentic-cache-warmup-duration',
  ),
  ...unsupported(
    'requests are not cancelled on purpose',
    ...named('request-cancellation-', 'rate delay'),
  ),
  ...unsupported(
    "a trace's lengths and prefixes are replayed as recorded",
    ...named('synthesis-', 'prefix-len-multiplier prefix-root-multiplier prompt-len-multiplier'),
    ...named('synthesis-', 'output-len-multiplier max-osl'),
  ),
  ...unsupported(
    'each session keeps its own times, whatever the others do',
    ...named('', 'system-idle-gap-cap-seconds max-idle-gap-cap-seconds burst-phase-starts'),
  ),
  ...unsupported(
    "Baseten's traces are not read",
    ...named(
      '',
      'trace-session-sample-ratio open-loop-replay no-open-loop-replay open-loop-strict',
    ),
    ...named('', 'omit-kv-hints force-min-tokens no-force-min-tokens'),
  ),
  ...unsupported('a public dataset is read whole', '--hf-subset', '--dataset-filter'),
  ...unsupported(
    'no marker is added; warm-ups and recycled sessions get fresh text',
    '--cache-bust',
  ),
  ...unsupported(
    'a system prompt is synthetic, or comes from the rows of a dataset',
    '--system-prompt',
    '--system-prompt-file',
  ),
  ...unsupported(
    'lengths leave out the chat template; --use-server-token-count reports them with it',
    '--apply-chat-template',
  ),
  ...unsupported(
    'video is not generated, though a dataset can hold it',
    '--video-batch-size, --batch-size-video',
    ...named('video-', 'duration fps width height synth-type format codec'),
    ...named('video-audio-', 'sample-rate num-channels codec depth'),
    '--download-video-content',
  ),
  ...unsupported(
    'every image is generated, and sent in full',
    '--image-source-sampling',
    '--uuid-and-strip',
  ),
  ...unsupported('the endpoint type decides it', '--request-content-type'),
  ...unsupported(
    'nothing is subtracted from a measured time',
    ...named('network-latency-', 'automatic mean ping-interval'),
  ),
  ...unsupported(
    'results are only written to files',
    ...named('', 'otel-url otel-resource-attributes stream gen-ai-provider api-port api-host'),
    ...named('mlflow-', 'tracking-uri experiment run-name tag parent-run-id artifact-glob'),
    ...named('wandb-', 'project entity run-name tag'),
  ),
  ...unsupported(
    'no accuracy benchmark is built in',
    ...named('accuracy-', 'benchmark tasks n-shots enable-cot no-enable-cot grader'),
    ...named('accuracy-', 'system-prompt verbose'),
  ),
];

export const OTHER_FLAGS: readonly ToolFlag[] = [...IGNORED, ...UNSUPPORTED];
