/** Turns a dataset's row into a script. Its draws are keyed by the row, so that a repeat is exact. */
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
import { withPrefix } from '../synthetic/prefix.js';
import { type IndexEntry, PRINT_CHARACTERS } from './entry.js';
import type { MessageLengths } from './lengths.js';

export interface Setting {
  readonly part: WorkloadEntry;
  readonly seed: number;
  readonly blockTokens: number;
  readonly models: readonly string[];
  readonly lengths: MessageLengths;
}

/** The messages of a row that one turn adds, and the one that answers it. */
interface Exchange {
  readonly asked: readonly number[];
  readonly reply: number | null;
}

export function turnsIn(entry: IndexEntry): number {
  const asked = entry.messages.filter((message) => message.role === 'user').length;
  return entry.play === 'request' ? 1 : Math.max(1, asked);
}

export function exchangesOf(entry: IndexEntry, row: number, { part, seed }: Setting): Exchange[] {
  const { play, messages } = entry;
  if (play === 'lengths') return [];
  if (play === 'request' || (play === 'question' && !part.multiTurn)) {
    return [{ asked: messages.map((_, message) => message), reply: null }];
  }

  const random = keyedRandom(seed, 'turns', row);
  const most = part.turns === null ? MAX_TURNS : drawCount(part.turns, random, MAX_TURNS);
  const exchanges: Exchange[] = [];
  let asked: number[] = [];
  for (let at = 0; at < messages.length && exchanges.length < most; at++) {
    asked.push(at);
    if (messages[at]?.role !== 'user') continue;
    const isAnswered = messages[at + 1]?.role === 'assistant';
    exchanges.push({ asked, reply: isAnswered ? ++at : null });
    asked = [];
  }
  return exchanges;
}

/** The messages whose lengths the script depends on. */
export function messagesUsed(exchanges: readonly Exchange[], part: WorkloadEntry): number[] {
  const usesReplies = part.output === null || (part.multiTurn && part.history === 'scripted');
  return exchanges.flatMap(({ asked, reply }) =>
    reply !== null && usesReplies ? [...asked, reply] : asked,
  );
}

function storedPassage(
  entry: IndexEntry,
  row: number,
  message: number,
  setting: Setting,
): MessageSpec {
  const { role = 'user', characters = 1, prints = [] } = entry.messages[message] ?? {};
  const tokens = setting.lengths.tokens(entry, message);
  const perPrint = (tokens * PRINT_CHARACTERS) / characters;
  const pieces =
    prints.length === 0
      ? [{ key: segmentKey(`message ${setting.part.name}`, row, message), tokens }]
      : prints.map((key, at) => {
          return { key, tokens: at + 1 < prints.length ? perPrint : tokens - at * perPrint };
        });
  return { role, tokens, madeUp: [], stored: { message, pieces } };
}

/** Equal hash ids give equal text. Without ids, a session's later prompts extend its earlier ones. */
function tracePieces(
  entry: IndexEntry,
  row: number,
  { part, blockTokens }: Setting,
): TextSegment[] {
  const tokens = entry.inputTokens ?? 1;
  if (entry.hashIds.length > 0) {
    return entry.hashIds.map((id, block) => {
      const key = segmentKey(`block ${part.name}`, id);
      return { key, tokens: Math.min(blockTokens, tokens - block * blockTokens) };
    });
  }
  const purpose = `${entry.session === null ? 'row' : 'session'} ${part.name}`;
  return [{ key: segmentKey(purpose, entry.session ?? row), tokens }];
}

export function rowScript(entry: IndexEntry, row: number, setting: Setting): ConversationScript {
  const { part, seed, lengths } = setting;
  const outputs = keyedRandom(seed, 'output', row);
  const passages: MessageSpec[] = [];
  const steps: ScriptTurn[] = [];
  const ask = (reply: number | null): number => {
    const written = reply === null ? DEFAULT_OUTPUT_TOKENS : lengths.tokens(entry, reply);
    const outputTokens =
      part.output === null
        ? (entry.outputTokens ?? written)
        : drawCount(part.output, outputs, MAX_TOKENS);
    steps.push({ upTo: passages.length, outputTokens, from: 0, cutTo: null });
    return outputTokens;
  };

  if (entry.play === 'lengths') {
    passages.push(syntheticMessage('user', tracePieces(entry, row, setting)));
    ask(null);
  }
  const exchanges = exchangesOf(entry, row, setting);
  for (const [turn, { asked, reply }] of exchanges.entries()) {
    for (const message of asked) passages.push(storedPassage(entry, row, message, setting));
    const tokens = ask(reply);
    if (turn + 1 === exchanges.length) break;
    passages.push(
      reply !== null && part.history === 'scripted'
        ? storedPassage(entry, row, reply, setting)
        : syntheticMessage('assistant', [
            { key: segmentKey(`reply ${part.name}`, row, turn), tokens },
          ]),
    );
  }

  const model = setting.models[entry.model ?? -1] ?? null;
  const script = { passages, steps, prefix: null, row, model, session: entry.session };
  return withPrefix(script, part, seed, row);
}
