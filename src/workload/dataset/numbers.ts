/** Numbers as spreadsheets write them, with either decimal mark and with grouped thousands. */
import { AmbiguousValue, BadRow, type DecimalMark, quoted } from './table.js';

const PLAIN = /^[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?$/i;
/** One mark before three digits: either a thousands separator or a decimal mark. */
const AMBIGUOUS = /^[1-9]\d{0,2}([.,])(\d{3})$/;

function withMark(text: string, mark: string): number {
  const [whole = '', ...fraction] = text.split(mark);
  const isGrouped = /^[+-]?\d{1,3}([.,]\d{2,3})*[.,]\d{3}$/.test(whole);
  const plain = [isGrouped ? whole.replace(/[.,]/g, '') : whole, ...fraction].join('.');
  return PLAIN.test(plain) && (isGrouped || !/[.,]/.test(whole)) ? Number(plain) : Number.NaN;
}

/** NaN if the value is not a number. */
export function toNumber(value: unknown, mark: DecimalMark | null, isWhole: boolean): number {
  if (typeof value === 'bigint') return Number(value);
  if (typeof value !== 'string') return typeof value === 'number' ? value : Number.NaN;
  if (/^\d+$/.test(value)) return Number(value);

  const text = value
    .normalize('NFKC')
    .trim()
    .replace(/^'/, '')
    .replace(/(?<=\d)[\s'’](?=\d{3}(\D|$))/g, '');
  const [, separator, digits] = AMBIGUOUS.exec(text) ?? [];
  if (separator === undefined) {
    const number = withMark(text, '.');
    return Number.isNaN(number) ? withMark(text, ',') : number;
  }
  if (isWhole && digits !== '000') return Number(text.replace(separator, ''));
  if (mark !== null) return withMark(text, mark);
  const readings = `${withMark(text, separator)} or ${text.replace(separator, '')}`;
  throw new AmbiguousValue(
    `${quoted(value)} could be ${readings}`,
    'Save the file without thousands separators, with commas between cells and points in numbers.',
  );
}

/** An integer from 0 to `max`. */
export function readCount(
  name: string,
  value: unknown,
  mark: DecimalMark | null,
  max: number,
): number {
  const count = toNumber(value, mark, true);
  if (Number.isInteger(count) && count >= 0 && count <= max) return count;
  const fault = count > max ? `above the limit of ${max}` : 'not a whole number of 0 or more';
  throw new BadRow(`${quoted(name)} is ${quoted(value)}, ${fault}`);
}
