import { UserError, userError } from '../core/errors.js';
import { isJsonObject, type JsonObject } from '../core/json.js';
import type { WorkloadEntry } from '../core/workload.js';
import { closest, printable } from '../io/text.js';
import { ifGiven, readPositive, readSwitch, readText } from '../io/values.js';
import { readDataset } from './dataset.js';
import { readPart, refuseIdle } from './workload-entry.js';
import { type PartOptions, WORKLOAD_FLAGS, type WorkloadOptions } from './workload-flags.js';

const MOST_PARTS = 100;
const RUN_WIDE = ['tokenizer', 'model-choice'];
const FLAG_NAMES = WORKLOAD_FLAGS.flatMap((group) => group.flags).map((flag) =>
  flag.usage.replace(/^--| .*/g, ''),
);
const ENTRY_NAMES = ['name', 'weight', 'trace-times', ...FLAG_NAMES].filter(
  (name) => !RUN_WIDE.includes(name),
);

function badMix(problem: string, fix: string): UserError {
  return userError('bad-mix', { problem, fix });
}

function squeezed(name: string): string {
  return name.toLowerCase().replace(/[-_\s]/g, '');
}

/** Takes `input-tokens`, `input_tokens` and `inputTokens` alike. */
function withOptionKeys(entry: JsonObject): JsonObject {
  const options: Record<string, unknown> = {};
  for (const [given, value] of Object.entries(entry)) {
    const name = ENTRY_NAMES.find((known) => squeezed(known) === squeezed(given));
    if (name === undefined) {
      const guess = RUN_WIDE.includes(given) ? null : closest(given, ENTRY_NAMES);
      const fix = guess ? `Try ${guess}` : 'Settings of the whole run go beside "workloads".';
      throw badMix(`A workload has no setting "${printable(given, 60)}".`, fix);
    }
    const key = name.replace(/^no-/, '').replace(/-(.)/g, (_, letter) => letter.toUpperCase());
    if (key in options) throw badMix(`A workload gives ${name} twice.`, 'Remove one.');
    if (value === null) throw badMix(`A workload's ${name} has no value.`, 'Mend or remove it.');
    options[key] = name.startsWith('no-') ? !readSwitch(name, value) : value;
  }
  return options;
}

/** A list of entries, or a map from name to entry. */
function entriesOf(workloads: unknown): JsonObject[] {
  const named = ([name, entry]: [string, unknown]): unknown =>
    isJsonObject(entry) ? { name, ...entry } : entry;
  const entries = isJsonObject(workloads) ? Object.entries(workloads).map(named) : workloads;
  const isList = Array.isArray(entries) && entries.length > 0 && entries.length <= MOST_PARTS;
  if (isList && entries.every(isJsonObject)) return entries.map(withOptionKeys);
  throw badMix(
    `"workloads" must be a list of 1 to ${MOST_PARTS} entries.`,
    'Give each a name, a weight and its own settings, such as {name: chat, weight: 3, turns: 4}.',
  );
}

async function readEntry(entry: JsonObject, defaults: PartOptions): Promise<WorkloadEntry> {
  const name = ifGiven('The name of a workload', entry.name, readText)?.normalize() ?? null;
  if (name === null || name !== printable(name, 100)) {
    throw badMix(
      'Each workload of a mix needs a short, plain name.',
      'Add one, such as name: chat.',
    );
  }
  // A length that is meant for the made-up workloads beside it says nothing of a dataset.
  const inherited = entry.dataset ? { ...defaults, inputTokens: undefined } : defaults;
  const options = { ...inherited, ...entry };
  try {
    const weight = readPositive('weight', entry.weight ?? 1);
    return { name, weight, ...readPart(options, await readDataset(options)) };
  } catch (error) {
    if (!(error instanceof UserError)) throw error;
    const { evidence, fix } = error;
    const problem = `Workload "${name}": ${error.problem}`;
    throw new UserError(error.code, { problem, evidence, fix }, error.exitCode);
  }
}

/** The one kind of traffic that the flags describe, or the entries of a mix. */
export async function readParts(options: WorkloadOptions): Promise<WorkloadEntry[]> {
  if (options.workloads === undefined) {
    const part = { name: null, weight: 1, ...readPart(options, await readDataset(options)) };
    const isTalk = options.multiTurn !== undefined || options.turns !== undefined;
    const talkFlags = { '--think-time': options.thinkTime, '--history': options.history };
    if (!isTalk) refuseIdle(talkFlags, '--multi-turn');
    return [part];
  }
  const parts: WorkloadEntry[] = [];
  for (const entry of entriesOf(options.workloads)) {
    const part = await readEntry(entry, options);
    if (parts.some((other) => other.name === part.name)) {
      throw badMix(`Two workloads are named "${part.name}".`, 'Rename one.');
    }
    parts.push(part);
  }
  const timed = parts.find((part) => part.dataset?.replay);
  if (timed === undefined || parts.length === 1) return parts;
  throw badMix(
    `Workload "${timed.name}" is a timed trace, which cannot be mixed by weight.`,
    'Run it alone, or give it trace-times: false to use only its lengths.',
  );
}
