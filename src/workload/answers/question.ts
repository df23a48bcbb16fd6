/** The request with a known answer. */
import { probeLimit, withoutLengthFields } from '../../core/output-limit.js';
import type { Target } from '../../core/plan.js';
import type { Turn } from '../../core/turn.js';

/** Room for the code, digit by digit, within a sentence or the start of some reasoning. */
const ANSWER_TOKENS = 48;

/** The run's target, but a reply may end when it is complete. */
export function checkTarget(target: Target): Target {
  return { ...target, ignoreEos: false, extraBody: withoutLengthFields(target.extraBody) };
}

export function answerLimit(target: Target): number {
  return probeLimit(checkTarget(target), ANSWER_TOKENS);
}

/** It needs no knowledge and suits base models too. Asked for a "code", small models write one. */
export function checkTurn(model: string, code: string, outputTokens: number): Turn {
  const prompt = `My ticket number is ${code}.\nQuestion: What is my ticket number?\nAnswer:`;
  const messages = [{ role: 'user', content: prompt }];
  return { conversation: 0, turn: 0, model, messages, prompt, inputTokens: null, outputTokens };
}
