import { errorMessage, UserError } from '../core/errors.js';
import type { Notifier } from '../core/finding.js';
import { printable } from '../io/text.js';

/** Keeps line breaks and indents, and removes every other control character. */
function safeLines(text: string): string {
  return text.replace(/[^\P{Cc}\n]/gu, '');
}

/** Results go to stdout. */
export function printResult(text: string): void {
  process.stdout.write(`${safeLines(text)}\n`);
}

export function printJson(value: unknown): void {
  process.stdout.write(`${JSON.stringify(value, null, 2)}\n`);
}

/** Progress, warnings and errors go to stderr. */
export function printNotice(text: string): void {
  process.stderr.write(`${safeLines(text)}\n`);
}

export function printError(error: unknown): void {
  if (error instanceof UserError) {
    const details = [error.evidence, error.fix].filter(Boolean).join('\n');
    printNotice(`error: ${error.problem} [${error.code}]`);
    if (details !== '') printNotice(details.replace(/^/gm, '  '));
  } else {
    printNotice(`error: ${printable(errorMessage(error))}`);
    printNotice('  loadgen did not expect this. Set LOADGEN_DEBUG=1 to see where it happened.');
  }
  if (process.env.LOADGEN_DEBUG && error instanceof Error) printNotice(error.stack ?? '');
}

export const terminalNotifier: Notifier = {
  note: printNotice,
  warn: (finding) => printNotice(`warning: ${finding.message} [${finding.code}]`),
  status: printNotice,
};
