/** Every option of a run. `CONTRIBUTING.md` shows how to add one. */

import { MAX_BATCH_SIZE } from '../core/batch.js';
import { BODY_STYLES } from '../core/dialect.js';
import type { JsonObject } from '../core/json.js';
import { mapStrings } from '../core/json.js';
import { MEDIA_LIMITS } from '../core/media.js';
import { CONNECTION_REUSES, type Target, TIMESTAMP_CHOICES } from '../core/plan.js';
import { REDACTED } from '../core/secrets.js';
import { endpointUrl } from '../core/url.js';
import { withoutUrlSecrets } from '../core/withhold.js';
import { FIELD_ROLES } from '../core/workload.js';
import type { OptionSpec, OptionTable } from '../io/flags.js';
import {
  integerIn,
  oneOf,
  readDurationMs,
  readDurationOrZeroMs,
  readInstantMs,
  readJsonObject,
  readPositive,
  readShare,
  readSwitch,
  readText,
  readTimerMs,
} from '../io/values.js';
import { MAX_TOKENS, MAX_TURNS } from '../workload/sessions/script.js';
import { SESSION_LIMITS } from '../workload/sessions/validate.js';
import { AGENT_LIMITS } from '../workload/synthetic/toolset.js';
import {
  readBurstiness,
  readCap,
  readOnOff,
  readRate,
  readShard,
  readStage,
} from './parsers/load.js';
import { readAudioSeconds, readImageSize } from './parsers/media.js';
import {
  readCheckShare,
  readGoodput,
  readLabel,
  readMetricsUrl,
  readScrapeInterval,
  readSlo,
} from './parsers/results.js';
import {
  readApiKey,
  readHeaderName,
  readHeaders,
  readModel,
  readSessionHeader,
} from './parsers/server.js';
import { readProxy } from './parsers/urls.js';
import {
  countsUpTo,
  PRESET_NAMES,
  readDatasetField,
  readDatasetFilter,
  readDatasetPath,
  readMix,
  readModelChoice,
  readPrefixChoice,
  readShareRange,
  readThinkTime,
  readTraceWindow,
} from './parsers/workload.js';

export interface RunOption extends OptionSpec {
  /** Its type in the library. Without one it takes a number or text, or texts if it is repeatable. */
  readonly type?: 'text' | 'switch' | 'headers' | 'json' | 'instant' | 'mix';
  /** For a value that may contain a secret: what is printed and stored in its place. */
  readonly publicPart?: (target: Target, given: JsonObject) => unknown;
  /** It names a file, which is looked for beside a config file, and copied to pods. */
  readonly path?: true;
  /** An entry of `workloads` may have its own. */
  readonly perWorkload?: true;
  /** In a sweep, a comma or `..` in its value is a list. Higher ranks vary faster. */
  readonly axisRank?: number;
  /** A study may not give it several values. */
  readonly varies?: false;
  /** It changes neither what is sent nor how it is judged, so a resumed study may alter it. */
  readonly inIdentity?: false;
  /** It differs between hosts or repeats of one run, so the saved command leaves it out. */
  readonly perHost?: true;
}

const MOST_WORKERS = 256;

