import { conflict } from '../core/errors.js';
import type { JsonObject } from '../core/json.js';
import { flagName, type OptionTable, type Parsed, parseOptions } from '../io/flags.js';
import {
  integerIn,
  oneOf,
  readChoice,
  readDurationOrZeroMs,
  readInteger,
  readShare,
  readSwitch,
  readText,
} from '../io/values.js';
import type { BatchTiming } from './batching-replica.js';
import { FAULTS, type Fault } from './faults.js';
import type { FixedTiming } from './fixed-replica.js';

const ROUTERS = ['least-load', 'round-robin', 'prefix-hash'] as const;
const MAX_REPLICAS = 1024;
/** Keeps the cache's index well inside what a Map can hold. */
const MAX_BLOCKS = 4_000_000;

function readUs(flag: string, value: unknown): number {
  return readDurationOrZeroMs(flag, value) * 1000;
}

function readFault(flag: string, value: unknown): [Fault, number] {
  const [kind, ...share] = readText(flag, value).split('=');
  const fault = readChoice(flag, kind, FAULTS);
  return [fault, share.length === 0 ? 1 : readShare(`${flag} ${fault}`, share.join('='))];
}

const SERVER_OPTIONS = {
  host: {
    usage: '--host <address>',
    help: 'address to listen on',
    parse: readText,
    default: '127.0.0.1',
  },
  port: {
    usage: '--port <number>',
    help: 'port to listen on; 0 picks a free one',
    parse: integerIn(0, 65_535),
    default: 8000,
  },
  model: {
    usage: '--model <name>',
    help: 'a base model; repeatable',
    parse: readText,
    default: 'sim-model',
    repeatable: true,
  },
  adapter: {
    usage: '--adapter <name>',
    help: 'a LoRA adapter of the first model; repeatable',
    parse: readText,
    repeatable: true,
  },
  context: {
    usage: '--context <tokens>',
    help: 'most tokens in a prompt and its reply',
    parse: integerIn(2),
    default: 32_768,
  },
  replicas: {
    usage: '--replicas <count>',
    help: 'replicas, each with its own queue and cache',
    parse: integerIn(1, MAX_REPLICAS),
    default: 1,
  },
  router: {
    usage: '--router <name>',
    help: `how requests are spread over replicas: ${ROUTERS.join(', ')}`,
    parse: oneOf(ROUTERS),
    default: 'least-load',
  },
  perRequestMetrics: {
    usage: '--per-request-metrics',
    help: "report each request's queue and prefill times, as vLLM can",
    parse: readSwitch,
    default: false,
  },
} as const satisfies OptionTable;

/** With these defaults, 200 requests/s of 512 + 128 tokens keep about 1,550 streams open. */
const BATCHING_OPTIONS = {
  maxBatch: {
    usage: '--max-batch <count>',
    help: 'most requests running at once',
    parse: integerIn(1),
    default: 2048,
  },
  stepTokens: {
    usage: '--step-tokens <tokens>',
    help: 'most tokens computed in one step',
    parse: integerIn(1),
    default: 16_384,
  },
  stepTime: {
    usage: '--step-time <duration>',
    help: 'fixed cost of a step',
    parse: readUs,
    default: '1.75ms',
  },
  batchCost: {
    usage: '--batch-cost <duration>',
    help: 'added to a step, times the cube root of the batch size',
    parse: readUs,
    default: '4ms',
  },
  prefillCost: {
    usage: '--prefill-cost <duration>',
    help: 'added to a step for each uncached prompt token',
    parse: readUs,
    default: '2us',
  },
} as const satisfies OptionTable;

const FIXED_OPTIONS = {
  ttft: { usage: '--ttft <duration>', help: 'time to the first token', parse: readUs, default: 0 },
  itl: { usage: '--itl <duration>', help: 'gap between tokens', parse: readUs, default: 0 },
  slots: {
    usage: '--slots <count>',
    help: 'requests served at once; the rest queue (default: no limit)',
    parse: integerIn(1),
  },
} as const satisfies OptionTable;

