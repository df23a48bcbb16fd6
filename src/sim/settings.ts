import { userError } from '../core/errors.js';
import { listOf } from '../core/json.js';
import {
  ifGiven,
  readChoice,
  readDurationOrZeroMs,
  readInteger,
  readShare,
  readText,
} from '../io/values.js';
import type { BatchTiming } from './batching-replica.js';
import { FAULTS, type Fault } from './faults.js';
import type { FixedTiming } from './fixed-replica.js';
import { SIM_DEFAULTS } from './flags.js';
import type { CacheSettings } from './kv-cache.js';
import { ROUTERS, type RouterName } from './router.js';

/** The values of `SIM_FLAGS`, by their names in camel case. */
export type SimOptions = Readonly<Record<string, unknown>>;

export interface SimSettings {
  readonly host: string;
  readonly port: number;
  readonly models: readonly [string, ...string[]];
  readonly adapters: readonly string[];
  readonly contextTokens: number;
  readonly replicas: number;
  readonly router: RouterName;
  readonly timing: BatchTiming | FixedTiming;
  readonly cache: CacheSettings;
  readonly faults: ReadonlyMap<Fault, number>;
  readonly startupUs: number;
  readonly seed: number;
}

const FIXED_KEYS = ['ttft', 'itl', 'slots'];
const BATCHING_KEYS = ['maxBatch', 'stepTokens', 'stepTime', 'batchCost', 'prefillCost'];
const MOST_REPLICAS = 1024;
/** Keeps the cache's index well inside what a Map can hold. */
const MOST_BLOCKS = 4_000_000;

function flagOf(key: string): string {
  return `--${key.replace(/[A-Z]/g, (letter) => `-${letter.toLowerCase()}`)}`;
}

/** A setting's flag and its value or default, as the readers of values take them. */
function setting(options: SimOptions, key: keyof typeof SIM_DEFAULTS): [string, unknown] {
  return [flagOf(key), options[key] ?? SIM_DEFAULTS[key]];
}

function readUs(flag: string, value: unknown): number {
  return readDurationOrZeroMs(flag, value) * 1000;
}

function readTiming(options: SimOptions): BatchTiming | FixedTiming {
  const fixedKey = FIXED_KEYS.find((key) => options[key] !== undefined);
  if (fixedKey === undefined) {
    return {
      kind: 'batching',
      maxBatch: readInteger(...setting(options, 'maxBatch')),
      stepTokens: readInteger(...setting(options, 'stepTokens')),
      stepUs: readUs(...setting(options, 'stepTime')),
      batchCostUs: readUs(...setting(options, 'batchCost')),
      prefillCostUs: readUs(...setting(options, 'prefillCost')),
    };
  }

  const batchingKey = BATCHING_KEYS.find((key) => options[key] !== undefined);
  if (batchingKey !== undefined) {
    throw userError('conflicting-flags', {
      problem: `${flagOf(fixedKey)} turns on fixed timing, where ${flagOf(batchingKey)} has no effect.`,
      fix: 'Drop one of them. With fixed timing, --slots limits the requests served at once.',
    });
  }
  return {
    kind: 'fixed',
    ttftUs: readUs(...setting(options, 'ttft')),
    gapUs: readUs(...setting(options, 'itl')),
    slots: ifGiven('--slots', options.slots, readInteger),
  };
}

function readCache(options: SimOptions, contextTokens: number): CacheSettings {
  const blockSize = readInteger(...setting(options, 'blockSize'));
  const kvTokens = readInteger(...setting(options, 'kvTokens'), 1, blockSize * MOST_BLOCKS);
  if (kvTokens < contextTokens) {
    throw userError('conflicting-flags', {
      problem: `KV memory of ${kvTokens} tokens cannot hold one request of ${contextTokens}, the context limit.`,
      fix: 'Raise --kv-tokens, or lower --context.',
    });
  }
  return { kvTokens, blockSize, prefixCache: options.prefixCache !== false };
}

function readFault(value: unknown): [Fault, number] {
  const [kind, ...share] = readText('--fault', value).split('=');
  const fault = readChoice('--fault', kind, FAULTS);
  return [fault, share.length === 0 ? 1 : readShare(`--fault ${fault}`, share.join('='))];
}

function readNames(flag: string, values: unknown): string[] {
  return [...new Set(listOf(values).map((value) => readText(flag, value)))];
}

export function readSimSettings(options: SimOptions): SimSettings {
  const [model = SIM_DEFAULTS.model, ...otherModels] = readNames('--model', options.model);
  const contextTokens = readInteger(...setting(options, 'context'), 2);
  return {
    host: readText(...setting(options, 'host')),
    port: readInteger(...setting(options, 'port'), 0, 65_535),
    models: [model, ...otherModels],
    adapters: readNames('--adapter', options.adapter),
    contextTokens,
    replicas: readInteger(...setting(options, 'replicas'), 1, MOST_REPLICAS),
    router: readChoice(...setting(options, 'router'), ROUTERS),
    timing: readTiming(options),
    cache: readCache(options, contextTokens),
    faults: new Map(listOf(options.fault).map(readFault)),
    startupUs: readUs(...setting(options, 'startup')),
    seed: readInteger(...setting(options, 'seed'), 0),
  };
}
