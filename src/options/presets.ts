/** The packaged workloads. Each is a config file that holds only a workload's settings. */
import { createRequire } from 'node:module';
import { dirname, join } from 'node:path';
import { conflict } from '../core/errors.js';
import type { BackendNeeds } from './backend-needs.js';
import { readConfigFile } from './config-file.js';
import {
  isGiven,
  type ParsedOptions,
  parseRunOptions,
  RUN_FLAGS,
  type RunOptions,
} from './parse.js';
import type { PresetName } from './parsers/workload.js';

export function presetPath(name: PresetName): string {
  const root = dirname(createRequire(import.meta.url).resolve('loadgen/package.json'));
  return join(root, 'src/options/presets', `${name}.yaml`);
}

/** The options, with their preset's settings for those that were not given. */
export async function withPreset(
  options: ParsedOptions,
  { task }: BackendNeeds,
): Promise<ParsedOptions> {
  const { preset, dataset, given } = options;
  if (preset === null) return options;
  if (dataset !== null) {
    throw conflict('--preset and --dataset each say what is sent.', 'Keep one of them.');
  }
  if (task !== undefined) {
    throw conflict(
      `--preset describes requests for text, and this back end is for ${task}.`,
      'Give --input-tokens and --batch-size in its place.',
    );
  }

  const { systemTokens, ...settings } = await readConfigFile(presetPath(preset), RUN_FLAGS);
  // A prefix takes the place of a system message.
  const opening = isGiven(given, 'prefixTokens') ? {} : { systemTokens };
  return parseRunOptions({ ...opening, ...settings, ...given } as RunOptions);
}
