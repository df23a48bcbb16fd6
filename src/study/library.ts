/** The studies as the library offers them: from one object of options, and printing nothing. */
import type { Notifier } from '../core/finding.js';
import type { JsonObject } from '../core/json.js';
import type { Progress } from '../core/runner.js';
import { type Flag, optionKey, parseOptions, tableFlags } from '../io/flags.js';
import { badValue } from '../io/values.js';
import { RUN_FLAGS, type RunOptions, unknownSetting } from '../options/parse.js';
import { CI_FLAGS, withCiFiles } from '../report/ci/files.js';
import type { Comparison } from '../report/compare/compare.js';
import { runCapacity } from './capacity/capacity.js';
import type { CapacityResult } from './capacity/result.js';
import { CAPACITY_FLAGS, readCapacitySettings } from './capacity/settings.js';
import { capacitySource, sweepSource } from './ci.js';
import { COMPARE_OPTIONS, compareFolders } from './compare/folders.js';
import { COMPARISON_SOURCE } from './compare/output.js';
import type { StudyComparison } from './compare/studies.js';
import { COOLDOWN_OPTIONS, localStudyRunner, type StudyContext } from './context.js';
import type { FinishedStudy } from './study.js';
import type { SweepResult } from './sweep/result.js';
import { readSweepRequest, SWEEP_FLAGS } from './sweep/settings.js';
import { runSweep } from './sweep/sweep.js';

interface StudyControls {
  readonly notifier: Notifier;
  readonly signal?: AbortSignal;
  readonly onProgress?: (progress: Progress) => void;
}

const STUDY_FLAGS = [...RUN_FLAGS, ...tableFlags(COOLDOWN_OPTIONS), ...CI_FLAGS];

function refuseUnknown(given: JsonObject, flags: readonly Flag[]): void {
  const known = flags.map(optionKey);
  const unknown = Object.keys(given).find((key) => given[key] != null && !known.includes(key));
  if (unknown !== undefined) throw unknownSetting(unknown, known);
}

/** The options that every trial gets, once none is unknown to the study. */
function runOptionsIn(given: JsonObject, ownFlags: readonly Flag[]): RunOptions {
  refuseUnknown(given, [...STUDY_FLAGS, ...ownFlags]);
  const keys = RUN_FLAGS.map(optionKey).filter((key) => given[key] != null);
  return Object.fromEntries(keys.map((key) => [key, given[key]]));
}

function contextOf(given: JsonObject, controls: StudyControls): StudyContext {
  const { notifier, signal = new AbortController().signal, onProgress } = controls;
  return {
    runner: localStudyRunner(),
    notifier,
    signal,
    cooldownMs: parseOptions(COOLDOWN_OPTIONS, given).cooldown,
    onProgress: onProgress && (({ run }) => onProgress(run)),
  };
}

export function sweepFromOptions(
  given: JsonObject,
  controls: StudyControls,
): Promise<FinishedStudy<SweepResult>> {
  const options = runOptionsIn(given, SWEEP_FLAGS);
  return withCiFiles(sweepSource(options), given, async () =>
    runSweep(readSweepRequest(options, given), contextOf(given, controls)),
  );
}

export function capacityFromOptions(
  given: JsonObject,
  controls: StudyControls,
): Promise<FinishedStudy<CapacityResult>> {
  const options = runOptionsIn(given, CAPACITY_FLAGS);
  return withCiFiles(capacitySource(options), given, async () =>
    runCapacity(await readCapacitySettings(options, given), contextOf(given, controls)),
  );
}

export async function compareFromOptions(
  folders: readonly string[],
  given: JsonObject,
  notifier: Notifier,
): Promise<Comparison | StudyComparison> {
  if (!Array.isArray(folders) || folders.some((folder) => typeof folder !== 'string')) {
    throw badValue('compare', folders, 'a list of folders, with the baseline first');
  }
  refuseUnknown(given, [...tableFlags(COMPARE_OPTIONS), ...CI_FLAGS]);
  const { comparison } = await withCiFiles(COMPARISON_SOURCE, given, () =>
    compareFolders(folders, given, notifier),
  );
  return comparison;
}
