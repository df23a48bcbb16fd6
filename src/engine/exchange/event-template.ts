/**
 * Most of a server's events differ only in their text and in metadata such as an id. An event that
 * matches the template of an earlier one needs no framing, JSON parse or allocation.
 */
import type { EventKind } from './token-events.js';

const QUOTE = 0x22;
const BACKSLASH = 0x5c;
const SPACE = 0x20;
const ZERO = 0x30;
const NINE = 0x39;
const LETTER_U = 0x75;
const WORD_BYTES = 8;
const SIMPLE_ESCAPES = [...Buffer.from('"\\/bfnrt')];

/** What a back end reports for an event. */
export interface EventEffect {
  /** Null when it is no token event. */
  readonly kind: EventKind | null;
  readonly choice: number;
  readonly finishReason: string | null;
  readonly isEnd: boolean;
}

/** A variable byte range of an event: a JSON string's content, or an integer. */
export interface TemplateSlot {
  readonly kind: 'text' | 'string' | 'integer';
  readonly start: number;
  readonly end: number;
}

interface TemplatePart {
  readonly literal: Buffer;
  /** The literal in words of eight bytes, as doubles, which V8 compares without allocating. */
  readonly words: readonly number[];
  /** What follows the literal. */
  readonly slot: TemplateSlot['kind'] | null;
}

let cachedBytes: Buffer | null = null;
let cachedView: DataView = new DataView(new ArrayBuffer(0));

/** The last word overlaps the previous one. A NaN word never matches, which only costs a parse. */
function partOf(literal: Buffer, slot: TemplatePart['slot']): TemplatePart {
  const words: number[] = [];
  for (let at = 0; at < literal.length && literal.length >= WORD_BYTES; at += WORD_BYTES) {
    words.push(literal.readDoubleLE(Math.min(at, literal.length - WORD_BYTES)));
  }
  return { literal, words, slot };
}

function hasLiteral(view: DataView, start: number, { literal, words }: TemplatePart): boolean {
  const lastWord = literal.length - WORD_BYTES;
  if (lastWord < 0) {
    for (let at = 0; at < literal.length; at++)
      if (view.getUint8(start + at) !== literal[at]) return false;
    return true;
  }
  for (let word = 0; word < words.length; word++) {
    const at = start + Math.min(word * WORD_BYTES, lastWord);
    if (view.getFloat64(at, true) !== words[word]) return false;
  }
  return true;
}

/** Skips four bytes at a time while none is a quote, a backslash or a control character. */
function skipPlain(view: DataView, start: number, end: number): number {
  let at = start;
  for (; at + 4 <= end; at += 4) {
    const word = view.getInt32(at, true);
    const quotes = word ^ 0x22222222;
    const backslashes = word ^ 0x5c5c5c5c;
    // Subtracting sets the top bit of a byte that was too small, and had that bit clear.
    const borrows = (word - 0x20202020) | (quotes - 0x01010101) | (backslashes - 0x01010101);
    if ((borrows & ~word & 0x80808080) !== 0) break;
  }
  return at;
}

/** The offset of the quote that ends a JSON string, or -1 if the string is not valid. */
function stringEnd(bytes: Buffer, start: number, end: number): number {
  for (let at = start; at < end; at++) {
    const byte = bytes[at] as number;
    if (byte === QUOTE) return at;
    if (byte < SPACE) return -1;
    if (byte !== BACKSLASH) continue;

    const escaped = bytes[++at] as number;
    const isValid =
      escaped === LETTER_U
        ? /^[\da-f]{4}$/i.test(bytes.toString('latin1', at + 1, at + 5))
        : SIMPLE_ESCAPES.includes(escaped);
    if (!isValid) return -1;
  }
  return -1;
}

/** The offset after a JSON integer, or -1. */
function integerEnd(bytes: Buffer, start: number, end: number): number {
  let at = start;
  while (at < end && (bytes[at] as number) >= ZERO && (bytes[at] as number) <= NINE) at++;
  return at === start || (bytes[start] === ZERO && at > start + 1) ? -1 : at;
}

export class EventTemplate {
  private readonly parts: TemplatePart[] = [];
  private textStart = 0;
  private textEnd = 0;

  /** The slots are in order, and do not overlap. */
  constructor(
    event: Buffer,
    slots: readonly TemplateSlot[],
    readonly effect: EventEffect,
  ) {
    let at = 0;
    for (const { kind, start, end } of slots) {
      this.parts.push(partOf(Buffer.from(event.subarray(at, start)), kind));
      at = end;
    }
    this.parts.push(partOf(Buffer.from(event.subarray(at)), null));
  }

  /** The offset after an event of this template that begins at `start`, or -1. */
  match(bytes: Buffer, start: number, end: number): number {
    // Nearly every read uses the thread's shared buffer, so its DataView is cached.
    if (bytes !== cachedBytes) {
      cachedBytes = bytes;
      cachedView = new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
    }

    const view = cachedView;
    const { parts } = this;
    let at = start;
    for (let index = 0; index < parts.length && at !== -1; index++) {
      const part = parts[index] as TemplatePart;
      const slotStart = at + part.literal.length;
      if (slotStart > end || !hasLiteral(view, at, part)) return -1;

      if (part.slot === null) return slotStart;
      at =
        part.slot === 'integer'
          ? integerEnd(bytes, slotStart, end)
          : stringEnd(bytes, skipPlain(view, slotStart, end), end);
      if (part.slot !== 'text') continue;
      if (at === slotStart) return -1;
      this.textStart = slotStart;
      this.textEnd = at;
    }
    return -1;
  }

  /** The size of the text that has just matched, with its escapes. */
  get matchedBytes(): number {
    return this.textEnd - this.textStart;
  }

  /** The text of the event that has just matched. */
  matchedText(bytes: Buffer): string {
    const text = bytes.toString('utf8', this.textStart, this.textEnd);
    return text.includes('\\') ? JSON.parse(`"${text}"`) : text;
  }
}
