import type { Plan } from '../core/plan.js';
import type { Progress } from '../core/runner.js';
import { LiveFigures } from '../report/live.js';

const PLAIN_LINE_INTERVAL_S = 5;
const NO_WRAP = '\x1b[?7l';
const WRAP = '\x1b[?7h';

export interface ProgressView {
  update(progress: Progress): void;
  close(): void;
}

/** A few lines that are redrawn on a terminal, and a periodic plain line otherwise. */
export function showProgress(plan: Plan, signal?: AbortSignal): ProgressView {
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
