import type { Plan } from '../../core/plan.js';
import { keyedRandom } from '../../core/random.js';
import { isToolMessage } from '../../core/tools.js';
import type { WorkloadEntry } from '../../core/workload.js';
import { sumOf } from '../../results/stats/statistics.js';
import { startedPartWay } from './graph.js';
import {
  type ConversationScript,
  type MessageSpec,
  type ScriptSource,
  type ScriptTurn,
  segmentKey,
  syntheticMessage,
} from './script.js';

const ROUND = 1000;

/**
 * Assigns numbers to indexes by weight. Shares hold over any short range, but the order within it
 * is random, so that it cannot correlate with the sharding over workers and replicas. `rank` is
 * how many times the index was chosen before.
 */
function weightedRoundRobin(
  weights: readonly number[],
  seed: number,
  purpose: string,
): (number: number) => { index: number; rank: number } {
  if (weights.length === 1) return (rank) => ({ index: 0, rank });

  const total = sumOf(weights);
  const round = Math.max(ROUND, Math.min(ROUND * 100, (10 * total) / Math.min(...weights)));
  const random = keyedRandom(seed, purpose);
  const slots = weights.flatMap((weight, index) => {
    const share = Math.max(1, Math.round((round * weight) / total));
    return Array.from({ length: share }, (_, rank) => {
      return { index, rank, share, place: (rank + random()) / share };
    });
  });
  slots.sort((one, other) => one.place - other.place);

  return (number) => {
    const { index = 0, rank = 0, share = 0 } = slots[number % slots.length] ?? {};
    return { index, rank: Math.floor(number / slots.length) * share + rank };
  };
}

function indexChooser(plan: Plan): (conversation: number) => number {
  const { models } = plan.target;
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
function modelChooser(plan: Plan): (conversation: number, named: string | null) => string {
  const names = plan.target.models.map((model) => model.name);
  if (names.length <= 1) return () => names[0] ?? '';
  const choose = indexChooser(plan);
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
  const weights = parts.map((part) => part.weight);
  const pick = weightedRoundRobin(weights, plan.seed, 'mix');
  const chooseModel = modelChooser(plan);

  return {
    sources,
    assign(conversation) {
      const number = conversation < 0 ? -1 - conversation : conversation;
      const { index, rank } = pick(number);
      const part = parts[index];
      const source = sources[index];
      if (part === undefined || source === undefined) throw new Error('The plan has no workload.');

      const whole =
        conversation < 0
          ? asWarmUp(source.script(rank), conversation)
          : measuredScript(plan, part, source, rank);
      const script = startedPartWay(whole, skippedShare(plan, part, number));
      const modelOf = (step: ScriptTurn): string =>
        chooseModel(script.session ?? number, step.model ?? script.model);
      return { part, source, script, modelOf };
    },
    async close() {
      await Promise.all(sources.map((source) => source.close()));
    },
  };
}