export const SERVER_OPTIONS = {
  url: {
    usage: '--url <url>',
    help: 'the server: host:port, a base URL or a full route; repeat it for replicas (default: the built-in simulator)',
    parse: readText,
    repeatable: true,
    env: 'LOADGEN_URL',
    publicPart: ({ endpoints }, given) =>
      endpoints.map((url) =>
        endpointUrl(given.endpoint === undefined ? url : { ...url, route: null }),
      ),
  },
  backend: {
    usage: '--backend <name>',
    help: "the server's API, such as openai-completions, anthropic or triton, or the path of a template or module (default: implied by the route, else openai-chat)",
    type: 'text',
    parse: readText,
    path: true,
    // A grpc:// scheme implies this back end, and the saved URL has lost it.
    publicPart: ({ backend }, given) => (backend === 'triton-grpc' ? backend : given.backend),
  },
  model: {
    usage: '--model <name[=weight]>',
    help: "the model to request; repeat it for a mix (default: the server's only base model)",
    parse: readModel,
    repeatable: true,
    perWorkload: true,
  },
  simulate: {
    usage: '--simulate',
    help: 'use the built-in simulator, even with --model or --slo',
    type: 'switch',
    parse: readSwitch,
    default: false,
    varies: false,
  },
  endpoint: {
    usage: '--endpoint <path>',
    help: "the path to request under --url, if it is not the back end's usual one",
    type: 'text',
    parse: readText,
    publicPart: ({ endpoints }, given) => given.endpoint && (endpoints[0]?.route ?? undefined),
  },
  apiKey: {
    usage: '--api-key <key>',
    help: "the server's API key, which is never printed or stored",
    type: 'text',
    parse: readApiKey,
    env: 'OPENAI_API_KEY',
    secret: true,
    perWorkload: true,
  },
  header: {
    usage: '--header <name:value>',
    help: 'a request header; repeatable; values are never printed or stored',
    type: 'headers',
    parse: readHeaders,
    repeatable: true,
    publicPart: ({ headerNames }) => headerNames.map((name) => `${name}: ${REDACTED}`),
    varies: false,
    perWorkload: true,
  },
  extraBody: {
    usage: '--extra-body <json>',
    help: 'fields to add to every request body; null removes a field',
    type: 'json',
    parse: readJsonObject,
    publicPart: ({ extraBody }, given) => given.extraBody && extraBody,
    perWorkload: true,
  },
  bodyStyle: {
    usage: '--body-style <tool>',
    help: 'write OpenAI request bodies as another benchmark does: vllm, genai-perf, aiperf or sglang',
    type: 'text',
    parse: oneOf(BODY_STYLES),
  },
  stream: {
    usage: '--no-stream',
    help: 'ask for replies without streaming, so TTFT and ITL are not measured',
    type: 'switch',
    parse: readSwitch,
    default: true,
  },
  ignoreEos: {
    usage: '--ignore-eos',
    help: 'ask the server to generate up to the output limit (default: on, if the server supports it)',
    negation: 'let replies end where the model ends them',
    type: 'switch',
    parse: readSwitch,
  },
  requestIdHeader: {
    usage: '--request-id-header <name>',
    help: "send <conversation>-<turn> in this header, to join results with the server's log",
    type: 'text',
    parse: readHeaderName,
  },
  caFile: {
    usage: '--ca-file <pem>',
    help: "trust these certificates, in place of the system's",
    type: 'text',
    parse: readText,
    path: true,
    inIdentity: false,
  },
  insecure: {
    usage: '--insecure',
    help: "do not verify the server's certificate",
    type: 'switch',
    parse: readSwitch,
    default: false,
    inIdentity: false,
  },
  proxy: {
    usage: '--proxy <url>',
    help: 'go through this HTTP proxy; HTTP_PROXY and the like are never used for load',
    type: 'text',
    parse: readProxy,
    publicPart: ({ proxy }) => proxy ?? undefined,
    varies: false,
  },
  connectTimeout: {
    usage: '--connect-timeout <duration>',
    help: 'time limit for opening a connection',
    parse: readTimerMs,
    default: '10s',
  },
  connectionReuse: {
    usage: '--connection-reuse <mode>',
    help: 'pooled reuses connections; never opens a new one for each request',
    type: 'text',
    parse: oneOf(CONNECTION_REUSES),
    default: 'pooled',
  },
} as const satisfies OptionTable<RunOption>;

