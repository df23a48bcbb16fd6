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
  systemSegment,
} from '../sessions/script.js';
import { agentDrawer } from './agent.js';
import { prefixIndex } from './prefix-choice.js';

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

  const key = segmentKey(purpose, prefixIndex(part.prefix, seed, rank, random()));
  const prefix = { key, tokens: part.prefix.tokens };
  const tokens = prefix.tokens + first.tokens;
  const messages = script.messages.with(0, {
    ...first,
    tokens,
    synthetic: [prefix, ...first.synthetic],
  });
  return { ...script, messages, prefix };
}

function drawChat(part: WorkloadEntry, seed: number, own: number): ConversationScript {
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
  const { userContextTokens } = part;
  const prefix = systemSegment(part);
  if (prefix !== null) messages.push(syntheticMessage('system', [prefix]));
  if (userContextTokens) addMessage('user', userContextTokens);

  for (let turn = 0; turn < turns; turn++) {
    addMessage('user', drawCount(input, inputs, MAX_TOKENS));
    const outputTokens = drawCount(output, outputs, MAX_TOKENS);
    steps.push({ upTo: messages.length, outputTokens, from: 0, cutTo: null });
    if (turn + 1 < turns) addMessage('assistant', outputTokens);
  }
  return { messages, steps, prefix, row: null, model: null, session: null };
}

function scriptDrawer(
  part: WorkloadEntry,
  seed: number,
): (rank: number, attempt: number) => ConversationScript {
  const draw = part.agent
    ? agentDrawer(part, part.agent, seed)
    : (key: number) => drawChat(part, seed, key);
  return (rank, attempt) =>
    withPrefix(draw(segmentKey(part.name ?? '', rank, attempt)), part, seed, rank);
}

/** Synthetic conversations, with lengths drawn from the entry's distributions. */
export function syntheticSource(
  part: WorkloadEntry,
  seed: number,
  budget: ContextBudget,
): ScriptSource {
  const draw = scriptDrawer(part, seed);
  return {
    size: part.pool,
    script(rank) {
      const own = part.pool === null ? rank : rank % part.pool;
      for (let attempt = 0; attempt < MAX_DRAWS; attempt++) {
        const { script } = fit(draw(own, attempt), budget);
        if (script.steps.length > 0) return script;
      }
      return draw(own, 0);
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
  const draw = scriptDrawer(part, seed);
  const count = new FitCount();
  for (let rank = 0; count.requests < requests && rank !== part.pool; rank++) {
    const script = draw(rank, 0);
    count.add(script, fit(script, budget));
  }
  return count;
}
