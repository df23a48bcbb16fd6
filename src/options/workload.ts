/** A run's workload: the one that its flags describe, or a weighted mix. */

import * as v from 'valibot';
import { UserError, userError } from '../core/errors.js';
import { isJsonObject, type JsonObject } from '../core/json.js';
import type { WorkloadEntry, WorkloadSpec } from '../core/workload.js';
import { type Flag, findFlag, flagName, optionKey } from '../io/flags.js';
import { closest, printable } from '../io/text.js';
import { ifGiven, readPositive, readSwitch, readText } from '../io/values.js';
import { meanOf } from '../workload/distribution.js';
import { DEFAULT_INPUT_TOKENS, DEFAULT_OUTPUT_TOKENS } from '../workload/sessions/script.js';
import { resolveTokenizer } from '../workload/tokenizer/reference.js';
import {
  type ParsedOptions,
  parseRunOptions,
  RUN_FLAGS,
  RUN_TABLE,
  type RunOptions,
  refuseUnused,
} from './parse.js';
import { workloadEntryOf } from './workload-entry.js';

const MOST_ENTRIES = 100;
const ENTRY_FLAGS: readonly Flag[] = [
  { usage: '--name <name>', help: 'names its results' },
  { usage: '--weight <n>', help: 'its share of the conversations' },
  ...Object.values(RUN_TABLE).filter((spec) => spec.perWorkload),
];

function badMix(problem: string, fix: string): UserError {
  return userError('bad-mix', { problem, fix });
}

function withOptionKeys(entry: JsonObject): JsonObject {
  const options: Record<string, unknown> = {};
  for (const [typed, value] of Object.entries(entry)) {
    const found = findFlag(ENTRY_FLAGS, typed);
    if (found === null) {
      const guess = findFlag(RUN_FLAGS, typed) ? null : closest(typed, ENTRY_FLAGS.map(flagName));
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

async function readEntry(
  { name: typed, weight = 1, ...own }: JsonObject,
  defaults: RunOptions,
): Promise<WorkloadEntry> {
  const name = ifGiven('The name of a workload', typed, readText)?.normalize() ?? null;
  if (name === null || name !== printable(name, 100)) {
    throw badMix(
      'Each workload of a mix needs a short, plain name.',
      'Add one, such as name: chat.',
    );
  }
  // The run's --input-tokens is meant for its synthetic workloads, and not for a dataset.
  const inherited = own.dataset ? { ...defaults, inputTokens: undefined } : defaults;
  try {
    const options = parseRunOptions({ ...inherited, ...own });
    return { name, weight: readPositive('weight', weight), ...(await workloadEntryOf(options)) };
  } catch (error) {
    if (!(error instanceof UserError)) throw error;
    const { evidence, fix } = error;
    const problem = `Workload "${name}": ${error.problem}`;
    throw new UserError(error.code, { problem, evidence, fix }, error.exitCode);
  }
}

async function entriesOf(options: ParsedOptions): Promise<WorkloadEntry[]> {
  if (options.workloads === null) {
    if (options.multiTurn === null && options.turns === null) {
      refuseUnused(options, ['thinkTime', 'history'], '--multi-turn');
    }
    return [{ name: null, weight: 1, ...(await workloadEntryOf(options)) }];
  }
  const entries: WorkloadEntry[] = [];
  for (const typed of listEntries(options.workloads)) {
    const entry = await readEntry(typed, options.given);
    if (entries.some((other) => other.name === entry.name)) {
      throw badMix(`Two workloads are named "${entry.name}".`, 'Rename one.');
    }
    entries.push(entry);
  }
  const timed = entries.find((entry) => entry.dataset?.replay);
  if (timed === undefined || entries.length === 1) return entries;
  throw badMix(
    `Workload "${timed.name}" is a timed trace, which cannot be mixed by weight.`,
    'Run it alone, or give it trace-times: false to use only its lengths.',
  );
}

function meanLength(entries: readonly WorkloadEntry[], side: 'input' | 'output'): number {
  const unknown = side === 'input' ? DEFAULT_INPUT_TOKENS : DEFAULT_OUTPUT_TOKENS;
  let tokens = 0;
  let weight = 0;
  for (const entry of entries) {
    const lengths = entry[side];
    tokens += entry.weight * (lengths === null ? unknown : meanOf(lengths));
    weight += entry.weight;
  }
  return Math.round(tokens / weight);
}

/** Reads as much of any dataset as shows its format. */
export async function workloadOf(options: ParsedOptions): Promise<WorkloadSpec> {
  const entries = await entriesOf(options);
  return {
    tokenizer: options.tokenizer === null ? null : resolveTokenizer(options.tokenizer),
    tokenizerFile: null,
    multiTurn: entries.some((entry) => entry.multiTurn),
    timed: entries.some((entry) => entry.dataset?.replay),
    inputTokens: meanLength(entries, 'input'),
    outputTokens: meanLength(entries, 'output'),
    parts: entries,
    modelChoice: options.modelChoice,
    templateTokens: null,
    predictedCachedShare: null,
    reusedAfter: null,
  };
}
