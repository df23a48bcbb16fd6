import { ignored, supported, type ToolFlags, unsupported } from '../flag-table.js';
import { addedFlags } from '../native-flags.js';

export const GENAI_PERF_FLAGS: ToolFlags = {
  Server: supported({
    '-m, --model <name...>': 'one or more',
    '--model-selection-strategy <rule>': 'round_robin (default) or random',
    '-u, --url <url>': 'default: localhost:8001 for Triton over gRPC, else localhost:8000',
    '--service-kind <kind>': 'triton or openai (default: what --endpoint-type implies)',
    '--endpoint-type <type>':
      'kserve (default), chat, multimodal, vision, completions, embeddings, rankings, generate or huggingface_generate',
    '--endpoint <path>': "default: the type's",
    '--backend <name>':
      "for Triton, tensorrtllm (default) or vllm; or any of loadgen's, or a template",
    '--streaming': 'without it there is no TTFT or ITL',
    '--server-metrics-url, --server-metrics-urls <url...>': 'Triton or DCGM pages, for GPU metrics',
    '-H, --header <name:value>': { help: 'repeatable', repeatable: true },
    '--extra-inputs <name:value>': {
      help: 'a body field, or a JSON object of them; repeatable',
      repeatable: true,
    },
  }),
  Load: supported({
    '--concurrency <n>': 'default: 1',
    '--request-rate <per-second>': 'evenly spaced',
    '--request-count, --num-requests <n>': 'default: twice the concurrency, and at least 10',
    '-p, --measurement-interval <ms>':
      'run three windows of this length instead (default: 10000 without a subcommand)',
    '-s, --stability-percentage <percent>': 'how far the windows may differ (default: 999)',
    '--warmup-request-count, --num-warmup-requests <n>': 'unmeasured requests before the run',
    '--fixed-schedule [true]': 'send a payload file at its own times, which is the default',
    '--num-sessions <n>': 'conversations to run',
    '--session-concurrency <n>': { help: 'how many at once', default: 1 },
    '--session-turns-mean <n>': { default: 1 },
    '--session-turns-stddev <n>': 'default: 0',
    '--session-turn-delay-mean <ms>': { default: 0 },
    '--session-turn-delay-stddev <ms>': { default: 0 },
    '--session-delay-ratio <factor>': 'multiplies the delays',
  }),
  Prompts: supported({
    '--num-dataset-entries, --num-prompts <n>': {
      help: 'prompts in a pool that is reused',
      default: 100,
    },
    '--synthetic-input-tokens-mean, --isl <n>': { default: 550 },
    '--synthetic-input-tokens-stddev <n>': 'default: 0',
    '--output-tokens-mean, --osl <n>': 'the output limit (default: none; 256 for tensorrtllm)',
    '--output-tokens-stddev <n>': 'default: 0',
    '--output-tokens-mean-deterministic': 'for Triton: generate up to the limit',
    '--num-prefix-prompts <n>': 'shared prefixes (default: 0)',
    '--prefix-prompt-length <n>': { default: 100 },
    '--input-file <file>': 'JSONL of text; payload:FILE is a timed trace',
    '--input-dataset <name>': 'only synthetic: no dataset is downloaded',
    '-b, --batch-size, --batch-size-text <n>': 'texts in a request for embeddings or rankings',
    '--tokenizer <id-or-path>': 'default: the model',
    '--tokenizer-revision <revision>': 'of a hub id',
    '--random-seed <n>': { default: 0 },
  }),
  'Images and audio': supported({
    '--image-width-mean <n>': 'default: no images; 100 for vision',
    '--image-width-stddev <n>': 'default: 0',
    '--image-height-mean <n>': 'as for the width',
    '--image-height-stddev <n>': 'default: 0',
    '--image-format <format>': 'png or jpeg (default)',
    '--batch-size-image <n>': { help: 'images in a request', default: 1 },
    '--audio-length-mean <seconds>': 'default: no audio',
    '--audio-length-stddev <seconds>': 'default: 0',
    '--audio-sample-rates <kHz...>': 'only one (default: 16)',
    '--audio-format <format>': 'only wav',
    '--audio-depths <bits...>': 'only 16',
    '--audio-num-channels <n>': 'only 1',
    '--batch-size-audio <n>': { help: '0 or 1', default: 1 },
  }),
  Results: supported({
    '--artifact-dir <folder>': { default: 'artifacts' },
    '--profile-export-file <name>': { default: 'profile_export.json' },
    '-g, --goodput <name:limit...>':
      'on request_latency, time_to_first_token, time_to_second_token, inter_token_latency (ms) or output_token_throughput_per_user',
    '--generate-plots': 'as HTML, under plots/',
    '-v, --verbose': "show preflight's requests and replies",
  }),
  analyze: supported({
    '--sweep-type <setting>':
      'concurrency (default), request_rate, input_sequence_length or num_dataset_entries',
    '--sweep-range <min:max[:step]>': 'powers of two without a step',
    '--sweep-list <a,b,c>': 'in place of a range',
    '--enable-checkpointing': 'keep finished points, so that the same command resumes',
    '--checkpoint-dir <folder>': 'implies it (default: checkpoint)',
  }),
  'Added by loadgen': addedFlags(
    "current (default), or legacy for release 24.10's columns and file names",
  ),
  'Ignored or unsupported': [
    ...ignored(
      'a tokenizer is read from its tokenizer.json, and runs no code',
      '--tokenizer-trust-remote-code',
    ),
    ...unsupported("the only gRPC service is Triton's", '--grpc-method'),
    ...unsupported("GenAI-Perf's config files are not read", '-f, --file', '--override-config'),
  ],
};
