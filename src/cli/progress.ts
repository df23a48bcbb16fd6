import type { Plan } from '../core/plan.js';
import type { Progress } from '../core/runner.js';
import { formatNumber, printable } from '../core/text.js';

const PLAIN_LINE_S = 5;

export interface ProgressView {
  update(progress: Progress): void;
  close(): void;
}

function describe(progress: Progress, plan: Plan): string {
  const { phase, elapsedS, succeeded, failed, open, waiting, lastError } = progress;
  const parts = [
    `${formatNumber(succeeded)} ok`,
    `${formatNumber(failed)} failed`,
    `${formatNumber(open)} open`,
    waiting > 0 && `${formatNumber(waiting)} waiting`,
    lastError !== null && `last error ${printable(lastError, 120)}`,
  ];
  const mark = plan.target.simulated ? 'SIMULATED ' : '';
  return `${mark}${phase} ${Math.round(elapsedS)} s: ${parts.filter(Boolean).join(', ')}`;
}

/** One line that is redrawn on a terminal, and plain lines anywhere else. */
export function showProgress(plan: Plan): ProgressView {
  const { stderr } = process;
  let printedS = Number.NEGATIVE_INFINITY;
  return {
    update(progress) {
      if (stderr.isTTY) {
        stderr.write(`\r\x1b[K${describe(progress, plan).slice(0, (stderr.columns || 80) - 1)}`);
      } else if (progress.elapsedS - printedS >= PLAIN_LINE_S) {
        printedS = progress.elapsedS;
        stderr.write(`${describe(progress, plan)}\n`);
      }
    },
    close() {
      if (stderr.isTTY) stderr.write('\r\x1b[K');
    },
  };
}
