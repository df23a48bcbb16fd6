/** A conversation's shape without its text: all that scheduling, fitting and predicting need. */
import { crc32 } from 'node:zlib';
import type { JsonObject } from '../../core/json.js';
import { keyedRandom } from '../../core/random.js';
import { TOOLS_ROLE } from '../../core/tools.js';
import type { Message, VerbatimBody } from '../../core/turn.js';
import type { WorkloadEntry } from '../../core/workload.js';

export const MAX_TOKENS = 10_000_000;
export const MAX_TURNS = 1000;
/** The length of the words that make a recorded text fresh. */
export const MARKER_TOKENS = 4;
export const DEFAULT_INPUT_TOKENS = 512;
export const DEFAULT_OUTPUT_TOKENS = 128;
const BYTES_PER_TOKEN = 4;

/** A segment of text. Of two with the same key, the shorter is a prefix of the longer. */
export interface TextSegment {
  readonly key: number;
  readonly tokens: number;
}

/**
 * One message: synthetic text, then any stored or inline text. A script's messages form a tree, so
 * that steps share their history. One with the role `tools` holds tool definitions, as JSON.
 */
export interface MessageSpec {
  readonly role: string;
  readonly tokens: number;
  readonly synthetic: readonly TextSegment[];
  readonly stored: StoredText | null;
  /** Text, tool calls or a call's id that the script itself holds. */
  readonly inline?: { readonly message: Message; readonly segment: TextSegment };
  /** The earlier message that it follows, or null if it starts a prompt. By default, the previous. */
  readonly parent?: number | null;
  /** The same reply in another history. A live reply that replaces that message replaces this too. */
  readonly copyOf?: number;
}

interface StoredText {
  /** Its index among the messages of its row. */
  readonly message: number;
  /** Fingerprints of the text, for predicting what a prefix cache can serve. */
  readonly segments: readonly TextSegment[];
}

/** One request. The optional fields default to a chat, in which each turn follows the last. */
export interface ScriptTurn {
  /** It sends the message before this index, after all of that message's ancestors. */
  readonly upTo: number;
  readonly outputTokens: number;
  /** Messages before this one, except system messages, are left out to fit the context. */
  readonly from: number;
  /** A message before `from` that is sent nonetheless: the question that a tool loop works on. */
  readonly question?: number;
  /** The tokens that its last message, or each document of a batch, is cut to; else null. */
  readonly cutTo: number | null;
  /** The earlier steps that must end first. By default, the previous one. */
  readonly after?: readonly number[];
  /**
   * The pause after they end, or after the session's start if there are none. By default a draw of
   * the think time. A session's first step has no pause.
   */
  readonly pauseMs?: number;
  /** A recorded time from the session's start, before which it is not due. */
  readonly notBeforeMs?: number;
  /** The message that its live reply replaces, or null for none. By default, the one at `upTo`. */
  readonly reply?: number | null;
  /** 0 or absent for the main agent, 1 for its sub-agents, and so on. */
  readonly depth?: number;
  /** Replaces the session's model, if the run has one of this name. */
  readonly model?: string;
  /** Which of its row's verbatim bodies it sends. By default, the first. */
  readonly recorded?: number;
  /** Body fields of this request, over those of its row. */
  readonly body?: JsonObject;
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
  /** The tenant that a log names. */
  readonly tenant?: string;
  /** The session that a trace puts it in, else null. */
  readonly session: number | null;
  /** The step whose reply is the first that the user sees, if not the default of `graphOf`. */
  readonly answer?: number;
  /** These two are set by the mix. Each `pass` other than 0 has text of its own. */
  readonly pass?: number;
  readonly isPartWay?: boolean;
}

/** The text of a dataset's row. */
export interface RowText {
  readonly messages: readonly Message[];
  readonly body: JsonObject | null;
  readonly columns?: JsonObject;
  verbatimBody?(recorded: number): VerbatimBody | undefined;
  /** The message truncated to this many tokens. */
  cut(message: number, tokens: number): string;
}

