/** Identifiers of sessions and of blocks of text, which may be text or numbers of any size. */
import { createHash } from 'node:crypto';
import { AmbiguousValue, BadRow, quoted } from './table.js';

/** How a spreadsheet saves a number that is too long for its cell. */
const ROUNDED_BY_SPREADSHEET = /^-?\d[.,]\d+E\+\d\d$/;

/** A 53-bit number for an id. A number and its digits as text are the same id. */
export function idNumber(id: unknown): number {
  const number = typeof id === 'string' && /^\d+$/.test(id) ? Number(id) : id;
  if (typeof number === 'number' && Number.isSafeInteger(number) && number >= 0) return number;
  if (typeof id === 'object') throw new BadRow(`the id ${quoted(id)} is neither text nor a number`);

  const text = String(id);
  if (ROUNDED_BY_SPREADSHEET.test(text)) {
    throw new AmbiguousValue(
      `the id ${quoted(text)} has lost digits, so different ids may look the same`,
      'Export the file again, with that column as text.',
    );
  }
  return Number(createHash('sha256').update(text).digest().readBigUInt64BE() >> 11n);
}
