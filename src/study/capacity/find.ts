/** Plays the trials that the search asks for. `capacity` is one such search, and `tune` many. */

import type { Finding } from '../../core/finding.js';
import type { Slo } from '../../core/plan.js';
import type { SloResult, Summary } from '../../core/summary.js';
import type { RunOptions } from '../../options/parse.js';
import { openRun } from '../../results/analysis/stored-run.js';
import { sloMetric, sloName } from '../../results/metrics/slo.js';
import type { FinishedRun } from '../../run/run.js';
import type { Position } from '../context.js';
import { type Figures, figuresOf } from '../figures.js';
import type { Trial, Trials } from '../trials.js';
import { type Boundary, findBoundary, type Point, type SearchStep } from './boundary.js';
import { allowedShare, judgeTrial, serviceS } from './judge.js';
import { nextStep, type Search, secondsLeft } from './search.js';
import type { CapacitySettings } from './settings.js';
import { describePoint } from './verdict-text.js';
import { hopelessWatch } from './watch.js';

const LONE_REQUESTS = 5;
/** In lone requests at a time: a rate search starts at the first, and gives up below the second. */
const FIRST_LOAD = 2;
const LIGHTEST_LOAD = 1 / 16;
const HIGHEST_FIRST_RATE = 20;
const LEAST_SAMPLES = 30;

export type Tried = Point & { readonly figures: Figures; readonly findings: readonly Finding[] };

/** What requests sent one at a time showed. */
export interface Idle {
  readonly service_s: number;
  /** An SLO that no load could meet. */
  readonly lost: SloResult | null;
  readonly error: string | null;
}

export interface Found {
  readonly idle: Trial<Idle> | null;
  readonly trials: readonly Trial<Tried>[];
  readonly boundary: Boundary;
  readonly end: 'done' | 'budget' | 'interrupted';
}

/** How a search that is part of a larger study names and reports its trials. */
export interface Within {
  readonly prefix: string;
  readonly position?: Position;
  readonly signal?: AbortSignal;
}

/** By the rule of three: with no breach in this many, the true share is under the allowed one. */
export function neededSamples(slos: readonly Slo[]): number {
  return Math.round(Math.max(LEAST_SAMPLES, ...slos.map((slo) => 3 / (allowedShare(slo) || 0.1))));
}

/** Only when even the quickest lone request is over the limit, or the figure does not exist. */
function isLost(slo: Slo, { latency_ms, requests, client }: Summary): boolean {
  if (requests.succeeded === 0) return true;
  if (slo.statistic === null) return false;
  const statistics = latency_ms[sloMetric(slo)];
  if (statistics === null) return true;
  // Some request was held up by no more than the median of each of the client's delays.
  const clientMs = (latency_ms.send_lag?.p50 ?? 0) + (client.ttft_error_bound_ms?.p50 ?? 0);
  const lostMs = slo.metric === 'itl' || slo.metric === 'tpot' ? statistics.p50 : statistics.min;
  return lostMs - clientMs > slo.limit;
}

function readIdle({ plan, summary }: FinishedRun): Idle {
  const lost = plan.slos.find((slo) => isLost(slo, summary));
  const [error] = summary.errors;
  return {
    service_s: Math.max(0.001, serviceS(summary.latency_ms)),
    lost: summary.slo.find(({ metric, met }) => !met && lost && metric === sloName(lost)) ?? null,
    error: error ? `${error.kind}: ${error.message}` : null,
  };
}

function searchOf(settings: CapacitySettings, idleS: number): Search {
  const { most, precision, baseS, lastStage } = settings;
  const isWhole = settings.search === 'concurrency';
  const firstRate = settings.least ?? Math.min(HIGHEST_FIRST_RATE, FIRST_LOAD / idleS);
  const leastRate =
    settings.least ??
    Number(((Math.min(most, firstRate) / FIRST_LOAD) * LIGHTEST_LOAD).toPrecision(2));
  return {
    isWhole,
    start: isWhole ? FIRST_LOAD : firstRate,
    least: isWhole ? 1 : leastRate,
    neededSamples: neededSamples(settings.slos),
    most,
    precision,
    baseS,
    idleS,
    lastStage,
  };
}

