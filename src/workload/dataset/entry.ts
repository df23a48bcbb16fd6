/** What the index keeps of a row: all but its text, as a run of numbers. */
import { crc32 } from 'node:zlib';
import type { Message } from '../../core/turn.js';
import { ROLES } from './messages.js';
import { PLAYS, type Row } from './row.js';
import type { ByteRange } from './table.js';

/** A first prompt is fingerprinted in blocks, to see how much of it other rows share. */
export const PRINT_CHARACTERS = 128;
const MOST_PRINTS = 512;
const BYTES_PER_TOKEN = 4;
const NONE = -1;

export interface MessageEntry {
  readonly role: string;
  readonly characters: number;
  /** Its length in tokens without a tokenizer. */
  readonly estimate: number;
  /** Empty for a message after the first prompt. */
  readonly prints: readonly number[];
}

/** Where a row's text is: in the dataset itself, or copied into the index. */
export interface TextPlace extends ByteRange {
  readonly isCopy: boolean;
  /** The number of its first message among all of the dataset's. */
  readonly firstMessage: number;
}

export interface IndexEntry extends Pick<Row, 'play' | 'inputTokens' | 'outputTokens' | 'hashIds'> {
  /** A place in the index's list of model names. */
  readonly model: number | null;
  readonly session: number | null;
  readonly text: TextPlace | null;
  readonly messages: readonly MessageEntry[];
}

export function estimateTokens(text: string): number {
  return Buffer.byteLength(text) / BYTES_PER_TOKEN;
}

function fingerprints(text: string): number[] {
  const prints: number[] = [];
  for (let at = 0; at < text.length && prints.length < MOST_PRINTS; at += PRINT_CHARACTERS) {
    const isLast = prints.length === MOST_PRINTS - 1;
    prints.push(crc32(text.slice(at, isLast ? undefined : at + PRINT_CHARACTERS)));
  }
  return prints;
}

function encodeMessage({ role, content }: Message, isPrinted: boolean): number[] {
  const prints = isPrinted ? fingerprints(content) : [];
  const estimate = Math.max(1, Math.round(estimateTokens(content)));
  const code = (ROLES as readonly string[]).indexOf(role);
  return [code, content.length, estimate, prints.length, ...prints];
}

export function encodeEntry(row: Row, model: number | null, text: TextPlace | null): number[] {
  const head = [
    PLAYS.indexOf(row.play),
    row.outputTokens ?? NONE,
    model ?? NONE,
    row.session ?? NONE,
  ];
  if (text === null) return head.concat(row.inputTokens ?? NONE, row.hashIds.length, row.hashIds);

  const asked = row.messages.findIndex((message) => message.role === 'user');
  const isWhole = row.play !== 'conversation';
  return head.concat(
    [text.offset, text.length, Number(text.isCopy), text.firstMessage, row.messages.length],
    row.messages.flatMap((message, at) => encodeMessage(message, isWhole || at <= asked)),
  );
}

/** `next` gives the entry's numbers one by one. */
export function decodeEntry(next: () => number): IndexEntry {
  const optional = (): number | null => {
    const number = next();
    return number === NONE ? null : number;
  };
  const list = <Item>(read: () => Item): Item[] => {
    const items: Item[] = [];
    for (let left = next(); left > 0; left--) items.push(read());
    return items;
  };

  const play = PLAYS[next()] ?? 'lengths';
  const [outputTokens, model, session] = [optional(), optional(), optional()];
  if (play === 'lengths') {
    const [inputTokens, hashIds] = [optional(), list(next)];
    return { play, outputTokens, model, session, inputTokens, hashIds, text: null, messages: [] };
  }
  const text = { offset: next(), length: next(), isCopy: next() === 1, firstMessage: next() };
  const messages = list(() => {
    return {
      role: ROLES[next()] ?? 'user',
      characters: next(),
      estimate: next(),
      prints: list(next),
    };
  });
  return { play, outputTokens, model, session, inputTokens: null, hashIds: [], text, messages };
}
