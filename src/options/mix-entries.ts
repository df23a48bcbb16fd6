/** The entries of `workloads`, as they were written. */
import * as v from 'valibot';
import { type UserError, userError } from '../core/errors.js';
import { isJsonObject, type JsonObject } from '../core/json.js';
import { type Flag, findFlag, flagName, optionKey } from '../io/flags.js';
import { suggestFlag } from '../io/suggest-flag.js';
import { printable } from '../io/text.js';
import { ifGiven, readSwitch, readText } from '../io/values.js';
import { RUN_FLAGS, RUN_TABLE, type RunOptions } from './parse.js';
import { readMix } from './parsers/workload.js';

const MOST_ENTRIES = 100;
export const ENTRY_FLAGS: readonly Flag[] = [
  { usage: '--name <name>', help: 'names its results' },
  { usage: '--weight <n>', help: 'its share of the conversations' },
  ...Object.values(RUN_TABLE).filter((spec) => spec.perWorkload),
];

export function badMix(problem: string, fix: string): UserError {
  return userError('bad-mix', { problem, fix });
}

function withOptionKeys(entry: JsonObject): JsonObject {
  const options: Record<string, unknown> = {};
  for (const [typed, value] of Object.entries(entry)) {
    const found = findFlag(ENTRY_FLAGS, typed);
    if (found === null) {
      const guess = findFlag(RUN_FLAGS, typed)
        ? null
        : suggestFlag(typed, ENTRY_FLAGS.map(flagName));
      const fix = guess ? `Try ${guess}` : 'Settings of the whole run go beside "workloads".';
      throw badMix(`A workload has no setting "${printable(typed, 60)}".`, fix);
    }
    const [key, name] = [optionKey(found.flag), flagName(found.flag)];
    if (key in options) throw badMix(`A workload gives ${name} twice.`, 'Remove one.');
    if (value === null)
      throw badMix(`A workload's ${name} has no value.`, 'Give one, or remove it.');
    options[key] = found.isNegated ? !readSwitch(name, value) : value;
  }
  return options;
}

/** A mix is a list of entries, or a map from name to entry. */
function listEntries(mix: unknown): JsonObject[] {
  const named = ([name, entry]: [string, unknown]): unknown =>
    isJsonObject(entry) ? { name, ...entry } : entry;
  const entries = isJsonObject(mix) ? Object.entries(mix).map(named) : mix;
  const schema = v.pipe(
    v.array(v.custom<JsonObject>(isJsonObject)),
    v.nonEmpty(),
    v.maxLength(MOST_ENTRIES),
  );
  if (v.is(schema, entries)) return entries.map(withOptionKeys);
  throw badMix(
    `"workloads" must be a list of 1 to ${MOST_ENTRIES} entries.`,
    'Give each a name, a weight and its own settings, such as {name: chat, weight: 3, turns: 4}.',
  );
}

export interface MixEntry {
  readonly name: string;
  readonly weight: unknown;
  /** Its settings, by option key. */
  readonly own: RunOptions;
}

function namedEntry({ name: typed, weight, ...own }: JsonObject): MixEntry {
  const name = ifGiven('The name of a workload', typed, readText)?.normalize() ?? null;
  if (name !== null && name === printable(name, 100)) return { name, weight, own };
  throw badMix('Each workload of a mix needs a short, plain name.', 'Add one, such as name: chat.');
}

/** Empty without a mix. */
export function mixEntries({ workloads }: RunOptions): MixEntry[] {
  const mix = ifGiven('--workloads', workloads, readMix);
  const entries = mix === null ? [] : listEntries(mix).map(namedEntry);
  const names = entries.map(({ name }) => name);
  const repeated = names.find((name, index) => names.indexOf(name) !== index);
  if (repeated === undefined) return entries;
  throw badMix(`Two workloads are named "${repeated}".`, 'Rename one.');
}
