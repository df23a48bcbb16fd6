/**
 * Parses a large JSON reply without the bulk that is only counted. Parsing a batch of vectors takes
 * milliseconds, which would delay the worker's sends; `indexOf` skips one in under a microsecond.
 */
import { tryParseJson } from '../core/json.js';

const QUOTE = 0x22;
const BACKSLASH = 0x5c;
const OPEN_BRACKET = 0x5b;
const CLOSE_BRACKET = 0x5d;
const OPEN_BRACE = 0x7b;
const SPACE = 0x20;
const NUMBER_STARTS = Buffer.from('-0123456789');

/** Strings and lists of numbers with fewer bytes than this are kept. */
const LONG_BYTES = 512;

function isEscaped(bytes: Buffer, quote: number): boolean {
  let backslashes = 0;
  while (bytes[quote - backslashes - 1] === BACKSLASH) backslashes++;
  return backslashes % 2 === 1;
}

/** The offset of the quote that closes the string at `start`, or -1. */
function stringEnd(bytes: Buffer, start: number): number {
  let end = bytes.indexOf(QUOTE, start + 1);
  while (end !== -1 && isEscaped(bytes, end)) end = bytes.indexOf(QUOTE, end + 1);
  return end;
}

/** The offset of the next closing bracket, or -1 unless the list at `start` begins with a number. */
function vectorEnd(bytes: Buffer, start: number): number {
  let first = start + 1;
  while (first < bytes.length && (bytes[first] as number) <= SPACE) first++;
  if (!NUMBER_STARTS.includes(bytes[first] ?? 0)) return -1;

  const end = bytes.indexOf(CLOSE_BRACKET, first);
  return end === -1 ? bytes.length : end;
}

function isFlat(list: Buffer): boolean {
  return !list.includes(QUOTE) && !list.includes(OPEN_BRACKET) && !list.includes(OPEN_BRACE);
}

/** As `tryParseJson`, but each long string is `"0"` and each long vector `[0]`. */
export function parseOutline(bytes: Buffer): unknown {
  let outline = '';
  let copied = 0;
  for (let at = 0; at < bytes.length; at++) {
    const byte = bytes[at];
    if (byte !== QUOTE && byte !== OPEN_BRACKET) continue;
    const end = byte === QUOTE ? stringEnd(bytes, at) : vectorEnd(bytes, at);
    if (end === -1 && byte === QUOTE) return undefined;
    if (end === -1) continue;
    if (byte === OPEN_BRACKET && !isFlat(bytes.subarray(at + 1, end))) break;

    if (end - at >= LONG_BYTES) {
      outline += `${bytes.toString('utf8', copied, at + 1)}0`;
      copied = end;
    }
    at = end;
  }
  return tryParseJson(outline + bytes.toString('utf8', copied));
}
