import { join, resolve } from 'node:path';
import { fileURLToPath } from 'node:url';

export const PROJECT = fileURLToPath(new URL('../..', import.meta.url));
export const LOADGEN = join(PROJECT, 'dist/src/cli/main.js');
export const NATIVE_BUILD = join(PROJECT, 'native-bench/build');

/** Downloads and throwaway environments, made once and shared with the `check:*` scripts. */
export const CACHE = resolve(PROJECT, process.env.LOADGEN_CHECK_CACHE || '.cache');
