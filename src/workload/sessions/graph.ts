/** The order and pauses of a script's steps. */
import { keyedRandom } from '../../core/random.js';
import type { SessionGraph, SessionStep, WorkloadEntry } from '../../core/workload.js';
import { drawAmount } from '../distribution.js';
import {
  type ConversationScript,
  type MessageSpec,
  parentOf,
  replyOf,
  type ScriptTurn,
} from './script.js';

export const LONE_REQUEST: SessionGraph = {
  steps: [{ after: [], pauseUs: 0, notBeforeUs: 0, historyTokens: 0 }],
  maxPauseUs: 0,
  answer: 0,
  isPartWay: false,
};

function prerequisitesOf(step: ScriptTurn, turn: number): readonly number[] {
  return step.after ?? (turn === 0 ? [] : [turn - 1]);
}

/** For each step, the tokens of its first messages that the server has seen in this session. */
export function historyTokensOf(
  { messages, steps }: ConversationScript,
  { history }: WorkloadEntry,
): number[] {
  /** The length of the prompt that ends in each message seen so far. */
  const lengths = new Map<number | null, number>();
  const see = (last: number): number => {
    const unseen: number[] = [];
    let place: number | null = last;
    while (place !== null && !lengths.has(place)) {
      unseen.push(place);
      place = parentOf(messages[place] as MessageSpec, place);
    }

    const known = lengths.get(place) ?? 0;
    let tokens = known;
    for (const each of unseen.reverse()) {
      tokens += messages[each]?.tokens ?? 0;
      lengths.set(each, tokens);
    }
    return known;
  };

  return steps.map((step) => {
    const known = see(step.upTo - 1);
    const reply = replyOf(step);
    if (history === 'live' && reply !== null && reply < messages.length) see(reply);
    // Dropping old messages changes the start of the prompt.
    return step.from === 0 ? known : 0;
  });
}

/** A graph ends in its answer. In a chat, it is the first reply that no tool result follows. */
function defaultAnswer({ messages, steps }: ConversationScript): number {
  if (steps.some(({ after }) => after !== undefined)) return steps.length - 1;
  return steps.findIndex((_, turn) => messages[(steps[turn + 1]?.upTo ?? 0) - 1]?.role !== 'tool');
}

export function graphOf(
  script: ConversationScript,
  part: WorkloadEntry,
  seed: number,
  conversation: number,
): SessionGraph {
  const historyTokens = historyTokensOf(script, part);
  const stepOf = (step: ScriptTurn, turn: number): SessionStep => {
    const pauseMs =
      step.pauseMs ?? drawAmount(part.thinkMs, keyedRandom(seed, 'think', conversation, turn));
    return {
      after: prerequisitesOf(step, turn),
      pauseUs: Math.round(pauseMs * 1000),
      notBeforeUs: Math.round((step.notBeforeMs ?? 0) * 1000),
      historyTokens: historyTokens[turn] ?? 0,
      depth: step.depth,
    };
  };
  return {
    steps: script.steps.map(stepOf),
    maxPauseUs: (part.maxPauseMs ?? Number.POSITIVE_INFINITY) * 1000,
    answer: script.answer ?? defaultAnswer(script),
    isPartWay: script.isPartWay === true,
  };
}

/** The script without a share of its first steps. Their scripted replies remain as history. */
export function startedPartWay(script: ConversationScript, share: number): ConversationScript {
  const skipped = Math.min(script.steps.length - 1, Math.floor(script.steps.length * share));
  if (skipped <= 0) return script;

  const startMs = script.steps[skipped]?.notBeforeMs ?? 0;
  const steps = script.steps.slice(skipped).map((step, turn) => ({
    ...step,
    after: prerequisitesOf(step, turn + skipped)
      .map((earlier) => earlier - skipped)
      .filter((earlier) => earlier >= 0),
    notBeforeMs: Math.max(0, (step.notBeforeMs ?? 0) - startMs),
  }));
  const answer = script.answer === undefined ? undefined : script.answer - skipped;
  return { ...script, steps, answer, isPartWay: true };
}
