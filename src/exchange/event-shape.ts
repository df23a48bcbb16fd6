import type { Backend, ReplySink } from '../core/backend.js';
import type { Turn } from '../core/turn.js';
import { createFramer } from '../transport/framing.js';

const QUOTE = 0x22;
const BACKSLASH = 0x5c;
const SPACE = 0x20;
const LONGEST_EVENT_BYTES = 2048;
const ESCAPES = [...Buffer.from('"\\/bfnrt')];
const TRIAL_TEXT = 'a "trial"\ntext';
const TRIAL_BYTES = Buffer.from(JSON.stringify(TRIAL_TEXT).slice(1, -1));

export type TextKind = 'text' | 'aside';

let viewedBytes: Buffer | null = null;
let viewOfBytes: DataView = new DataView(new ArrayBuffer(0));

/** Nearly every read lies in the one arena, so its view is made once. */
function viewOf(bytes: Buffer): DataView {
  if (bytes !== viewedBytes) {
    viewedBytes = bytes;
    viewOfBytes = new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
  }
  return viewOfBytes;
}

/** Bytes as 32-bit words. The last word overlaps the one before, so at least four are needed. */
function wordsOf(view: DataView, start: number, end: number, into: number[]): void {
  for (let at = start; at < end; at += 4) into.push(view.getInt32(Math.min(at, end - 4), true));
}

/** Whether the bytes can stand between the quotes of a JSON string. */
function isStringContent(bytes: Buffer, start: number, end: number): boolean {
  for (let at = start; at < end; at++) {
    const byte = bytes[at] as number;
    if (byte < SPACE || byte === QUOTE) return false;
    if (byte === BACKSLASH && (++at === end || !ESCAPES.includes(bytes[at] as number)))
      return false;
  }
  return true;
}

/** Everything that a back end reports for some bytes, as text. */
function transcript(backend: Backend, turn: Turn, bytes: Buffer): string {
  const calls: string[] = [];
  const sink: ReplySink & { event: string } = {
    turn,
    event: '',
    state: undefined,
    text: (piece) => void (piece && calls.push(`text ${piece}`)),
    aside: (piece) => void (piece && calls.push(`aside ${piece}`)),
    usage: () => void calls.push('usage'),
    finish: () => void calls.push('finish'),
    end: () => void calls.push('end'),
    fail: () => void calls.push('fail'),
  };
  const framer = createFramer(backend.framing, {
    onFrame(frame, start, end, event) {
      sink.event = event;
      backend.decode(frame.subarray(start, end), sink);
    },
  });
  try {
    framer.push(bytes, 0, bytes.length);
  } catch {
    return 'error';
  }
  return framer.isBetweenFrames ? calls.join('\n') : 'unfinished';
}

/**
 * The events of one stream mostly differ in their text alone. Once that is known, an event can be
 * recognised by comparing the bytes around the text, with no framing, parsing or garbage.
 * Anything else takes the ordinary path.
 */
export class EventShape {
  readonly kind: TextKind;
  private readonly before: number;
  private readonly after: number;
  private readonly words: number[] = [];

  private constructor(kind: TextKind, event: Buffer, textStart: number, textEnd: number) {
    this.kind = kind;
    this.before = textStart;
    this.after = event.length - textEnd;
    const view = new DataView(event.buffer, event.byteOffset, event.length);
    wordsOf(view, 0, textStart, this.words);
    wordsOf(view, textEnd, event.length, this.words);
  }

  /**
   * The shape of a whole event that held `piece`, or null. It is proved, not guessed: with other
   * text in that place, the back end itself must report that text and nothing else.
   */
  static learn(
    backend: Backend,
    turn: Turn,
    event: Buffer,
    piece: string,
    kind: TextKind,
  ): EventShape | null {
    if (event.length > LONGEST_EVENT_BYTES) return null;
    const quoted = Buffer.from(JSON.stringify(piece));
    const start = event.lastIndexOf(quoted) + 1;
    const end = start + quoted.length - 2;
    if (start < 4 || event.length - end < 4) return null;

    const trial = Buffer.concat([event.subarray(0, start), TRIAL_BYTES, event.subarray(end)]);
    const isProved = transcript(backend, turn, trial) === `${kind} ${TRIAL_TEXT}`;
    return isProved ? new EventShape(kind, event, start, end) : null;
  }

  /** Whether the bytes are exactly one event of this shape, with some text. */
  matches(bytes: Buffer, start: number, end: number): boolean {
    const textStart = start + this.before;
    const textEnd = end - this.after;
    if (textEnd <= textStart) return false;

    const view = viewOf(bytes);
    const { words } = this;
    let word = 0;
    for (let at = start; at < textStart; at += 4) {
      if (view.getInt32(Math.min(at, textStart - 4), true) !== words[word++]) return false;
    }
    for (let at = textEnd; at < end; at += 4) {
      if (view.getInt32(Math.min(at, end - 4), true) !== words[word++]) return false;
    }
    return isStringContent(bytes, textStart, textEnd);
  }

  /** The text of an event that matches. */
  textOf(bytes: Buffer, start: number, end: number): string {
    const text = bytes.toString('utf8', start + this.before, end - this.after);
    return text.includes('\\') ? JSON.parse(`"${text}"`) : text;
  }
}