export const LOAD_OPTIONS = {
  rate: {
    usage: '--rate <per-second>',
    help: 'requests per second, sent however slow the server is (an open loop)',
    parse: readRate,
    axisRank: 16,
    perWorkload: true,
  },
  conversationRate: {
    usage: '--conversation-rate <per-second>',
    help: 'new conversations per second, in place of --rate',
    parse: readRate,
    axisRank: 15,
  },
  arrival: {
    usage: '--arrival <process>',
    help: 'how arrivals are spaced: poisson, gamma or constant (default: poisson)',
    type: 'text',
    parse: oneOf(['poisson', 'gamma', 'constant']),
  },
  burstiness: {
    usage: '--burstiness <shape>',
    help: 'the shape of gamma arrivals: 1 is Poisson, and less is burstier; implies --arrival gamma',
    parse: readBurstiness,
    axisRank: 9,
  },
  exactRate: {
    usage: '--exact-rate',
    help: 'scale the random gaps so that the mean rate over --requests is exactly --rate',
    type: 'switch',
    parse: readSwitch,
    default: false,
  },
  maxConcurrency: {
    usage: '--max-concurrency <n>',
    help: 'most requests open at once; without a rate, keep this many open (default: no limit, or 1 without a rate)',
    parse: readCap,
    axisRank: 14,
  },
  maxConversations: {
    usage: '--max-conversations <n>',
    help: 'most conversations open at once',
    parse: readCap,
    axisRank: 13,
  },
  sessions: {
    usage: '--sessions <n>',
    help: 'keep this many sessions open, starting a new one when one ends; implies --multi-turn',
    parse: readCap,
    axisRank: 12,
  },
  userRate: {
    usage: '--user-rate <per-second>',
    help: "pace --sessions to this total rate: each user's requests are sessions/rate seconds apart",
    parse: readRate,
    axisRank: 17,
  },
  sessionRamp: {
    usage: '--session-ramp <duration>',
    help: 'start the first --sessions evenly over this time, and not all at once',
    parse: readDurationMs,
  },
  sessionCount: {
    usage: '--session-count <n>',
    help: 'start this many sessions, and let them finish; implies --multi-turn',
    parse: integerIn(1),
  },
  requests: {
    usage: '--requests <n>',
    help: 'send this many requests',
    parse: integerIn(1),
    axisRank: 10,
  },
  duration: {
    usage: '--duration <duration>',
    help: 'send for this long (default: 30s, or to the end of a trace)',
    parse: readDurationMs,
    axisRank: 11,
  },
  stage: {
    usage: '--stage <duration:load>',
    help: 'a period with its own load and result, repeatable: 30s:100, a ramp as 2m:10..200 or 2m:10..200,curve=exponential, or 30s:concurrency=8',
    parse: readStage,
    repeatable: true,
    perWorkload: true,
  },
  onOff: {
    usage: '--on-off <on:off>',
    help: 'arrive at --rate in bursts, such as 5s:25s',
    type: 'text',
    parse: readOnOff,
  },
  warmup: {
    usage: '--warmup <duration>',
    help: 'send load for this long before measuring',
    parse: readDurationOrZeroMs,
    default: 0,
  },
  timeout: {
    usage: '--timeout <duration>',
    help: 'time limit for a whole request',
    parse: readTimerMs,
    default: '10m',
  },
  drain: {
    usage: '--drain <duration>',
    help: 'how long to wait for queued and open requests after the last arrival (default: --timeout, and then until open requests end)',
    parse: readDurationOrZeroMs,
  },
  maxErrorRate: {
    usage: '--max-error-rate <share>',
    help: 'stop early once this share of requests has failed, such as 20%',
    parse: readShare,
  },
} as const satisfies OptionTable<RunOption>;

