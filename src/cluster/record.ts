/** `cluster.json`: a run folder's record of the pods that produced it. */

import { join } from 'node:path';
import { type Finding, findingsIn } from '../core/finding.js';
import type { RequestCounts, Statistics } from '../core/summary.js';
import { counted, formatMs } from '../io/text.js';
import { writeJson } from '../io/write-file.js';
import { toMs } from '../results/stats/histogram.js';
import { readVersioned } from '../results/store/json-file.js';
import type { ClockReading } from './clock.js';

const RECORD_FORMAT = 1;
/** Hosts that use NTP agree far better than this. */
const NOTABLE_OFFSET_MS = 250;
/** Beyond this, the pods' arrivals no longer interleave as scheduled. */
export const NOTABLE_MISALIGNMENT_MS = 20;

export interface ClockRecord {
  /** The pod's wall clock minus the coordinator's. */
  readonly offset_ms: number;
  /** The largest possible error of the pod's start time. */
  readonly uncertainty_ms: number;
  /** Clock drift over the run, beyond the measurement error. Null if the pod did not finish. */
  readonly drift_ms: number | null;
}

export interface PodRecord {
  readonly shard: number;
  readonly name: string | null;
  readonly node: string | null;
  readonly clock: ClockRecord | null;
  /** Why it dropped out of the run, or null. */
  readonly lost: string | null;
  readonly requests: RequestCounts | null;
  readonly cap_wait_ms: Statistics | null;
}

export interface ClusterRecord {
  readonly job: string;
  /** Counts the runs of one Job from 1. A study has many. */
  readonly run: number;
  readonly pods: readonly PodRecord[];
  /** Why the CLI had to build the summary from its own partial copy, if it did. */
  readonly coordinator_lost?: string;
}

const recordFile = (folder: string): string => join(folder, 'cluster.json');

export function writeRecord(folder: string, record: ClusterRecord): Promise<void> {
  return writeJson(recordFile(folder), { format: RECORD_FORMAT, ...record });
}

export function readRecord(folder: string): Promise<ClusterRecord | null> {
  return readVersioned<ClusterRecord>(recordFile(folder), RECORD_FORMAT, ['job', 'run', 'pods']);
}

export function clockRecord({ atStart, atEnd }: ClockReading): ClockRecord {
  let driftUs: number | null = null;
  if (atEnd !== null) {
    const seenUs = atEnd.clockUs - atStart.clockUs;
    const errorUs = atStart.uncertaintyUs + atEnd.uncertaintyUs;
    driftUs = Math.abs(seenUs) <= errorUs ? 0 : seenUs - Math.sign(seenUs) * errorUs;
  }
  return {
    offset_ms: toMs(atStart.wallMs * 1000),
    uncertainty_ms: toMs(atStart.uncertaintyUs),
    drift_ms: driftUs === null ? null : toMs(driftUs),
  };
}

export function clusterFindings({ pods }: ClusterRecord): Finding[] {
  return pods.flatMap(({ shard, name, clock, lost }) => {
    const title = name === null ? `Pod ${shard}` : `Pod ${shard} (${name})`;
    const message = `${title} was lost: ${lost}. The results it had uploaded are kept, and the rest of its shard was not sent again.`;
    return [
      ...findingsIn({ 'pod-lost': lost !== null && message }),
      ...(clock === null ? [] : clockFindings(title, clock)),
    ];
  });
}

function clockFindings(title: string, clock: ClockRecord): Finding[] {
  const { offset_ms: offsetMs, uncertainty_ms: uncertaintyMs, drift_ms: driftMs } = clock;
  const side = offsetMs > 0 ? 'ahead of' : 'behind';
  const drift = driftMs ? `, and its clock drifted by ${formatMs(Math.abs(driftMs))}` : '';
  return findingsIn({
    'clock-offset':
      Math.abs(offsetMs) - uncertaintyMs > NOTABLE_OFFSET_MS &&
      `${title} has a clock ${formatMs(Math.abs(offsetMs))} ${side} the coordinator's, give or ` +
        `take ${formatMs(uncertaintyMs)}. The start was corrected for it, and no latency spans two clocks.`,
    'shards-not-together':
      uncertaintyMs + Math.abs(driftMs ?? 0) > NOTABLE_MISALIGNMENT_MS &&
      `${title} may have started ${formatMs(uncertaintyMs)} from the others${drift}. ` +
        'Bursts shorter than that were spread out.',
  });
}

/** One line on how closely the pods' clocks agreed, or null if no pod reported its clock. */
export function describeClocks({ pods }: ClusterRecord): string | null {
  const clocks = pods.flatMap(({ clock }) => clock ?? []);
  if (clocks.length === 0) return null;
  const worst = (pick: (clock: ClockRecord) => number): string =>
    formatMs(Math.max(...clocks.map((clock) => Math.abs(pick(clock)))));
  return (
    `${counted(clocks.length, 'pod')} started within ${worst((clock) => clock.uncertainty_ms)} ` +
    `of the agreed instant. The largest clock offset was ${worst((clock) => clock.offset_ms)}.`
  );
}
