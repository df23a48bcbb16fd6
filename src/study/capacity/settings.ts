import { conflict, userError } from '../../core/errors.js';
import type { JsonObject } from '../../core/json.js';
import { listOf } from '../../core/json.js';
import type { Slo } from '../../core/plan.js';
import { type OptionTable, parseOptions, tableFlags } from '../../io/flags.js';
import {
  badValue,
  ifGiven,
  oneOf,
  readDurationMs,
  readInteger,
  readPositive,
  readShare,
  readTimerMs,
} from '../../io/values.js';
import { makePlan } from '../../options/make-plan.js';
import type { RunOptions } from '../../options/parse.js';
import { flagNameOf, parseRunOptions } from '../../options/parse.js';
import { usesSimulator } from '../../run/simulator.js';
import type { SearchPhase } from './boundary.js';

const HIGHEST_RATE = 10_000;
const HIGHEST_CONCURRENCY = 4096;
const USUAL_BASE_MS = 10_000;
const SHORTEST_BASE_MS = 2000;
/** A small budget shortens the trials, so that it still holds a whole bracketing and narrowing. */
const BASES_A_BUDGET = 15;
/** The search sets these for each trial. */
const OWNED_KEYS = ['rate', 'conversationRate', 'requests', 'stage', 'onOff', 'exactRate'] as const;

function readPrecision(flag: string, value: unknown): number {
  const precision = readShare(flag, value);
  if (precision < 0.005) throw badValue(flag, value, 'a share of 0.5% or more');
  return precision;
}

const SEARCH_OPTIONS = {
  search: {
    usage: '--search <load>',
    help: 'rate, or concurrency up to --max-concurrency',
    parse: oneOf(['rate', 'concurrency']),
    default: 'rate',
  },
  minRate: {
    usage: '--min-rate <per-second>',
    help: 'start here, and try nothing lower',
    parse: readPositive,
  },
  maxRate: {
    usage: '--max-rate <per-second>',
    help: `try nothing higher (default: ${HIGHEST_RATE})`,
    parse: readPositive,
  },
  precision: {
    usage: '--precision <share>',
    help: 'how near a pass and a miss must come',
    parse: readPrecision,
    default: '3%',
  },
} as const satisfies OptionTable;

export const SEARCH_FLAGS = tableFlags(SEARCH_OPTIONS);

export interface CapacitySettings {
  /** What every trial shares. */
  readonly options: RunOptions;
  readonly search: 'rate' | 'concurrency';
  readonly slos: readonly Slo[];
  readonly least: number | null;
  readonly most: number;
  readonly precision: number;
  readonly baseS: number;
  readonly lastStage: SearchPhase;
  /** For all trials together, those before a resume included. */
  readonly budgetS: number | null;
}

async function checkRunOptions(options: RunOptions, isRate: boolean): Promise<void> {
  const owned = OWNED_KEYS.find((key) => options[key] !== undefined);
  if (owned !== undefined) {
    throw conflict(
      `A capacity search sets the load itself, so it takes no --${flagNameOf(owned)}.`,
      'Bound it with --min-rate, --max-rate, --duration and --budget.',
    );
  }
  if (listOf(options.slo).length === 0) {
    throw userError('no-slo', {
      problem: 'Capacity is the highest load that meets an SLO, and none was given.',
      fix: 'Add one or more, such as --slo ttft.p99=500ms --slo errors=1%',
    });
  }
  usesSimulator(parseRunOptions(options));
  if (
    (await makePlan({ ...options, arrival: undefined, burstiness: undefined })).plan.workload.timed
  ) {
    throw conflict('This dataset has its own arrival times.', 'Add --no-trace-times.');
  }
  await makePlan(isRate ? { ...options, rate: 1 } : options);
}

/** `own` holds the values of `SEARCH_FLAGS`, and `budget`. */
export async function readCapacitySettings(
  options: RunOptions,
  own: JsonObject,
): Promise<CapacitySettings> {
  const { search, minRate: least, maxRate, precision } = parseOptions(SEARCH_OPTIONS, own);
  await checkRunOptions(options, search === 'rate');

  if (search === 'concurrency' && (least ?? maxRate) !== null) {
    throw conflict('--min-rate and --max-rate bound a search of rates.', 'Use --max-concurrency.');
  }
  const most =
    search === 'rate'
      ? (maxRate ?? Math.max(HIGHEST_RATE, least ?? 0))
      : readInteger('--max-concurrency', options.maxConcurrency ?? HIGHEST_CONCURRENCY);
  if (least !== null && least > most)
    throw conflict('--min-rate is above --max-rate.', 'Swap them.');

  const budgetMs = ifGiven('--budget', own.budget, readTimerMs);
  const usualMs = Math.max(
    SHORTEST_BASE_MS,
    Math.min(USUAL_BASE_MS, (budgetMs ?? Number.POSITIVE_INFINITY) / BASES_A_BUDGET),
  );
  return {
    options,
    search,
    slos: parseRunOptions(options).slo,
    least,
    most,
    precision,
    baseS: (ifGiven('--duration', options.duration, readDurationMs) ?? usualMs) / 1000,
    lastStage: 'settle',
    budgetS: budgetMs && budgetMs / 1000,
  };
}
