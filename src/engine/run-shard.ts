import { existsSync } from 'node:fs';
import { mkdir } from 'node:fs/promises';
import { setTimeout as delay } from 'node:timers/promises';
import { clockToEpochMs, nowUs } from '../core/clock.js';
import { errorMessage } from '../core/errors.js';
import type { Plan } from '../core/plan.js';
import type { Stop } from '../core/run-data.js';
import type { RunRequest } from '../core/runner.js';
import { formatMs } from '../io/text.js';
import { writeJson } from '../io/write-file.js';
import { RunMetrics } from '../results/metrics/run-metrics.js';
import type { ShardResult, WorkerResult } from '../results/metrics/shard-result.js';
import { readBlockFile } from '../results/store/blocks.js';
import * as layout from '../results/store/layout.js';
import { openOutline } from '../workload/sessions/outline.js';
import { hostFacts } from './host-facts.js';
import type { HostSettings } from './host-settings.js';
import { Journal } from './journal.js';
import { tuneProcess } from './runtime.js';
import { AdmissionController } from './schedule/admission.js';
import { connectionsNeeded } from './schedule/connection-need.js';
import { Scheduler } from './scheduler.js';
import { saveHistograms } from './shard-files.js';
import { WorkerPool } from './worker-pool.js';

/** Time for the start message and the first requests to reach the workers. */
const LEAD_US = 20_000;
/** From this many requests a second on, sending alone can fill a core. */
const HIGH_RATE = 1000;
const PRECONNECT_MS = 10_000;
/** Before an agreed start, connections are opened no earlier than they need, since idle ones expire. */
const PRECONNECT_AHEAD_US = { least: 1_500_000, each: 3000 };

async function sleepUntil(clockUs: number, signal?: AbortSignal): Promise<void> {
  for (let leftUs = clockUs - nowUs(); leftUs > 0; leftUs = clockUs - nowUs()) {
    await delay(Math.min(60_000, leftUs / 1000), undefined, { signal });
  }
}

function unlessAborted<Value>(work: Promise<Value>, signal?: AbortSignal): Promise<Value> {
  return new Promise((resolve, reject) => {
    const onAbort = (): void => reject(signal?.reason);
    if (signal?.aborted) onAbort();
    signal?.addEventListener('abort', onAbort);
    work.then(resolve, reject).finally(() => signal?.removeEventListener('abort', onAbort));
  });
}

/** Returns when load is about to begin, with that instant. */
async function awaitStart(
  crew: WorkerPool,
  connections: number,
  host: HostSettings,
  signal?: AbortSignal,
): Promise<number> {
  if (host.barrier === undefined) return nowUs() + LEAD_US;

  const startUs = await host.barrier();
  const { least, each } = PRECONNECT_AHEAD_US;
  await sleepUntil(startUs - least - (each * connections) / crew.size, signal);
  const almostUs = startUs - 3 * LEAD_US;
  const almost = sleepUntil(almostUs, signal);
  // Any connections that have expired since, or were not opened before, are opened now.
  // A worker's loss ends the wait; slow connections do not hold up the start.
  const connected = crew.preconnect(connections, (almostUs - nowUs()) / 1000);
  await Promise.race([almost, connected.then(() => almost)]);
  return startUs;
}

/** A signal's reason may be a whole `Stop`, or words for one. */
function interruption(signal: AbortSignal, atUs: number): Stop {
  if (typeof signal.reason?.cause === 'string') return signal.reason as Stop;
  const why = typeof signal.reason === 'string' ? ` (${signal.reason})` : '';
  const when = atUs < 0 ? 'in the warm-up' : `after ${formatMs(atUs / 1000)}`;
  return { cause: 'interrupted', message: `The run was stopped ${when}${why}.` };
}

/** A lost worker's histograms are rebuilt from what it had written. */
async function gather(
  plan: Plan,
  path: string,
  results: readonly (WorkerResult | null)[],
): Promise<RunMetrics> {
  const tally = new RunMetrics(plan);
  for (const [index, result] of results.entries()) {
    const file = layout.workerFile(path, index);
    if (result !== null) tally.merge(result.tally);
    else if (existsSync(file)) for await (const block of readBlockFile(file)) tally.addBlock(block);
  }
  return tally;
}

/**
 * Plays this host's stripe of a plan into `parts/<shard>` of the run folder. It throws only before
 * the first request: after that, whatever happens gives a part, which says how it ended.
 */
export async function runShard(
  request: RunRequest,
  settings: HostSettings,
  crew = new WorkerPool(settings.workers),
): Promise<ShardResult> {
  const { plan, secrets, signal } = request;
  const { shard } = settings;
  const path = layout.partFolder(request.folder, shard.index);
  try {
    await mkdir(path, { recursive: true });
    const ready = crew.prepare({ plan, secrets, shard }, (index) => layout.workerFile(path, index));
    const [outline] = await unlessAborted(Promise.all([openOutline(plan), ready]), signal);
    const schedule = { load: plan.load, seed: plan.seed, outline, shard };
    const gate = new AdmissionController(schedule);
    const connections = connectionsNeeded(plan, schedule, gate.openingCap);
    const facts = { ...hostFacts(crew.size, shard), ...crew.timestamps };
    const journal = new Journal(layout.journalFile(path));

    if (!settings.isStartFixed) {
      await unlessAborted(crew.preconnect(connections, PRECONNECT_MS), signal);
    }
    tuneProcess(plan.load.kind === 'closed' || (plan.load.rate ?? 0) / shard.count >= HIGH_RATE);
    const startUs = await unlessAborted(awaitStart(crew, connections, settings, signal), signal);
    const zeroUs = startUs + plan.load.warmupMs * 1000;
    const host = { ...facts, startedAt: new Date(clockToEpochMs(zeroUs)).toISOString() };
    const troubleOf = (write: Promise<void>): Promise<string | null> =>
      write.then(() => null, errorMessage);
    const hostSaved = troubleOf(
      writeJson(layout.hostFile(path), { format: layout.PART_FORMAT, ...host }),
    );

    const scheduler = new Scheduler(gate, crew, plan.load, settings, zeroUs);
    const interrupt = (): void =>
      scheduler.stopEarly(interruption(signal as AbortSignal, scheduler.atUs));
    journal.follow(gate, scheduler, request.onProgress);
    signal?.addEventListener('abort', interrupt);
    await scheduler.play();
    signal?.removeEventListener('abort', interrupt);

    const endUs = scheduler.atUs;
    const results = await crew.finish();
    const tally = await gather(plan, path, results);
    const troubles = [...results.map((result) => result?.diskTrouble), await hostSaved];
    troubles.push(await troubleOf(saveHistograms(path, tally)));
    const diskTrouble = troubles.find(Boolean) ?? null;
    return {
      host,
      tally,
      last: await journal.close(gate, endUs, { stop: scheduler.stop, diskTrouble }),
    };
  } finally {
    await crew.destroy();
  }
}
