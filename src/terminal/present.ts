import type { Notifier } from '../core/finding.js';
import type { Plan } from '../core/plan.js';
import type { Progress } from '../core/runner.js';
import type { RunOptions } from '../options/parse.js';
import { LiveFigures } from '../report/live.js';
import { describeLoad, describeTarget } from '../report/plan-text.js';
import { describeGate, renderSummary } from '../report/text.js';
import { exitCodeOf } from '../results/metrics/exit-code.js';
import type { FinishedRun } from '../results/store/run-folder.js';
import { saveReport } from '../run/report.js';
import { type RunHooks, runOnce } from '../run/run.js';
import { printJson, printNotice, printResult, terminalNotifier } from './print.js';

const PLAIN_LINE_INTERVAL_S = 5;
const NO_WRAP = '\x1b[?7l';
const WRAP = '\x1b[?7h';

interface ProgressView {
  update(progress: Progress): void;
  close(): void;
}

/** Prints the plan, then lines that are redrawn on a terminal, or else a periodic plain line. */
export function showProgress(plan: Plan, signal?: AbortSignal): ProgressView {
  printNotice(`${describeTarget(plan)}: ${describeLoad(plan.load)}, seed ${plan.seed}`);
  const { stderr } = process;
  const isRedrawn = stderr.isTTY && process.env.TERM !== 'dumb';
  const figures = new LiveFigures(plan);
  let printedS = Number.NEGATIVE_INFINITY;
  let drawnLines = 0;
  // A signal's notice is printed below the lines, and must not be erased with them.
  const keepDrawnLines = (): void => {
    drawnLines = 0;
  };
  signal?.addEventListener('abort', keepDrawnLines);

  const redraw = (lines: readonly string[]): void => {
    const erase = drawnLines > 0 ? `\x1b[${drawnLines}F\x1b[J` : '';
    stderr.write(`${erase}${NO_WRAP}${lines.map((line) => `${line}\n`).join('')}${WRAP}`);
    drawnLines = lines.length;
  };
  return {
    update(progress) {
      figures.add(progress);
      if (isRedrawn) redraw(figures.lines());
      else if (progress.elapsedS - printedS >= PLAIN_LINE_INTERVAL_S) {
        printedS = progress.elapsedS;
        stderr.write(`${figures.lines().join('; ')}\n`);
      }
    },
    close() {
      signal?.removeEventListener('abort', keepDrawnLines);
      if (isRedrawn) redraw([]);
    },
  };
}

export type RunObserver = Pick<RunHooks, 'onPlan' | 'onProgress'>;

/** One run, with its settings and progress on stderr. */
export async function runInTerminal(
  options: RunOptions,
  signal: AbortSignal,
  notifier: Notifier = terminalNotifier,
  observer: RunObserver = {},
): Promise<FinishedRun> {
  let view: ProgressView | undefined;
  try {
    return await runOnce(options, {
      notifier,
      signal,
      onPlan(plan, folder) {
        view = showProgress(plan, signal);
        observer.onPlan?.(plan, folder);
      },
      onProgress(progress) {
        view?.update(progress);
        observer.onProgress?.(progress);
      },
    });
  } finally {
    view?.close();
  }
}

/** With `--json`, prints on stderr the findings and folder that the text summary would show. */
export function printOutcomeNotices({ plan, summary, folder }: FinishedRun): void {
  const printed = new Set(plan.findings.map(({ message }) => message));
  for (const finding of summary.verdict.findings) {
    if (printed.has(finding.message)) continue;
    if (finding.severity === 'info') printNotice(`note: ${finding.message} [${finding.code}]`);
    else terminalNotifier.warn(finding);
  }
  const gate = describeGate(summary, plan);
  if (gate !== null) printNotice(`Gate: ${gate}`);
  printNotice(`Saved in ${folder}`);
}

/** Prints a run's result and sets the exit code. */
export function presentRun(finished: FinishedRun, asJson: boolean, isVerbose = false): void {
  const { plan, summary, folder } = finished;
  if (asJson) {
    printJson(summary);
    printOutcomeNotices(finished);
  } else {
    printResult(`\n${renderSummary(summary, plan, isVerbose)}\n\nSaved in ${folder}`);
  }
  process.exitCode = exitCodeOf(finished);
}

export async function offerReport(finished: FinishedRun): Promise<void> {
  const path = await saveReport(finished, terminalNotifier);
  if (path !== null) printNotice(`Report in ${path}`);
}
