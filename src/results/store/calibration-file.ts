/** What `loadgen calibrate` found, kept for later runs. Its field names are a promise to scripts. */

import { hash } from 'node:crypto';
import { mkdir } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { cacheFolder } from '../../core/cache.js';
import type { TimestampSource } from '../../core/plan.js';
import type { HostFacts } from '../../core/run-data.js';
import type { Statistics } from '../../core/summary.js';
import { writeJson } from '../../io/write-file.js';
import { damagedFile, readVersioned } from './json-file.js';

export const CALIBRATION_FORMAT = 1;

/** What kept a trial from passing, or the search from going higher. */
export type Bottleneck = 'client' | 'simulator' | 'shared-cores' | 'network';

/** The measured stretch of one short run, checked against the simulator's log. */
export interface CalibrationTrial {
  /** Its rate and caps, as a multiple of the planned ones. */
  readonly scale: number;
  readonly events_per_s: number;
  readonly peak_concurrency: number;
  readonly failed: number;
  /** The share of streams whose token gaps were timed. Older calibrations lack it. */
  readonly itl_sampled_share?: number;
  /** The client's duration less the simulator's, for each request. Null without a sample. */
  readonly ttft_error_ms: Statistics | null;
  readonly e2e_error_ms: Statistics | null;
  /** What a run says of the same first tokens, knowing nothing of the simulator. */
  readonly ttft_error_bound_ms: Statistics | null;
  readonly send_lag_ms: Statistics | null;
  /** The part of the error that came before the simulator read the request. */
  readonly simulator_wait_ms: Statistics | null;
  readonly client_cpus: number;
  readonly simulator_cpus: number;
  /** How much of the time it had work in hand. Unlike its CPU time, this shows a contested core. */
  readonly simulator_busy_share: number;
  readonly passed: boolean;
  readonly limited_by: Bottleneck | null;
}

export interface Limit {
  readonly events_per_s_per_worker: number;
  readonly is_lower_bound: boolean;
  /** `search` when the trials ran out, or reached the most that one may send. */
  readonly limited_by: Bottleneck | 'search';
}

/** A calibration holds only where all of these are the same. */
export interface CalibratedHost {
  readonly hostname: string;
  readonly cpu_model: string | null;
  readonly cpus: number;
  readonly node: string;
  readonly loadgen: string;
}

export interface Calibration {
  readonly format: typeof CALIBRATION_FORMAT;
  readonly status: 'complete' | 'partial';
  readonly measured_at: string;
  readonly host: CalibratedHost;
  /** Null for the built-in simulator, which shares this host's cores. */
  readonly simulator_url: string | null;
  readonly workers: number;
  /** `user` when absent. */
  readonly timestamps?: TimestampSource;
  readonly max_error_ms: number;
  readonly planned: {
    readonly streamed: boolean;
    readonly input_tokens: number;
    readonly output_tokens: number;
    readonly itl_ms: number;
    readonly requests_per_s: number;
    readonly events_per_s: number;
    readonly concurrency: number;
  };
  readonly trials: readonly CalibrationTrial[];
  /** Both are null when no trial passed. */
  readonly limit: Limit | null;
  readonly needs: {
    readonly workers: number;
    readonly hosts: number;
    readonly extrapolated: true;
  } | null;
}

/** Only a calibration that found a limit is saved. */
export type SavedCalibration = Calibration & { readonly limit: Limit };

export function calibratedHost(facts: Omit<HostFacts, 'startedAt'>): CalibratedHost {
  const { hostname, cpuModel, cpus, node, loadgen } = facts;
  return { hostname, cpu_model: cpuModel, cpus, node, loadgen };
}

/** Hosts may share a home folder, and a whole reply costs far more than a streamed event. */
export function calibrationFile(
  host: CalibratedHost,
  streamed: boolean,
  timestamps: TimestampSource,
): string {
  const key = JSON.stringify([host.hostname, host.cpu_model, host.cpus, host.node, host.loadgen]);
  const kind = (streamed ? 'streamed' : 'whole') + (timestamps === 'kernel' ? '-kernel' : '');
  const name = `${hash('sha256', key).slice(0, 16)}-${kind}.json`;
  return join(cacheFolder(), 'calibrations', name);
}

function isPositive(value: unknown): boolean {
  return typeof value === 'number' && Number.isFinite(value) && value > 0;
}

/** Null when there is none. It throws for a damaged or newer one. */
export async function readCalibration(path: string): Promise<SavedCalibration | null> {
  const fields = ['measured_at', 'planned', 'limit'] as const;
  const saved = await readVersioned<SavedCalibration>(path, CALIBRATION_FORMAT, fields);
  if (saved === null) return null;

  const { limit, planned, max_error_ms, measured_at } = saved;
  const figures = [limit.events_per_s_per_worker, planned.output_tokens, max_error_ms];
  if (figures.every(isPositive) && Number.isFinite(Date.parse(measured_at))) return saved;
  throw damagedFile(path, 'its figures are not what loadgen wrote');
}

export async function saveCalibration(path: string, calibration: Calibration): Promise<void> {
  await mkdir(dirname(path), { recursive: true });
  await writeJson(path, calibration);
}
