import { createRequire } from 'node:module';

/** The installed version of a package; `loadgen` finds this one, through its own `exports`. */
export function versionOf(name: string): string {
  return createRequire(import.meta.url)(`${name}/package.json`).version;
}
