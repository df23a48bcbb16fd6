/** A conversation's shape without its text: all that scheduling, fitting and predicting need. */
import type { JsonObject } from '../../core/json.js';
import { keyedRandom } from '../../core/random.js';

export const MAX_TOKENS = 10_000_000;
export const MAX_TURNS = 1000;
export const DEFAULT_INPUT_TOKENS = 512;
export const DEFAULT_OUTPUT_TOKENS = 128;

/** A segment of text. Of two with the same key, the shorter is a prefix of the longer. */
export interface TextSegment {
  readonly key: number;
  readonly tokens: number;
}

/** One message: synthetic text, then any text from a dataset. */
export interface MessageSpec {
  readonly role: string;
  readonly tokens: number;
  readonly synthetic: readonly TextSegment[];
  readonly stored: StoredText | null;
}

interface StoredText {
  /** Its index among the messages of its row. */
  readonly message: number;
  /** Fingerprints of the text, for predicting what a prefix cache can serve. */
  readonly segments: readonly TextSegment[];
}

/** One turn. It sends the messages before `upTo`; the message at `upTo` is its scripted reply. */
export interface ScriptTurn {
  readonly upTo: number;
  readonly outputTokens: number;
  /** Messages before this one, except system messages, are left out to fit the context. */
  readonly from: number;
  /** The tokens that its last message is cut to, else null. */
  readonly cutTo: number | null;
}

export interface ConversationScript {
  readonly messages: readonly MessageSpec[];
  readonly steps: readonly ScriptTurn[];
  /** The shared prefix, which is also the first segment of the first message; else null. */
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
  /** The message truncated to this many tokens. */
  cut(message: number, tokens: number): string;
}

/** The conversations of one workload entry, by their rank within it. */
export interface ScriptSource {
  /** How many there are before they repeat; null if they never do. */
  readonly size: number | null;
  /** Overrides the default generator of synthetic text. */
  readonly write?: (segments: readonly TextSegment[]) => string;
  script(rank: number): ConversationScript;
  /** Null past a trace's end, and without a trace. */
  startUs(rank: number): number | null;
  /** Null if the script's text is all synthetic. */
  read(script: ConversationScript): Promise<RowText> | null;
  close(): Promise<void>;
}

/** A 53-bit key for a segment. */
export function segmentKey(purpose: string, first: number, second = 0, third = 0): number {
  const random = keyedRandom(first, purpose, second, third);
  return Math.floor(random() * 2 ** 21) * 2 ** 32 + Math.floor(random() * 2 ** 32);
}

export function totalTokens(parts: readonly { readonly tokens: number }[]): number {
  return parts.reduce((sum, part) => sum + part.tokens, 0);
}

export function syntheticMessage(role: string, segments: readonly TextSegment[]): MessageSpec {
  return { role, tokens: totalTokens(segments), synthetic: segments, stored: null };
}

/** The first segments, up to a number of tokens. */
export function leadingSegments(segments: readonly TextSegment[], tokens: number): TextSegment[] {
  const kept: TextSegment[] = [];
  let left = tokens;
  for (const segment of segments) {
    if (left <= 0) break;
    kept.push(segment.tokens <= left ? segment : { key: segment.key, tokens: left });
    left -= segment.tokens;
  }
  return kept;
}

export function isSystem(message: MessageSpec): boolean {
  return message.role === 'system' || message.role === 'developer';
}

/** Calls `visit` for each message that a step sends, with the tokens that it keeps. */
export function eachSent(
  script: ConversationScript,
  step: ScriptTurn,
  visit: (message: MessageSpec, tokens: number, place: number) => void,
): void {
  for (let place = 0; place < step.upTo; place++) {
    const message = script.messages[place];
    if (message === undefined || (place < step.from && !isSystem(message))) continue;
    const isLast = place === step.upTo - 1;
    visit(message, isLast && step.cutTo !== null ? step.cutTo : message.tokens, place);
  }
}

export function inputTokensOf(script: ConversationScript, step: ScriptTurn): number {
  let sum = 0;
  eachSent(script, step, (_, tokens) => {
    sum += tokens;
  });
  return sum;
}