const PROMPT_OPTIONS = {
  preset: {
    usage: '--preset <name>',
    help: `a built-in workload, which other flags override: ${PRESET_NAMES.join(', ')}`,
    type: 'text',
    parse: oneOf(PRESET_NAMES),
    perWorkload: true,
  },
  inputTokens: {
    usage: '--input-tokens <length>',
    help: 'prompt length in tokens, or a distribution such as uniform:100:900 (default: 512)',
    parse: countsUpTo(MAX_TOKENS),
    perWorkload: true,
    axisRank: 1,
  },
  outputTokens: {
    usage: '--output-tokens <length>',
    help: "reply length in tokens, or a distribution (default: the dataset's, else 128)",
    parse: countsUpTo(MAX_TOKENS),
    perWorkload: true,
    axisRank: 2,
  },
  batchSize: {
    usage: '--batch-size <n>',
    help: 'inputs per embeddings request or documents per rerank request, or a distribution; --input-tokens is the length of each (default: 1, or 10 documents)',
    parse: countsUpTo(MAX_BATCH_SIZE),
    perWorkload: true,
    axisRank: 2,
  },
  queryTokens: {
    usage: '--query-tokens <length>',
    help: "tokens in a rerank request's synthetic query, or a distribution (default: 32)",
    parse: countsUpTo(MAX_TOKENS),
    perWorkload: true,
  },
  tokenizer: {
    usage: '--tokenizer <id-or-path>',
    help: 'a Hugging Face model id, a folder or a tokenizer.json, for exact prompt lengths',
    type: 'text',
    parse: readText,
    path: true,
  },
  prefixTokens: {
    usage: '--prefix-tokens <n>',
    help: 'put a shared prefix of this many tokens before prompts, to exercise a prefix cache',
    parse: integerIn(0, MAX_TOKENS),
    perWorkload: true,
    axisRank: 3,
  },
  prefixCount: {
    usage: '--prefix-count <n>',
    help: 'how many different prefixes there are',
    parse: integerIn(1),
    default: 1,
    perWorkload: true,
    axisRank: 4,
  },
  prefixChoice: {
    usage: '--prefix-choice <rule>',
    help: 'how a conversation gets its prefix: random, zipf[:EXPONENT], or ordered:N or shuffled:N to use each N times',
    type: 'text',
    parse: readPrefixChoice,
    default: 'random',
    perWorkload: true,
  },
  prefixShare: {
    usage: '--prefix-share <share>',
    help: 'the share of conversations that have a prefix',
    parse: readShare,
    default: '100%',
    perWorkload: true,
    axisRank: 5,
  },
  systemTokens: {
    usage: '--system-tokens <n>',
    help: 'begin every synthetic conversation with the same system message of this many tokens',
    parse: integerIn(1, MAX_TOKENS),
    perWorkload: true,
  },
  userContextTokens: {
    usage: '--user-context-tokens <n>',
    help: 'begin each synthetic conversation with a message of its own of this many tokens',
    parse: integerIn(1, MAX_TOKENS),
    perWorkload: true,
  },
  promptPool: {
    usage: '--prompt-pool <n>',
    help: 'send only this many different prompts, over and over',
    parse: integerIn(1),
    perWorkload: true,
    axisRank: 6,
  },
  modelChoice: {
    usage: '--model-choice <rule>',
    help: 'how a conversation gets its model: round-robin, random or zipf[:EXPONENT]',
    type: 'text',
    parse: readModelChoice,
    default: 'round-robin',
  },
  tooLong: {
    usage: '--too-long <action>',
    help: 'what to do with prompts that do not fit the context window: refuse to run, or drop, cut or send them',
    type: 'text',
    parse: oneOf(['refuse', 'drop', 'cut', 'send']),
    default: 'refuse',
    perWorkload: true,
  },
  contextLimit: {
    usage: '--context-limit <tokens>',
    help: "the context window that prompts must fit (default: the server's)",
    parse: integerIn(1),
    perWorkload: true,
  },
} as const satisfies OptionTable<RunOption>;

