/** Runs the trials of a capacity search. `capacity` is one such search, and `tune` runs many. */

import type { Finding } from '../../core/finding.js';
import type { Slo } from '../../core/plan.js';
import type { SloResult, Summary } from '../../core/summary.js';
import type { RunOptions } from '../../options/parse.js';
import { openRun } from '../../results/analysis/stored-run.js';
import { allowedShare, sloMetric, sloName } from '../../results/metrics/slo.js';
import { sumBy } from '../../results/stats/statistics.js';
import type { FinishedRun } from '../../results/store/run-folder.js';
import type { StudyPosition } from '../context.js';
import { type Figures, figuresOf } from '../figures.js';
import type { Trial, Trials } from '../trials.js';
import { type Boundary, findBoundary, type SearchStep, type TrialPoint } from './boundary.js';
import { describeBinding, judgeTrial, serviceS, verdictWord } from './judge.js';
import { nextStep, type Search, secondsLeft } from './search.js';
import {
  type ColdStart,
  coldStartOf,
  coldStartS,
  type SessionTiming,
  sessionOptions,
  sessionTiming,
} from './sessions.js';
import type { CapacitySettings } from './settings.js';
import { earlyStopWatch } from './watch.js';

const IDLE_REQUESTS = 5;
/** As a mean concurrency on the idle server: a rate search's first load, and its lowest. */
const FIRST_LOAD = 2;
const MIN_LOAD = 1 / 16;
const MAX_FIRST_RATE = 20;
/** Sessions spend much of their time in pauses, so a few are a light load. */
const FIRST_SESSIONS = 8;
const MIN_SAMPLES = 30;

export type MeasuredPoint = TrialPoint &
  ColdStart & {
    readonly figures: Figures;
    readonly findings: readonly Finding[];
  };

/** The result of the first trial, which sends one request at a time. Stored in checkpoints. */
interface IdleResult extends ColdStart {
  readonly service_s: number;
  /** An SLO that no load could meet. */
  readonly lost: SloResult | null;
  readonly error: string | null;
}

export interface SearchOutcome {
  readonly idle: Trial<IdleResult> | null;
  readonly trials: readonly Trial<MeasuredPoint>[];
  readonly boundary: Boundary;
  readonly end: 'done' | 'budget' | 'interrupted';
}

/** How a search that is part of a larger study names and reports its trials. */
interface ParentStudy {
  readonly prefix: string;
  readonly position?: StudyPosition;
  readonly signal?: AbortSignal;
}

/** The rule of three: with no breach in this many samples, the true share is under the allowed one. */
export function neededSamples(slos: readonly Slo[]): number {
  return Math.round(Math.max(MIN_SAMPLES, ...slos.map((slo) => 3 / (allowedShare(slo) || 0.1))));
}

/** True only if even the fastest request on the idle server misses, or the metric is not measured. */
function isUnattainable(slo: Slo, { latency_ms, requests, client }: Summary): boolean {
  if (requests.succeeded === 0) return true;
  if (slo.statistic === null) return false;
  const statistics = latency_ms[sloMetric(slo)];
  if (statistics === null) return true;
  // At least one request was delayed by no more than the median of each of the client's delays.
  const clientMs = (latency_ms.send_lag?.p50 ?? 0) + (client.ttft_error_bound_ms?.p50 ?? 0);
  const bestMs = slo.metric === 'itl' || slo.metric === 'tpot' ? statistics.p50 : statistics.min;
  return bestMs - clientMs > slo.limit;
}

async function readIdle({ plan, summary, folder }: FinishedRun): Promise<IdleResult> {
  const lost = plan.slos.find((slo) => isUnattainable(slo, summary));
  const [error] = summary.errors;
  return {
    service_s: Math.max(0.001, serviceS(summary.latency_ms)),
    lost: summary.slo.find(({ metric, met }) => !met && lost && metric === sloName(lost)) ?? null,
    error: error ? `${error.kind}: ${error.message}` : null,
    ...(await coldStartOf(await openRun(folder))),
  };
}

function searchOf(settings: CapacitySettings, idleS: number): Search {
  const { minLoad, maxLoad, slos } = settings;
  const common = { ...settings, idleS, neededSamples: neededSamples(slos) };
  if (settings.search !== 'rate') {
    const start = settings.search === 'sessions' ? FIRST_SESSIONS : FIRST_LOAD;
    return { ...common, isConcurrency: true, start, minLoad: 1 };
  }
  const start = minLoad ?? Math.min(MAX_FIRST_RATE, FIRST_LOAD / idleS);
  const lowest = Number(((Math.min(maxLoad, start) / FIRST_LOAD) * MIN_LOAD).toPrecision(2));
  return { ...common, isConcurrency: false, start, minLoad: minLoad ?? lowest };
}

