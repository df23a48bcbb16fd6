/** Turns a sweep's runs into its points and curves. */

import type { Finding } from '../../core/finding.js';
import { decideGate, type Gate } from '../../core/gate.js';
import type { JsonObject } from '../../core/json.js';
import { meanOf, varianceOf } from '../../results/stats/statistics.js';
import { describeSettings, type Figures, shownValue } from '../figures.js';
import {
  describeFixedLoad,
  describeLoadLevel,
  type OperatingPoint,
  operatingPoints,
} from '../interactivity/points.js';
import type { StudyResult } from '../study.js';
import type { TrialPlans } from '../trial-plans.js';

export interface SweepRun {
  /** The run folder, relative to the study's. */
  readonly folder: string;
  readonly figures: Figures;
  readonly trustworthy: boolean;
  /** Null without an SLO. */
  readonly slo_met: boolean | null;
  /** The run's own gate. Absent in a run that an earlier version measured. */
  readonly gate?: Gate;
  readonly findings: readonly Finding[];
}

export interface SweepPoint {
  /** The varied settings, by flag name. */
  readonly settings: JsonObject;
  /** Over the repeats. The deviation is null for a single run. */
  readonly mean: Figures;
  readonly deviation: Figures;
  readonly runs: readonly SweepRun[];
  /** Why some of its runs are missing, else null. */
  readonly problem: string | null;
}

/** The points that differ only in their load. */
export interface Curve {
  readonly settings: JsonObject;
  /** Indexes of `points`, by rising load. */
  readonly points: readonly number[];
  readonly knee: number | null;
  /** Why the knee is null. */
  readonly no_knee: string | null;
}

export interface SweepResult extends StudyResult {
  readonly gate: Gate;
  readonly points: readonly SweepPoint[];
  readonly curves: readonly Curve[];
  /** One for each of `points`. */
  readonly operating_points: readonly OperatingPoint[];
}

const MAX_KNEE_ERROR_SHARE = 0.01;
const LOAD_NAMES = ['rate', 'conversation-rate', 'trace-speed', 'sessions', 'max-concurrency'];

export function pointOf(
  settings: JsonObject,
  runs: readonly SweepRun[],
  problem: string | null,
): SweepPoint {
  const aggregate = (minCount: number, statistic: (values: number[]) => number): Figures =>
    Object.fromEntries(
      Object.keys(runs[0]?.figures ?? {}).map((name) => {
        const values = runs.flatMap((run) => run.figures[name] ?? []);
        return [name, values.length < minCount ? null : Number(statistic(values).toPrecision(9))];
      }),
    );
  const deviation = aggregate(2, (values) => Math.sqrt(varianceOf(values)));
  return { settings, mean: aggregate(1, meanOf), deviation, runs, problem };
}

/** It passes if all the runs of some point pass, and fails if each point has a run that fails. */
export function sweepGate(points: readonly SweepPoint[], isComplete: boolean): Gate {
  const outcomes = points.map(({ runs }) => runs.map(({ gate }) => gate?.outcome));
  if (outcomes.every((runs) => runs.includes('fail')))
    return decideGate(['No point meets the SLOs.'], []);
  if (!isComplete) return decideGate([], ['Some runs are missing.']);

  const hasPass = outcomes.some((runs) => runs.every((outcome) => outcome === 'pass'));
  return decideGate(
    [],
    hasPass ? [] : ["No point passed beyond doubt; each run's report says why."],
  );
}

/** Kleinrock's power: throughput over latency. It peaks at the knee of the curve. */
function powerOf({ mean, runs }: SweepPoint): number | null {
  const { requests_per_s: throughput, e2e_from_due_mean_ms: latency } = mean;
  const isTrustworthy = runs.every((run) => run.trustworthy);
  // Latency covers successes only, so a server that sheds load would otherwise seem at its best.
  const isServed = (mean.error_share ?? 0) <= MAX_KNEE_ERROR_SHARE;
  return throughput && latency && isTrustworthy ? (isServed ? throughput / latency : 0) : null;
}

function kneeOf(
  points: readonly SweepPoint[],
  indexes: readonly number[],
): Pick<Curve, 'knee' | 'no_knee'> {
  const powers = indexes.flatMap((index) => {
    const power = powerOf(points[index] as SweepPoint);
    return power === null ? [] : [{ index, power }];
  });
  const none = (reason: string) => ({ knee: null, no_knee: reason });
  if (powers.length < 3) return none('it takes three loads that the client could measure');

  const best = powers.reduce((peak, point) => (point.power > peak.power ? point : peak));
  if (best === powers.at(-1)) return none('it lies at or above the highest load');
  if (best === powers[0]) return none('it lies at or below the lowest load');
  return { knee: best.index, no_knee: null };
}

function loadNameOf(points: readonly SweepPoint[]): string | undefined {
  return LOAD_NAMES.find((name) => name in (points[0]?.settings ?? {}));
}

/** Empty for a sweep that does not vary the load. */
export function curvesOf(points: readonly SweepPoint[]): Curve[] {
  const loadName = loadNameOf(points);
  if (loadName === undefined) return [];

  const groups = new Map<string, { settings: JsonObject; indexes: number[] }>();
  points.forEach((point, index) => {
    const { [loadName]: _load, ...settings } = point.settings;
    const group = groups.get(JSON.stringify(settings)) ?? { settings, indexes: [] };
    groups.set(JSON.stringify(settings), { settings, indexes: [...group.indexes, index] });
  });
  const loadAt = (index: number): number => Number(points[index]?.settings[loadName]);
  return [...groups.values()].map(({ settings, indexes }) => {
    const rising = indexes.toSorted((one, other) => loadAt(one) - loadAt(other));
    return { settings, points: rising, ...kneeOf(points, rising) };
  });
}

export function sweepPoints(points: readonly SweepPoint[], plans: TrialPlans): OperatingPoint[] {
  const loadName = loadNameOf(points) ?? '';
  const measurements = points.map(({ settings, mean, runs }) => {
    const { [loadName]: level, ...others } = settings;
    const plan = runs.map(({ folder }) => plans.get(folder)).find((one) => one !== undefined);
    const fixedLoad = plan === undefined ? 'not run' : describeFixedLoad(plan.load);
    return {
      curve: describeSettings(others),
      load: level === undefined ? fixedLoad : describeLoadLevel(loadName, shownValue(level)),
      figures: mean,
      plan,
      isClientLimited: runs.some((run) => !run.trustworthy),
      isOverloaded: runs.some((run) =>
        run.findings.some(({ code }) => code === 'server-saturated'),
      ),
      hasMissedSlo: runs.some((run) => run.slo_met === false),
    };
  });
  return operatingPoints(measurements);
}

/** Reorders a list that has an item for each point: curve by curve, and by rising load in each. */
export function byRisingLoad<Item>(points: readonly SweepPoint[], items: readonly Item[]): Item[] {
  const indexes = curvesOf(points).flatMap((curve) => curve.points);
  return indexes.length === 0 ? [...items] : indexes.map((index) => items[index] as Item);
}
