/** The frame of every study: its folder, its trials, and the files that hold its result. */

import { join } from 'node:path';
import { conflict, errorMessage } from '../core/errors.js';
import type { Finding } from '../core/finding.js';
import type { JsonObject } from '../core/json.js';
import { counted, printable } from '../io/text.js';
import { writeAtomically, writeJson } from '../io/write-file.js';
import type { RunOptions } from '../options/parse.js';
import type { Content } from '../report/html/markup.js';
import { openCheckpoint, type StudyKind } from './checkpoint.js';
import type { StudyContext } from './context.js';
import { writeStudyPage, writeTrialPages } from './page.js';
import { Trials } from './trials.js';

const RESULT_FORMAT = 1;

/** What `result.json` holds for every kind of study. Its field names are a promise to users. */
export interface StudyResult {
  readonly format: number;
  readonly study: StudyKind;
  readonly status: 'complete' | 'partial';
  readonly simulated: boolean;
  readonly seed: number;
  /** How long load was on, over all trials. */
  readonly load_s: number;
  readonly findings: readonly Finding[];
}

export interface FinishedStudy<Result> {
  readonly folder: string;
  readonly result: Result;
}

export interface StudyDefinition<Result> {
  readonly kind: StudyKind;
  /** What a checkpoint must share with the command that resumes it. It holds no secret. */
  readonly identity: JsonObject;
  readonly options: RunOptions;
  /** After an interrupt it returns the result so far. */
  conduct(trials: Trials): Promise<Result>;
  /** The content of further files, by name. */
  files?(result: Result): Readonly<Record<string, string>>;
  /** The body of `report.html`. */
  page(result: Result): Content;
}

function datasetFindings({ dataset, workloads }: RunOptions): Finding[] {
  if (dataset === undefined && !JSON.stringify(workloads ?? '').includes('dataset')) return [];
  const message =
    'Each trial draws anew from the same dataset, so a row can come again in a later trial and be ' +
    "served from the server's prefix cache. Use a dataset much larger than that cache.";
  return [{ code: 'dataset-shared', message }];
}

/** The fields that all results share. */
export function resultHead(
  study: StudyKind,
  trials: Trials,
  options: RunOptions,
  outcome: { readonly isComplete: boolean; readonly findings: readonly Finding[] },
): StudyResult {
  const finished = trials.finished();
  return {
    format: RESULT_FORMAT,
    study,
    status: outcome.isComplete ? 'complete' : 'partial',
    simulated: finished.some((trial) => trial.simulated),
    seed: trials.checkpoint.seed,
    load_s: Math.round(finished.reduce((sum, trial) => sum + trial.load_s, 0) * 10) / 10,
    findings: [...outcome.findings, ...datasetFindings(options)],
  };
}

export async function runStudy<Result extends StudyResult>(
  study: StudyDefinition<Result>,
  context: StudyContext,
): Promise<FinishedStudy<Result>> {
  const { kind, identity, options } = study;
  if (options.shard !== undefined || options.startAt !== undefined) {
    throw conflict('--shard and --start-at belong to one run, not a study.', 'Leave them out.');
  }

  const checkpoint = await openCheckpoint(kind, identity, options);
  const { folder, seed, startedAt } = checkpoint;
  const trials = new Trials(checkpoint, context);
  try {
    await checkpoint.save();
    const done = trials.finished().length;
    context.notifier.status(
      done === 0
        ? `Starting in ${folder}, seed ${seed}. The same command resumes it.`
        : `Resuming ${folder}, begun at ${startedAt}, with ${counted(done, 'finished trial')}.`,
    );

    const result = await study.conduct(trials);
    await writeJson(join(folder, 'result.json'), result);
    for (const [name, content] of Object.entries(study.files?.(result) ?? {})) {
      await writeAtomically(join(folder, name), content);
    }
    await writeStudyPage(folder, result, study.page(result))
      .then(() => writeTrialPages(folder, trials.finished()))
      .catch((error: unknown) => {
        const message = `A report.html could not be written: ${printable(errorMessage(error))}`;
        context.notifier.warn({ code: 'report-not-saved', message });
      });
    // Or the same command would for ever print this result, and measure nothing.
    const isSpent = result.study === 'capacity' && !context.signal.aborted;
    if (result.status === 'complete' || isSpent) await checkpoint.finish();
    return { folder, result };
  } finally {
    await trials.close();
    await checkpoint.discardIfEmpty();
    await checkpoint.close();
  }
}
