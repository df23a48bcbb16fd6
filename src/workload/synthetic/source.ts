import { keyedRandom } from '../../core/random.js';
import type { WorkloadEntry } from '../../core/workload.js';
import { drawCount, fixed } from '../distribution.js';
import { FitCount, fit, type Room } from '../fit.js';
import {
  type ConversationScript,
  DEFAULT_INPUT_TOKENS,
  DEFAULT_OUTPUT_TOKENS,
  MAX_TOKENS,
  MAX_TURNS,
  type MessageSpec,
  type ScriptSource,
  type ScriptTurn,
  segmentKey,
  syntheticMessage,
} from '../sessions/script.js';
import { withPrefix } from './prefix.js';

/** A dropped conversation is drawn again. The survey refuses lengths that so seldom fit. */
const MAX_DRAWS = 1000;

function drawScript(
  part: WorkloadEntry,
  seed: number,
  rank: number,
  attempt: number,
): ConversationScript {
  const own = segmentKey(part.name ?? '', rank, attempt);
  const turns = drawCount(part.turns ?? fixed(1), keyedRandom(seed, 'turns', own), MAX_TURNS);
  const inputs = keyedRandom(seed, 'input', own);
  const outputs = keyedRandom(seed, 'output', own);

  const passages: MessageSpec[] = [];
  const steps: ScriptTurn[] = [];
  const say = (role: string, tokens: number): void => {
    passages.push(syntheticMessage(role, [{ key: segmentKey('', own, passages.length), tokens }]));
  };
  for (let turn = 0; turn < turns; turn++) {
    say('user', drawCount(part.input ?? fixed(DEFAULT_INPUT_TOKENS), inputs, MAX_TOKENS));
    const outputTokens = drawCount(
      part.output ?? fixed(DEFAULT_OUTPUT_TOKENS),
      outputs,
      MAX_TOKENS,
    );
    steps.push({ upTo: passages.length, outputTokens, from: 0, cutTo: null });
    if (turn + 1 < turns) say('assistant', outputTokens);
  }
  const script = { passages, steps, prefix: null, row: null, model: null, session: null };
  return withPrefix(script, part, seed, rank);
}

/** Conversations of made-up text, with lengths drawn from the part's distributions. */
export function syntheticSource(part: WorkloadEntry, seed: number, room: Room): ScriptSource {
  return {
    size: part.pool,
    script(rank) {
      const own = part.pool === null ? rank : rank % part.pool;
      for (let attempt = 0; attempt < MAX_DRAWS; attempt++) {
        const { script } = fit(drawScript(part, seed, own, attempt), room);
        if (script.steps.length > 0) return script;
      }
      return drawScript(part, seed, own, 0);
    },
    startUs: () => null,
    read: () => null,
    close: async () => {},
  };
}

/** How the part's first `requests` fit the context. */
export function countSyntheticFit(
  part: WorkloadEntry,
  seed: number,
  room: Room,
  requests: number,
): FitCount {
  const count = new FitCount();
  for (let rank = 0; count.requests < requests && rank !== part.pool; rank++) {
    const script = drawScript(part, seed, rank, 0);
    count.add(script, fit(script, room));
  }
  return count;
}
