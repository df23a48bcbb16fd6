/** Translates the flags that say when requests are sent, and when the run ends. */

import { conflict } from '../../core/errors.js';
import { readNonNegative, readPositive, readShare } from '../../io/values.js';
import type { RunOptions } from '../../options/parse.js';
import type { CommandLine } from '../command-line.js';
import { floatText } from '../result-files.js';
import { type AiperfArgs, readName, readSeconds } from './args.js';

const DEFAULT_REQUESTS = 10;
/** After a ramp, a run that ends by count holds its rate for this long at most: a week. */
const LONGEST_HOLD_S = 604_800;

/** The load in AIPerf's terms, as its folder names and `input_config` give it. */
export interface Phase {
  readonly type: string;
  readonly concurrency?: number;
  readonly rate?: number;
  readonly users?: number;
}

interface Pacing {
  readonly phase: Phase;
  readonly options: RunOptions;
}

function hasSessions(workload: RunOptions): boolean {
  return workload.multiTurn === true || workload.turns !== undefined;
}

/** `--concurrency` beside a rate or a trace, where it caps the open sessions. */
function capOf(concurrency: number | undefined, workload: RunOptions): RunOptions {
  return hasSessions(workload)
    ? { maxConversations: concurrency }
    : { maxConcurrency: concurrency };
}

function userPacing(line: CommandLine, rate: number, workload: RunOptions): Pacing {
  const users = line.integer('--num-users');
  if (users === undefined || !hasSessions(workload)) {
    throw conflict(
      '--user-centric-rate needs users with several turns.',
      'Give --num-users, and a --session-turns-mean of 2 or more.',
    );
  }
  const concurrency = line.integer('--concurrency');
  return {
    phase: { type: 'user_centric', rate, users, concurrency },
    options: {
      sessions: users,
      userRate: rate,
      sessionStart: '0..100%',
      maxConcurrency: concurrency,
    },
  };
}

function rampStages(line: CommandLine, rate: number, rampS: number): string[] {
  const totalS = line.read('--benchmark-duration', readPositive) ?? rampS + LONGEST_HOLD_S;
  const hold = totalS > rampS ? [`${totalS - rampS}s:${rate},name=hold`] : [];
  return [`${rampS}s:0..${rate},name=ramp`, ...hold];
}

function ratePacing(line: CommandLine, rate: number, workload: RunOptions): Pacing {
  const burstiness = line.read('--arrival-smoothness', readPositive);
  const pattern = readName(line, '--arrival-pattern', ['poisson', 'constant', 'gamma']);
  const arrival = pattern ?? (burstiness === undefined ? 'poisson' : 'gamma');
  const rampS = line.read('--request-rate-ramp-duration', readPositive);
  const concurrency = line.integer('--concurrency');
  return {
    phase: { type: arrival, rate, concurrency },
    options: {
      ...(rampS === undefined ? { rate } : { stage: rampStages(line, rate, rampS) }),
      arrival,
      burstiness,
      ...capOf(concurrency, workload),
    },
  };
}

function readPacing({ line, native }: AiperfArgs, workload: RunOptions): Pacing {
  const userRate = line.read('--user-centric-rate', readPositive);
  const rate = line.read('--request-rate', readPositive);
  if (userRate !== undefined && rate !== undefined) {
    throw conflict(
      '--request-rate and --user-centric-rate each set the load.',
      'Keep one of them.',
    );
  }
  if (workload.traceSpeed !== undefined) {
    if ((userRate ?? rate) !== undefined) {
      const problem = "A rate and the trace's own times each say when requests arrive.";
      throw conflict(problem, 'Leave out the rate, or add --no-fixed-schedule.');
    }
    const concurrency = line.integer('--concurrency');
    return {
      phase: { type: 'fixed_schedule', concurrency },
      options: capOf(concurrency, workload),
    };
  }
  if (userRate !== undefined) return userPacing(line, userRate, workload);
  if (rate !== undefined) return ratePacing(line, rate, workload);

  const isNative = (native.rate ?? native.stage ?? native.conversationRate) !== undefined;
  const concurrency = line.integer('--concurrency') ?? (isNative ? undefined : 1);
  const cap = hasSessions(workload) && !isNative ? 'sessions' : 'maxConcurrency';
  return { phase: { type: 'concurrency', concurrency }, options: { [cap]: concurrency } };
}

/** Whether a flag says when the run ends. */
export function hasEnd({ line, native }: AiperfArgs): boolean {
  const flags = ['--benchmark-duration', '--conversation-num', '--request-count', '--scenario'];
  const nativeEnd = native.duration ?? native.requests ?? native.stage ?? native.sessionCount;
  return nativeEnd !== undefined || flags.some((flag) => line.isPresent(flag));
}

function readEnd(args: AiperfArgs, workload: RunOptions): RunOptions {
  if (!hasEnd(args)) {
    const endsWithFile = (workload.traceSpeed ?? workload.sessionCount) !== undefined;
    return endsWithFile ? {} : { requests: DEFAULT_REQUESTS };
  }

  const { line } = args;
  const duration = readSeconds(line, '--benchmark-duration');
  const sessions = line.integer('--conversation-num');
  const requests = line.integer('--request-count');
  const drain = duration && `${line.readOrDefault('--benchmark-grace-period', readNonNegative)}s`;
  if (hasSessions(workload)) return { duration, drain, requests, sessionCount: sessions };
  const count = sessions && requests ? Math.min(sessions, requests) : (sessions ?? requests);
  return { duration, drain, requests: count };
}

/** `workload` holds the translated prompts or dataset. */
export function translateLoad(args: AiperfArgs, workload: RunOptions): Pacing {
  const { line } = args;
  const { phase, options } = readPacing(args, workload);
  return {
    phase,
    options: {
      ...options,
      ...readEnd(args, workload),
      warmup: readSeconds(line, '--warmup-duration'),
      maxErrorRate: line.read('--failed-request-threshold', readShare),
    },
  };
}

/** The requests of the closed loop before the run, and its concurrency. */
export function readWarmUp(line: CommandLine, phase: Phase): { requests: number; cap: number } {
  const concurrency = phase.concurrency ?? 1;
  const turns = Number.parseInt(line.peek('--session-turns-mean') ?? '1', 10);
  const requests =
    line.integer('--warmup-request-count', 0) ??
    ((line.integer('--num-warmup-sessions', 0) ?? 0) * turns ||
      (line.integer('--warmup-requests-per-lane', 0) ?? 0) * concurrency);
  return { requests, cap: (requests > 0 && line.integer('--warmup-concurrency')) || concurrency };
}

/** The end of the default folder's name, such as `concurrency4` or `request_rate2.0`. */
export function phaseName({ type, concurrency, rate, users }: Phase): string {
  if (type === 'fixed_schedule') return type;
  if (type === 'user_centric') return `${type}-users${users}-qps${floatText(rate ?? 0)}`;
  const parts = [
    concurrency && `concurrency${concurrency}`,
    rate && `request_rate${floatText(rate)}`,
  ];
  return parts.filter(Boolean).join('-');
}
