import { userError } from '../../core/errors.js';
import type { Finding } from '../../core/finding.js';
import { type JsonObject, listOf } from '../../core/json.js';
import { withoutUrlSecrets } from '../../core/withhold.js';
import type { DatasetReading } from '../../core/workload.js';
import { counted, formatNumber } from '../../io/text.js';
import { withoutSecrets } from '../../options/command.js';
import { makePlan } from '../../options/make-plan.js';
import { flagNameOf, parseRunOptions, type RunOptions } from '../../options/parse.js';
import { everySlo } from '../../results/metrics/slo.js';
import { gateOf } from '../../results/metrics/verdict.js';
import { meanOf } from '../../results/stats/statistics.js';
import type { FinishedRun } from '../../results/store/run-folder.js';
import { usesSimulator } from '../../run/simulator.js';
import { findReading } from '../checkpoint.js';
import type { StudyContext } from '../context.js';
import { describeSettings, figuresOf } from '../figures.js';
import { runIdentity } from '../identity.js';
import { combinations } from '../series.js';
import { type FinishedStudy, runStudy, type StudyOutcome } from '../study.js';
import { readTrialPlans } from '../trial-plans.js';
import { isTrialSpecificError, type Trials } from '../trials.js';
import type { SweepAxis } from './axes.js';
import { describeRun, sweepCsv, sweepPage } from './report.js';
import {
  curvesOf,
  pointOf,
  type SweepResult,
  type SweepRun,
  sweepGate,
  sweepPoints,
} from './result.js';

const MAX_TRIALS = 2000;

export interface SweepRequest {
  /** The options that all points share. `out` is the study's folder. */
  readonly options: RunOptions;
  /** Every combination is run. */
  readonly axes: readonly SweepAxis[];
  readonly repeats: number;
  /** Derives further options from a point's settings. */
  readonly adjust?: (options: RunOptions) => RunOptions;
}

interface Point {
  readonly settings: JsonObject;
  readonly options: RunOptions;
}

interface PlannedPoint extends Point {
  readonly plannedS: number | null;
}

type RunMeasurement = Omit<SweepRun, 'folder'>;

function storedValue(key: keyof RunOptions, options: RunOptions): unknown {
  const publicOptions = withoutSecrets(options);
  if (key === 'url') return listOf(publicOptions.url).join(' ');
  // The public endpoint has no query, which may be all that is varied.
  if (key === 'endpoint') return withoutUrlSecrets(String(options.endpoint));
  return key === 'backend' ? options.backend : publicOptions[key];
}

function listPoints(request: SweepRequest): Point[] {
  const { options: shared, axes, repeats, adjust } = request;
  const count = axes.reduce((product, axis) => product * axis.values.length, repeats);
  if (count > MAX_TRIALS) {
    throw userError('sweep-too-large', {
      problem: `This sweep has ${counted(count, 'trial')}; the limit is ${formatNumber(MAX_TRIALS)}.`,
      fix: 'Take larger steps, or split it.',
    });
  }

  const points: Point[] = [];
  for (const values of combinations(axes.map((axis) => axis.values))) {
    const varied = Object.fromEntries(axes.map(({ key }, index) => [key, values[index]]));
    const merged = { ...shared, ...varied };
    const options = adjust?.(merged) ?? merged;
    // The study's identity is made from these values, so a bad one must be refused first.
    parseRunOptions(options);
    const settings = Object.fromEntries(
      axes.map(({ key }) => [flagNameOf(key), storedValue(key, options)]),
    );
    points.push({ settings, options });
  }
  return points;
}

function identityOf(options: RunOptions, points: readonly Point[]): JsonObject {
  const varied = Object.keys(points[0]?.settings ?? {}).map((name) => [
    name,
    [...new Set(points.map((point) => JSON.stringify(point.settings[name])))].join(),
  ]);
  return { ...runIdentity(options), ...Object.fromEntries(varied) };
}

