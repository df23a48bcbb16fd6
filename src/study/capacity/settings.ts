import { conflict, userError } from '../../core/errors.js';
import { type JsonObject, listOf } from '../../core/json.js';
import type { Plan, Slo } from '../../core/plan.js';
import type { DatasetReading } from '../../core/workload.js';
import { type OptionTable, type Parsed, parseOptions, tableFlags } from '../../io/flags.js';
import {
  badValue,
  ifGiven,
  integerIn,
  oneOf,
  readDurationMs,
  readInteger,
  readShare,
  readTimerMs,
} from '../../io/values.js';
import { makePlan } from '../../options/make-plan.js';
import { mixEntries } from '../../options/mix-entries.js';
import { isPaced } from '../../options/paces.js';
import { flagNameOf, parseRunOptions, type RunOptions } from '../../options/parse.js';
import { readRate } from '../../options/parsers/load.js';
import { impliedSlos } from '../../results/metrics/floors.js';
import { usesSimulator } from '../../run/simulator.js';
import { findReading } from '../checkpoint.js';
import { runIdentity } from '../identity.js';
import type { SearchPhase } from './boundary.js';

const DEFAULT_MAX_RATE = 10_000;
/** For requests or sessions. */
const DEFAULT_MAX_CONCURRENCY = 4096;
const DEFAULT_TRIAL_MS = 10_000;
/** Sessions pause, and must all start and fill the cache before a trial is judged. */
const DEFAULT_SESSION_TRIAL_MS = 60_000;
const MIN_TRIAL_MS = 2000;
/** A small budget shortens the trials, so that it still covers bracketing and narrowing. */
const TRIALS_PER_BUDGET = 15;
/** The search sets these for each trial. */
const RESERVED_KEYS = [
  'rate',
  'conversationRate',
  'requests',
  'stage',
  'onOff',
  'exactRate',
  'sessionCount',
  'sessionRamp',
  'userRate',
] as const;

const SEARCH_KINDS = ['rate', 'concurrency', 'sessions'] as const;
export type SearchKind = (typeof SEARCH_KINDS)[number];

function readPrecision(flag: string, value: unknown): number {
  const precision = readShare(flag, value);
  if (precision < 0.005) throw badValue(flag, value, 'a share of 0.5% or more');
  return precision;
}

const SEARCH_OPTIONS = {
  search: {
    usage: '--search <load>',
    help: 'what to raise: rate, concurrency (up to --max-concurrency) or sessions (up to --sessions)',
    parse: oneOf(SEARCH_KINDS),
    default: 'rate',
  },
  minRate: {
    usage: '--min-rate <per-second>',
    help: 'the first and lowest rate to try',
    parse: readRate,
  },
  maxRate: {
    usage: '--max-rate <per-second>',
    help: `the highest rate to try (default: ${DEFAULT_MAX_RATE})`,
    parse: readRate,
  },
  precision: {
    usage: '--precision <share>',
    help: 'stop when the highest passing load and the lowest failing one are this close',
    parse: readPrecision,
    default: '3%',
  },
} as const satisfies OptionTable;

/** Only for `loadgen capacity`: a search inside a tuning has none of these. */
const COMMAND_OPTIONS = {
  budget: {
    usage: '--budget <duration>',
    help: 'finish within this time, less precisely if necessary',
    parse: readTimerMs,
  },
  targetRate: {
    usage: '--target-rate <per-second>',
    help: 'also estimate the replicas needed for this many requests per second',
    parse: readRate,
  },
  replicas: {
    usage: '--replicas <n>',
    help: 'how many replicas are being tested (default: one for each --url)',
    parse: integerIn(1),
  },
} as const satisfies OptionTable;

export const SEARCH_FLAGS = tableFlags(SEARCH_OPTIONS);
export const CAPACITY_FLAGS = [...SEARCH_FLAGS, ...tableFlags(COMMAND_OPTIONS)];

export interface CapacitySettings
  extends Omit<Parsed<typeof COMMAND_OPTIONS>, 'budget' | 'replicas'> {
  readonly replicas: number;
  /** What every trial shares. */
  readonly options: RunOptions;
  /** The settings that must match for a command to resume the search. */
  readonly identity: JsonObject;
  /** The plan of those options, with a placeholder load. */
  readonly plan: Plan;
  readonly search: SearchKind;
  readonly slos: readonly Slo[];
  readonly minLoad: number | null;
  readonly maxLoad: number;
  /** The share by which the lowest miss may exceed the highest pass. */
  readonly precision: number;
  /** The length of a narrowing trial. It is extended when requests are slow or few. */
  readonly baseS: number;
  readonly lastStage: SearchPhase;
  /** For all trials together, those before a resume included. */
  readonly budgetS: number | null;
}

/** The flag that bounds a search of a closed loop, and its value. */
function closedLoopLimit(options: RunOptions, search: SearchKind): [flag: string, value: unknown] {
  return search === 'sessions'
    ? ['--sessions', options.sessions ?? DEFAULT_MAX_CONCURRENCY]
    : ['--max-concurrency', options.maxConcurrency ?? DEFAULT_MAX_CONCURRENCY];
}

