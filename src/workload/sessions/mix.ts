import type { ModelShare, Plan } from '../../core/plan.js';
import { keyedRandom } from '../../core/random.js';
import { isToolMessage } from '../../core/tools.js';
import type { Arrival, WorkloadEntry } from '../../core/workload.js';
import { startedPartWay } from './graph.js';
import { type Place, pacedArrivals, placement, weightedRoundRobin } from './placement.js';
import {
  type ConversationScript,
  type MessageSpec,
  type ScriptSource,
  type ScriptTurn,
  segmentKey,
  syntheticMessage,
} from './script.js';

function indexChooser(plan: Plan, models: readonly ModelShare[]): (conversation: number) => number {
  const choice = plan.workload.modelChoice;
  const weights = models.map((model, place) =>
    choice.kind === 'zipf' ? (place + 1) ** -choice.exponent : (model.weight ?? 1),
  );

  if (choice.kind === 'round-robin') {
    if (new Set(weights).size === 1) return (conversation) => conversation % models.length;
    const pick = weightedRoundRobin(weights, plan.seed, 'model');
    return (conversation) => pick(conversation).index;
  }

  const ceilings: number[] = [];
  for (const weight of weights) ceilings.push((ceilings.at(-1) ?? 0) + weight);
  const total = ceilings.at(-1) ?? 0;
  return (conversation) => {
    const drawn = keyedRandom(plan.seed, 'model', conversation)() * total;
    return ceilings.findIndex((ceiling) => drawn <= ceiling);
  };
}

/** Picks a conversation's model. `named` comes from the dataset, and is used if the run has it. */
function modelChooser(
  plan: Plan,
  models: readonly ModelShare[],
): (conversation: number, named: string | null) => string {
  const names = models.map((model) => model.name);
  if (names.length <= 1) return () => names[0] ?? '';
  const choose = indexChooser(plan, models);
  return (conversation, named) =>
    named !== null && names.includes(named) ? named : (names[choose(conversation)] ?? '');
}

/** The workload entry, script and model of one conversation. */
export interface ConversationAssignment {
  readonly part: WorkloadEntry;
  readonly source: ScriptSource;
  readonly script: ConversationScript;
  modelOf(step: ScriptTurn): string;
}

/** All entries of a workload under one conversation numbering. */
export interface Mix {
  readonly sources: readonly ScriptSource[];
  assign(conversation: number): ConversationAssignment;
  /** The conversations in time order, for a load with paces. */
  pacedArrivals(): Iterable<Arrival>;
  close(): Promise<void>;
}

function isPlainText({ role, inline, parent }: MessageSpec): boolean {
  return !isToolMessage({ role }) && inline === undefined && parent === undefined;
}

/**
 * A warm-up conversation has the shape of a measured one but different text, so that it leaves only
 * the configured shared prefixes in the server's cache.
 */
function asWarmUp(script: ConversationScript, conversation: number): ConversationScript {
  if (!script.messages.every(isPlainText)) return { ...script, pass: conversation, session: null };

  const messages = script.messages.map((message, place) => {
    const shared = place === 0 && script.prefix !== null ? [script.prefix] : [];
    const tokens = message.tokens - (shared[0]?.tokens ?? 0);
    const own = { key: segmentKey('warm-up', conversation, place), tokens };
    return syntheticMessage(message.role, [...shared, own]);
  });
  return { ...script, messages, row: null, session: null };
}

/** Whether reused scripts get fresh text. `--prompt-pool` asks for repeats. */
export function isRefreshed({ load }: Plan, part: WorkloadEntry, source: ScriptSource): boolean {
  return part.pool === null && (source.isFreshOnReuse ?? load.sessions !== undefined);
}

function measuredScript(
  plan: Plan,
  part: WorkloadEntry,
  source: ScriptSource,
  rank: number,
): ConversationScript {
  const script = source.script(rank);
  const pass = source.size === null ? 0 : Math.floor(rank / source.size);
  return pass > 0 && isRefreshed(plan, part, source) ? { ...script, pass } : script;
}

/** The share of its steps that a session skips. One that replaces another starts at its beginning. */
function skippedShare(
  { load, seed }: Plan,
  { sessionStart }: WorkloadEntry,
  number: number,
): number {
  if (sessionStart === undefined || number >= (load.sessions ?? Number.POSITIVE_INFINITY)) return 0;
  const { least, most } = sessionStart;
  return least + keyedRandom(seed, 'session start', number)() * (most - least);
}

export function mixOf(plan: Plan, sources: readonly ScriptSource[]): Mix {
  const { parts } = plan.workload;
  const chooseModel = modelChooser(plan, plan.target.models);
  const ownChoosers = parts.map(({ identity }) =>
    identity?.models.length ? modelChooser(plan, identity.models) : null,
  );

  const assignAt = ({ index, rank }: Place, conversation: number): ConversationAssignment => {
    const number = conversation < 0 ? -1 - conversation : conversation;
    const part = parts[index];
    const source = sources[index];
    if (part === undefined || source === undefined) throw new Error('The plan has no workload.');

    const whole =
      conversation < 0
        ? asWarmUp(source.script(rank), conversation)
        : measuredScript(plan, part, source, rank);
    const script = startedPartWay(whole, skippedShare(plan, part, number));
    const modelOf = (step: ScriptTurn): string => {
      const named = step.model ?? script.model;
      return (
        ownChoosers[index]?.(script.session ?? rank, named) ??
        chooseModel(script.session ?? number, named)
      );
    };
    return { part, source, script, modelOf };
  };
  const turnsOf = (place: Place, conversation: number): number =>
    parts[place.index]?.multiTurn ? assignAt(place, conversation).script.steps.length : 1;
  const placeOf = placement(plan, turnsOf);

  return {
    sources,
    assign: (conversation) => assignAt(placeOf(conversation), conversation),
    pacedArrivals: () => pacedArrivals(plan, turnsOf),
    async close() {
      await Promise.all(sources.map((source) => source.close()));
    },
  };
}
