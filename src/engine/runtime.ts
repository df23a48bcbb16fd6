/**
 * V8 compiles and collects on threads of its own. Where cores are few they take a worker's, for
 * milliseconds at a time, and that reads as latency. These settings bind the whole process, so only
 * the command line allows them: a program that embeds loadgen keeps its own.
 */
import { readdirSync } from 'node:fs';
import { createRequire } from 'node:module';
import { setPriority } from 'node:os';

const HELPER_NICENESS = 12;
/** Measured on V8 11, in Node 20. Another version may not know them, and would say so on stderr. */
const V8_11_FLAGS = [
  '--max-inlined-bytecode-size-cumulative=300',
  '--no-parallel-scavenge',
  '--wasm-tiering-budget=2000000000',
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
 * At a high rate the helpers keep their priority: the load cannot be sent until they have compiled.
 */
export function tuneProcess(isHighRate: boolean): void {
  if (helperThreads === null) return;
  try {
    for (const thread of isHighRate ? [] : helperThreads) setPriority(thread, HELPER_NICENESS);
  } catch {
    // The priority is lower already.
  }
  helperThreads = null;

  if (!process.versions.v8.startsWith('11.')) return;
  const v8: typeof import('node:v8') = createRequire(import.meta.url)('node:v8');
  v8.setFlagsFromString(V8_11_FLAGS.join(' '));
}
