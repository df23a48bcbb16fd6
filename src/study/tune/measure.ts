/** Measures a server that is up, by one run or by a capacity search. */

import type { Gate } from '../../core/gate.js';
import { everySlo, sloLabel } from '../../results/metrics/slo.js';
import { gateOf } from '../../results/metrics/verdict.js';
import type { FinishedRun } from '../../results/store/run-folder.js';
import { findCapacity, type MeasuredPoint } from '../capacity/find.js';
import { ratioOf } from '../capacity/judge.js';
import { capacityGate, capacityOf } from '../capacity/result.js';
import { readCapacitySettings } from '../capacity/settings.js';
import { earlyStopWatch } from '../capacity/watch.js';
import { costPerMillion, type Figures, figuresOf, hourlyPrice } from '../figures.js';
import type { TrialRequest, Trials } from '../trials.js';
import type { Measurement } from './evaluation.js';
import { type Goal, type MissedConstraint, violatedBounds } from './goal.js';
import { SettingError } from './servers/server.js';
import { screeningOptions } from './trial-options.js';
import type { TuneFile } from './tune-file.js';

const SCREEN_PRECISION = 0.1;
const MAX_EXCESS = 10;

interface Attempt extends Omit<TrialRequest<unknown>, 'watch' | 'read'> {
  readonly isScreen: boolean;
}

function scoreAgainstGoal(
  goal: Goal,
  measured: Figures,
  perHour: number | null,
  slos: readonly MissedConstraint[],
) {
  const cost = costPerMillion(perHour, measured.output_tokens_per_s ?? null);
  const figures: Figures = { ...measured, cost_per_million_output_tokens: cost };
  const violations = [...slos, ...violatedBounds(goal, figures)];
  return {
    value: figures[goal.objective.figure] ?? null,
    missed: [...new Set(violations.map(({ name }) => name))],
    excess: Math.min(MAX_EXCESS, Math.max(1, ...violations.map(({ ratio }) => ratio))),
    figures,
  };
}

function doubtsOf({ outcome, reasons }: Gate): readonly string[] {
  return outcome === 'inconclusive' ? reasons : [];
}

function readRun(goal: Goal, { plan, summary }: FinishedRun) {
  const violations = everySlo(summary)
    .filter(({ met }) => !met)
    .map((slo) => ({ name: sloLabel(slo), ratio: ratioOf(slo) }));
  const [error] = summary.errors;
  const isHung = summary.requests.succeeded === 0 && (error?.kind ?? 'timeout') === 'timeout';
  return {
    ...scoreAgainstGoal(goal, figuresOf(summary), hourlyPrice(plan), violations),
    trustworthy: summary.verdict.trustworthy,
    doubts: doubtsOf(gateOf(summary)),
    // Stored in checkpoints under this name.
    silence: isHung ? (error?.message ?? 'No request ended.') : null,
  };
}

export async function measureRun(
  file: TuneFile,
  trials: Trials,
  attempt: Attempt,
): Promise<Measurement> {
  const { options, isScreen } = attempt;
  const { folder, result } = await trials.run({
    ...attempt,
    options: isScreen ? await screeningOptions(options, trials.checkpoint.reading) : options,
    // A trial that stops early cannot be ranked, so only a missed constraint may stop one.
    watch: ({ slos, load }) => earlyStopWatch({ slos, load: { ...load, rate: null } }),
    read: (run) => readRun(file.goal, run),
  });
  const { silence, ...measurement } = result;
  if (silence !== null) throw new SettingError('hung', silence);
  return { ...measurement, runs: [folder] };
}

export async function measureCapacity(
  file: TuneFile,
  trials: Trials,
  attempt: Attempt,
): Promise<Measurement> {
  const { key, options, isScreen, signal, title, leftS } = attempt;
  const given = await readCapacitySettings(options, file.capacity, trials.checkpoint.reading);
  const precision = isScreen ? Math.max(SCREEN_PRECISION, given.precision) : given.precision;
  const settings = { ...given, precision, lastStage: isScreen ? 'narrow' : 'confirm' } as const;
  const parent = { prefix: `${key} `, position: { title, leftS }, signal };
  const found = await findCapacity(settings, trials, parent);
  trials.context.signal.throwIfAborted();
  signal?.throwIfAborted();

  const capacity = capacityOf(found, settings);
  const { capacity_rps, output_tokens_per_s, binding, limited_by, slo } = capacity;
  const atCapacity = (found.boundary.below as MeasuredPoint | null)?.figures;
  const rates = {
    capacity_rps,
    requests_per_s: capacity_rps,
    output_tokens_per_s,
    items_per_s: capacity.items_per_s ?? null,
  };
  const figures = { ...atCapacity, ...rates };
  const worst = { name: binding ?? 'capacity', ratio: Math.max(1, ...slo.map(ratioOf)) };
  const violations = capacity_rps === null ? [worst] : [];
  return {
    ...scoreAgainstGoal(file.goal, figures, hourlyPrice(given.plan), violations),
    trustworthy: limited_by !== 'client',
    doubts: doubtsOf(capacityGate(found, capacity)),
    runs: trials.finished(`${key} `).map(({ folder }) => folder),
  };
}