const MEDIA_OPTIONS = {
  images: {
    usage: '--images <count>',
    help: 'synthetic images per prompt, or a distribution (default: 1 if another image flag is given)',
    parse: countsUpTo(MEDIA_LIMITS.imagesPerMessage, 0),
    perWorkload: true,
    axisRank: 2.1,
  },
  imageSize: {
    usage: '--image-size <WxH[=weight]>',
    help: 'image size in pixels, such as 1280x720, uniform:256x256:1024x1024 or normal:1024x768:64x48; repeat it for a mix',
    parse: readImageSize,
    default: '1024x1024',
    repeatable: true,
    perWorkload: true,
  },
  imageFormat: {
    usage: '--image-format <format>',
    help: 'jpeg or png',
    type: 'text',
    parse: oneOf(['jpeg', 'png']),
    default: 'jpeg',
    perWorkload: true,
  },
  imagePool: {
    usage: '--image-pool <n>',
    help: "send only this many different images, which a server's cache can then serve",
    parse: integerIn(1),
    perWorkload: true,
    axisRank: 2.2,
  },
  audioSeconds: {
    usage: '--audio-seconds <length>',
    help: 'seconds of synthetic audio per prompt, or a distribution (default: 10 for transcriptions)',
    parse: readAudioSeconds,
    perWorkload: true,
    axisRank: 2.3,
  },
  audioSampleRate: {
    usage: '--audio-sample-rate <n>',
    help: 'the sample rate of synthetic audio, in Hz',
    parse: integerIn(8000, 192_000),
    default: 16_000,
    perWorkload: true,
  },
  datasetMedia: {
    usage: '--no-dataset-media',
    help: "send a dataset's text without its images, audio and video",
    type: 'switch',
    parse: readSwitch,
    default: true,
    perWorkload: true,
  },
  allowOutsidePaths: {
    usage: '--allow-outside-paths',
    help: 'send files that a dataset names outside its own folder',
    type: 'switch',
    parse: readSwitch,
    default: false,
    perWorkload: true,
  },
} as const satisfies OptionTable<RunOption>;

const CONVERSATION_OPTIONS = {
  multiTurn: {
    usage: '--multi-turn',
    help: 'send whole conversations, each turn with its history',
    negation: 'send each row of a Mooncake or Bailian trace on its own, not in sessions',
    type: 'switch',
    parse: readSwitch,
    perWorkload: true,
  },
  turns: {
    usage: '--turns <count>',
    help: "turns per conversation, or a distribution; implies --multi-turn (default: the dataset's, else 4)",
    parse: countsUpTo(MAX_TURNS),
    perWorkload: true,
    axisRank: 7,
  },
  thinkTime: {
    usage: '--think-time <duration>',
    help: 'the pause between a reply and the next turn, or a distribution such as exponential:3s',
    parse: readThinkTime,
    default: 0,
    perWorkload: true,
    axisRank: 8,
  },
  maxPause: {
    usage: '--max-pause <duration>',
    help: 'shorten any longer pause within a session to this',
    parse: readDurationOrZeroMs,
    perWorkload: true,
  },
  sessionStart: {
    usage: '--session-start <range>',
    help: 'start sessions part-way through their requests, such as 25%..75%; with --sessions, only the first ones',
    type: 'text',
    parse: readShareRange,
    perWorkload: true,
  },
  history: {
    usage: '--history <replies>',
    help: "which replies go into later turns: live uses the server's; scripted makes the requests of repeated runs identical",
    type: 'text',
    parse: oneOf(['live', 'scripted']),
    default: 'live',
    perWorkload: true,
  },
  sessionHeader: {
    usage: '--session-header <name>',
    help: "send each conversation's id in this header, for sticky routing",
    type: 'text',
    parse: readSessionHeader,
    perWorkload: true,
  },
} as const satisfies OptionTable<RunOption>;

