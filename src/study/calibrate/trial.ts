/** Runs one calibration trial, and measures the client's timing error against the simulator. */

import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as delay } from 'node:timers/promises';
import { nowUs } from '../../core/clock.js';
import { EXIT, userError } from '../../core/errors.js';
import type { Plan } from '../../core/plan.js';
import type { Failure, RequestRecord } from '../../core/record.js';
import type { Statistics } from '../../core/summary.js';
import { runShard } from '../../engine/run-shard.js';
import type { RunOptions } from '../../options/parse.js';
import type { Window } from '../../results/analysis/stored-run.js';
import { durationsOf } from '../../results/metrics/durations.js';
import { LatencyHistogram } from '../../results/stats/histogram.js';
import { sumBy } from '../../results/stats/statistics.js';
import { readRecords } from '../../results/store/damage.js';
import { type PreparedRun, prepareRun } from '../../run/prepare.js';
import { SILENT } from '../../run/run.js';
import type { LoggedRequest } from '../../sim/accounting.js';
import type { TrialMeasurement } from './search.js';
import type { SimulatorClient } from './simulator-client.js';

/** From the workers being ready to the first request. */
const LEAD_US = 100_000;

export interface CalibrationTrialRequest {
  readonly simulator: SimulatorClient;
  readonly options: RunOptions;
  /** The measured window. Load runs from 0 to its end. */
  readonly window: Window;
  /** An earlier trial's plan, which lets this one skip preflight. */
  readonly known?: Plan;
  readonly signal: AbortSignal;
}

interface MeasuredTrial {
  readonly plan: Plan;
  readonly measured: Omit<TrialMeasurement, 'scale'>;
  readonly failure: Failure | null;
}

type CpuUse = Pick<TrialMeasurement, 'client_cpus' | 'simulator_cpus' | 'simulator_busy_share'>;

/** Measures both sides' CPU use over the window only, since the ramp before it is lighter. */
async function measureCpu(
  request: CalibrationTrialRequest,
  zeroUs: number,
  signal: AbortSignal,
): Promise<CpuUse> {
  const sample = async (dueUs: number) => {
    await delay(Math.max(0, zeroUs + dueUs - nowUs()) / 1000, undefined, { signal });
    const simulator = await request.simulator.cpuTime();
    const { user, system } = process.cpuUsage();
    return { atS: nowUs() / 1e6, simulator, clientS: (user + system) / 1e6 };
  };
  const first = await sample(request.window.fromUs);
  const last = await sample(request.window.toUs);
  const seconds = last.atS - first.atS;
  return {
    client_cpus: (last.clientS - first.clientS) / seconds,
    simulator_cpus: (last.simulator.cpuS - first.simulator.cpuS) / seconds,
    simulator_busy_share: (last.simulator.busyS - first.simulator.busyS) / seconds,
  };
}

async function runAndMeasureCpu(
  request: CalibrationTrialRequest,
  { plan, secrets, host, folder }: PreparedRun,
): Promise<CpuUse & Pick<TrialMeasurement, 'peak_concurrency'>> {
  const { signal } = request;
  const finished = new AbortController();
  let cpuUse: Promise<CpuUse> | undefined;
  const barrier = async (): Promise<number> => {
    const zeroUs = nowUs() + LEAD_US;
    cpuUse = measureCpu(request, zeroUs, finished.signal);
    // It is awaited below, unless the load fails first.
    cpuUse.catch(() => {});
    return zeroUs;
  };

  try {
    const { last } = await runShard({ plan, secrets, folder, signal }, { ...host, barrier });
    signal.throwIfAborted();
    const problem = last?.end?.stop?.message ?? last?.end?.diskTrouble;
    if (!problem && last && cpuUse) return { peak_concurrency: last.peakOpen, ...(await cpuUse) };
    const explanation = { problem: 'A trial ended early.', evidence: problem ?? undefined };
    throw userError('trial-failed', explanation, EXIT.failed);
  } finally {
    finished.abort();
  }
}

