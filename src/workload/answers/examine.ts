/** Finds what is wrong with a reply. It runs on timing threads, so its work is bounded. */
import type { CheckRecord, ReplyState } from '../../core/answers.js';
import { forcesLength } from '../../core/output-limit.js';
import type { Observation } from '../../core/record.js';
import type { Turn } from '../../core/turn.js';
import { hasCode, hasForeignCode } from './codes.js';

const SEARCHED_CHARACTERS = 16_384;
const EXAMPLE_CHARACTERS = 80;
/** A loop is a piece of up to `longest` characters, repeated at the end of the text. */
const LOOP = { longest: 200, leastRepeats: 4, leastCharacters: 32 };

type Ended = Pick<Observation, 'outcome' | 'failure'>;

function endsWithPeriod(text: string, period: number): boolean {
  const start = text.length - Math.max(LOOP.leastCharacters, period * LOOP.leastRepeats);
  if (start < 0) return false;
  for (let at = text.length - 1; at - period >= start; at--) {
    if (text.charCodeAt(at) !== text.charCodeAt(at - period)) return false;
  }
  return true;
}

function isLooping(text: string): boolean {
  for (let period = 1; period <= LOOP.longest; period++) {
    if (endsWithPeriod(text, period)) return true;
  }
  return false;
}

function stateOf(text: string): ReplyState {
  const start = text.slice(0, SEARCHED_CHARACTERS);
  if (start.trim() === '') return 'empty';
  if (!/[\p{L}\p{N}]/u.test(start)) return 'garbage';
  return isLooping(text) ? 'looping' : 'sound';
}

/** A reply without output is a failed request, and an answer too. */
function isAnswered({ outcome, failure }: Ended): boolean {
  return outcome === 'succeeded' || failure?.kind === 'empty';
}

export function examineCheck(ended: Ended, text: string, seed: number, code: string): CheckRecord {
  if (!isAnswered(ended)) return { state: null, wrongText: null };
  const start = text.slice(0, SEARCHED_CHARACTERS);
  return {
    state: hasForeignCode(start, seed, code) ? 'foreign' : stateOf(text),
    wrongText: hasCode(start, code) ? null : start.trim().slice(0, EXAMPLE_CHARACTERS),
  };
}

/** The baseline holds first turns alone, and a healthy model loops when it may not stop. */
export function isJudgeable({ turn, body }: Turn): boolean {
  return turn === 0 && !(body !== undefined && forcesLength(body));
}

/** For one of the workload's own requests. Null when it was not answered. */
export function examineReply(
  ended: Ended,
  text: string,
  seed: number,
  isJudged: boolean,
): ReplyState | null {
  if (!isAnswered(ended)) return null;
  if (hasForeignCode(text.slice(0, SEARCHED_CHARACTERS), seed, null)) return 'foreign';
  return isJudged ? stateOf(text) : 'unjudged';
}