function idleOptions({ options, search, plan }: CapacitySettings): RunOptions {
  const { arrival, burstiness, duration, ...shared } = options;
  const alone = { ...shared, maxConcurrency: 1, requests: IDLE_REQUESTS };
  if (search !== 'sessions') return alone;
  return { ...alone, sessions: 1, maxPause: plan.workload.multiTurn ? 0 : undefined };
}

/** The rate is exact, or chance in a short trial's request count would be blamed on the server. */
function trialOptions(
  settings: CapacitySettings,
  step: SearchStep,
  timing: SessionTiming,
): RunOptions {
  const { options, search, slos } = settings;
  const longestLimitS = Math.max(...slos.map((slo) => slo.limit)) / 1000;
  const drain = options.drain ?? Math.max(step.planned_s, longestLimitS * 2, 5);
  if (search === 'sessions')
    return { ...options, drain, ...sessionOptions(settings, step.load, timing) };
  if (search === 'concurrency') {
    return { ...options, drain, maxConcurrency: step.load, duration: step.planned_s };
  }
  const requests = Math.max(IDLE_REQUESTS, Math.round(step.load * step.planned_s));
  return { ...options, drain, rate: step.load, requests, exactRate: true, duration: undefined };
}

async function readTrial(
  step: SearchStep,
  run: FinishedRun,
  earlyStop: string | null,
): Promise<MeasuredPoint> {
  const { plan, summary, folder } = run;
  const { offered_rps: offered, sent_rps: sent } = summary.load;
  const pace = offered ?? sent;
  const wholeS =
    plan.load.rate === null
      ? (plan.load.durationMs ?? 0) / 1000
      : (plan.load.requests ?? 0) / plan.load.rate;
  const spanS = summary.status === 'partial' && pace ? summary.requests.due / pace : wholeS;
  const stored = await openRun(folder);
  const verdict = await judgeTrial({ run: stored, summary, spanS, earlyStop });
  return {
    ...step,
    ...verdict,
    ...(await coldStartOf(stored)),
    figures: figuresOf(summary),
    findings: summary.verdict.findings,
  };
}

export async function findCapacity(
  settings: CapacitySettings,
  trials: Trials,
  { prefix, position, signal: parentSignal }: ParentStudy = { prefix: '' },
): Promise<SearchOutcome> {
  const finished = (): Trial<MeasuredPoint>[] => trials.finished(`${prefix}load `);
  const points = (): MeasuredPoint[] => finished().map((trial) => trial.result);
  const budgetLeftS = (): number =>
    (settings.budgetS ?? Number.POSITIVE_INFINITY) - sumBy(trials.finished(), (one) => one.wall_s);
  const signal = settings.budgetS
    ? AbortSignal.timeout(Math.ceil(Math.max(0, budgetLeftS()) * 1000))
    : parentSignal;

  async function runStep(step: SearchStep, timing: SessionTiming, leftS: number): Promise<void> {
    const number = finished().length + 1;
    const title = `trial ${number}, ${step.stage}`;
    const label = `${settings.search}=${step.load}`;
    const { result, simulated } = await trials.run({
      ...(position ?? { title, leftS }),
      key: `${prefix}load ${number}`,
      label,
      options: trialOptions(settings, step, timing),
      signal,
      watch: earlyStopWatch,
      read: (run, earlyStop) => readTrial(step, run, earlyStop),
    });
    const status = `${title}, ${label}: ${verdictWord(result)}, ${describeBinding(result)}`;
    if (!position) trials.context.notifier.status(simulated ? `SIMULATED ${status}` : status);
  }

  async function runSearch(): Promise<SearchOutcome['end']> {
    const { result: idle } = await trials.run({
      ...(position ?? { title: 'first trial', leftS: null }),
      key: `${prefix}idle`,
      label: 'one at a time',
      options: idleOptions(settings),
      signal,
      read: readIdle,
    });
    if (idle.lost !== null) return 'done';

    const search = searchOf(settings, idle.service_s);
    for (let step = nextStep(search, points()); step !== null; step = nextStep(search, points())) {
      const coldS = settings.search === 'sessions' ? coldStartS(idle, points()) : 0;
      const timing = sessionTiming(step, coldS, settings.replicas);
      if (timing.durationS + idle.service_s > budgetLeftS()) return 'budget';
      const leftS = secondsLeft(search, points(), step) + timing.durationS - step.planned_s;
      await runStep(step, timing, Math.min(budgetLeftS(), leftS));
    }
    return 'done';
  }

  const end = await runSearch().catch((error): SearchOutcome['end'] => {
    if (trials.context.signal.aborted) return 'interrupted';
    if (signal?.aborted) return 'budget';
    throw error;
  });
  const boundary = findBoundary(points(), neededSamples(settings.slos));
  const idle = trials.find<IdleResult>(`${prefix}idle`) ?? null;
  return { idle, trials: finished(), boundary, end };
}
