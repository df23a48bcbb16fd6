import { LIMITS } from '../../core/limits.js';
import { ByteQueue } from './byte-queue.js';
import type { Framer, FrameSink } from './framer.js';

const LF = 0x0a;
const CR = 0x0d;
const SPACE = 0x20;
const NEWLINE = Buffer.from('\n');
const BYTE_ORDER_MARK = [0xef, 0xbb, 0xbf];

function isDataLine(bytes: Buffer, start: number, end: number): boolean {
  return (
    end - start >= 5 &&
    bytes[start] === 0x64 &&
    bytes[start + 1] === 0x61 &&
    bytes[start + 2] === 0x74 &&
    bytes[start + 3] === 0x61 &&
    bytes[start + 4] === 0x3a
  );
}

/**
 * Splits server-sent events as bytes, because a read can end in the middle of a character. An event
 * that is complete within one read is passed on without a copy.
 */
export class SseFramer implements Framer {
  stray: string | null = null;
  private readonly line = new ByteQueue('A line', LIMITS.frameBytes);
  private readonly data = new ByteQueue('An event', LIMITS.frameBytes);
  /** The body of a server that ignored `stream` and answered with plain JSON. */
  private body: ByteQueue | null = null;
  private hasBegun = false;
  private isAfterCr = false;
  private event = '';
  /** The event's last comment. Dynamo sends an error's message as one. */
  private comment = '';
  /** The event's only data line so far, as a range of the read buffer. */
  private held: Buffer | null = null;
  private heldStart = 0;
  private heldEnd = 0;

  constructor(private readonly sink: FrameSink) {}

  get isWhole(): boolean {
    return this.body !== null;
  }

  get isBetweenFrames(): boolean {
    const isHolding = this.line.length > 0 || this.data.length > 0 || this.event !== '';
    return !isHolding && !this.isAfterCr && this.body === null;
  }

  skipFrames(): void {
    this.hasBegun = true;
  }

  push(bytes: Buffer, from: number, end: number): void {
    let start = this.hasBegun ? from : this.begin(bytes, from, end);
    if (this.body !== null) {
      this.body.append(bytes, start, end);
      return;
    }

    if (this.isAfterCr && start < end && bytes[start] === LF) start++;
    for (let at = start; at < end; at++) {
      const byte = bytes[at] as number;
      if (byte > CR || (byte !== LF && byte !== CR)) continue;
      this.endLine(bytes, start, at);
      if (byte === CR && at + 1 < end && bytes[at + 1] === LF) at++;
      start = at + 1;
    }
    if (from < end) this.isAfterCr = bytes[end - 1] === CR;

    this.keepHeld();
    if (start < end) this.line.append(bytes, start, end);
  }

  end(): void {
    if (this.body !== null) {
      const body = this.body.take();
      this.sink.onFrame(body, 0, body.length, '');
      return;
    }
    // The standard drops an event without its blank line, but servers do end on `data: [DONE]`.
    if (this.line.length > 0) this.endLine(NEWLINE, 0, 0);
    this.dispatch();
  }

  /** Skips a byte-order mark and whitespace, and detects a plain JSON body. */
  private begin(bytes: Buffer, start: number, end: number): number {
    for (let at = start; at < end; at++) {
      const byte = bytes[at] as number;
      if (byte <= SPACE || BYTE_ORDER_MARK.includes(byte)) continue;
      this.hasBegun = true;
      if (byte === 0x7b || byte === 0x5b) this.body = new ByteQueue('A reply', LIMITS.bodyBytes);
      return at;
    }
    return end;
  }

  private endLine(bytes: Buffer, start: number, end: number): void {
    if (this.line.length === 0) {
      this.readLine(bytes, start, end);
      return;
    }
    this.line.append(bytes, start, end);
    const line = this.line.take();
    this.readLine(line, 0, line.length);
  }

  private readLine(bytes: Buffer, start: number, end: number): void {
    if (start === end) this.dispatch();
    else if (isDataLine(bytes, start, end)) this.addData(bytes, start + 5, end);
    else this.readOtherField(bytes, start, end);
  }

  private readOtherField(bytes: Buffer, start: number, end: number): void {
    const line = bytes.toString('utf8', start, Math.min(end, start + 8192));
    if (line.startsWith('event:')) {
      this.event = line.slice(6).trim();
    } else if (line.startsWith('error:')) {
      // Older llama.cpp reports errors in a field of its own, which the standard would drop.
      this.event = 'error';
      this.addData(bytes, start + 6, end);
    } else if (line.startsWith(':')) {
      this.comment = line.slice(1).trim();
    } else if (!/^(id\b|retry\b|data$|event$)/.test(line)) {
      this.stray ??= line;
    }
  }

  private addData(bytes: Buffer, from: number, end: number): void {
    const start = from < end && bytes[from] === SPACE ? from + 1 : from;
    if (this.held === null && this.data.length === 0) {
      this.held = bytes;
      this.heldStart = start;
      this.heldEnd = end;
      return;
    }
    this.keepHeld();
    this.data.append(NEWLINE, 0, 1);
    this.data.append(bytes, start, end);
  }

  private keepHeld(): void {
    if (this.held === null) return;
    this.data.append(this.held, this.heldStart, this.heldEnd);
    this.held = null;
  }

  private dispatch(): void {
    const { held, heldStart, heldEnd, event, comment } = this;
    this.held = null;
    this.event = '';
    this.comment = '';
    if (held !== null && heldEnd > heldStart) {
      this.sink.onFrame(held, heldStart, heldEnd, event);
    } else if (this.data.length > 0) {
      const data = this.data.take();
      this.sink.onFrame(data, 0, data.length, event);
    } else if (event === 'error') {
      // The standard drops an event without data, which would turn this failure into a success.
      const message = Buffer.from(comment);
      this.sink.onFrame(message, 0, message.length, event);
    }
  }
}
