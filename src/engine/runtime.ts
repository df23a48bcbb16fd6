/**
 * V8 compiles and collects on threads of its own. Where cores are few they take a worker's, for
 * milliseconds at a time, and that reads as latency. These settings bind the whole process, so only
 * the command line allows them: a program that embeds loadgen keeps its own.
 */
import { readdirSync } from 'node:fs';
import { createRequire } from 'node:module';
import { setPriority } from 'node:os';

declare const WebAssembly: { Module: new (bytes: Buffer) => object };

const require = createRequire(import.meta.url);

const HELPER_NICENESS = 12;
const IS_V8_11 = process.versions.v8.startsWith('11.');
const LATE_WASM_TIERING = '--wasm-tiering-budget=2000000000';
const USUAL_WASM_TIERING = '--wasm-tiering-budget=1800000';
/** Measured on V8 11, in Node 20. Another version may not know them, and would say so on stderr. */
const V8_11_FLAGS = [
  '--max-inlined-bytecode-size-cumulative=300',
  '--no-parallel-scavenge',
  LATE_WASM_TIERING,
];

/** Null unless the process was claimed, and is still to be tuned. */
let helperThreads: number[] | null = null;

/** V8 shares a compiled module among threads for as long as one of them holds it. */
let heldParser: object | null = null;

function setV8Flags(...flags: string[]): void {
  const v8: typeof import('node:v8') = require('node:v8');
  v8.setFlagsFromString(flags.join(' '));
}

/**
 * To be called before the first worker starts. V8 would optimize undici's parser during preflight,
 * for 0.2 s and 25 MB, though it sees only the heads of replies.
 */
export function compileParserOnce(): void {
  if (!IS_V8_11 || helperThreads === null || heldParser !== null) return;
  setV8Flags(LATE_WASM_TIERING);
  try {
    heldParser = new WebAssembly.Module(require('undici/lib/llhttp/llhttp_simd-wasm.js'));
  } catch {
    // Without SIMD, undici takes another build.
  }
  setV8Flags(USUAL_WASM_TIERING);
}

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
  if (IS_V8_11) setV8Flags(...V8_11_FLAGS);
}
