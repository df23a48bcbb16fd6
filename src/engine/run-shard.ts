import { existsSync } from 'node:fs';
import { mkdir } from 'node:fs/promises';
import { clockToEpochMs, nowUs } from '../core/clock.js';
import { errorMessage } from '../core/errors.js';
import type { Plan } from '../core/plan.js';
import type { Stop } from '../core/run-data.js';
import type { RunRequest } from '../core/runner.js';
import { sessionRampOf } from '../core/session-ramp.js';
import { formatMs } from '../io/text.js';
import { unlessAborted, waitUntil } from '../io/wait.js';
import { writeJson } from '../io/write-file.js';
import type { ShardResult, WorkerResult } from '../results/metrics/run-metrics.js';
import { RunMetrics } from '../results/metrics/run-metrics.js';
import { readBlockFile } from '../results/store/blocks.js';
import * as layout from '../results/store/layout.js';
import { openOutline } from '../workload/open.js';
import { hostFacts } from './host-facts.js';
import { Journal } from './journal.js';
import { LiveCounters } from './live-counters.js';
import { tuneProcess } from './runtime.js';
import { AdmissionController } from './schedule/admission.js';
import { connectionsNeeded } from './schedule/arrivals.js';
import { type HostSettings, Scheduler } from './scheduler.js';
import { saveHistograms } from './shard-files.js';
import { WorkerPool } from './worker-pool.js';

/** Time for the start message and the first requests to reach the workers. */
const LEAD_US = 20_000;
/** At this many requests per second, sending alone can saturate a core. */
const HIGH_RATE = 1000;
const PRECONNECT_MS = 10_000;
/** How long before a synchronized start to preconnect: late, because idle connections expire. */
const PRECONNECT_AHEAD_US = { base: 1_500_000, perConnection: 3000 };

async function sleepUntil(clockUs: number, signal?: AbortSignal): Promise<void> {
  const intervalMs = (): number => Math.min(60_000, Math.max(0, clockUs - nowUs()) / 1000);
  await waitUntil(() => nowUs() >= clockUs, { intervalMs, signal });
}

/** Resolves shortly before the load starts, with the start time. */
async function awaitStart(
  pool: WorkerPool,
  connections: number,
  host: HostSettings,
  signal?: AbortSignal,
): Promise<number> {
  if (host.barrier === undefined) return nowUs() + LEAD_US;

  const startUs = await host.barrier();
  const { base, perConnection } = PRECONNECT_AHEAD_US;
  await sleepUntil(startUs - base - (perConnection * connections) / pool.size, signal);
  const nearStartUs = startUs - 3 * LEAD_US;
  const nearStart = sleepUntil(nearStartUs, signal);
  // Opens connections that have expired or were not opened earlier. A lost worker ends the wait
  // with an error; slow connections do not delay the start.
  const connected = pool.preconnect(connections, (nearStartUs - nowUs()) / 1000);
  await Promise.race([nearStart, connected.then(() => nearStart)]);
  return startUs;
}

/** The signal's reason may be a `Stop` or a description. */
function interruption(signal: AbortSignal, atUs: number): Stop {
  if (typeof signal.reason?.cause === 'string') return signal.reason as Stop;
  const why = typeof signal.reason === 'string' ? ` (${signal.reason})` : '';
  const when = atUs < 0 ? 'in the warm-up' : `after ${formatMs(atUs / 1000)}`;
  return { cause: 'interrupted', message: `The run was stopped ${when}${why}.` };
}

/** A lost worker's histograms are rebuilt from what it had written. */
async function mergeMetrics(
  plan: Plan,
  path: string,
  results: readonly (WorkerResult | null)[],
): Promise<RunMetrics> {
  const metrics = new RunMetrics(plan);
  for (const [index, result] of results.entries()) {
    const file = layout.workerFile(path, index);
    if (result !== null) metrics.merge(result.metrics);
    else if (existsSync(file))
      for await (const block of readBlockFile(file)) metrics.addBlock(block);
  }
  return metrics;
}

/**
 * Runs this host's shard of a plan and writes it to `parts/<shard>` in the run folder. Throws only
 * before the first request: any later failure is reported in the result.
 */
export async function runShard(
  request: RunRequest,
  settings: HostSettings,
  pool = new WorkerPool(settings.workers),
): Promise<ShardResult> {
  const { plan, secrets, signal } = request;
  const { shard } = settings;
  const path = layout.shardFolder(request.folder, shard.index);
  try {
    await mkdir(path, { recursive: true });
    const ready = pool.prepare({ plan, secrets, shard }, (index) => layout.workerFile(path, index));
    const [outline] = await unlessAborted(Promise.all([openOutline(plan), ready]), signal);
    const startGapUs = sessionRampOf(plan)?.gapUs;
    const schedule = { load: plan.load, seed: plan.seed, outline, shard, startGapUs };
    const admission = new AdmissionController(schedule);
    const connections = connectionsNeeded(plan, schedule, admission.initialCap);
    const facts = { ...hostFacts(pool.size, shard), ...pool.timestamps };
    const journal = new Journal(layout.journalFile(path), admission);

    if (!settings.isStartFixed) {
      await unlessAborted(pool.preconnect(connections, PRECONNECT_MS), signal);
    }
    tuneProcess(plan.load.kind === 'closed' || (plan.load.rate ?? 0) / shard.count >= HIGH_RATE);
    const startUs = await unlessAborted(awaitStart(pool, connections, settings, signal), signal);
    const zeroUs = startUs + plan.load.warmupMs * 1000;
    const host = { ...facts, startedAt: new Date(clockToEpochMs(zeroUs)).toISOString() };
    const errorOf = (write: Promise<void>): Promise<string | null> =>
      write.then(() => null, errorMessage);
    const hostSaved = errorOf(
      writeJson(layout.hostFile(path), { format: layout.SHARD_FORMAT, ...host }),
    );

    const counters = new LiveCounters(plan.workload.parts);
    const scheduler = new Scheduler(admission, pool, plan.load, settings, zeroUs, counters);
    const interrupt = (): void =>
      scheduler.stopEarly(interruption(signal as AbortSignal, scheduler.atUs));
    journal.start(scheduler, request.onProgress);
    signal?.addEventListener('abort', interrupt);
    await scheduler.run();
    signal?.removeEventListener('abort', interrupt);

    const endUs = scheduler.atUs;
    const results = await pool.finish();
    const metrics = await mergeMetrics(plan, path, results);
    const diskErrors = [...results.map((result) => result?.writeError), await hostSaved];
    diskErrors.push(await errorOf(saveHistograms(path, metrics)));
    const diskTrouble = diskErrors.find(Boolean) ?? null;
    const { recorded } = metrics.all;
    const last = await journal.close(endUs, { stop: scheduler.stop, diskTrouble, recorded });
    return { host, metrics, last };
  } finally {
    await pool.destroy();
  }
}
