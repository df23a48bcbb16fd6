/** What a tuning found, as `result.json` holds it. */
import type { Finding } from '../../core/finding.js';
import type { JsonObject } from '../../core/json.js';
import { counted } from '../../io/text.js';
import type { StudyResult } from '../study.js';
import { byMerit, type Evaluation, isFeasible, winnerOf } from './evaluation.js';
import type { Goal, Quantity } from './goal.js';
import { sizeOf } from './space.js';
import type { TuneFile } from './tune-file.js';

export interface Ranked extends Evaluation {
  readonly feasible: boolean;
  /** Whether no other feasible setting is as good in work, latency and cost, and better in one. */
  readonly pareto: boolean;
}

/** From fresh trials of both, which had no part in choosing the winner. */
export interface Gain {
  readonly baseline: number | null;
  readonly winner: number | null;
  /** By how much the winner is better: 0.25 is a quarter more, or a quarter less latency or cost. */
  readonly share: number | null;
  /** The most by which either setting differed from its own earlier trial. */
  readonly noise: number;
  /** Whether the winner kept the constraints again, and won by more than the noise. */
  readonly confirmed: boolean;
}

export interface Tuned {
  readonly objective: string;
  readonly unit: string;
  readonly search: 'grid' | 'budgeted';
  readonly space_size: number;
  /** Null when no setting kept the constraints. `files` are from the study's folder. */
  readonly winner: {
    readonly settings: JsonObject | null;
    readonly value: number | null;
    readonly is_baseline: boolean;
    readonly files: readonly string[];
  } | null;
  readonly gain: Gain | null;
  /** Each setting once, by its longest trial. */
  readonly ranking: readonly Ranked[];
  /** In the order in which they ran. */
  readonly trials: readonly Evaluation[];
}

export interface TuneResult extends StudyResult, Tuned {
  /** False when the server's first config could not be put back. */
  readonly restored: boolean;
}

function dominates(axes: readonly Quantity[], one: Evaluation, other: Evaluation): boolean {
  const leads = axes.map(
    ({ figure, isGain }) =>
      ((one.figures[figure] ?? 0) - (other.figures[figure] ?? 0)) * (isGain ? 1 : -1),
  );
  return leads.every((lead) => lead >= 0) && leads.some((lead) => lead > 0);
}

/** The winner comes first, even if a short trial flattered another setting. */
function rankingOf(done: readonly Evaluation[], { objective, axes }: Goal): Ranked[] {
  const searched = done.filter(({ stage }) => stage !== 'confirm');
  const latest = [...new Map(searched.map((one) => [one.number, one])).values()];
  const feasible = latest.filter(isFeasible);
  const best = winnerOf(done, objective.isGain);
  const compare = byMerit(objective.isGain);
  return latest
    .sort((one, other) => Number(other === best) - Number(one === best) || compare(one, other))
    .map((one) => ({
      ...one,
      feasible: isFeasible(one),
      pareto: isFeasible(one) && !feasible.some((other) => dominates(axes, other, one)),
    }));
}

function gainOf(done: readonly Evaluation[], winner: Evaluation, isGain: boolean): Gain | null {
  const [first] = done;
  const again = (earlier?: Evaluation) =>
    done.find(({ stage, number }) => stage === 'confirm' && number === earlier?.number);
  const [baseline, fresh] = [again(first), again(winner)];
  if (first === undefined || baseline === undefined || fresh === undefined) return null;

  const drift = (one: Evaluation, other: Evaluation): number =>
    one.value && other.value ? Math.abs(one.value / other.value - 1) : 0;
  const noise = Math.max(drift(fresh, winner), drift(baseline, first));
  const share =
    fresh.value && baseline.value ? (fresh.value / baseline.value - 1) * (isGain ? 1 : -1) : null;
  const confirmed = isFeasible(fresh) && (!isFeasible(baseline) || (share ?? 0) > noise);
  return { baseline: baseline.value, winner: fresh.value, share, noise, confirmed };
}

export function tunedOf(
  file: TuneFile,
  done: readonly Evaluation[],
  files: readonly string[],
): Tuned {
  const { name, unit, isGain } = file.goal.objective;
  const winner = winnerOf(done, isGain);
  const isBaseline = winner?.stage === 'baseline';
  return {
    objective: name,
    unit,
    search: file.strategy.search,
    space_size: sizeOf(file.space),
    winner: winner && {
      settings: winner.settings,
      value: winner.value,
      is_baseline: isBaseline,
      files,
    },
    gain: winner === null || isBaseline ? null : gainOf(done, winner, isGain),
    ranking: rankingOf(done, file.goal),
    trials: done,
  };
}

export function tuneFindings(
  { search, space_size, ranking, trials }: Tuned,
  isOver: boolean,
): Finding[] {
  const distorted = trials.filter(({ trustworthy }) => !trustworthy).length;
  const untried = space_size - ranking.filter(({ number }) => number !== null).length;
  const findings: Finding[] = [];
  if (distorted > 0) {
    findings.push({
      code: 'client-limited',
      message: `The client distorted ${counted(distorted, 'trial')}, whose settings may be better than they rank.`,
    });
  }
  if (isOver && search === 'grid' && untried > 0) {
    findings.push({
      code: 'budget-spent',
      message: `budget.time left ${counted(untried, 'setting')} of the grid untried.`,
    });
  }
  return findings;
}