/** A rate is made exact, or the luck of a short trial's count would pass for the server's doing. */
function trialOptions({ options, search, slos }: CapacitySettings, step: SearchStep): RunOptions {
  const longestLimitS = Math.max(...slos.map((slo) => slo.limit)) / 1000;
  const drain = options.drain ?? Math.max(step.planned_s, longestLimitS * 2, 5);
  if (search === 'concurrency') {
    return { ...options, drain, maxConcurrency: step.load, duration: step.planned_s };
  }
  const requests = Math.max(LONE_REQUESTS, Math.round(step.load * step.planned_s));
  return { ...options, drain, rate: step.load, requests, exactRate: true, duration: undefined };
}

async function readTried(
  step: SearchStep,
  run: FinishedRun,
  hopeless: string | null,
): Promise<Tried> {
  const { plan, summary, folder } = run;
  const { offered_rps: offered, sent_rps: sent } = summary.load;
  const pace = offered ?? sent;
  const wholeS =
    plan.load.rate === null ? step.planned_s : (plan.load.requests ?? 0) / plan.load.rate;
  const spanS = summary.status === 'partial' && pace ? summary.requests.due / pace : wholeS;
  const verdict = await judgeTrial({ run: await openRun(folder), summary, spanS, hopeless });
  return { ...step, ...verdict, figures: figuresOf(summary), findings: summary.verdict.findings };
}

class Finder {
  private readonly settings: CapacitySettings;
  private readonly trials: Trials;
  private readonly within: Within;
  private readonly signal: AbortSignal;

  constructor(settings: CapacitySettings, trials: Trials, within: Within) {
    this.settings = settings;
    this.trials = trials;
    this.within = within;
    const deadline =
      settings.budgetS && AbortSignal.timeout(Math.ceil(Math.max(0, this.leftS) * 1000));
    this.signal = deadline || (within.signal ?? new AbortController().signal);
  }

  get tried(): Trial<Tried>[] {
    return this.trials.finished(`${this.within.prefix}load `);
  }

  private get leftS(): number {
    const spentS = this.trials.finished().reduce((sum, trial) => sum + trial.wall_s, 0);
    return (this.settings.budgetS ?? Number.POSITIVE_INFINITY) - spentS;
  }

  async search(): Promise<Found['end']> {
    try {
      const idle = await this.playIdle();
      if (idle.lost !== null) return 'done';
      const search = searchOf(this.settings, idle.service_s);
      for (;;) {
        const points = this.tried.map((trial) => trial.result);
        const step = nextStep(search, points);
        if (step === null) return 'done';
        if (step.planned_s + idle.service_s > this.leftS) return 'budget';
        await this.play(step, Math.min(this.leftS, secondsLeft(search, points, step)));
      }
    } catch (error) {
      if (this.trials.context.signal.aborted) return 'interrupted';
      if (this.signal.aborted) return 'budget';
      throw error;
    }
  }

  private async playIdle(): Promise<Idle> {
    const { arrival, burstiness, duration, ...options } = this.settings.options;
    const trial = await this.trials.run({
      ...(this.within.position ?? { title: 'first trial', leftS: null }),
      key: `${this.within.prefix}idle`,
      label: 'one at a time',
      options: { ...options, maxConcurrency: 1, requests: LONE_REQUESTS },
      signal: this.signal,
      read: readIdle,
    });
    return trial.result;
  }

  private async play(step: SearchStep, leftS: number): Promise<void> {
    const { prefix, position } = this.within;
    const number = this.tried.length + 1;
    const title = `trial ${number}, ${step.stage}`;
    const { result, simulated } = await this.trials.run({
      ...(position ?? { title, leftS }),
      key: `${prefix}load ${number}`,
      label: `${this.settings.search}=${step.load}`,
      options: trialOptions(this.settings, step),
      signal: this.signal,
      watch: hopelessWatch,
      read: (run, hopeless) => readTried(step, run, hopeless),
    });
    const said = `${simulated ? 'SIMULATED ' : ''}${title}, ${this.settings.search}=${step.load}: ${describePoint(result)}`;
    if (position === undefined) this.trials.context.notifier.status(said);
  }
}

export async function findCapacity(
  settings: CapacitySettings,
  trials: Trials,
  within: Within = { prefix: '' },
): Promise<Found> {
  const finder = new Finder(settings, trials, within);
  const end = await finder.search();
  const points = finder.tried.map((trial) => trial.result);
  return {
    idle: trials.find<Idle>(`${within.prefix}idle`) ?? null,
    trials: finder.tried,
    boundary: findBoundary(points, neededSamples(settings.slos)),
    end,
  };
}