/** Any of these makes a workload one of agents. */
export const AGENT_OPTIONS = {
  tools: {
    usage: '--tools <n>',
    help: 'tool definitions per request; any flag of this group turns on synthetic agent sessions',
    parse: integerIn(1, AGENT_LIMITS.tools),
    default: 8,
    perWorkload: true,
    axisRank: 7.1,
  },
  toolTokens: {
    usage: '--tool-tokens <length>',
    help: "tokens in each tool's description, or a distribution",
    parse: countsUpTo(AGENT_LIMITS.toolTokens),
    default: 100,
    perWorkload: true,
    axisRank: 7.1,
  },
  toolRounds: {
    usage: '--tool-rounds <count>',
    help: 'rounds of tool calls before each answer, or a distribution',
    parse: countsUpTo(AGENT_LIMITS.rounds, 0),
    default: 4,
    perWorkload: true,
    axisRank: 7.2,
  },
  toolCalls: {
    usage: '--tool-calls <count>',
    help: 'parallel tool calls per round, or a distribution',
    parse: countsUpTo(AGENT_LIMITS.calls),
    default: 1,
    perWorkload: true,
    axisRank: 7.3,
  },
  toolResultTokens: {
    usage: '--tool-result-tokens <length>',
    help: "tokens in each tool call's result, or a distribution",
    parse: countsUpTo(MAX_TOKENS),
    default: 500,
    perWorkload: true,
    axisRank: 7.4,
  },
  toolDelay: {
    usage: '--tool-delay <duration>',
    help: 'how long each tool call takes, or a distribution',
    parse: readThinkTime,
    default: '1s',
    perWorkload: true,
    axisRank: 7.5,
  },
  subagents: {
    usage: '--subagents <count>',
    help: 'parallel sub-agents in a round that starts any (default: none)',
    parse: countsUpTo(AGENT_LIMITS.calls, 0),
    perWorkload: true,
    axisRank: 7.6,
  },
  subagentShare: {
    usage: '--subagent-share <share>',
    help: 'the share of rounds that start sub-agents',
    parse: readShare,
    default: '10%',
    perWorkload: true,
    axisRank: 7.7,
  },
  subagentDepth: {
    usage: '--subagent-depth <n>',
    help: 'levels of sub-agents below the main agent',
    parse: integerIn(1, SESSION_LIMITS.depth),
    default: 1,
    perWorkload: true,
    axisRank: 7.7,
  },
  compactAt: {
    usage: '--compact-at <length>',
    help: "replace an agent's history with a summary when its context reaches this many tokens (default: never)",
    parse: countsUpTo(MAX_TOKENS),
    perWorkload: true,
    axisRank: 7.8,
  },
  compactTo: {
    usage: '--compact-to <length>',
    help: 'tokens in the summary that --compact-at makes',
    parse: countsUpTo(MAX_TOKENS),
    default: 2000,
    perWorkload: true,
    axisRank: 7.9,
  },
} as const satisfies OptionTable<RunOption>;

