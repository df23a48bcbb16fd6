/** A dataset's rows as parsed from the file, before their fields are interpreted. */

import { join } from 'node:path';
import { stringify } from 'lossless-json';
import { type Explanation, type UserError, userError } from '../../core/errors.js';
import { printable } from '../../io/text.js';

export const MAX_ROW_BYTES = 64 * 1024 * 1024;

/** The location of a row's JSON in the dataset file. */
export interface ByteRange {
  readonly offset: number;
  readonly length: number;
}

export interface RowPlace {
  /** Counts from 1. In Parquet, the row's number. */
  readonly line: number;
  /** Its file's path within the dataset, if that is a folder. */
  readonly file?: string;
}

export interface RawRow extends RowPlace {
  /** A `BadRow` if it could not be parsed. */
  readonly value: unknown;
  readonly span?: ByteRange;
  /** Its JSON as the file has it. */
  readonly source?: () => string | undefined;
  /** The other fields of the object that wraps the list of rows. */
  readonly outerFields?: readonly string[];
}

export type DecimalMark = '.' | ',';

export interface Table {
  /** Inferred from the file's numbers; null if they are inconclusive. */
  readonly decimalMark: DecimalMark | null;
  /** The number of lines skipped above the header. */
  readonly titleLines?: number;
  /** Why lines that were taken for a header or a title may be rows. */
  readonly headerDoubt?: string | null;
  readonly batches: AsyncIterable<readonly RawRow[]>;
}

/** One row cannot be used. The message is a reason, such as `it is not valid JSON`. */
export class BadRow extends Error {}

/** A value has two interpretations, which makes the whole file ambiguous. */
export class AmbiguousValue extends Error {
  constructor(
    message: string,
    readonly fix: string,
  ) {
    super(message);
  }
}

/** `problem` continues the sentence after the file's name: `is empty`. */
export function badDataset(path: string, { problem, evidence, fix }: Explanation): UserError {
  const whole = `The dataset ${printable(path)} ${problem}.`;
  return userError('bad-dataset', { problem: whole, evidence, fix });
}

export function describePlace(dataset: string, { line, file = '' }: RowPlace): string {
  return `${printable(join(dataset, file))}, line ${line}`;
}

export function rowTooLarge(path: string, line: number): UserError {
  return badDataset(path, {
    problem: `has a row larger than 64 MiB, the limit, on line ${line}`,
    fix: 'Check for a missing quote or bracket. A JSON file must be a list of rows, or one row a line.',
  });
}

export function quoted(value: unknown): string {
  return `"${printable(typeof value === 'object' ? (stringify(value) ?? '') : String(value), 60)}"`;
}
