/**
 * V8 compiles and collects garbage on helper threads. With few cores they preempt a worker for
 * milliseconds, which delays its sends. These settings affect the whole process, so only the CLI
 * enables them: a program that embeds loadgen keeps its own.
 */
import { readdirSync } from 'node:fs';
import { createRequire } from 'node:module';
import { setPriority } from 'node:os';

/** A worker sometimes waits for a helper, so a lower priority would stall it on a busy host. */
const HELPER_NICENESS = 5;
/** Measured on V8 11 (Node 20). Other versions may reject these flags with a warning on stderr. */
const V8_11_FLAGS = [
  // Less inlining saves more time in the compiler than it costs in a run.
  '--max-inlined-bytecode-size=60',
  '--max-inlined-bytecode-size-cumulative=100',
  // Each of these would make a thread wait for helpers that have a low priority.
  '--no-parallel-scavenge',
  '--no-memory-reducer',
];

/** Set between `claimProcess` and `tuneProcess`, otherwise null. */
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
 * Call after all code is loaded, because changing a flag invalidates Node's built-in code cache. If
 * the load can saturate a core, the helpers keep their priority so that they are not starved.
 */
export function tuneProcess(canSaturateCore: boolean): void {
  if (helperThreads === null) return;
  try {
    for (const thread of canSaturateCore ? [] : helperThreads) setPriority(thread, HELPER_NICENESS);
  } catch {
    // The priority is lower already.
  }
  helperThreads = null;
  if (!process.versions.v8.startsWith('11.')) return;
  const v8: typeof import('node:v8') = createRequire(import.meta.url)('node:v8');
  v8.setFlagsFromString(V8_11_FLAGS.join(' '));
}
