import { homedir } from 'node:os';
import { join } from 'node:path';

/** The folder for data that can be regenerated: token counts, dataset indexes, calibrations. */
export function cacheFolder(): string {
  const { LOADGEN_CACHE, XDG_CACHE_HOME } = process.env;
  return LOADGEN_CACHE || join(XDG_CACHE_HOME || join(homedir(), '.cache'), 'loadgen');
}
