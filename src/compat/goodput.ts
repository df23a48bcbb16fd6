import { badValue, readChoice, readNonNegative } from '../io/values.js';
import type { TypedLine } from './typed-line.js';

/** Reads `--goodput NAME:LIMIT ...`, which both tools have. Null when it was not typed. */
export function readGoodput<Name extends string>(
  line: TypedLine,
  names: readonly Name[],
): ReadonlyMap<Name, number> | null {
  const flag = line.spelling('--goodput');
  const limits = line.all('--goodput').map((pair) => {
    const [name, limit, ...rest] = pair.split(':');
    if (limit === undefined || rest.length > 0) {
      throw badValue(flag, pair, `pairs such as ${names[0]}:200`);
    }
    return [readChoice(flag, name, names), readNonNegative(flag, limit)] as const;
  });
  return limits.length === 0 ? null : new Map(limits);
}
