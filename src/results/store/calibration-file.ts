/** The stored result of `loadgen calibrate`. Scripts rely on its field names. */
import { hash } from 'node:crypto';
import { mkdir } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import * as v from 'valibot';
import { cacheFolder } from '../../core/cache.js';
import type { TimestampSource } from '../../core/plan.js';
import type { HostFacts } from '../../core/run-data.js';
import type { Statistics } from '../../core/summary.js';
import { validate } from '../../io/validate.js';
import { writeJson } from '../../io/write-file.js';
import { invalidField, readVersioned } from './json-file.js';

export const CALIBRATION_FORMAT = 1;

/** Why a trial failed, or why the search could not go higher. */
export type Bottleneck = 'client' | 'simulator' | 'shared-cores' | 'network';

/** The measured window of one short run, compared with the simulator's log. */
export interface CalibrationTrial {
  /** Its rate and caps, as a multiple of the planned ones. */
  readonly scale: number;
  readonly events_per_s: number;
  readonly peak_concurrency: number;
  readonly failed: number;
  /** The share of streams whose token gaps were timed. Older calibrations lack it. */
  readonly itl_sampled_share?: number;
  /** Per request, the client's duration minus the simulator's. Null without samples. */
  readonly ttft_error_ms: Statistics | null;
  readonly e2e_error_ms: Statistics | null;
  /** The client's own error bound for the same requests, computed without the simulator's log. */
  readonly ttft_error_bound_ms: Statistics | null;
  readonly send_lag_ms: Statistics | null;
  /** The part of the error that came before the simulator read the request. */
  readonly simulator_wait_ms: Statistics | null;
  readonly client_cpus: number;
  readonly simulator_cpus: number;
  /** The share of time with work pending. Unlike CPU time, this reveals contention for a core. */
  readonly simulator_busy_share: number;
  readonly passed: boolean;
  readonly limited_by: Bottleneck | null;
}

export interface CalibrationLimit {
  readonly events_per_s_per_worker: number;
  readonly is_lower_bound: boolean;
  /** `search` when the trial budget or the maximum load was reached first. */
  readonly limited_by: Bottleneck | 'search';
}

/** A calibration is valid only where all of these match. */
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
  readonly limit: CalibrationLimit | null;
  readonly needs: {
    readonly workers: number;
    readonly hosts: number;
    readonly extrapolated: true;
  } | null;
}

/** Only a calibration that found a limit is saved. */
export type SavedCalibration = Calibration & { readonly limit: CalibrationLimit };

export function calibratedHost(facts: Omit<HostFacts, 'startedAt'>): CalibratedHost {
  const { hostname, cpuModel, cpus, node, loadgen } = facts;
  return { hostname, cpu_model: cpuModel, cpus, node, loadgen };
}

/**
 * Keyed by host, because hosts may share a home folder, and by streaming mode, because an
 * unstreamed reply costs far more than a streamed event.
 */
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

const POSITIVE = v.pipe(v.number(), v.finite(), v.gtValue(0));

/** The fields that later runs compute with. */
const USED_FIELDS = v.object({
  measured_at: v.pipe(v.string(), v.transform(Date.parse), v.finite()),
  max_error_ms: POSITIVE,
  planned: v.object({ output_tokens: POSITIVE }),
  limit: v.object({ events_per_s_per_worker: POSITIVE }),
});

/** Null when there is none. Throws if it is damaged or in a newer format. */
export async function readCalibration(path: string): Promise<SavedCalibration | null> {
  const saved = await readVersioned<SavedCalibration>(path, CALIBRATION_FORMAT, []);
  if (saved !== null) validate(USED_FIELDS, saved, (field) => invalidField(path, field));
  return saved;
}

export async function saveCalibration(path: string, calibration: Calibration): Promise<void> {
  await mkdir(dirname(path), { recursive: true });
  await writeJson(path, calibration);
}
