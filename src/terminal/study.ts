/** The flags, progress display and result printing that the study commands share. */

import { POD_RUNNER_FLAGS } from '../cluster/kubernetes/flags.js';
import { EXIT } from '../core/errors.js';
import type { Notifier } from '../core/finding.js';
import type { JsonObject } from '../core/json.js';
import { type OptionTable, optionKey, parseOptions, tableFlags } from '../io/flags.js';
import { formatNumber, printable } from '../io/text.js';
import { type CiSource, withCiFiles } from '../report/ci/files.js';
import {
  COOLDOWN_OPTIONS,
  localStudyRunner,
  type StudyContext,
  type StudyProgress,
  type StudyRunner,
} from '../study/context.js';
import { roughTime } from '../study/figures.js';
import type { FinishedStudy, StudyResult } from '../study/study.js';
import { withInterrupts } from './interrupts.js';
import { printJson, printNotice, printResult, terminalNotifier } from './print.js';
import { JSON_FLAG } from './run-flags.js';

const PLAIN_LINE_INTERVAL_MS = 10_000;

const STUDY_OPTIONS = {
  ...COOLDOWN_OPTIONS,
  json: JSON_FLAG,
} as const satisfies OptionTable;

export const STUDY_FLAGS = tableFlags(STUDY_OPTIONS);

function describe({ title, label, leftS, simulated, run }: StudyProgress): string {
  const left = leftS === null ? '' : `, about ${roughTime(Math.max(1, leftS - run.elapsedS))} left`;
  const counts = `${formatNumber(run.succeeded)} ok, ${formatNumber(run.failed)} failed, ${formatNumber(run.open)} open`;
  const mark = simulated ? 'SIMULATED ' : '';
  return `${mark}${title}${left} (${printable(label, 100)}, ${run.phase} ${Math.round(run.elapsedS)} s: ${counts})`;
}

function clearLine(): void {
  if (process.stderr.isTTY) process.stderr.write('\r\x1b[K');
}

/** One line that is redrawn on a terminal, and plain lines anywhere else. */
function progressPrinter(): (progress: StudyProgress) => void {
  const { stderr } = process;
  let printed = { title: '', atMs: 0 };
  return (progress) => {
    if (stderr.isTTY) {
      stderr.write(`\r\x1b[K${describe(progress).slice(0, (stderr.columns || 80) - 1)}`);
    } else if (
      progress.title !== printed.title ||
      performance.now() - printed.atMs > PLAIN_LINE_INTERVAL_MS
    ) {
      printed = { title: progress.title, atMs: performance.now() };
      printNotice(describe(progress));
    }
  };
}

function clearingLine<Value>(print: (value: Value) => void): (value: Value) => void {
  return (value) => {
    clearLine();
    print(value);
  };
}

const notifier: Notifier = {
  note: clearingLine(terminalNotifier.note),
  warn: clearingLine(terminalNotifier.warn),
  status: clearingLine(terminalNotifier.status),
};

/** Opened once for a study, from the values of its own flags. The caller closes it. */
async function openStudyRunner(own: JsonObject): Promise<StudyRunner> {
  // Any of these flags asks for pods, so that one without --pods is refused and not ignored.
  if (POD_RUNNER_FLAGS.every((flag) => own[optionKey(flag)] === undefined))
    return localStudyRunner();
  const { PodRunner } = await import('../cluster/kubernetes/runner.js');
  return PodRunner.open(own, terminalNotifier);
}

/** Runs a study with its progress on stderr. `own` holds the values of the command's own flags. */
export async function studyInTerminal<Result>(
  own: JsonObject,
  signal: AbortSignal,
  study: (context: StudyContext) => Promise<Result>,
): Promise<Result> {
  const cooldownMs = parseOptions(STUDY_OPTIONS, own).cooldown;
  const runner = await openStudyRunner(own);
  try {
    return await study({ runner, notifier, signal, cooldownMs, onProgress: progressPrinter() });
  } finally {
    clearLine();
    await runner.close();
  }
}

/** Prints a study's result, and sets the exit code. */
export function presentStudy<Result extends StudyResult>(
  { folder, result, hasReport }: FinishedStudy<Result>,
  own: JsonObject,
  render: (result: Result) => string,
  exitCode: number = result.status === 'complete' ? EXIT.done : EXIT.failed,
): void {
  for (const finding of result.findings) terminalNotifier.warn(finding);
  const resume = result.status === 'partial' ? ' It is unfinished, and can be resumed.' : '';
  const saved = `Saved in ${folder}${hasReport ? ', with report.html' : ''}.${resume}`;
  if (own.json === true) {
    printJson(result);
    printNotice(saved);
  } else {
    printResult(`\n${result.simulated ? 'SIMULATED\n' : ''}${render(result)}\n\n${saved}`);
  }
  process.exitCode = exitCode;
}

/** Runs a study that a signal can stop, and prints its result. `ci` is for `CI_FLAGS` in `own`. */
export function runStudyCommand<Result extends StudyResult>(
  own: JsonObject,
  study: (context: StudyContext) => Promise<FinishedStudy<Result>>,
  render: (result: Result) => string,
  exitCodeOf: (result: Result) => number,
  ci?: CiSource<FinishedStudy<Result>>,
): Promise<void> {
  return withInterrupts(async (signal) => {
    const work = async (): Promise<FinishedStudy<Result>> => {
      const finished = await studyInTerminal(own, signal, study);
      presentStudy(finished, own, render, exitCodeOf(finished.result));
      return finished;
    };
    await (ci ? withCiFiles(ci, own, work) : work());
  });
}
