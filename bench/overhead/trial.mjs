import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { PROJECT } from '../support/paths.mjs';
import { measureProcess } from '../support/process.mjs';
import { NO_TELEMETRY } from '../support/python.mjs';
import { startServer } from '../support/server.mjs';
import { figuresOf, startupFiguresOf } from './figures.mjs';

const WORK = join(PROJECT, 'artifacts/bench/work');
const STARTUP_REQUESTS = 100;

/**
 * Runs one client on one load against a fresh server. Gives `{ figures }`, or `{ failure }` with the
 * place where the client's files and output were kept.
 */
export async function runTrial(client, task, settings) {
  mkdirSync(WORK, { recursive: true });
  const folder = mkdtempSync(join(WORK, `${task.load.name}-${client.name}-`));
  try {
    const figures = await measure(client, { ...task, folder }, settings);
    if (!settings.keep) rmSync(folder, { recursive: true });
    return { figures };
  } catch (error) {
    return { failure: error.message, folder };
  }
}

async function measure(client, task, settings) {
  const { load, folder } = task;
  const stopAfter = load.startupOnly ? Math.min(STARTUP_REQUESTS, load.requests) : undefined;
  const server = await startServer({ ...load, core: settings.serverCore, stopAfter });
  const job = { ...task, server };

  const usage = await runClient(client, job, settings).finally(server.stop);
  const truths = await server.stop();
  writeFileSync(join(folder, 'output.log'), usage.stdout + usage.stderr);
  if (settings.keep) writeFileSync(join(folder, 'truth.json'), JSON.stringify(truths));

  if (usage.timedOut) throw new Error(`stopped at its limit of ${settings.timeLimitMs / 1000} s`);
  if (truths.length >= stopAfter) return startupFiguresOf(truths, usage);
  if (usage.exitCode !== 0) throw new Error(`exited with code ${usage.exitCode}`);
  return figuresOf(load, client.read(job, usage.stdout), truths, usage);
}

async function runClient(client, job, { clientCore: core, timeLimitMs }) {
  const { program, args, env } = client.command(job);
  const over = new AbortController();
  const limits = { core, timeLimitMs, signal: over.signal };
  job.server.closed.then(() => over.abort());

  const hogs = Array.from({ length: job.load.hogs ?? 0 }, () =>
    measureProcess('sh', ['-c', 'while :; do :; done'], limits),
  );
  try {
    // A cache of its own, so that no run starts from what an earlier one counted.
    const caches = { XDG_CACHE_HOME: job.folder, LOADGEN_CACHE: join(job.folder, 'cache') };
    return await measureProcess(program, args, {
      ...limits,
      cwd: job.folder,
      env: { ...NO_TELEMETRY, ...caches, ...env },
    });
  } finally {
    over.abort();
    await Promise.all(hogs);
  }
}
