import { keyedRandom } from '../../core/random.js';
import type { WorkloadEntry } from '../../core/workload.js';
import { type ConversationScript, segmentKey, type TextSegment } from '../sessions/script.js';

/** The shared prefix of one conversation, or null if it has none. */
function choosePrefix(part: WorkloadEntry, seed: number, rank: number): TextSegment | null {
  if (part.prefix === null) return null;
  const { tokens, count, share } = part.prefix;
  const purpose = `prefix ${part.name}`;
  const random = keyedRandom(seed, purpose, rank);
  if (random() >= share) return null;
  return { key: segmentKey(purpose, Math.floor(random() * count)), tokens };
}

/** Puts the prefix inside the first message, since not every chat template accepts a system message. */
export function withPrefix(
  script: ConversationScript,
  part: WorkloadEntry,
  seed: number,
  rank: number,
): ConversationScript {
  const prefix = choosePrefix(part, seed, rank);
  const [first] = script.messages;
  if (prefix === null || first === undefined) return script;
  const tokens = prefix.tokens + first.tokens;
  const messages = script.messages.with(0, {
    ...first,
    tokens,
    synthetic: [prefix, ...first.synthetic],
  });
  return { ...script, messages, prefix };
}