function checkSessionOptions(options: RunOptions, search: SearchKind): void {
  const { sessions, warmup } = parseRunOptions(options);
  if (search === 'rate' && sessions !== null) {
    throw conflict('--sessions bounds a search of sessions.', 'Add --search sessions.');
  }
  if (search === 'sessions' && warmup > 0) {
    throw conflict(
      'A search of sessions takes no --warmup: each trial starts its sessions before it is judged.',
      'Raise --duration to give them longer.',
    );
  }
}

function checkRunOptions(options: RunOptions, search: SearchKind): void {
  checkSessionOptions(options, search);
  const reserved = RESERVED_KEYS.find((key) => options[key] !== undefined);
  if (reserved !== undefined) {
    throw conflict(
      `A capacity search sets the load itself, so it takes no --${flagNameOf(reserved)}.`,
      'Bound it with --min-rate, --max-rate, --duration and --budget.',
    );
  }
  const tenant = mixEntries(options).find(({ own }) => isPaced(own) || own.slo !== undefined);
  if (tenant !== undefined) {
    throw conflict(
      `A capacity search sets and judges the whole load, so workload "${tenant.name}" takes no rate, stage or slo.`,
      'Give it a weight, or sweep --rate, which the workloads without a rate share.',
    );
  }
  if (listOf(options.slo).length === 0) {
    throw userError('no-slo', {
      problem: 'Capacity is the highest load that meets an SLO, and none was given.',
      fix: 'Add one or more, such as --slo ttft.p99=500ms --slo errors=1%',
    });
  }
  usesSimulator(parseRunOptions(options));
}

async function planOf(
  options: RunOptions,
  search: SearchKind,
  reading: DatasetReading,
): Promise<Plan> {
  const { plan } = await makePlan(
    { ...options, arrival: undefined, burstiness: undefined },
    reading,
  );
  const rateFloor = plan.floors?.find(({ metric }) => metric !== 'goodput');
  if (rateFloor !== undefined) {
    throw conflict(
      `A capacity search takes no --slo on ${rateFloor.metric}, which every light load would miss.`,
      "Limit the share of good requests, as in --slo 'goodput>=99%', or give --min-rate.",
    );
  }
  if (plan.workload.timed) {
    throw conflict('This dataset has its own arrival times.', 'Add --no-trace-times.');
  }
  const placeholder = { rate: { rate: 1 }, concurrency: {}, sessions: { sessions: 1 } }[search];
  return (await makePlan({ ...options, ...placeholder }, reading)).plan;
}

/** `own` holds the values of `CAPACITY_FLAGS`. A search inside a tuning has the tuning's `reading`. */
export async function readCapacitySettings(
  options: RunOptions,
  own: JsonObject,
  reading?: DatasetReading,
): Promise<CapacitySettings> {
  const { budget: budgetMs, ...sizing } = parseOptions(COMMAND_OPTIONS, own);
  const { search, minRate: minLoad, maxRate, precision } = parseOptions(SEARCH_OPTIONS, own);
  checkRunOptions(options, search);

  const [limitFlag, limit] = closedLoopLimit(options, search);
  if (search !== 'rate' && (minLoad ?? maxRate) !== null) {
    throw conflict('--min-rate and --max-rate bound a search of rates.', `Use ${limitFlag}.`);
  }
  const maxLoad =
    search === 'rate'
      ? (maxRate ?? Math.max(DEFAULT_MAX_RATE, minLoad ?? 0))
      : readInteger(limitFlag, limit);
  if (minLoad !== null && minLoad > maxLoad)
    throw conflict('--min-rate is above --max-rate.', 'Swap them.');

  // Prices affect no trial, so a finished search can be resumed with different ones.
  const { gpus, 'gpu-price': price, ...shared } = runIdentity(options);
  const identity = { ...shared, search, 'least load': minLoad, 'most load': maxLoad };
  const ownReading = reading ?? (await findReading('capacity', identity, options));
  const plan = await planOf(options, search, ownReading);

  const budgetedMs = (budgetMs ?? Number.POSITIVE_INFINITY) / TRIALS_PER_BUDGET;
  const usualMs = search === 'sessions' ? DEFAULT_SESSION_TRIAL_MS : DEFAULT_TRIAL_MS;
  const defaultMs = Math.max(MIN_TRIAL_MS, Math.min(usualMs, budgetedMs));
  return {
    ...sizing,
    replicas: sizing.replicas ?? Math.max(1, plan.target.endpoints.length),
    options,
    identity,
    plan,
    search,
    slos: [...plan.slos, ...impliedSlos(plan)],
    minLoad,
    maxLoad,
    precision,
    baseS: (ifGiven('--duration', options.duration, readDurationMs) ?? defaultMs) / 1000,
    lastStage: 'settle',
    budgetS: budgetMs && budgetMs / 1000,
  };
}
