import { execFileSync } from 'node:child_process';
import { dirname, join } from 'node:path';
import { NATIVE_BUILD } from './paths.mjs';

let built = false;

/** The path of a program of `native-bench/`, which is built first if it is out of date. */
export function nativeProgram(name) {
  if (!built) {
    execFileSync('make', ['-s', '-C', dirname(NATIVE_BUILD)], { stdio: ['ignore', 2, 2] });
    built = true;
  }
  return join(NATIVE_BUILD, name);
}

/** A program and its arguments for `spawn`, held to one core unless the core is undefined. */
export function onCore(core, program, args) {
  return core === undefined ? [program, args] : ['taskset', ['-c', `${core}`, program, ...args]];
}

/** `{ rate: 5, json: true, seed: undefined }` becomes `--rate 5 --json`. */
export function toFlags(values) {
  return Object.entries(values).flatMap(([name, value]) => {
    if (value === undefined || value === false) return [];
    return value === true ? [`--${name}`] : [`--${name}`, `${value}`];
  });
}
