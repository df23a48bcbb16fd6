import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as delay } from 'node:timers/promises';
import { nowUs } from '../../core/clock.js';
import { EXIT, userError } from '../../core/errors.js';
import type { Plan } from '../../core/plan.js';
import type { Failure, RequestRecord } from '../../core/record.js';
import { runShard } from '../../engine/run-shard.js';
import type { RunOptions } from '../../options/parse.js';
import type { Window } from '../../results/analysis/stored-run.js';
import { readRecords } from '../../results/store/run-folder.js';
import { type PreparedRun, prepareRun } from '../../run/prepare.js';
import { SILENT } from '../../run/run.js';
import { joinRequests } from './join.js';
import type { TrialMeasurement } from './search.js';
import type { SimulatorClient } from './simulator-client.js';

/** From the workers being ready to the first request. */
const LEAD_US = 100_000;

export interface CalibrationTrialRequest {
  readonly witness: SimulatorClient;
  readonly options: RunOptions;
  /** The measured stretch. Load runs from 0 to its end. */
  readonly window: Window;
  /** An earlier trial's plan, which spares this one a preflight. */
  readonly known?: Plan;
  readonly signal: AbortSignal;
}

export interface PlayedTrial {
  readonly plan: Plan;
  readonly measured: Omit<TrialMeasurement, 'scale'>;
  readonly failure: Failure | null;
}

type CpuUse = Pick<TrialMeasurement, 'client_cpus' | 'simulator_cpus' | 'simulator_busy_share'>;

/** Both sides' CPU over the window alone, since the ramp before it is lighter. */
async function watchCpu(
  request: CalibrationTrialRequest,
  zeroUs: number,
  signal: AbortSignal,
): Promise<CpuUse> {
  const sample = async (dueUs: number) => {
    await delay(Math.max(0, zeroUs + dueUs - nowUs()) / 1000, undefined, { signal });
    const simulator = await request.witness.effort();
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

async function playWatched(
  request: CalibrationTrialRequest,
  { plan, secrets, host, folder }: PreparedRun,
): Promise<CpuUse & Pick<TrialMeasurement, 'peak_concurrency'>> {
  const { signal } = request;
  const over = new AbortController();
  let watching: Promise<CpuUse> | undefined;
  const barrier = async (): Promise<number> => {
    const zeroUs = nowUs() + LEAD_US;
    watching = watchCpu(request, zeroUs, over.signal);
    // It is awaited below, unless the load fails first.
    watching.catch(() => {});
    return zeroUs;
  };

  try {
    const { last } = await runShard({ plan, secrets, folder, signal }, { ...host, barrier });
    signal.throwIfAborted();
    const trouble = last?.end?.stop?.message ?? last?.end?.diskTrouble;
    if (!trouble && last && watching)
      return { peak_concurrency: last.peakOpen, ...(await watching) };
    const explanation = { problem: 'A trial broke off.', evidence: trouble ?? undefined };
    throw userError('trial-failed', explanation, EXIT.failed);
  } finally {
    over.abort();
  }
}

/** One short run through the engine that every run uses, in a folder that is then removed. */
export async function playTrial(request: CalibrationTrialRequest): Promise<PlayedTrial> {
  const { witness, window, known, signal } = request;
  const scratch = await mkdtemp(join(tmpdir(), 'loadgen-calibrate-'));
  try {
    const options: RunOptions = {
      ...request.options,
      url: witness.url,
      model: witness.model,
      requestIdHeader: 'x-request-id',
      duration: window.toUs / 1e6,
      drain: 0,
      out: join(scratch, 'run'),
    };
    const prepared = await prepareRun(options, { notifier: SILENT, signal, known });
    await witness.startLog();
    const use = await playWatched(request, prepared);

    const records: RequestRecord[] = [];
    for await (const record of readRecords(prepared.folder)) records.push(record);
    const { figures, failure } = joinRequests(records, await witness.takeLog(), window);
    return { plan: prepared.plan, measured: { ...figures, ...use }, failure };
  } finally {
    await rm(scratch, { recursive: true, force: true });
  }
}
