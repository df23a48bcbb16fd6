/**
 * V8 compiles and collects on threads of its own. Where cores are few they take a worker's, for
 * milliseconds at a time, and that reads as latency. These settings bind the whole process, so only
 * the command line makes them: a program that embeds loadgen keeps its own.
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

let isClaimed = false;

/** To be called before any worker starts, when every thread but the main one is a helper. */
export function claimProcess(): void {
  isClaimed = true;
  try {
    for (const thread of readdirSync('/proc/self/task').map(Number)) {
      if (thread !== process.pid) setPriority(thread, HELPER_NICENESS);
    }
  } catch {
    // Only Linux gives each thread a priority, and ours may be lower already.
  }
}

/** To be called once all code is loaded, since a changed flag voids Node's cache of its own code. */
export function limitCompiler(): void {
  if (!isClaimed || !process.versions.v8.startsWith('11.')) return;
  isClaimed = false;
  const v8: typeof import('node:v8') = createRequire(import.meta.url)('node:v8');
  v8.setFlagsFromString(V8_11_FLAGS.join(' '));
}
