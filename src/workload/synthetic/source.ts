import { keyedRandom } from '../../core/random.js';
import type { WorkloadEntry } from '../../core/workload.js';
import { drawCount, fixed } from '../distribution.js';
import { type ContextBudget, FitCount, fit } from '../fit.js';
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

/** A dropped conversation is drawn again. `prepareWorkload` rejects lengths that fit more rarely. */
const MAX_DRAWS = 1000;

/** Puts the prefix inside the first message, since not every chat template accepts a system message. */
export function withPrefix(
  script: ConversationScript,
  part: WorkloadEntry,
  seed: number,
  rank: number,
): ConversationScript {
  const [first] = script.messages;
  if (part.prefix === null || first === undefined) return script;
  const purpose = `prefix ${part.name}`;
  const random = keyedRandom(seed, purpose, rank);
  if (random() >= part.prefix.share) return script;

  const key = segmentKey(purpose, Math.floor(random() * part.prefix.count));
  const prefix = { key, tokens: part.prefix.tokens };
  const tokens = prefix.tokens + first.tokens;
  const messages = script.messages.with(0, {
    ...first,
    tokens,
    synthetic: [prefix, ...first.synthetic],
  });
  return { ...script, messages, prefix };
}

function drawScript(
  part: WorkloadEntry,
  seed: number,
  rank: number,
  attempt: number,
): ConversationScript {
  const own = segmentKey(part.name ?? '', rank, attempt);
  const turns = drawCount(part.turns ?? fixed(1), keyedRandom(seed, 'turns', own), MAX_TURNS);
  const input = part.input ?? fixed(DEFAULT_INPUT_TOKENS);
  const output = part.output ?? fixed(DEFAULT_OUTPUT_TOKENS);
  const inputs = keyedRandom(seed, 'input', own);
  const outputs = keyedRandom(seed, 'output', own);

  const messages: MessageSpec[] = [];
  const steps: ScriptTurn[] = [];
  const addMessage = (role: string, tokens: number): void => {
    messages.push(syntheticMessage(role, [{ key: segmentKey('', own, messages.length), tokens }]));
  };
  const { systemTokens, userContextTokens } = part;
  const prefix = systemTokens
    ? { key: segmentKey(`system ${part.name}`, 0), tokens: systemTokens }
    : null;
  if (prefix !== null) messages.push(syntheticMessage('system', [prefix]));
  if (userContextTokens) addMessage('user', userContextTokens);

  for (let turn = 0; turn < turns; turn++) {
    addMessage('user', drawCount(input, inputs, MAX_TOKENS));
    const outputTokens = drawCount(output, outputs, MAX_TOKENS);
    steps.push({ upTo: messages.length, outputTokens, from: 0, cutTo: null });
    if (turn + 1 < turns) addMessage('assistant', outputTokens);
  }
  const script = { messages, steps, prefix, row: null, model: null, session: null };
  return withPrefix(script, part, seed, rank);
}

/** Synthetic conversations, with lengths drawn from the entry's distributions. */
export function syntheticSource(
  part: WorkloadEntry,
  seed: number,
  budget: ContextBudget,
): ScriptSource {
  return {
    size: part.pool,
    script(rank) {
      const own = part.pool === null ? rank : rank % part.pool;
      for (let attempt = 0; attempt < MAX_DRAWS; attempt++) {
        const { script } = fit(drawScript(part, seed, own, attempt), budget);
        if (script.steps.length > 0) return script;
      }
      return drawScript(part, seed, own, 0);
    },
    startUs: () => null,
    read: () => null,
    close: async () => {},
  };
}

/** How the entry's first `requests` fit the context. */
export function countSyntheticFit(
  part: WorkloadEntry,
  seed: number,
  budget: ContextBudget,
  requests: number,
): FitCount {
  const count = new FitCount();
  for (let rank = 0; count.requests < requests && rank !== part.pool; rank++) {
    const script = drawScript(part, seed, rank, 0);
    count.add(script, fit(script, budget));
  }
  return count;
}