const DATASET_OPTIONS = {
  dataset: {
    usage: '--dataset <path>',
    help: 'prompts, conversations, a timed trace or recorded sessions: a file or a folder of JSON, JSONL, CSV, Parquet or text, gzipped or not, or hf://OWNER/NAME[@REVISION][/PATH]',
    type: 'text',
    parse: readDatasetPath,
    path: true,
    perWorkload: true,
  },
  datasetColumn: {
    usage: '--dataset-column <name>',
    help: 'the column or field that holds the prompt (default: guessed)',
    type: 'text',
    parse: readText,
    perWorkload: true,
  },
  datasetField: {
    usage: '--dataset-field <role=path>',
    help: `which field of a row holds what, such as time=meta.start; repeatable. Roles: ${FIELD_ROLES.join(', ')}`,
    parse: readDatasetField,
    repeatable: true,
    perWorkload: true,
  },
  verbatim: {
    usage: '--verbatim',
    help: "send each row's request body unchanged, at its time if it has one",
    type: 'switch',
    parse: readSwitch,
    default: false,
    perWorkload: true,
  },
  datasetEncoding: {
    usage: '--dataset-encoding <name>',
    help: "the encoding of the dataset's text, such as shift_jis or windows-1251 (default: detected)",
    type: 'text',
    parse: readText,
    perWorkload: true,
  },
  datasetOrder: {
    usage: '--dataset-order <order>',
    help: 'the order of rows: shuffled or file',
    type: 'text',
    parse: oneOf(['shuffled', 'file']),
    default: 'shuffled',
    perWorkload: true,
  },
  datasetFilter: {
    usage: '--dataset-filter <range>',
    help: 'keep only rows whose input, output or total tokens, or turns, are in a range, such as input=4..1024; repeatable',
    parse: readDatasetFilter,
    repeatable: true,
    perWorkload: true,
  },
  traceSpeed: {
    usage: '--trace-speed <factor>',
    help: 'replay a trace this many times as fast; it also turns on replay for any dataset whose rows have times',
    parse: readPositive,
    default: 1,
    perWorkload: true,
    axisRank: 12,
  },
  traceWindow: {
    usage: '--trace-window <range>',
    help: 'replay only a part of a trace, such as 10m..25m',
    type: 'text',
    parse: readTraceWindow,
    perWorkload: true,
  },
  traceUnit: {
    usage: '--trace-unit <unit>',
    help: "the unit of the trace's times: s, ms, us or ns (default: detected)",
    type: 'text',
    parse: oneOf(['s', 'ms', 'us', 'ns']),
    perWorkload: true,
  },
  traceBlockTokens: {
    usage: '--trace-block-tokens <n>',
    help: "tokens per block of a trace's hash ids",
    parse: integerIn(1, MAX_TOKENS),
    default: 512,
    perWorkload: true,
  },
  traceTimes: {
    usage: '--no-trace-times',
    help: "use a trace's lengths, but not its times",
    type: 'switch',
    parse: readSwitch,
    default: true,
    perWorkload: true,
  },
} as const satisfies OptionTable<RunOption>;

const RESULT_OPTIONS = {
  out: {
    usage: '--out <folder>',
    help: 'the folder for the results, new or empty (default: loadgen-runs/<time>)',
    type: 'text',
    parse: readText,
    varies: false,
    inIdentity: false,
    perHost: true,
  },
  slo: {
    usage: '--slo <limit>',
    help: "a limit to meet, such as ttft.p99=500ms, errors=1% or 'output_tokens_per_s>=1000'; a miss exits with 3; repeatable",
    parse: readSlo,
    repeatable: true,
    varies: false,
    perWorkload: true,
  },
  strict: {
    usage: '--strict',
    help: 'exit with 4 if the result is inconclusive: loadgen could not keep up, the run ended early, or samples are too few',
    type: 'switch',
    parse: readSwitch,
    default: false,
    varies: false,
    inIdentity: false,
  },
  goodput: {
    usage: '--goodput <limit>',
    help: 'count a request as good only within this limit, such as ttft=500ms, tpot=50ms or e2e=10s; repeatable',
    parse: readGoodput,
    repeatable: true,
  },
  checkAnswers: {
    usage: '--check-answers',
    help: 'add requests with known answers, and check the replies; --slo wrong_answers=0% fails the run on a wrong one',
    type: 'switch',
    parse: readSwitch,
    default: false,
  },
  checkShare: {
    usage: '--check-share <share>',
    help: 'the requests that --check-answers adds, as a share of the load (default: 5%, or up to 25% in a short run)',
    parse: readCheckShare,
  },
  serverMetrics: {
    usage: '--server-metrics <url>',
    help: 'a Prometheus page to scrape, or a path on each --url, such as /metrics; repeatable',
    parse: readMetricsUrl,
    repeatable: true,
    publicPart: (_, { serverMetrics }) => mapStrings(serverMetrics, withoutUrlSecrets),
  },
  scrapeInterval: {
    usage: '--scrape-interval <duration>',
    help: 'time between scrapes of --server-metrics',
    parse: readScrapeInterval,
    default: '1s',
  },
  label: {
    usage: '--label <text>',
    help: 'a name for this run in reports and charts',
    type: 'text',
    parse: readLabel,
    varies: false,
    inIdentity: false,
  },
  gpus: {
    usage: '--gpus <n>',
    help: 'how many GPUs serve the load, for tokens/s per GPU',
    parse: readPositive,
  },
  gpuPrice: {
    usage: '--gpu-price <per-hour>',
    help: 'hourly price of one GPU, for the cost per million tokens',
    parse: readPositive,
  },
  recordEvents: {
    usage: '--record-events',
    help: 'also store the time of every streamed chunk, and the text of every reply',
    type: 'switch',
    parse: readSwitch,
    default: false,
  },
} as const satisfies OptionTable<RunOption>;

