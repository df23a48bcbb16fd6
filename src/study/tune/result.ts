/** A tuning's result, as stored in `result.json`. */
import { type Finding, findingsIn } from '../../core/finding.js';
import { decideGate, type Gate } from '../../core/gate.js';
import type { JsonObject } from '../../core/json.js';
import { counted } from '../../io/text.js';
import type { StudyResult } from '../study.js';
import { bestFirst, type Evaluation, isFeasible, winnerOf } from './evaluation.js';
import type { Goal, Quantity } from './goal.js';
import { settingAt, sizeOf } from './space.js';
import type { TuneFile } from './tune-file.js';

export interface RankedSetting extends Evaluation {
  readonly feasible: boolean;
  /** Whether no other feasible setting is as good in work, latency and cost, and better in one. */
  readonly pareto: boolean;
}

/** Measured in the confirming trials, which were not used to choose the winner. */
interface Gain {
  readonly baseline: number | null;
  readonly winner: number | null;
  /** The relative improvement: 0.25 is a quarter more, or a quarter less latency or cost. */
  readonly share: number | null;
  /** The larger of the two settings' relative differences from their own earlier trials. */
  readonly noise: number;
  /** Whether the winner met the constraints again, and won undistorted by more than the noise. */
  readonly confirmed: boolean;
}

export interface TuneOutcome {
  readonly objective: string;
  readonly unit: string;
  readonly search: 'grid' | 'budgeted';
  readonly space_size: number;
  /** Null when no setting met the constraints. `files` are relative to the study's folder. */
  readonly winner: {
    readonly settings: JsonObject | null;
    readonly value: number | null;
    readonly is_baseline: boolean;
    readonly files: readonly string[];
  } | null;
  readonly gain: Gain | null;
  /** Each setting once, by its longest trial. */
  readonly ranking: readonly RankedSetting[];
  /** In the order in which they ran. */
  readonly trials: readonly Evaluation[];
}

export interface TuneResult extends StudyResult, TuneOutcome {
  readonly gate: Gate;
  /** False when the server's original config could not be restored. */
  readonly restored: boolean;
}

function dominates(axes: readonly Quantity[], one: Evaluation, other: Evaluation): boolean {
  const leads = axes.map(
    ({ figure, maximize }) =>
      ((one.figures[figure] ?? 0) - (other.figures[figure] ?? 0)) * (maximize ? 1 : -1),
  );
  return leads.every((lead) => lead >= 0) && leads.some((lead) => lead > 0);
}

/** The winner comes first, even if another setting scored higher in a short trial. */
function rankingOf(done: readonly Evaluation[], { objective, axes }: Goal): RankedSetting[] {
  const searched = done.filter(({ stage }) => stage !== 'confirm');
  const latest = [...new Map(searched.map((one) => [one.number, one])).values()];
  const feasible = latest.filter(isFeasible);
  const best = winnerOf(done, objective.maximize);
  const compare = bestFirst(objective.maximize);
  return latest
    .sort((one, other) => Number(other === best) - Number(one === best) || compare(one, other))
    .map((one) => ({
      ...one,
      feasible: isFeasible(one),
      pareto: isFeasible(one) && !feasible.some((other) => dominates(axes, other, one)),
    }));
}

function gainOf(done: readonly Evaluation[], winner: Evaluation, maximize: boolean): Gain | null {
  const [first] = done;
  const confirmationOf = (earlier?: Evaluation) =>
    done.find(({ stage, number }) => stage === 'confirm' && number === earlier?.number);
  const [baseline, confirmation] = [confirmationOf(first), confirmationOf(winner)];
  if (first === undefined || baseline === undefined || confirmation === undefined) return null;

  const drift = (one: Evaluation, other: Evaluation): number =>
    one.value && other.value ? Math.abs(one.value / other.value - 1) : 0;
  const noise = Math.max(drift(confirmation, winner), drift(baseline, first));
  const share =
    confirmation.value && baseline.value
      ? (confirmation.value / baseline.value - 1) * (maximize ? 1 : -1)
      : null;
  // A client that held back the baseline would pass for a gain.
  const isMeasured = baseline.trustworthy && confirmation.trustworthy;
  const confirmed =
    isMeasured && isFeasible(confirmation) && (!isFeasible(baseline) || (share ?? 0) > noise);
  return { baseline: baseline.value, winner: confirmation.value, share, noise, confirmed };
}

/**
 * The server gets `0.90` as typed, but scripts read a number here. Only values that the number
 * would not tell apart, such as `3.1` and `3.10`, stay text.
 */
function withNumbers({ identity }: TuneFile, evaluation: Evaluation): Evaluation {
  const { number, settings } = evaluation;
  if (settings === null) return evaluation;

  const parsed = number === null ? identity.baseline : settingAt(identity.space, number);
  const numbers = identity.space
    .filter(({ values }) => new Set(values).size === values.length)
    .map(({ name }) => [name, parsed?.[name] ?? settings[name]]);
  return { ...evaluation, settings: { ...settings, ...Object.fromEntries(numbers) } };
}

export function tuneOutcome(
  file: TuneFile,
  evaluations: readonly Evaluation[],
  files: readonly string[],
): TuneOutcome {
  const done = evaluations.map((evaluation) => withNumbers(file, evaluation));
  const { name, unit, maximize } = file.goal.objective;
  const winner = winnerOf(done, maximize);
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
    gain: winner === null || isBaseline ? null : gainOf(done, winner, maximize),
    ranking: rankingOf(done, file.goal),
    trials: done,
  };
}

/** Whether the winner is shown to meet the constraints, by its latest trial, and to be a gain. */
export function tuneGate(
  { winner, gain, ranking, trials }: TuneOutcome,
  isFinished: boolean,
): Gate {
  const doubts = isFinished ? [] : ['The search was stopped before it ended.'];
  if (winner === null) {
    if (trials.some((one) => one.doubts?.length))
      doubts.push('Some settings did not miss clearly.');
    return decideGate(doubts.length === 0 ? ['No setting meets the constraints.'] : [], doubts);
  }

  const latest = trials.findLast(({ number }) => number === ranking[0]?.number);
  if (!winner.is_baseline && !gain?.confirmed) doubts.push('The gain is not confirmed.');
  return decideGate([], [...doubts, ...(latest?.doubts ?? [])]);
}

export function tuneFindings(
  { search, space_size, ranking, trials }: TuneOutcome,
  isFinished: boolean,
): Finding[] {
  const distorted = trials.filter(({ trustworthy }) => !trustworthy).length;
  const untried = space_size - ranking.filter(({ number }) => number !== null).length;
  const isCutShort = isFinished && search === 'grid' && untried > 0;
  return findingsIn({
    'client-limited':
      distorted > 0 &&
      `The client distorted ${counted(distorted, 'trial')}, whose settings may be better than they rank.`,
    'budget-spent':
      isCutShort && `budget.time left ${counted(untried, 'setting')} of the grid untried.`,
  });
}
