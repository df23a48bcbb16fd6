/**
 * V8 compiles and collects on threads of its own. Where cores are few they take a worker's, for
 * milliseconds at a time, and its sends are late. These settings bind the whole process, so only
 * the command line allows them: a program that embeds loadgen keeps its own.
 */
import { readdirSync } from 'node:fs';
import { createRequire } from 'node:module';
import { setPriority } from 'node:os';

/** A worker sometimes waits for a helper, so a lower priority would stall it on a busy host. */
const HELPER_NICENESS = 5;
/** Measured on V8 11, in Node 20. Another version may not know them, and would say so on stderr. */
const V8_11_FLAGS = [
  // Less inlining saves more time in the compiler than it costs in a run.
  '--max-inlined-bytecode-size=60',
  '--max-inlined-bytecode-size-cumulative=100',
  // Each of these would make a thread wait for helpers that have a low priority.
  '--no-parallel-scavenge',
  '--no-memory-reducer',
];

/** Null unless the process was claimed, and is still to be tuned. */
let helperThreads: number[] | null = null;

/** To be called before any worker starts, when every thread but the main one is a helper. */
export function claimProcess(): void {
  try {
    const threads = readdirSync('/proc/self/task').map(Number);
    helperThreads = threads.filter((thread) => thread !== process.pid);
  } catch {
    // Only Linux gives each thread a priority of its own.
    helperThreads = [];
  }
}

/**
 * To be called once all code is loaded, since a changed flag voids Node's cache of its own code.
 * Under a load that can fill a core the helpers keep their priority, or they would never compile.
 */
export function tuneProcess(canFillCore: boolean): void {
  if (helperThreads === null) return;
  try {
    for (const thread of canFillCore ? [] : helperThreads) setPriority(thread, HELPER_NICENESS);
  } catch {
    // The priority is lower already.
  }
  helperThreads = null;
  if (!process.versions.v8.startsWith('11.')) return;
  const v8: typeof import('node:v8') = createRequire(import.meta.url)('node:v8');
  v8.setFlagsFromString(V8_11_FLAGS.join(' '));
}
