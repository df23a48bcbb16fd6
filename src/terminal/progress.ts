import type { Plan } from '../core/plan.js';
import type { Progress } from '../core/runner.js';
import { LiveFigures } from '../report/live.js';

const PLAIN_LINE_S = 5;
const NO_WRAP = '\x1b[?7l';
const WRAP = '\x1b[?7h';

export interface ProgressView {
  update(progress: Progress): void;
  close(): void;
}

/** A few lines that are redrawn on a terminal, and a plain line now and then anywhere else. */
export function showProgress(plan: Plan, signal?: AbortSignal): ProgressView {
  const { stderr } = process;
  const isRedrawn = stderr.isTTY && process.env.TERM !== 'dumb';
  const figures = new LiveFigures(plan);
  let printedS = Number.NEGATIVE_INFINITY;
  let drawn = 0;
  // A signal's notice is printed below the lines, and must not be erased with them.
  const leave = (): void => {
    drawn = 0;
  };
  signal?.addEventListener('abort', leave);

  const redraw = (lines: readonly string[]): void => {
    const erase = drawn > 0 ? `\x1b[${drawn}F\x1b[J` : '';
    stderr.write(`${erase}${NO_WRAP}${lines.map((line) => `${line}\n`).join('')}${WRAP}`);
    drawn = lines.length;
  };
  return {
    update(progress) {
      figures.add(progress);
      if (isRedrawn) redraw(figures.lines());
      else if (progress.elapsedS - printedS >= PLAIN_LINE_S) {
        printedS = progress.elapsedS;
        stderr.write(`${figures.lines().join('; ')}\n`);
      }
    },
    close() {
      signal?.removeEventListener('abort', leave);
      if (isRedrawn) redraw([]);
    },
  };
}
