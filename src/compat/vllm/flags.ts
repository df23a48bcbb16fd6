import { ignored, supported, type ToolFlags, unsupported } from '../flag-table.js';
import { addedFlags } from '../native-flags.js';

export const VLLM_PORT = 8000;

export const SAMPLING_FIELDS = [
  'temperature',
  'top_p',
  'top_k',
  'min_p',
  'frequency_penalty',
  'presence_penalty',
  'repetition_penalty',
] as const;

export function flagOfField(field: string): string {
  return `--${field.replaceAll('_', '-')}`;
}

export const VLLM_FLAGS: ToolFlags = {
  Server: supported({
    '--backend <name>':
      "openai (default), vllm, openai-chat, openai-responses, openai-embeddings, vllm-rerank, tgi and so on; or any of loadgen's, or a template",
    '--base-url <url>': "the server's URL, in place of --host and --port",
    '--host <host>': { default: '127.0.0.1' },
    '--port <port>': { default: VLLM_PORT },
    '--endpoint <path>': "default: the back end's",
    '--model <name>':
      'the model, which also names the default tokenizer (default: the first that the server lists)',
    '--served-model-name <name>': 'the name to send, if it is not --model',
    '--lora-modules <name...>': 'send these names in place of the model',
    '--lora-assignment <rule>': 'random (default) or round-robin',
    '--header <name=value...>': 'for every request',
    '--request-id-prefix <text>': "send x-request-id; the ids are loadgen's, without the prefix",
    '--insecure': "do not verify the server's certificate",
    '--ready-check-timeout-sec <seconds>': 'wait this long for the server',
    '--profile': 'call /start_profile before the run and /stop_profile after it',
  }),
  'Request body': supported({
    '--ignore-eos': 'implied for random and timed_trace, with --dialect current',
    '--logprobs <n>': 'for completions',
    '--best-of <n>': 'for completions',
    '--extra-body <json>': 'fields merged into every body',
    ...Object.fromEntries(
      SAMPLING_FIELDS.map((field) => [`${flagOfField(field)} <value>`, `sent as ${field}`]),
    ),
  }),
  Load: supported({
    '--num-prompts <n>': { help: 'requests to send', default: 1000 },
    '--request-rate <per-second>': 'requests per second (default: inf, which is all at once)',
    '--burstiness <shape>': '1 is Poisson (default), less is burstier, and inf is even',
    '--max-concurrency <n>': 'cap on open requests',
    '--ramp-up-strategy <curve>': 'linear or exponential, by request',
    '--ramp-up-start-rps <per-second>': 'the rate of the first request',
    '--ramp-up-end-rps <per-second>': 'the rate of the last',
    '--num-warmups <n>': 'unmeasured requests before the run',
    '--seed <n>': { default: 0 },
  }),
  Prompts: supported({
    '--dataset-name <name>':
      'random, random-rerank, sharegpt, sonnet, custom, random-mm, custom_image, custom_audio, prefix_repetition, burstgpt, timed_trace, spec_bench or hf (default: random; sharegpt in the older dialects)',
    '--dataset-path <file>': 'the file of --dataset-name',
    '--dataset <file>': 'a ShareGPT file',
    '--tokenizer <id-or-path>': 'default: --model',
    '--skip-tokenizer-init': 'use no tokenizer',
    '--input-len <n>': 'for random and sonnet; wins over their own flags',
    '--output-len <n>': 'for any dataset with such a flag; wins over it',
    '--random-input-len <n>': { default: 1024 },
    '--random-output-len <n>': { default: 128 },
    '--random-batch-size <n>': 'texts in an embeddings or rerank request (default: 1)',
    '--no-reranker': 'for random-rerank on an embedding model',
    '--random-prefix-len <n>': 'added to the input (default: 0)',
    '--random-range-ratio <ratio>': 'current: 1-r to 1+r times a length; older: r to 1 times',
    '--random-mm-base-items-per-request <n>': { help: 'images', default: 1 },
    '--random-mm-num-mm-items-range-ratio <ratio>': { help: '1-r to 1+r times that', default: 0 },
    '--random-mm-limit-mm-per-prompt <json>': { default: '{"image": 255, "video": 1}' },
    '--random-mm-bucket-config <map>': {
      help: 'weights by (height, width, 1)',
      default: '{(256, 256, 1): 0.5, (720, 1280, 1): 0.5}',
    },
    '--sharegpt-output-len <n>': "default: the reply's length",
    '--max-conversations <n>': { help: "KubeAI's limit on expanded prompts", default: 1000 },
    '--sonnet-input-len <n>': { default: 550 },
    '--sonnet-output-len <n>': { default: 150 },
    '--sonnet-prefix-len <n>': { help: 'inside the input', default: 200 },
    '--custom-output-len <n>': { help: "-1 takes each row's output_tokens", default: 256 },
    '--spec-bench-output-len <n>': { default: 256 },
    '--spec-bench-category <name>': 'default: all',
    '--hf-output-len <n>': "default: the reply's length",
    '--prefix-repetition-prefix-len <n>': { default: 256 },
    '--prefix-repetition-suffix-len <n>': { default: 256 },
    '--prefix-repetition-num-prefixes <n>': { default: 10 },
    '--prefix-repetition-output-len <n>': { default: 128 },
    '--timed-trace-chunk-hash-size <n>': { default: 16 },
    '--timed-trace-sec-multiplier <factor>': { help: 'seconds in a unit of the trace', default: 1 },
    '--self-timed': 'send a timed_trace at its own times (default)',
    '--no-self-timed': 'send it at --request-rate',
    '--disable-shuffle': "keep the file's order",
    '--no-oversample': 'send no prompt twice, even if that makes fewer requests',
    '--skip-chat-template': 'send custom and spec_bench prompts to completions as they are',
  }),
  Results: supported({
    '--percentile-metrics <list>':
      'of ttft, tpot, itl, e2el, client_queue_time and e2el_including_client_queue (default: the first three)',
    '--metric-percentiles <list>': { default: 99 },
    '--goodput <name:ms...>': 'limits on ttft, tpot and e2el',
    '--save-result': 'write the result JSON',
    '--save-detailed': "with each request's timings and text",
    '--append-result': 'add it to the file as a line',
    '--result-dir <folder>': 'default: the current one',
    '--result-filename <name>': 'default: from the label, rate, model and time',
    '--label <text>': 'default: the back end',
    '--metadata <name=value...>': 'further fields of the result',
  }),
  'Added by loadgen': addedFlags(
    'current (vllm bench serve), legacy (benchmark_serving.py) or kubeai (default: inferred)',
  ),
  'Ignored or unsupported': [
    ...ignored(
      'progress goes to stderr, in plain lines when that is not a terminal',
      '--disable-tqdm',
    ),
    ...ignored(
      'a tokenizer is read from its tokenizer.json, and runs no code',
      '--tokenizer-mode <mode>',
      '--trust-remote-code',
    ),
    ...ignored('media is always sent as parts of a message', '--enable-multimodal-chat'),
    ...ignored(
      'files are always sent as data, and URLs as they are',
      '--custom-ensure-client-side-data',
    ),
    ...ignored('loadgen makes no video', '--random-mm-video-encode-fps <n>'),
    ...ignored("vLLM's benchmark does not send it either", '--use-beam-search'),
    ...ignored(
      '--dataset-path alone says which files are read',
      '--no-stream',
      '--hf-subset <name>',
      '--hf-split <name>',
      '--hf-name <name>',
    ),
    ...ignored(
      "a trace's fields are found by their usual names",
      ...['timestamp', 'input-length', 'output-length', 'hash-ids'].map(
        (field) => `--timed-trace-label-${field} <name>`,
      ),
    ),
    ...ignored(
      '`loadgen report` draws the run',
      '--plot-timeline',
      '--timeline-itl-thresholds <list>',
      '--plot-dataset-stats',
    ),
    ...unsupported(
      'a second stream of requests needs a mix of workloads in `loadgen run`',
      '--probe-request-rate',
    ),
    ...unsupported('a chat template is rendered with its defaults', '--chat-template-kwargs'),
    ...unsupported(
      'clips are not chosen by length',
      '--asr-max-audio-len-sec',
      '--asr-min-audio-len-sec',
    ),
    ...unsupported(
      'its dataset is not built in; save the prompts as JSONL for --dataset-name custom',
      '--blazedit-min-distance',
      '--blazedit-max-distance',
      '--bfcl-categories',
      '--speed-bench-dataset-subset',
      '--speed-bench-output-len',
      '--speed-bench-category',
    ),
  ],
};