/** The conversations of one workload entry, by their rank within it. */
export interface ScriptSource {
  /** How many there are before they repeat; null if they never do. */
  readonly size: number | null;
  /** Overrides the default generator of synthetic text. */
  readonly write?: (segments: readonly TextSegment[]) => string;
  /** Whether a script gets fresh text each time that it is reused, so that it misses any cache. */
  readonly isFreshOnReuse?: boolean;
  /** Called on timing threads under load, so a large script should be built once and kept. */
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

/** The text of the system message that a workload's conversations share, if they have one. */
export function systemSegment({ name, systemTokens }: WorkloadEntry): TextSegment | null {
  return systemTokens ? { key: segmentKey(`system ${name}`, 0), tokens: systemTokens } : null;
}

/** A text's length without a tokenizer. */
export function estimateTokens(text: string): number {
  return Buffer.byteLength(text) / BYTES_PER_TOKEN;
}

export function totalTokens(parts: readonly { readonly tokens: number }[]): number {
  return parts.reduce((sum, part) => sum + part.tokens, 0);
}

export function syntheticMessage(role: string, segments: readonly TextSegment[]): MessageSpec {
  return { role, tokens: totalTokens(segments), synthetic: segments, stored: null };
}

/** A message that the script holds. `tokens` is its length, without the `synthetic` text before it. */
export function inlineMessage(
  message: Message,
  tokens: number,
  synthetic: readonly TextSegment[] = [],
): MessageSpec {
  const text = JSON.stringify(message);
  const segment = { key: segmentKey('inline', crc32(text), text.length), tokens };
  const spec = syntheticMessage(message.role, synthetic);
  return { ...spec, tokens: spec.tokens + tokens, inline: { message, segment } };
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

/** Whether a message stays when older history is dropped. */
export function isSystem(message: MessageSpec): boolean {
  return message.role === 'system' || message.role === 'developer' || message.role === TOOLS_ROLE;
}

export function parentOf({ parent }: MessageSpec, place: number): number | null {
  if (parent !== undefined) return parent;
  return place === 0 ? null : place - 1;
}

/** The index of the message that a step's live reply replaces, if there is one. */
export function replyOf({ reply, upTo }: ScriptTurn): number | null {
  return reply === undefined ? upTo : reply;
}

/**
 * A message as the script's pass sends it. Synthetic text is new, except for the shared prefix.
 * Recorded text cannot be, so the message that opens a prompt gets new words before it.
 */
export function inPass(
  { pass = 0, prefix }: ConversationScript,
  message: MessageSpec,
  isOpening: boolean,
): MessageSpec {
  if (pass === 0) return message;
  const isShared = ({ key }: TextSegment): boolean => key === prefix?.key;
  const synthetic = message.synthetic.map((segment) =>
    isShared(segment) ? segment : { key: segment.key + pass, tokens: segment.tokens },
  );
  if (!isOpening || !synthetic.every(isShared)) return { ...message, synthetic };

  const marker = { key: segmentKey('pass', pass), tokens: MARKER_TOKENS };
  return { ...message, tokens: message.tokens + MARKER_TOKENS, synthetic: [...synthetic, marker] };
}

/** The messages of a step's prompt before any fitting, as indexes in order. */
export function pathOf({ messages }: ConversationScript, step: ScriptTurn): number[] {
  const path: number[] = [];
  for (let place = step.upTo - 1; place >= 0; ) {
    path.push(place);
    place = parentOf(messages[place] as MessageSpec, place) ?? -1;
  }
  return path.reverse();
}

/** Calls `visit` for each message that a step sends, with the tokens that it keeps. */
export function eachSent(
  script: ConversationScript,
  step: ScriptTurn,
  visit: (message: MessageSpec, tokens: number, place: number) => void,
): void {
  let isOpened = false;
  for (const place of pathOf(script, step)) {
    const written = script.messages[place];
    const isOld = place < step.from && place !== step.question;
    if (written === undefined || (isOld && !isSystem(written))) continue;
    const isOpening: boolean = !isOpened && written.role !== TOOLS_ROLE;
    isOpened ||= isOpening;

    const message = inPass(script, written, isOpening);
    const mayBeCut = place === step.upTo - 1 || message.role === 'document';
    const most = (mayBeCut ? step.cutTo : null) ?? message.tokens;
    visit(message, Math.min(most, message.tokens), place);
  }
}

/** A reranker reads and counts its query again with each document after the first. */
export function repeatedTokens({ messages }: ConversationScript): number {
  return messages[0]?.role === 'query' ? messages[0].tokens * (messages.length - 2) : 0;
}

export function inputTokensOf(script: ConversationScript, step: ScriptTurn): number {
  let sum = repeatedTokens(script);
  eachSent(script, step, (_, tokens) => {
    sum += tokens;
  });
  return sum;
}
