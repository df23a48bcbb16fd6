/** The settings that a tuning may try. Each has a number, so that none need be listed. */
import type { JsonObject } from '../../core/json.js';
import { badValue } from '../../io/values.js';
import { rangeValues, readSeries } from '../series.js';
import { asWord } from './placeholders.js';

export interface Dimension {
  readonly name: string;
  /** Neighbours in this list are taken to behave alike. */
  readonly values: readonly unknown[];
}

export type Space = readonly Dimension[];

const NAME = /^[A-Za-z_][\w.-]*$/;

export function readSpace(given: JsonObject): Space {
  return Object.entries(given).map(([name, values]) => {
    const where = `space.${name}`;
    if (!NAME.test(name) || name.includes('__proto__')) {
      throw badValue('A name in space', name, 'letters, digits, "_", "-" and "."');
    }
    const isOne =
      typeof values === 'string'
        ? !values.includes(',') && !rangeValues(where, values)
        : !Array.isArray(values);
    if (isOne && (values === null || typeof values === 'object')) {
      throw badValue(where, values, 'a list or a range, such as [1, 2, 4] or 1..64');
    }
    // Text in a list is the server's to read, and is passed on as it is.
    const list = isOne ? [values] : Array.isArray(values) ? values : readSeries(where, values);
    if (list.length === 0) throw badValue(where, values, 'at least one value');
    return { name, values: list };
  });
}

export function sizeOf(space: Space): number {
  return space.reduce((size, { values }) => size * values.length, 1);
}

/** For each dimension, which of its values a setting has. The last changes fastest. */
export function placesOf(space: Space, number: number): number[] {
  return space.map(
    ({ values }, at) => Math.floor(number / sizeOf(space.slice(at + 1))) % values.length,
  );
}

export function settingAt(space: Space, number: number): JsonObject {
  const places = placesOf(space, number);
  return Object.fromEntries(
    space.map(({ name, values }, at) => [name, values[places[at] as number]]),
  );
}

/** Null for a setting outside the space. */
export function numberOf(space: Space, setting: JsonObject): number | null {
  let number = 0;
  for (const { name, values } of space) {
    const place = values.findIndex((value) => asWord(value) === asWord(setting[name]));
    if (place === -1) return null;
    number = number * values.length + place;
  }
  return number;
}
