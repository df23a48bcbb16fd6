/** The search space. Settings are addressed by number, so the space is never enumerated. */

import * as v from 'valibot';
import type { JsonObject } from '../../core/json.js';
import { mappingOf, scalar, settingsError, validate } from '../../io/validate.js';
import { rangeValues, readSeries } from '../series.js';
import { asArgument } from './placeholders.js';

interface Dimension {
  readonly name: string;
  /** The search assumes that adjacent values behave alike. */
  readonly values: readonly unknown[];
}

export type Space = readonly Dimension[];

const NAME = v.pipe(
  v.string(),
  v.regex(/^(?!.*__proto__)[A-Za-z_][\w.-]*$/, 'needs a name of letters, digits, "_", "-" and "."'),
);
const NOT_VALUES = 'needs a list or a range, such as [1, 2, 4] or 1..64';
const LIST = v.pipe(v.array(v.unknown()), v.nonEmpty('needs at least one value'));
const SPACE = mappingOf(NAME, v.union([LIST, scalar(NOT_VALUES)], NOT_VALUES));

export function readSpace(given: JsonObject): Space {
  const dimensions = validate(SPACE, given, settingsError('bad-value', "tune file's space"));
  return Object.entries(dimensions).map(([name, values]) => {
    // Strings inside a list are passed to the server unchanged, never expanded as ranges.
    if (Array.isArray(values)) return { name, values };
    const path = `space.${name}`;
    const isSeries =
      typeof values === 'string' && (values.includes(',') || rangeValues(path, values));
    return { name, values: isSeries ? readSeries(path, values) : [values] };
  });
}

export function sizeOf(space: Space): number {
  return space.reduce((size, { values }) => size * values.length, 1);
}

/** The index of a setting's value in each dimension. The last dimension changes fastest. */
export function valueIndexes(space: Space, number: number): number[] {
  return space.map(
    ({ values }, at) => Math.floor(number / sizeOf(space.slice(at + 1))) % values.length,
  );
}

export function settingAt(space: Space, number: number): JsonObject {
  const indexes = valueIndexes(space, number);
  return Object.fromEntries(
    space.map(({ name, values }, at) => [name, values[indexes[at] as number]]),
  );
}

/** `0.9` finds `0.90`, unless the list also has it as typed. */
function indexOf(values: readonly unknown[], wanted: unknown): number {
  const texts = values.map(asArgument);
  const text = asArgument(wanted);
  if (texts.includes(text)) return texts.indexOf(text);
  return texts.findIndex((other) => other !== '' && text !== '' && Number(other) === Number(text));
}

/** Null for a setting outside the space. */
export function numberOf(space: Space, setting: JsonObject): number | null {
  let number = 0;
  for (const { name, values } of space) {
    const index = indexOf(values, setting[name]);
    if (index === -1) return null;
    number = number * values.length + index;
  }
  return number;
}
