/** Finds what a sweep varies, in `--vary` and in the lists given to a run's own flags. */
import { conflict, userError } from '../../core/errors.js';
import { isJsonObject, type JsonObject, listOf } from '../../core/json.js';
import { badValue } from '../../io/values.js';
import { settingsToOptions } from '../../options/config-file.js';
import { flagName, flagsOf, optionKey, type RunOptions } from '../../options/table.js';
import { readSeries } from '../series.js';

export interface SweepAxis {
  readonly key: keyof RunOptions;
  readonly values: readonly unknown[];
}

/** In these a comma or `..` can mean nothing but a list. */
const LISTABLE: readonly (keyof RunOptions)[] = [
  'inputTokens',
  'outputTokens',
  'prefixTokens',
  'prefixCount',
  'prefixShare',
  'promptPool',
  'turns',
  'thinkTime',
  'burstiness',
  'requests',
  'duration',
  'traceSpeed',
  'maxConversations',
  'maxConcurrency',
  'conversationRate',
  'rate',
];

/** The values of a varied setting are printed and stored, and these may hold keys. */
const PRIVATE_KEYS = ['apiKey', 'header', 'proxy'];
const STUDY_KEYS = ['out', 'seed', 'shard', 'startAt', 'simulate', 'slo'];

/** A run's option by any spelling of its flag, for a study that gives it several values. */
export function variableKey(name: string, where: string): keyof RunOptions {
  const typed = name.trim().replace(/^(--)?concurrency$/, 'max-concurrency');
  const [key = ''] = Object.keys(settingsToOptions({ [typed]: true }, flagsOf(), where));
  if (PRIVATE_KEYS.includes(key) || STUDY_KEYS.includes(key) || /^(--)?no[-_]/.test(typed)) {
    throw userError('cannot-vary', {
      problem: `${typed} cannot be varied in ${where}.`,
      fix: /^(--)?no/.test(typed) ? 'Leave out the "no-".' : 'Make a study for each of its values.',
    });
  }
  return key as keyof RunOptions;
}

export function flagNameOf(key: string): string {
  const flag = flagsOf().find((candidate) => optionKey(candidate) === key);
  return flag === undefined ? key : flagName(flag).replace(/^no-/, '');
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
    return { key, values: readSeries(`--vary ${flagNameOf(key)}`, given) };
  });
}

/** Splits the settings into those that are fixed and the axes, of which load changes fastest. */
export function readAxes(
  given: RunOptions,
  vary: unknown,
): { options: RunOptions; axes: SweepAxis[] } {
  const listed = LISTABLE.filter(
    (key) => Array.isArray(given[key]) || /,|\.\./.test(String(given[key])),
  );
  const options: JsonObject = Object.fromEntries(
    Object.entries(given).filter(([key]) => !listed.includes(key as keyof RunOptions)),
  );
  const axes = [
    ...variedAxes(vary),
    ...listed.map((key) => ({ key, values: readSeries(`--${flagNameOf(key)}`, given[key]) })),
  ].sort((one, other) => LISTABLE.indexOf(one.key) - LISTABLE.indexOf(other.key));

  // A URL may come from the environment, which a list of them overrules.
  const doubled = axes.find(
    ({ key }, index) =>
      (key !== 'url' && key in options) || axes.findIndex((axis) => axis.key === key) < index,
  );
  if (doubled !== undefined) {
    throw conflict(
      `--${flagNameOf(doubled.key)} is given twice.`,
      'Put all its values in one list.',
    );
  }
  if (axes.length > 0) return { options, axes };
  throw userError('nothing-to-sweep', {
    problem: 'No setting has a list or a range of values.',
    fix: 'Try --rate 5,10,20, --max-concurrency 1..64 or --vary model=small,large.',
  });
}
