/** Lists and ranges of values, as a sweep or a tune file gives them. */
import { badValue, readNonNegative, readPositive } from '../io/values.js';

const MAX_VALUES = 1000;
const RANGE = /^([\d.]+?(?:[kKM]i?)?)\s*\.\.\s*([\d.]+(?:[kKM]i?)?)(?::(x?)(.+))?$/;

function expandRange(name: string, text: string, match: RegExpExecArray): number[] {
  const [, from, to, times, by] = match;
  const first = readNonNegative(name, from);
  const last = readNonNegative(name, to);
  const isFactor = by === undefined || times === 'x';
  const step = readPositive(`The step in ${name}`, by ?? 2);
  if (last < first || (isFactor && (step <= 1 || first === 0))) {
    throw badValue(name, text, 'a rising range, such as 1..64, 1..100:x3 or 0..50:10');
  }

  const values: number[] = [];
  for (let index = 0; values.length <= MAX_VALUES; index++) {
    const exact = isFactor ? first * step ** index : first + step * index;
    const value = Number(exact.toPrecision(12));
    if (value >= last) return [...values, last];
    values.push(value);
  }
  throw badValue(name, text, `a range of at most ${MAX_VALUES} values`);
}

/** `1..64` doubles, `1..100:x3` triples and `0..50:10` adds 10. The end is always included. */
export function rangeValues(name: string, text: string): number[] | null {
  const match = RANGE.exec(text.trim());
  return match && expandRange(name, text, match);
}

/** The values of a list such as `1,2,8..64`, or of a file's list. */
export function readSeries(name: string, given: unknown): unknown[] {
  const items: unknown[] = Array.isArray(given) ? given : String(given).split(',');
  const values = items.flatMap((item): unknown[] => {
    if (typeof item !== 'string') return [item];
    const text = item.trim();
    // Without this check, "1,024" would be read as 1 and 24.
    if (text === '' || /^0\d\d$/.test(text)) {
      throw badValue(name, given, 'values with commas between them, and none inside a number');
    }
    return rangeValues(name, text) ?? [String(Number(text)) === text ? Number(text) : text];
  });
  if (values.length === 0) throw badValue(name, given, 'at least one value');
  return [...new Map(values.map((value) => [JSON.stringify(value), value])).values()];
}

/** The Cartesian product of the lists. The last list changes fastest. */
export function combinations<Item>(lists: readonly (readonly Item[])[]): Item[][] {
  return lists.reduce<Item[][]>(
    (partial, list) => partial.flatMap((head) => list.map((item) => [...head, item])),
    [[]],
  );
}