/** Makes one short run with the ordinary engine, in a temporary folder. */
export async function runTrial(request: CalibrationTrialRequest): Promise<MeasuredTrial> {
  const { simulator, window, known, signal } = request;
  const scratch = await mkdtemp(join(tmpdir(), 'loadgen-calibrate-'));
  try {
    const options: RunOptions = {
      ...request.options,
      url: simulator.url,
      model: simulator.model,
      requestIdHeader: 'x-request-id',
      duration: window.toUs / 1e6,
      drain: 0,
      out: join(scratch, 'run'),
    };
    const prepared = await prepareRun(options, { notifier: SILENT, signal, known });
    await simulator.startLog();
    const use = await runAndMeasureCpu(request, prepared);

    const records: RequestRecord[] = [];
    for await (const record of readRecords(prepared.folder)) records.push(record);
    const { figures, failure } = joinRequests(records, await simulator.takeLog(), window);
    return { plan: prepared.plan, measured: { ...figures, ...use }, failure };
  } finally {
    await rm(scratch, { recursive: true, force: true });
  }
}

interface TimingErrors {
  readonly figures: Omit<TrialMeasurement, 'scale' | 'peak_concurrency' | keyof CpuUse>;
  readonly failure: Failure | null;
}

function statisticsOf(valuesUs: readonly (number | null)[]): Statistics | null {
  const histogram = new LatencyHistogram();
  // Clock drift can make a tiny error negative, so its magnitude is recorded.
  for (const us of valuesUs) histogram.record(us === null ? null : Math.abs(us));
  return histogram.statistics();
}

function isInside(atUs: number | null, { fromUs, toUs }: Window): boolean {
  return atUs !== null && atUs >= fromUs && atUs < toUs;
}

/** Assumes that a stream's events are evenly spread between its first and its last. */
function eventsInside({ firstUs, lastUs, events }: RequestRecord, window: Window): number {
  if (lastUs === null) return 0;
  if (firstUs === null || firstUs === lastUs)
    return isInside(lastUs, window) ? Math.max(1, events) : 0;
  const overlapUs = Math.min(lastUs, window.toUs) - Math.max(firstUs, window.fromUs);
  return (events * Math.max(0, overlapUs)) / (lastUs - firstUs);
}

/** An id that was logged twice was also used by another client, so it maps to null. */
function byId(log: readonly LoggedRequest[]): Map<string | null, LoggedRequest | null> {
  const rows = new Map<string | null, LoggedRequest | null>();
  for (const row of log) rows.set(row.id, rows.has(row.id) ? null : row);
  return rows;
}

/**
 * Joins the client's records with the simulator's log. Only durations are compared, so the clocks
 * need not agree. A first or last token counts if it was read inside the window, so a trial need
 * not wait for its streams to end.
 */
export function joinRequests(
  records: readonly RequestRecord[],
  log: readonly LoggedRequest[],
  window: Window,
): TimingErrors {
  const rows = byId(log);
  const pairs = records.flatMap((record) => {
    const row = rows.get(`${record.conversation}-${record.turn}`);
    if (!row || row.first_token_us === null || row.last_token_us === null) return [];
    const { ttft, e2e } = durationsOf(record);
    if (record.sentUs === null || record.outcome === 'failed' || e2e === null) return [];
    return {
      record,
      ttftError: ttft === null ? null : ttft - (row.first_token_us - row.arrival_us),
      e2eError: e2e - (row.last_token_us - row.arrival_us),
      /** The request's transit time, plus the unknown offset between the clocks. */
      inboundUs: row.arrival_us - record.sentUs,
    };
  });
  const begun = pairs.filter(({ record }) => isInside(record.firstUs ?? record.lastUs, window));
  const ended = pairs.filter(
    ({ record }) => record.outcome === 'succeeded' && isInside(record.lastUs, window),
  );
  const quickestUs = pairs.reduce((least, pair) => Math.min(least, pair.inboundUs), Infinity);

  const events = sumBy(records, (record) => eventsInside(record, window));
  const streams = records.filter((record) => eventsInside(record, window) > 0);
  const unsampled = streams.filter((record) => record.gapWeight === 0);
  const failed = records.filter((record) => record.outcome === 'failed');
  return {
    failure: failed[0]?.failure ?? null,
    figures: {
      events_per_s: (events * 1e6) / (window.toUs - window.fromUs),
      failed: failed.length,
      itl_sampled_share: 1 - unsampled.length / Math.max(1, streams.length),
      ttft_error_ms: statisticsOf(begun.map((pair) => pair.ttftError)),
      e2e_error_ms: statisticsOf(ended.map((pair) => pair.e2eError)),
      ttft_error_bound_ms: statisticsOf(begun.map((pair) => pair.record.firstWaitUs)),
      send_lag_ms: statisticsOf(begun.map((pair) => durationsOf(pair.record).send_lag)),
      simulator_wait_ms: statisticsOf(begun.map((pair) => pair.inboundUs - quickestUs)),
    },
  };
}
