/** What all studies share: opening the checkpoint, running trials and writing result files. */

import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { conflict, errorMessage } from '../core/errors.js';
import type { Finding } from '../core/finding.js';
import type { JsonObject } from '../core/json.js';
import { counted, printable } from '../io/text.js';
import { ifGiven } from '../io/values.js';
import { writeAtomically, writeJson } from '../io/write-file.js';
import type { RunOptions } from '../options/parse.js';
import { readLabel } from '../options/parsers/results.js';
import { callout, facts, link } from '../report/html/blocks.js';
import type { Content } from '../report/html/markup.js';
import { renderPage } from '../report/html/page.js';
import { setupOf } from '../report/setup.js';
import { withSeverity } from '../results/metrics/verdict.js';
import { sumBy } from '../results/stats/statistics.js';
import { ignoreDamage } from '../results/store/json-file.js';
import { readSummary } from '../results/store/run-folder.js';
import { openCheckpoint, type StudyKind } from './checkpoint.js';
import type { StudyContext } from './context.js';
import { roughTime } from './figures.js';
import { readTrialPlans, type TrialPlans } from './trial-plans.js';
import { Trials } from './trials.js';

export const RESULT_FORMAT = 1;

const TITLES: Readonly<Record<StudyKind, string>> = {
  sweep: 'Sweep',
  capacity: 'Capacity search',
  tune: 'Tuning',
};

/** The fields of `result.json` in every kind of study. Their names are a stable interface. */
export interface StudyResult {
  readonly format: number;
  readonly study: StudyKind;
  readonly status: 'complete' | 'partial';
  readonly simulated: boolean;
  /** Null without `--label`. */
  readonly label: string | null;
  readonly started_at: string;
  readonly seed: number;
  /** The total time under load, over all trials. */
  readonly load_s: number;
  readonly findings: readonly Finding[];
}

export interface FinishedStudy<Result> {
  readonly folder: string;
  readonly result: Result;
  /** Whether the study's own `report.html` was written. */
  readonly hasReport: boolean;
}

/** A result without the fields that `runStudy` fills in. */
export type StudyOutcome<Result> = Omit<Result, keyof StudyResult> & {
  readonly isComplete: boolean;
  readonly findings: readonly Finding[];
};

export interface StudyPage {
  readonly answer: Content;
  readonly details: Content;
  /** Replaces the plans that the trials stored, in what the page says of the setup. */
  readonly plans?: TrialPlans;
}

interface StudyDefinition<Result> {
  readonly kind: StudyKind;
  /** The settings that must match for a command to resume a checkpoint. It holds no secret. */
  readonly identity: JsonObject;
  readonly options: RunOptions;
  /** After an interrupt it returns the result so far. */
  run(trials: Trials): Promise<StudyOutcome<Result>>;
  /** The content of further files, by name. */
  files?(result: Result): Readonly<Record<string, string>>;
  /** The parts of `report.html`. */
  page(result: Result, plans: TrialPlans): StudyPage;
}

function datasetFindings({ dataset, workloads }: RunOptions): Finding[] {
  if (dataset === undefined && !JSON.stringify(workloads ?? '').includes('dataset')) return [];
  const message =
    'Each trial samples the same dataset, so a row can repeat in a later trial and be served ' +
    "from the server's prefix cache. Use a dataset much larger than that cache.";
  return [{ code: 'dataset-shared', message }];
}

function resultOf<Result extends StudyResult>(
  { kind, options }: StudyDefinition<Result>,
  trials: Trials,
  plans: TrialPlans,
  { isComplete, findings, ...own }: StudyOutcome<Result>,
): Result {
  const finished = trials.finished();
  const common: StudyResult = {
    format: RESULT_FORMAT,
    study: kind,
    status: isComplete ? 'complete' : 'partial',
    simulated: finished.some((trial) => trial.simulated),
    label:
      ifGiven('--label', options.label, readLabel) ?? [...plans.values()].at(-1)?.label ?? null,
    started_at: trials.checkpoint.header.started_at,
    seed: trials.checkpoint.header.seed,
    load_s: Math.round(sumBy(finished, (trial) => trial.load_s) * 10) / 10,
    findings: [...findings, ...datasetFindings(options)].map(withSeverity),
  };
  return { ...common, ...(own as object) } as Result;
}

async function writeStudyPage(
  folder: string,
  result: StudyResult,
  { answer, details, plans }: Required<StudyPage>,
): Promise<void> {
  const { study, status, simulated, label, started_at, seed, load_s, findings } = result;
  const caveats = findings.map(({ message }) => message);
  const summary = `Seed ${seed}, and ${roughTime(load_s)} of load. `;
  const page = await renderPage({
    title: label === null ? TITLES[study] : `${TITLES[study]}: ${label}`,
    subtitle: [summary, link('result.json', 'result.json')],
    simulated,
    body: [
      facts(setupOf([...plans.values()], started_at)),
      status === 'partial' && callout('warn', 'This study is unfinished.'),
      answer,
      caveats.length > 0 && callout('warn', 'Caveats', caveats),
      details,
    ],
  });
  await writeAtomically(join(folder, 'report.html'), page);
}

/** Writes the trials' missing reports. This is slow, so it waits until all load is over. */
async function writeTrialPages(folder: string, trials: Trials): Promise<void> {
  const { reportFile, writeRunPage } = await import('../report/run-page.js');
  for (const path of trials.finished().map((trial) => join(folder, trial.folder))) {
    const summary = existsSync(reportFile(path))
      ? null
      : await readSummary(path).catch(ignoreDamage);
    if (summary !== null) await writeRunPage(path, summary);
  }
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
  const { folder, header } = checkpoint;
  const trials = new Trials(checkpoint, context);
  try {
    await checkpoint.save();
    const done = trials.finished().length;
    context.notifier.status(
      done === 0
        ? `Starting in ${folder}, seed ${header.seed}. The same command resumes it.`
        : `Resuming ${folder}, begun at ${header.started_at}, with ${counted(done, 'finished trial')}.`,
    );

    const outcome = await study.run(trials);
    const plans = await readTrialPlans(folder);
    const result = resultOf(study, trials, plans, outcome);
    await writeJson(join(folder, 'result.json'), result);
    for (const [name, content] of Object.entries(study.files?.(result) ?? {})) {
      await writeAtomically(join(folder, name), content);
    }
    let hasReport = false;
    await writeStudyPage(folder, result, { plans, ...study.page(result, plans) })
      .then(() => {
        hasReport = true;
        return writeTrialPages(folder, trials);
      })
      .catch((error: unknown) => {
        const message = `A report.html could not be written: ${printable(errorMessage(error))}`;
        context.notifier.warn({ code: 'report-not-saved', message });
      });
    // A capacity search that ended without an answer is finished too. Otherwise the same command
    // would keep resuming it, and print this result without measuring anything.
    const hasSearchEnded = result.study === 'capacity' && !context.signal.aborted;
    if (result.status === 'complete' || hasSearchEnded) await checkpoint.finish();
    return { folder, result, hasReport };
  } finally {
    await trials.close();
    await checkpoint.discardIfEmpty();
    await checkpoint.close();
  }
}
