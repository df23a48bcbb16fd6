import { errorMessage, UserError } from '../core/errors.js';
import type { Finding } from '../core/finding.js';
import type { Plan, TimestampSource } from '../core/plan.js';
import { formatFigure, formatMs, formatNumber, printable } from '../io/text.js';
import type { ShardResult } from '../results/metrics/shard-result.js';
import {
  calibratedHost,
  calibrationFile,
  readCalibration,
  type SavedCalibration,
} from '../results/store/calibration-file.js';

/** A shorter run is a burst, whose rate says little. */
const SHORTEST_RUN_US = 1_000_000;

function cite(saved: SavedCalibration, { tally, host, last }: ShardResult): Finding {
  // A reply that is not streamed counts as one event.
  const events = Math.max(tally.evidence.events, tally.all.series.e2e.count);
  const rate = (events * 1e6) / Math.max(SHORTEST_RUN_US, last?.atUs ?? 0) / host.workers;
  const { events_per_s_per_worker: limit, is_lower_bound: isLowerBound } = saved.limit;

  const who = host.shard.count > 1 ? `worker of shard ${host.shard.index}` : 'worker';
  const day = new Date(saved.measured_at).toISOString().slice(0, 10);
  const load = `Each ${who} averaged ${formatFigure(rate)} events/s`;
  const known =
    `the ${formatFigure(limit)} at which the calibration of ${day} kept the mean error within ` +
    `${formatMs(saved.max_error_ms)} (replies of ${formatNumber(saved.planned.output_tokens)} tokens)`;
  if (rate <= limit) return { code: 'within-calibration', message: `${load}, under ${known}.` };

  const isOutdated = host.timestamps === 'kernel' && saved.timestamps !== 'kernel';
  const advice = isOutdated
    ? 'That was with user-space timestamps: calibrate again.'
    : isLowerBound
      ? 'That is a lower bound, so the error here is unchecked: calibrate again with this load.'
      : 'Use more --workers or more hosts.';
  return { code: 'beyond-calibration', message: `${load}, above ${known}. ${advice}` };
}

/** What a client times well in user space it times well with the kernel's help, but not the reverse. */
async function findCalibration(
  plan: Plan,
  { host }: ShardResult,
): Promise<SavedCalibration | null> {
  const read = (timestamps: TimestampSource): Promise<SavedCalibration | null> =>
    readCalibration(calibrationFile(calibratedHost(host), plan.target.stream, timestamps));
  return (host.timestamps === 'kernel' ? await read('kernel') : null) ?? read('user');
}

async function findingsOf(plan: Plan, part: ShardResult): Promise<Finding[]> {
  try {
    const saved = await findCalibration(plan, part);
    // A summary that is rebuilt must not cite what was measured after its run.
    if (saved === null || Date.parse(saved.measured_at) > Date.parse(part.host.startedAt))
      return [];
    return [cite(saved, part)];
  } catch (error) {
    const why = printable(error instanceof UserError ? error.problem : errorMessage(error));
    const message = `The calibration was not used. ${why} Remove it and run loadgen calibrate.`;
    return [{ code: 'calibration-unreadable', message }];
  }
}

/** Sets each part's event rate beside its host's calibration, if it has one. It never throws. */
export async function calibrationFindings(
  plan: Plan,
  parts: readonly ShardResult[],
): Promise<Finding[]> {
  return (await Promise.all(parts.map((part) => findingsOf(plan, part)))).flat();
}
