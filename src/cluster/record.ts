/** `cluster.json`: what a run folder says of the pods that made it. */

import { join } from 'node:path';
import type { Finding } from '../core/finding.js';
import { findingsIn } from '../core/finding.js';
import type { RequestCounts, Statistics } from '../core/summary.js';
import { counted, formatMs } from '../io/text.js';
import { writeJson } from '../io/write-file.js';
import { readVersioned } from '../results/store/json-file.js';
import type { ClockReading } from './clock.js';

const RECORD_FORMAT = 1;
/** Hosts with a time service agree far better than this. */
const NOTABLE_OFFSET_MS = 250;
/** Beyond this, the pods' arrivals no longer interleave as the schedule has them. */
export const NOTABLE_MISALIGNMENT_MS = 20;

export interface ClockRecord {
  /** The pod's time of day less the coordinator's. */
  readonly offset_ms: number;
  /** How far the pod's start can have been from the agreed one. */
  readonly uncertainty_ms: number;
  /** What its clock gained in the run, beyond the error of measuring. Null if it did not finish. */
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
  /** Why the terminal had to finish the run from its own copy, if it had to. */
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
  const toMs = (us: number): number => Math.round(us) / 1000;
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

function clockFindings(title: string, clock: ClockRecord): Finding[] {
  const { offset_ms: offsetMs, uncertainty_ms: uncertaintyMs, drift_ms: driftMs } = clock;
  const findings: Finding[] = [];
  if (Math.abs(offsetMs) - uncertaintyMs > NOTABLE_OFFSET_MS) {
    const side = offsetMs > 0 ? 'ahead of' : 'behind';
    const message =
      `${title} has a clock ${formatMs(Math.abs(offsetMs))} ${side} the coordinator's, give or ` +
      `take ${formatMs(uncertaintyMs)}. The start allowed for it, and no latency spans two clocks.`;
    findings.push({ code: 'clock-offset', message });
  }
  if (uncertaintyMs + Math.abs(driftMs ?? 0) > NOTABLE_MISALIGNMENT_MS) {
    const drift = driftMs ? `, and its clock drifted by ${formatMs(Math.abs(driftMs))}` : '';
    const message =
      `${title} may have started ${formatMs(uncertaintyMs)} from the others${drift}. ` +
      'Bursts that are shorter than that were blurred.';
    findings.push({ code: 'shards-not-together', message });
  }
  return findings;
}

export function clusterFindings({ pods }: ClusterRecord): Finding[] {
  return pods.flatMap(({ shard, name, clock, lost }) => {
    const title = name === null ? `Pod ${shard}` : `Pod ${shard} (${name})`;
    const message = `${title} was lost: ${lost}. What it had delivered is kept, and the rest of its stripe was not sent again.`;
    return [
      ...findingsIn({ 'pod-lost': lost !== null && message }),
      ...(clock === null ? [] : clockFindings(title, clock)),
    ];
  });
}

/** One line on how well the pods kept time, or null if none said. */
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
