/** Judges calibration trials and chooses the next load. It does no I/O. */
import type { Failure } from '../../core/record.js';
import type {
  Bottleneck,
  CalibrationLimit,
  CalibrationTrial,
} from '../../results/store/calibration-file.js';

/** A thread or host this busy counts as saturated. */
const BUSY_SHARE = 0.9;
/** The search ends when a passing and a failing load are within this ratio. */
const RESOLUTION = 1.15;
const GROWTH = { least: 1.5, most: 16 };
const BACKOFF_FACTOR = 4;

export type TrialMeasurement = Omit<CalibrationTrial, 'passed' | 'limited_by'>;

export interface PassCriteria {
  readonly maxErrorMs: number;
  /** False in a closed loop, where a late send only lowers the load. */
  readonly judgesLag: boolean;
  /** The CPUs that client and simulator share; null when the simulator was given by URL. */
  readonly sharedCpus: number | null;
}

function cpuBottleneck(trial: TrialMeasurement, { sharedCpus }: PassCriteria): Bottleneck | null {
  if (trial.simulator_busy_share >= BUSY_SHARE) return 'simulator';
  const usedCpus = trial.simulator_cpus + trial.client_cpus;
  return sharedCpus !== null && usedCpus >= sharedCpus * BUSY_SHARE ? 'shared-cores' : null;
}

/** A failure is attributed to the client only when nothing else explains it. */
export function judge(
  trial: TrialMeasurement,
  failure: Failure | null,
  criteria: PassCriteria,
): CalibrationTrial {
  const missed = (cause: Bottleneck) => ({ ...trial, passed: false, limited_by: cause });
  const { maxErrorMs } = criteria;
  const shortage = cpuBottleneck(trial, criteria);
  if (failure !== null) return missed(failure.kind.startsWith('client-') ? 'client' : 'simulator');

  const errors = [trial.ttft_error_ms, trial.e2e_error_ms].filter((error) => error !== null);
  if (errors.length === 0) return missed(shortage ?? 'simulator');
  const errorMs = Math.max(...errors.map((error) => error.mean));
  const isLate = criteria.judgesLag && (trial.send_lag_ms?.mean ?? 0) > maxErrorMs;
  if (errorMs <= maxErrorMs && !isLate) return { ...trial, passed: true, limited_by: shortage };

  if (shortage !== null) return missed(shortage);
  if (isLate) return missed('client');
  if (errorMs - (trial.simulator_wait_ms?.mean ?? 0) <= maxErrorMs) return missed('simulator');
  const isAlwaysLate = errors.every((error) => error.min > maxErrorMs);
  return missed(isAlwaysLate && criteria.sharedCpus === null ? 'network' : 'client');
}

/** `best` is the pass with most events, `top` the highest pass, `miss` the next failure above. */
export function bracket(
  trials: readonly CalibrationTrial[],
): Partial<Record<'best' | 'top' | 'miss', CalibrationTrial>> {
  const rising = trials.toSorted((first, second) => first.scale - second.scale);
  const passes = rising.filter((trial) => trial.passed);
  const top = passes.at(-1);
  return {
    best: passes.toSorted((first, second) => second.events_per_s - first.events_per_s)[0],
    top,
    miss: rising.find((trial) => !trial.passed && trial.scale > (top?.scale ?? 0)),
  };
}

/** A simulator with a full batch queues further requests, so its event rate stops growing. */
function hasLevelledOff(trials: readonly CalibrationTrial[]): boolean {
  const [before, last] = trials.slice(-2);
  if (!before || !last || !trials.every((trial) => trial.passed)) return false;
  const growth = last.scale / before.scale;
  return growth >= GROWTH.least && last.events_per_s < before.events_per_s * growth ** 0.25;
}

/** The next multiple of the planned load, or null when the search is over. */
export function nextScale(
  trials: readonly CalibrationTrial[],
  workers: number,
  range: { readonly least: number; readonly most: number },
): number | null {
  const { top, miss } = bracket(trials);
  if (top === undefined) {
    const lower = Math.max(range.least, (miss?.scale ?? 0) / BACKOFF_FACTOR);
    return miss && lower * RESOLUTION < miss.scale ? lower : null;
  }
  if (top.limited_by !== null || hasLevelledOff(trials)) return null;
  if (miss) return miss.scale > top.scale * RESOLUTION ? Math.sqrt(top.scale * miss.scale) : null;

  // Aims at the load that would saturate the busier side.
  const spare = 1 / Math.max(top.simulator_busy_share, top.client_cpus / workers);
  const higher = top.scale * Math.min(GROWTH.most, Math.max(GROWTH.least, spare));
  return range.most > top.scale * RESOLUTION ? Math.min(higher, range.most) : null;
}

/** The limit is always a measured rate, never an interpolation between trials. */
export function limitOf(
  trials: readonly CalibrationTrial[],
  workers: number,
): CalibrationLimit | null {
  const { best, top, miss } = bracket(trials);
  if (best === undefined) return null;
  const cause = miss?.limited_by ?? top?.limited_by ?? null;
  const limited_by = cause ?? (hasLevelledOff(trials) ? 'simulator' : 'search');
  return {
    events_per_s_per_worker: best.events_per_s / workers,
    is_lower_bound: limited_by !== 'client',
    limited_by,
  };
}
