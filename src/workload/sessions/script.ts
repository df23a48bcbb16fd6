/** A conversation's shape without its text: all that scheduling, fitting and predicting need. */
import type { JsonObject } from '../../core/json.js';
import { keyedRandom } from '../../core/random.js';

export const MAX_TOKENS = 10_000_000;
export const MAX_TURNS = 1000;
export const DEFAULT_INPUT_TOKENS = 512;
export const DEFAULT_OUTPUT_TOKENS = 128;

/** A stretch of text. Two with the same key are equal as far as the shorter goes. */
export interface TextSegment {
  readonly key: number;
  readonly tokens: number;
}

/** One message: made-up text, then any text from a dataset. */
export interface MessageSpec {
  readonly role: string;
  readonly tokens: number;
  readonly madeUp: readonly TextSegment[];
  readonly stored: StoredText | null;
}

export interface StoredText {
  /** Its place among the messages of its row. */
  readonly message: number;
  /** Fingerprints of the text, for predicting what a prefix cache can serve. */
  readonly pieces: readonly TextSegment[];
}

/** One turn. It sends the passages before `upTo`; the passage at `upTo` is its scripted reply. */
export interface ScriptTurn {
  readonly upTo: number;
  readonly outputTokens: number;
  /** Passages before this one, except system messages, are left out to fit the context. */
  readonly from: number;
  /** The tokens that its last passage is cut to, else null. */
  readonly cutTo: number | null;
}

export interface ConversationScript {
  readonly passages: readonly MessageSpec[];
  readonly steps: readonly ScriptTurn[];
  /** The shared prefix, which is also the first piece of the first passage; else null. */
  readonly prefix: TextSegment | null;
  /** The dataset's row, else null. */
  readonly row: number | null;
  /** The model that the dataset names, else null. */
  readonly model: string | null;
  /** The session that a trace puts it in, else null. */
  readonly session: number | null;
}

/** The text of a dataset's row. */
export interface RowText {
  readonly messages: readonly { readonly role: string; readonly content: string }[];
  readonly body: JsonObject | null;
  /** The start of a message that holds this many tokens. */
  cut(message: number, tokens: number): string;
}

/** The conversations of one part of the workload, by their rank within it. */
export interface ScriptSource {
  /** How many there are before they repeat; null if they never do. */
  readonly size: number | null;
  /** Replaces the bank of words as the maker of its made-up text. */
  readonly write?: (pieces: readonly TextSegment[]) => string;
  script(rank: number): ConversationScript;
  /** Null past a trace's end, and without a trace. */
  startUs(rank: number): number | null;
  /** Null if the script's text is all made up. */
  read(script: ConversationScript): Promise<RowText> | null;
  close(): Promise<void>;
}

/** A 53-bit key for a piece. */
export function segmentKey(purpose: string, first: number, second = 0, third = 0): number {
  const random = keyedRandom(first, purpose, second, third);
  return Math.floor(random() * 2 ** 21) * 2 ** 32 + Math.floor(random() * 2 ** 32);
}

export function totalTokens(parts: readonly { readonly tokens: number }[]): number {
  return parts.reduce((sum, part) => sum + part.tokens, 0);
}

export function syntheticMessage(role: string, pieces: readonly TextSegment[]): MessageSpec {
  return { role, tokens: totalTokens(pieces), madeUp: pieces, stored: null };
}

/** The first pieces, up to a number of tokens. */
export function leadingSegments(pieces: readonly TextSegment[], tokens: number): TextSegment[] {
  const kept: TextSegment[] = [];
  let left = tokens;
  for (const piece of pieces) {
    if (left <= 0) break;
    kept.push(piece.tokens <= left ? piece : { key: piece.key, tokens: left });
    left -= piece.tokens;
  }
  return kept;
}

export function isSystem(passage: MessageSpec): boolean {
  return passage.role === 'system' || passage.role === 'developer';
}

/** Calls `visit` for each passage that a step sends, with the tokens that it keeps. */
export function eachSent(
  script: ConversationScript,
  step: ScriptTurn,
  visit: (passage: MessageSpec, tokens: number, place: number) => void,
): void {
  for (let place = 0; place < step.upTo; place++) {
    const passage = script.passages[place];
    if (passage === undefined || (place < step.from && !isSystem(passage))) continue;
    const isLast = place === step.upTo - 1;
    visit(passage, isLast && step.cutTo !== null ? step.cutTo : passage.tokens, place);
  }
}

export function inputTokensOf(script: ConversationScript, step: ScriptTurn): number {
  let sum = 0;
  eachSent(script, step, (_, tokens) => {
    sum += tokens;
  });
  return sum;
}