const CACHE_OPTIONS = {
  kvTokens: {
    usage: '--kv-tokens <tokens>',
    help: 'KV memory of each replica',
    parse: integerIn(1),
    default: 2_000_000,
  },
  blockSize: {
    usage: '--block-size <tokens>',
    help: 'tokens in a cache block',
    parse: integerIn(1),
    default: 16,
  },
  prefixCache: {
    usage: '--no-prefix-cache',
    help: 'never reuse the blocks of an earlier request',
    parse: readSwitch,
    default: true,
  },
} as const satisfies OptionTable;

const FAULT_OPTIONS = {
  fault: {
    usage: '--fault <kind[=share]>',
    help: `inject a fault into a share of replies (default: all), as in cut=5%; repeatable. Kinds: ${FAULTS.join(', ')}`,
    parse: readFault,
    repeatable: true,
  },
  faultAbove: {
    usage: '--fault-above <count>',
    help: 'inject faults only while more than this many requests are open',
    parse: integerIn(0),
    default: 0,
  },
  startup: {
    usage: '--startup <duration>',
    help: 'answer 503 for this long after starting',
    parse: readUs,
    default: 0,
  },
  seed: {
    usage: '--seed <number>',
    help: 'decides which requests get a fault',
    parse: integerIn(0),
    default: 0,
  },
} as const satisfies OptionTable;

/** By their titles in the help. */
export const SIM_OPTION_GROUPS = {
  Server: SERVER_OPTIONS,
  'Continuous batching (the default mode)': BATCHING_OPTIONS,
  'Fixed timing (any of these turns it on)': FIXED_OPTIONS,
  'KV cache': CACHE_OPTIONS,
  Faults: FAULT_OPTIONS,
};

export type SimSettings = ReturnType<typeof readSimSettings>;

function firstGivenFlag(table: OptionTable, given: JsonObject): string | undefined {
  const [, spec] = Object.entries(table).find(([key]) => given[key] !== undefined) ?? [];
  return spec && `--${flagName(spec)}`;
}

function readTiming(given: JsonObject): BatchTiming | FixedTiming {
  const fixedFlag = firstGivenFlag(FIXED_OPTIONS, given);
  if (fixedFlag === undefined) {
    const { stepTime, batchCost, prefillCost, ...limits } = parseOptions(BATCHING_OPTIONS, given);
    const costs = { stepUs: stepTime, batchCostUs: batchCost, prefillCostUs: prefillCost };
    return { kind: 'batching', ...limits, ...costs };
  }

  const batchingFlag = firstGivenFlag(BATCHING_OPTIONS, given);
  if (batchingFlag !== undefined) {
    throw conflict(
      `${fixedFlag} turns on fixed timing, where ${batchingFlag} has no effect.`,
      'Drop one of them. With fixed timing, --slots limits the requests served at once.',
    );
  }
  const { ttft, itl, slots } = parseOptions(FIXED_OPTIONS, given);
  return { kind: 'fixed', ttftUs: ttft, gapUs: itl, slots };
}

function readCache(given: JsonObject, contextTokens: number): Parsed<typeof CACHE_OPTIONS> {
  const cache = parseOptions(CACHE_OPTIONS, given);
  readInteger('--kv-tokens', cache.kvTokens, 1, cache.blockSize * MAX_BLOCKS);
  if (cache.kvTokens >= contextTokens) return cache;
  throw conflict(
    `KV memory of ${cache.kvTokens} tokens cannot hold one request of ${contextTokens}, the context limit.`,
    'Raise --kv-tokens, or lower --context.',
  );
}

export function readSimSettings(given: JsonObject) {
  const { model, adapter, context, perRequestMetrics, ...server } = parseOptions(
    SERVER_OPTIONS,
    given,
  );
  const { fault, faultAbove, startup, seed } = parseOptions(FAULT_OPTIONS, given);
  const [firstModel = SERVER_OPTIONS.model.default, ...otherModels] = new Set(model);
  return {
    ...server,
    models: [firstModel, ...otherModels],
    adapters: [...new Set(adapter)],
    contextTokens: context,
    timing: readTiming(given),
    cache: readCache(given, context),
    reportsTimings: perRequestMetrics,
    faults: new Map(fault),
    faultAbove,
    startupUs: startup,
    seed,
  } as const;
}
