/** Finds a sweep's axes, in `--vary` and in lists given to a run's own flags. */

import { conflict, userError } from '../../core/errors.js';
import { isJsonObject, type JsonObject, listOf } from '../../core/json.js';
import { amountOf, badValue, rateOf } from '../../io/values.js';
import { settingsToOptions } from '../../options/config-file.js';
import {
  flagNameOf,
  keysWhere,
  RUN_FLAGS,
  RUN_TABLE,
  type RunOptions,
} from '../../options/parse.js';
import { readSeries } from '../series.js';

export interface SweepAxis {
  readonly key: keyof RunOptions;
  readonly values: readonly unknown[];
}

const rankOf = (key: string): number => RUN_TABLE[key]?.axisRank ?? 0;

/** The option key for any spelling of a run flag. Throws if a study cannot vary that option. */
export function variableKey(name: string, where: string): keyof RunOptions {
  const typed = name.trim().replace(/^(--)?concurrency$/, 'max-concurrency');
  const [key = ''] = Object.keys(settingsToOptions({ [typed]: true }, RUN_FLAGS, where));
  const spec = RUN_TABLE[key];
  if (spec?.secret || spec?.varies === false || /^(--)?no[-_]/.test(typed)) {
    throw userError('cannot-vary', {
      problem: `${typed} cannot be varied in ${where}.`,
      fix: /^(--)?no/.test(typed) ? 'Leave out the "no-".' : 'Make a study for each of its values.',
    });
  }
  return key as keyof RunOptions;
}

/** An amount such as `4k` or `5/s` becomes its number, which a chart and a program can order. */
function readAxis(key: keyof RunOptions, flag: string, given: unknown): SweepAxis {
  const toNumber = (value: unknown): unknown => {
    const hasUnit = typeof value === 'string' && Number.isNaN(Number(value));
    const read = /rate$/i.test(key) ? rateOf : amountOf;
    return (hasUnit && rankOf(key) > 0 && read(value)) || value;
  };
  return { key, values: readSeries(flag, given).map(toNumber) };
}

function variedAxes(vary: unknown): SweepAxis[] {
  const entries = listOf(vary).flatMap((item): [string, unknown][] => {
    if (isJsonObject(item)) return Object.entries(item);
    const [, name, values] = /^([^=]+)=(.*)$/s.exec(String(item)) ?? [];
    if (name !== undefined) return [[name, values]];
    throw badValue('--vary', item, 'a setting and its values, such as model=small,large');
  });
  return entries.map(([name, given]) => {
    const key = variableKey(name, '--vary');
    return readAxis(key, `--vary ${flagNameOf(key)}`, given);
  });
}

/** Splits the settings into fixed options and axes. The load axis changes fastest. */
export function readAxes(
  given: RunOptions,
  vary: unknown,
): { options: RunOptions; axes: SweepAxis[] } {
  const listed = keysWhere((spec) => spec.axisRank).filter(
    (key) => Array.isArray(given[key]) || /,|\.\./.test(String(given[key])),
  );
  const options: JsonObject = Object.fromEntries(
    Object.entries(given).filter(([key]) => !listed.includes(key as keyof RunOptions)),
  );
  const axes = [
    ...variedAxes(vary),
    ...listed.map((key) => readAxis(key, `--${flagNameOf(key)}`, given[key])),
  ].sort((one, other) => rankOf(one.key) - rankOf(other.key));

  // A fixed URL may come from the environment, and a list of URLs overrides it.
  const duplicate = axes.find(
    ({ key }, index) =>
      (key !== 'url' && key in options) || axes.findIndex((axis) => axis.key === key) < index,
  );
  if (duplicate !== undefined) {
    const flag = `--${flagNameOf(duplicate.key)}`;
    throw conflict(`${flag} is given twice.`, 'Put all its values in one list.');
  }
  if (axes.length > 0) return { options, axes };
  throw userError('nothing-to-sweep', {
    problem: 'No setting has a list or a range of values.',
    fix: 'Try --rate 5,10,20, --max-concurrency 1..64 or --vary model=small,large.',
  });
}
