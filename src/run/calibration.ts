import { errorMessage, UserError } from '../core/errors.js';
import type { Finding } from '../core/finding.js';
import type { Plan, TimestampSource } from '../core/plan.js';
import { formatFigure, formatMs, formatNumber, printable } from '../io/text.js';
import type { ShardResult } from '../results/metrics/run-metrics.js';
import {
  calibratedHost,
  calibrationFile,
  readCalibration,
  type SavedCalibration,
} from '../results/store/calibration-file.js';

/** A shorter run's rate is averaged over this time, since a burst is not a sustained load. */
const MIN_DURATION_US = 1_000_000;

function compareRate(saved: SavedCalibration, { metrics, host, last }: ShardResult): Finding {
  // A reply that is not streamed counts as one event.
  const events = Math.max(metrics.evidence.events, metrics.all.series.e2e.count);
  const rate = (events * 1e6) / Math.max(MIN_DURATION_US, last?.atUs ?? 0) / host.workers;
  const { events_per_s_per_worker: limit, is_lower_bound: isLowerBound } = saved.limit;

  const worker = host.shard.count > 1 ? `worker of shard ${host.shard.index}` : 'worker';
  const day = new Date(saved.measured_at).toISOString().slice(0, 10);
  const load = `Each ${worker} averaged ${formatFigure(rate)} events/s`;
  const calibrated =
    `the ${formatFigure(limit)} at which the calibration of ${day} kept the mean error within ` +
    `${formatMs(saved.max_error_ms)} (replies of ${formatNumber(saved.planned.output_tokens)} tokens)`;
  if (rate <= limit)
    return { code: 'within-calibration', message: `${load}, under ${calibrated}.` };

  const isOutdated = host.timestamps === 'kernel' && saved.timestamps !== 'kernel';
  const advice = isOutdated
    ? 'That was with user-space timestamps: calibrate again.'
    : isLowerBound
      ? 'That is a lower bound, so the error here is unchecked: calibrate again with this load.'
      : 'Use more --workers or more hosts.';
  return { code: 'beyond-calibration', message: `${load}, above ${calibrated}. ${advice}` };
}

/** A user-space calibration also bounds a run with kernel timestamps, but not the reverse. */
async function findCalibration(
  plan: Plan,
  { host }: ShardResult,
): Promise<SavedCalibration | null> {
  const read = (timestamps: TimestampSource): Promise<SavedCalibration | null> =>
    readCalibration(calibrationFile(calibratedHost(host), plan.target.stream, timestamps));
  return (host.timestamps === 'kernel' ? await read('kernel') : null) ?? read('user');
}

async function findingsOf(plan: Plan, result: ShardResult): Promise<Finding[]> {
  try {
    const saved = await findCalibration(plan, result);
    // A summary that is rebuilt must not cite a calibration made after its run.
    if (saved === null || Date.parse(saved.measured_at) > Date.parse(result.host.startedAt))
      return [];
    return [compareRate(saved, result)];
  } catch (error) {
    const reason = printable(error instanceof UserError ? error.problem : errorMessage(error));
    const message = `The calibration was not used. ${reason} Remove it and run loadgen calibrate.`;
    return [{ code: 'calibration-unreadable', message }];
  }
}

/** Compares each shard's event rate with its host's calibration, if any. It never throws. */
export async function calibrationFindings(
  plan: Plan,
  results: readonly ShardResult[],
): Promise<Finding[]> {
  return (await Promise.all(results.map((result) => findingsOf(plan, result)))).flat();
}