const CONTROL_OPTIONS = {
  workloads: {
    usage: '--workloads <json>',
    help: 'a mix of workloads, by weight or each with its own load, key and SLOs; usually given in a --config file',
    type: 'mix',
    parse: readMix,
  },
  seed: {
    usage: '--seed <n>',
    help: 'makes prompts and arrival times repeatable (default: random, printed and saved)',
    parse: integerIn(0),
    varies: false,
    inIdentity: false,
  },
  workers: {
    usage: '--workers <n>',
    help: 'threads that send requests and time replies (default: from the CPU quota)',
    parse: integerIn(1, MOST_WORKERS),
    inIdentity: false,
  },
  timestamps: {
    usage: '--timestamps <source>',
    help: "source of receive times: kernel, user, or auto for the kernel's where possible",
    type: 'text',
    parse: oneOf(TIMESTAMP_CHOICES),
    default: 'auto',
    inIdentity: false,
  },
  preflight: {
    usage: '--no-preflight',
    help: 'skip the test requests that check the server before the load',
    type: 'switch',
    parse: readSwitch,
    default: true,
    inIdentity: false,
  },
  wait: {
    usage: '--wait <duration>',
    help: 'wait this long for a server that is starting',
    parse: readDurationOrZeroMs,
    default: 0,
    inIdentity: false,
  },
  verbose: {
    usage: '-v, --verbose',
    help: 'show the test requests and their replies, without secrets, and every row of the summary',
    type: 'switch',
    parse: readSwitch,
    default: false,
    inIdentity: false,
  },
  shard: {
    usage: '--shard <i/n>',
    help: 'send only part i (from 0) of a load that n hosts share; needs --seed',
    type: 'text',
    parse: readShard,
    varies: false,
    perHost: true,
  },
  startAt: {
    usage: '--start-at <instant>',
    help: 'start sending at this ISO 8601 time, so that several hosts start together',
    type: 'instant',
    parse: readInstantMs,
    varies: false,
    perHost: true,
  },
} as const satisfies OptionTable<RunOption>;

/** By their titles in the help. */
export const OPTION_GROUPS = {
  Server: SERVER_OPTIONS,
  Load: LOAD_OPTIONS,
  Prompts: PROMPT_OPTIONS,
  'Images and audio': MEDIA_OPTIONS,
  Conversations: CONVERSATION_OPTIONS,
  Agents: AGENT_OPTIONS,
  'Datasets and traces': DATASET_OPTIONS,
  Results: RESULT_OPTIONS,
  Control: CONTROL_OPTIONS,
};

export const RUN_OPTIONS = {
  ...SERVER_OPTIONS,
  ...LOAD_OPTIONS,
  ...PROMPT_OPTIONS,
  ...MEDIA_OPTIONS,
  ...CONVERSATION_OPTIONS,
  ...AGENT_OPTIONS,
  ...DATASET_OPTIONS,
  ...RESULT_OPTIONS,
  ...CONTROL_OPTIONS,
};
