/** The order and pauses of a script's steps. */
import { keyedRandom } from '../../core/random.js';
import type { SessionGraph, SessionStep, WorkloadEntry } from '../../core/workload.js';
import { drawAmount } from '../distribution.js';
import type { ConversationScript, ScriptTurn } from './script.js';

export const LONE_REQUEST: SessionGraph = {
  steps: [{ after: [], pauseUs: 0, notBeforeUs: 0 }],
  maxPauseUs: 0,
  answer: 0,
  isPartWay: false,
};

function prerequisitesOf(step: ScriptTurn, turn: number): readonly number[] {
  return step.after ?? (turn === 0 ? [] : [turn - 1]);
}

export function graphOf(
  script: ConversationScript,
  part: WorkloadEntry,
  seed: number,
  conversation: number,
): SessionGraph {
  const stepOf = (step: ScriptTurn, turn: number): SessionStep => {
    const pauseMs =
      step.pauseMs ?? drawAmount(part.thinkMs, keyedRandom(seed, 'think', conversation, turn));
    return {
      after: prerequisitesOf(step, turn),
      pauseUs: Math.round(pauseMs * 1000),
      notBeforeUs: Math.round((step.notBeforeMs ?? 0) * 1000),
    };
  };
  return {
    steps: script.steps.map(stepOf),
    maxPauseUs: (part.maxPauseMs ?? Number.POSITIVE_INFINITY) * 1000,
    answer: script.answer ?? script.steps.length - 1,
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
