import type { UserError } from '../../core/errors.js';
import type { Container } from '../../core/workload.js';
import { counted, formatNumber, printable } from '../../io/text.js';
import { NoPrompt } from './row-content.js';
import { AmbiguousValue, BadRow, badDataset, type RowPlace } from './table.js';

const MAX_REASONS = 4;

export function ambiguousDataset(path: string, error: AmbiguousValue, where = ''): UserError {
  const problem = `is ambiguous${where}: ${error.message}`;
  return badDataset(path, { problem, fix: error.fix });
}

/** Counts the rows that cannot be used, and keeps the first of each kind to show. */
export class BadRows {
  count = 0;
  private lacksPrompt = false;
  private readonly reasons = new Map<string, { readonly first: string; count: number }>();

  constructor(
    private readonly path: string,
    private readonly container: Container,
  ) {}

  /** Rethrows any error that is not specific to one row. */
  add(error: unknown, { line, file }: RowPlace, row?: number): void {
    const inList =
      this.container === 'json' && row !== undefined && file === undefined ? ` (row ${row})` : '';
    const inFile = file === undefined ? '' : ` of ${printable(file)}`;
    const place = `${this.container === 'parquet' ? 'row' : 'line'} ${line}${inList}${inFile}`;
    if (error instanceof AmbiguousValue) throw ambiguousDataset(this.path, error, ` on ${place}`);
    if (!(error instanceof BadRow)) throw error;

    this.count++;
    this.lacksPrompt ||= error instanceof NoPrompt;
    const { message } = error;
    const kind = message.replace(/"[^"]*"|\d+/g, '');
    const reason = this.reasons.get(kind);
    if (reason !== undefined) reason.count++;
    else if (this.reasons.size < MAX_REASONS) {
      this.reasons.set(kind, { first: `${place}: ${message}`, count: 1 });
    }
  }

  examples(): string[] {
    return [...this.reasons.values()].map(({ first, count }) =>
      count === 1 ? first : `${first} (and ${formatNumber(count - 1)} more)`,
    );
  }

  /** The error for a file with so few good rows that its format was probably misdetected. */
  refusal(good: number, encodingDoubt: string | null = null): UserError {
    if (this.count === 0) {
      return badDataset(this.path, {
        problem: 'has no rows',
        fix: 'Check that it is the right file.',
      });
    }
    const bad = counted(this.count, 'bad row');
    const rest = good === 0 ? 'no good one' : `only ${formatNumber(good)} good`;
    return badDataset(this.path, {
      problem: `has ${bad} and ${rest}`,
      evidence: [...this.examples(), ...(encodingDoubt === null ? [] : [encodingDoubt])].join('\n'),
      fix: this.lacksPrompt
        ? 'Name the column or field that holds the prompt with --dataset-column, or a nested one with --dataset-field. A table needs a header line.'
        : 'Correct or remove those rows.',
    });
  }
}
