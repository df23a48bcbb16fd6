import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readdirSync, readFileSync } from 'node:fs';
import { text } from 'node:stream/consumers';
import { nativeProgram, onCore } from './native.mjs';

const SAMPLE_INTERVAL_MS = 1000;
const MB_PER_KIB = 1024 / 1e6;

/**
 * Runs a command to its end, its time limit or the abort of `signal`, and reports what its whole
 * process tree used, start-up included: `{ exitCode, timedOut, startedUs, wallSeconds, cpuSeconds,
 * peakMemoryMb, stolenPercent, stdout, stderr }`. `startedUs` is on the clock of `process.hrtime`.
 */
export async function measureProcess(command, args, settings = {}) {
  const { core, cwd, env, signal, timeLimitMs = 600_000 } = settings;
  const before = machineTicks();
  const child = spawn(...onCore(core, nativeProgram('measure'), [command, ...args]), {
    cwd,
    env: { ...process.env, ...env },
    stdio: ['ignore', 'pipe', 'pipe', 'pipe'],
  });

  let timedOut = false;
  const limit = setTimeout(() => {
    timedOut = true;
    child.kill();
  }, timeLimitMs);
  signal?.addEventListener('abort', () => child.kill(), { once: true });

  let treeKib = 0;
  const sampler = setInterval(() => {
    treeKib = Math.max(treeKib, sharedOutKib(descendants(child.pid)));
  }, SAMPLE_INTERVAL_MS);

  try {
    const outputs = child.stdio.slice(1).map((stream) => text(stream));
    const [stdout, stderr, report] = await Promise.all([...outputs, once(child, 'close')]);
    if (report === '') throw new Error(`${command} could not be measured: ${stderr.trim()}`);

    const { largestProcessKib, ...usage } = JSON.parse(report);
    const peakMemoryMb = Math.max(largestProcessKib, treeKib) * MB_PER_KIB;
    const after = machineTicks();
    const stolenPercent = (100 * (after.stolen - before.stolen)) / (after.all - before.all);
    return { ...usage, timedOut, peakMemoryMb, stolenPercent, stdout, stderr };
  } finally {
    clearTimeout(limit);
    clearInterval(sampler);
  }
}

/** Stolen time is when a virtual machine had work to do, and its host ran something else. */
function machineTicks() {
  const ticks = readFileSync('/proc/stat', 'utf8').split(/\s+/, 9).slice(1).map(Number);
  return { all: ticks.reduce((sum, count) => sum + count), stolen: ticks[7] };
}

/**
 * The memory of several processes, with shared pages counted once. A single process is not sampled:
 * the kernel reports its exact peak, and reading its page map could stall it.
 */
function sharedOutKib(pids) {
  if (pids.length < 2) return 0;
  const sizes = pids.map((pid) =>
    whileAlive(
      () => readFileSync(`/proc/${pid}/smaps_rollup`, 'utf8').match(/^Pss:\s+(\d+)/m)?.[1],
    ),
  );
  return sizes.reduce((sum, size) => sum + Number(size ?? 0), 0);
}

function descendants(pid) {
  const threads = whileAlive(() => readdirSync(`/proc/${pid}/task`)) ?? [];
  const children = threads.flatMap((thread) => {
    const list = whileAlive(() => readFileSync(`/proc/${pid}/task/${thread}/children`, 'utf8'));
    return list?.match(/\d+/g) ?? [];
  });
  return children.flatMap((child) => [child, ...descendants(child)]);
}

/** A process may end between being listed and being read. */
function whileAlive(read) {
  try {
    return read();
  } catch (error) {
    if (error.code === 'ENOENT' || error.code === 'ESRCH') return undefined;
    throw error;
  }
}
