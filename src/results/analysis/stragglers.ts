/** Finds a run that a few late requests stretched, so that its whole-run rates mislead. */
import type { Finding } from '../../core/finding.js';
import type { Summary } from '../../core/summary.js';
import { counted, formatFigure, formatMs } from '../../io/text.js';
import type { StoredRun } from './stored-run.js';

/** The stretch must be large both as a share of the run and in time. */
const MIN_SHARE = 0.2;
const MIN_STRETCH_US = 1e6;

export async function stragglerFindings(run: StoredRun, summary: Summary): Promise<Finding[]> {
  const { duration_s, latency_ms, throughput } = summary;
  const latency = latency_ms.e2e_from_due;
  if (duration_s === null || latency === null || throughput.requests_per_s === null) return [];

  // An ordinary drain ends when an ordinary request that was due last would.
  const drainedUs = run.lastDueUs + latency.p95 * 1000;
  const isStretch = (us: number): boolean =>
    us > Math.max(MIN_STRETCH_US, duration_s * 1e6 * MIN_SHARE);
  if (!isStretch(run.endUs - drainedUs)) return [];

  let stragglers = 0;
  let successes = 0;
  let othersEndUs = 0;
  let lastEndUs = 0;
  for await (const { records } of run.blocks()) {
    for (const { endUs, outcome } of records) {
      lastEndUs = Math.max(lastEndUs, endUs);
      if (endUs > drainedUs) {
        stragglers++;
        continue;
      }
      othersEndUs = Math.max(othersEndUs, endUs);
      if (outcome === 'succeeded') successes++;
    }
  }
  if (!isStretch(lastEndUs - drainedUs)) return [];

  const othersS = duration_s - (lastEndUs - othersEndUs) / 1e6;
  const message =
    `${counted(stragglers, 'request')} stretched the run from ${formatMs(othersS * 1000)} to ` +
    `${formatMs(duration_s * 1000)}. Whole-run throughput, goodput and cost include that wait: ` +
    `${formatFigure(throughput.requests_per_s)} requests/s, against ` +
    `${formatFigure(successes / othersS)} until the others had ended.`;
  return [{ code: 'stragglers', message }];
}