/** Checks every point before the first is run. */
async function planPoints(
  points: readonly Point[],
  reading: DatasetReading,
): Promise<PlannedPoint[]> {
  const planned: PlannedPoint[] = [];
  for (const point of points) {
    const { plan, options: parsed } = await makePlan(point.options, reading);
    usesSimulator(parsed);
    const { durationMs, warmupMs } = plan.load;
    planned.push({ ...point, plannedS: durationMs && (durationMs + warmupMs) / 1000 });
  }
  return planned;
}

function measurementOf({ summary }: FinishedRun): RunMeasurement {
  const slos = everySlo(summary);
  return {
    figures: figuresOf(summary),
    trustworthy: summary.verdict.trustworthy,
    slo_met: slos.length === 0 ? null : slos.every((slo) => slo.met),
    gate: gateOf(summary),
    findings: summary.verdict.findings,
  };
}

/** Each repeat is a full pass, so that drift in the server affects all points alike. */
async function runPoints(
  points: readonly PlannedPoint[],
  repeats: number,
  trials: Trials,
): Promise<Map<number, string>> {
  const { notifier, signal } = trials.context;
  const problems = new Map<number, string>();
  const total = points.length * repeats;

  for (let number = 0; number < total && !signal.aborted; number++) {
    const index = number % points.length;
    const key = `${index}/${Math.floor(number / points.length)}`;
    if (trials.find(key) !== undefined) continue;

    const { settings, options, plannedS } = points[index] as PlannedPoint;
    const label = describeSettings(settings);
    const title = `trial ${number + 1} of ${total}`;
    const eachS = meanOf(trials.finished().map((trial) => trial.wall_s)) || plannedS;
    const leftS = eachS && eachS * (total - trials.finished().length);
    try {
      const trial = await trials.run({ key, label, title, leftS, options, read: measurementOf });
      notifier.status(
        `${trial.simulated ? 'SIMULATED ' : ''}${title}, ${label}: ${describeRun(trial.result)}`,
      );
    } catch (error) {
      if (signal.aborted) break;

      if (!isTrialSpecificError(error) || trials.finished().length === 0) throw error;
      problems.set(index, error.message);
      notifier.status(`${title}, ${label}: not run. ${error.problem}`);
    }
  }
  return problems;
}

function findingsOf(points: SweepResult['points']): Finding[] {
  return points.flatMap(({ settings, runs, problem }) => {
    const distortion = runs
      .flatMap((run) => run.findings)
      .find(({ code }) => code === 'client-limited');
    const own: Finding | undefined =
      problem === null ? distortion : { code: 'point-failed', message: problem };
    return own ? [{ ...own, message: `At ${describeSettings(settings)}: ${own.message}` }] : [];
  });
}

export async function runSweep(
  request: SweepRequest,
  context: StudyContext,
): Promise<FinishedStudy<SweepResult>> {
  const { options, repeats } = request;
  const listed = listPoints(request);
  const identity = identityOf(options, listed);
  const planned = await planPoints(listed, await findReading('sweep', identity, options));

  const run = async (trials: Trials): Promise<StudyOutcome<SweepResult>> => {
    const problems = await runPoints(planned, repeats, trials);
    const points = planned.map(({ settings }, index) => {
      const runs = trials.finished<RunMeasurement>(`${index}/`);
      const kept = runs.map(({ folder, result }) => ({ folder, ...result }));
      return pointOf(settings, kept, problems.get(index) ?? null);
    });
    const isComplete = points.every((point) => point.runs.length >= repeats);
    const gate = sweepGate(points, isComplete);
    const plans = await readTrialPlans(trials.checkpoint.folder);
    return {
      isComplete,
      findings: findingsOf(points),
      gate,
      points,
      curves: curvesOf(points),
      operating_points: sweepPoints(points, plans),
    };
  };
  const files = (result: SweepResult) => ({ 'sweep.csv': sweepCsv(result) });
  return runStudy({ kind: 'sweep', identity, options, run, files, page: sweepPage }, context);
}
