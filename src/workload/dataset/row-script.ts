/** Turns a row into a script. Random draws are keyed by the row, so a reused row is identical. */
import { keyedRandom } from '../../core/random.js';
import type { WorkloadEntry } from '../../core/workload.js';
import { drawCount } from '../distribution.js';
import {
  type ConversationScript,
  DEFAULT_OUTPUT_TOKENS,
  MAX_TOKENS,
  MAX_TURNS,
  type MessageSpec,
  type ScriptTurn,
  segmentKey,
  syntheticMessage,
  type TextSegment,
} from '../sessions/script.js';
import { withPrefix } from '../synthetic/source.js';
import { blockSegments } from './blocks.js';
import { FINGERPRINT_CHARACTERS, type IndexEntry } from './entry.js';
import type { MessageLengths } from './lengths.js';
import { endsRequest, requestsIn } from './messages.js';

export interface RowContext {
  readonly part: WorkloadEntry;
  readonly seed: number;
  readonly blockTokens: number;
  readonly models: readonly string[];
  readonly lengths: MessageLengths;
  /** The milliseconds in one unit of the file's times; null if they are not replayed. */
  readonly unitMs: number | null;
}

/** The messages of a row that one turn adds, and the one that answers it. */
interface Exchange {
  readonly asked: readonly number[];
  readonly reply: number | null;
  /** Whether results follow the reply. A live history then needs its calls too. */
  readonly isCall?: boolean;
}

export function turnsIn(entry: IndexEntry): number {
  return entry.sendMode === 'request' ? 1 : Math.max(1, requestsIn(entry.messages));
}

export function exchangesOf(
  entry: IndexEntry,
  row: number,
  { part, seed }: RowContext,
): Exchange[] {
  const { sendMode, messages } = entry;
  if (sendMode === 'lengths') return [];
  if (sendMode === 'request' || (sendMode === 'question' && !part.multiTurn)) {
    return [{ asked: messages.map((_, message) => message), reply: null }];
  }

  const random = keyedRandom(seed, 'turns', row);
  const most = part.turns === null ? MAX_TURNS : drawCount(part.turns, random, MAX_TURNS);
  const exchanges: Exchange[] = [];
  let asked: number[] = [];
  for (let at = 0; at < messages.length && exchanges.length < most; at++) {
    asked.push(at);
    if (!endsRequest(messages, at)) continue;
    const isAnswered = messages[at + 1]?.role === 'assistant';
    const isCall = isAnswered && messages[at + 2]?.role === 'tool';
    exchanges.push({ asked, reply: isAnswered ? ++at : null, isCall });
    asked = [];
  }
  return exchanges;
}

/** The messages whose lengths the script depends on. */
export function messagesUsed(exchanges: readonly Exchange[], part: WorkloadEntry): number[] {
  const usesReplies = part.output === null || (part.multiTurn && part.history === 'scripted');
  return exchanges.flatMap(({ asked, reply, isCall }) =>
    reply !== null && (usesReplies || (isCall && part.multiTurn)) ? [...asked, reply] : asked,
  );
}

export function storedMessage(
  entry: IndexEntry,
  row: number,
  message: number,
  context: RowContext,
): MessageSpec {
  const { role = 'user', characters = 1, fingerprints = [] } = entry.messages[message] ?? {};
  const tokens = context.lengths.tokens(entry, message);
  const tokensPerFingerprint = (tokens * FINGERPRINT_CHARACTERS) / characters;
  const tokensAt = (at: number): number =>
    at + 1 < fingerprints.length ? tokensPerFingerprint : tokens - at * tokensPerFingerprint;
  const segments =
    fingerprints.length === 0
      ? [{ key: segmentKey(`message ${context.part.name}`, row, message), tokens }]
      : fingerprints.map((key, at) => ({ key, tokens: tokensAt(at) }));
  return { role, tokens, synthetic: [], stored: { message, segments } };
}

/** Equal hash ids give equal text. Without ids, a session's later prompts extend its earlier ones. */
function traceSegments(
  entry: IndexEntry,
  row: number,
  { part, blockTokens }: RowContext,
): TextSegment[] {
  const tokens = entry.inputTokens ?? 1;
  if (entry.hashIds.length > 0) {
    return blockSegments(entry.hashIds, tokens, blockTokens).map((block) => ({
      key: segmentKey(`block ${part.name}`, block.key),
      tokens: block.tokens,
    }));
  }
  const purpose = `${entry.session === null ? 'row' : 'session'} ${part.name}`;
  return [{ key: segmentKey(purpose, entry.session ?? row), tokens }];
}

export function rowScript(entry: IndexEntry, row: number, context: RowContext): ConversationScript {
  const { part, seed, lengths } = context;
  const outputs = keyedRandom(seed, 'output', row);
  const messages: MessageSpec[] = [];
  const steps: ScriptTurn[] = [];
  const addTurn = (reply: number | null): number => {
    const written = reply === null ? DEFAULT_OUTPUT_TOKENS : lengths.tokens(entry, reply);
    const outputTokens =
      part.output === null
        ? (entry.outputTokens ?? written)
        : drawCount(part.output, outputs, MAX_TOKENS);
    steps.push({ upTo: messages.length, outputTokens, from: 0, cutTo: null });
    return outputTokens;
  };

  if (entry.sendMode === 'lengths') {
    messages.push(syntheticMessage('user', traceSegments(entry, row, context)));
    addTurn(null);
  }
  const exchanges = exchangesOf(entry, row, context);
  for (const [turn, { asked, reply, isCall }] of exchanges.entries()) {
    for (const message of asked) messages.push(storedMessage(entry, row, message, context));
    const tokens = addTurn(reply);
    if (turn + 1 === exchanges.length) break;
    messages.push(
      reply !== null && (isCall || part.history === 'scripted')
        ? storedMessage(entry, row, reply, context)
        : syntheticMessage('assistant', [
            { key: segmentKey(`reply ${part.name}`, row, turn), tokens },
          ]),
    );
  }

  const model = context.models[entry.model ?? -1] ?? null;
  const script = { messages, steps, prefix: null, row, model, session: entry.session };
  return withPrefix(script, part, seed, row);
}
