/** The load of a mix whose workloads have rates or stages of their own. */
import { conflict, inWorkload } from '../core/errors.js';
import type { Load, Pace, Stage } from '../core/plan.js';
import { rateInto, type StageSpan, stageSpans } from '../core/rate-curve.js';
import { sumBy } from '../results/stats/statistics.js';
import { loadOf } from './load.js';
import { badMix, type MixEntry, mixEntries } from './mix-entries.js';
import {
  flagNameOf,
  isGiven,
  type ParsedOptions,
  parseRunOptions,
  type RunOptions,
} from './parse.js';

/** These shape the one arrival process of a run. */
const EXCLUDED_KEYS = ['conversationRate', 'sessions', 'onOff', 'exactRate'] as const;

export function isPaced(options: RunOptions): boolean {
  return isGiven(options, 'rate') || isGiven(options, 'stage');
}

function paceOfOptions(workload: string | null, { rate, stage }: RunOptions): Pace {
  const load = loadOf(parseRunOptions({ rate, stage }), false);
  if (load.kind === 'open') return { workload, rate: load.rate, stages: load.stages };
  throw conflict(
    'Beside a workload with its own load, stages need rates.',
    'Give each stage a rate, as in 30s:100. --max-concurrency caps the whole run.',
  );
}

function ownPace({ name, weight, own }: MixEntry): Pace {
  try {
    if (weight !== undefined) {
      throw conflict('It has both a weight and a load of its own.', 'Keep one of them.');
    }
    const pace = paceOfOptions(name, own);
    if (pace.stages.every((stage) => stage.maxConcurrency === null)) return pace;
    throw conflict(
      'A stage of one workload cannot have a concurrency, as all share one cap.',
      'Give the run --max-concurrency.',
    );
  } catch (error) {
    throw inWorkload(name, error);
  }
}

/** The run's own pace, if some workload has none. */
function sharedPace(given: RunOptions, entries: readonly MixEntry[]): Pace[] {
  const unpaced = entries.find(({ own }) => !isPaced(own));
  if (unpaced === undefined) {
    if (!isPaced(given)) return [];
    throw conflict(
      `Every workload has its own load, so --${isGiven(given, 'rate') ? 'rate' : 'stage'} would have no effect.`,
      'Leave it out, or remove the rate of the workload that should follow it.',
    );
  }
  if (isPaced(given)) return [paceOfOptions(null, given)];
  throw badMix(
    `Workload "${unpaced.name}" has no rate, while another has its own.`,
    'Give it a rate or stages, or give the run a --rate for the workloads without one to share.',
  );
}

function stagedMs({ stages }: Pace): number {
  return sumBy(stages, (stage) => stage.durationMs);
}

/** The total load of a period in which no pace changes its stage. Ramps are added as if linear. */
function totalStage(paces: readonly Pace[], fromMs: number, toMs: number): Stage {
  const staged = paces.filter(({ stages }) => stages.length > 0);
  const current = staged.flatMap(({ workload, stages }) => {
    const span = stageSpans(stages).find((one) => (fromMs + toMs) / 2 < one.toMs);
    return span === undefined ? [] : [{ workload, ...span }];
  });
  const rateAt = (atMs: number): number =>
    sumBy(paces, ({ rate }) => rate ?? 0) +
    sumBy(current, (span: StageSpan) => Math.max(0, rateInto(span.stage, atMs - span.fromMs)));
  const names = current.map(({ workload, stage }) =>
    staged.length === 1 ? stage.name : `${workload ?? 'run'} ${stage.name}`,
  );
  return {
    name: names.join(', ') || 'after the stages',
    durationMs: toMs - fromMs,
    rate: { from: rateAt(fromMs), to: rateAt(toMs) },
    curve: 'linear',
    maxConcurrency: current.find(({ workload }) => workload === null)?.stage.maxConcurrency ?? null,
  };
}

/** A workload sends nothing after its last stage, and one with a rate goes on to the run's end. */
function totalStages(paces: readonly Pace[], durationMs: number | null): Stage[] {
  const lastMs = Math.max(...paces.map(stagedMs));
  if (lastMs === 0) return [];

  const hasRate = paces.some(({ rate }) => rate !== null);
  const changes = paces.flatMap(({ stages }) => stageSpans(stages).map(({ toMs }) => toMs));
  if (hasRate && durationMs !== null && durationMs > lastMs) changes.push(durationMs);
  // Sums of fractions of a second may differ in their last digit.
  const ends = [...new Set(changes.map((ms) => Number(ms.toFixed(3))))].sort(
    (first, second) => first - second,
  );
  return ends.map((toMs, index) => totalStage(paces, ends[index - 1] ?? 0, toMs));
}

/** The run's load. With paces, its rate or stages are their total. */
export function mixLoadOf(options: ParsedOptions, isTimed: boolean): Load {
  const entries = mixEntries(options.given);
  const paced = entries.filter(({ own }) => isPaced(own));
  if (paced.length === 0) return loadOf(options, isTimed);

  const excluded = EXCLUDED_KEYS.find((key) => options[key]);
  if (excluded !== undefined || isTimed) {
    throw conflict(
      `${excluded ? `--${flagNameOf(excluded)}` : "A trace's times"} cannot be combined with a workload's own rate or stages.`,
      excluded ? 'Leave out one of the two.' : 'Add --no-trace-times.',
    );
  }

  const paces = [...paced.map(ownPace), ...sharedPace(options.given, entries)];
  const stages = totalStages(paces, options.duration);
  const rate = stages.length > 0 ? null : sumBy(paces, (pace) => pace.rate ?? 0);
  // Joined names are longer than one stage's may be, so they are set afterwards.
  const numbered = stages.map((stage) => ({ ...stage, name: undefined, load: '' }));
  return { ...loadOf({ ...options, rate, stage: numbered }, false), stages, paces };
}
