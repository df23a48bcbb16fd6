/** Splits a stream into rows without parsing it, since a large file does not fit in one string. */
import { MAX_ROW_BYTES, rowTooLarge } from './table.js';

const LF = 0x0a;
const CR = 0x0d;
const SPACE = 0x20;
const QUOTE = 0x22;
const COMMA = 0x2c;
const BACKSLASH = 0x5c;
const OPEN_LIST = 0x5b;
const CLOSE_LIST = 0x5d;
const OPEN_OBJECT = 0x7b;
const CLOSE_OBJECT = 0x7d;

export interface RowBytes {
  readonly bytes: Buffer;
  /** From the start of the stream. */
  readonly offset: number;
  readonly line: number;
}

export interface Splitter {
  push(chunk: Buffer): RowBytes[];
  /** What is left at the end of the stream. */
  end(): RowBytes[];
}

/** The row being accumulated, which may span chunks. */
class OpenRow {
  private parts: Buffer[] = [];
  private bytes = 0;
  private offset = 0;
  private line = 1;

  constructor(private readonly path: string) {}

  begin(offset: number, line: number): void {
    this.offset = offset;
    this.line = line;
  }

  add(part: Buffer): void {
    this.parts.push(part);
    this.bytes += part.length;
    if (this.bytes > MAX_ROW_BYTES) throw rowTooLarge(this.path, this.line);
  }

  take(last: Buffer = Buffer.alloc(0)): RowBytes {
    this.add(last);
    const bytes = this.parts.length === 1 ? last : Buffer.concat(this.parts);
    this.parts = [];
    this.bytes = 0;
    return { bytes, offset: this.offset, line: this.line };
  }
}

/** Emits each line. A CR before the LF is kept. */
export class LineSplitter implements Splitter {
  private readonly row: OpenRow;
  private readonly ending: number;
  private offset = 0;
  private line = 1;

  /** `sample` shows whether lines end in a bare CR, as on old Macs. */
  constructor(path: string, sample: Buffer) {
    this.row = new OpenRow(path);
    this.ending = !sample.includes(LF) && sample.subarray(0, -2).includes(CR) ? CR : LF;
  }

  push(chunk: Buffer): RowBytes[] {
    const rows: RowBytes[] = [];
    let start = 0;
    for (
      let end = chunk.indexOf(this.ending);
      end !== -1;
      end = chunk.indexOf(this.ending, start)
    ) {
      rows.push(this.row.take(chunk.subarray(start, end)));
      start = end + 1;
      this.row.begin(this.offset + start, ++this.line);
    }
    this.row.add(chunk.subarray(start));
    this.offset += chunk.length;
    return rows;
  }

  end(): RowBytes[] {
    return [this.row.take()];
  }
}

/** Emits each item of a JSON list, or each of a series of JSON values. */
export class ValueSplitter implements Splitter {
  private readonly row: OpenRow;
  private offset = 0;
  private line = 1;
  private isInList = false;
  private isInRow = false;
  private isInString = false;
  private isEscaped = false;
  /** Brackets that are open within the row. */
  private depth = 0;

  constructor(path: string) {
    this.row = new OpenRow(path);
  }

  /** Whether the stream stopped before its list was closed. */
  get isTruncated(): boolean {
    return this.isInList;
  }

  push(chunk: Buffer): RowBytes[] {
    const rows: RowBytes[] = [];
    let at = 0;
    while (at < chunk.length) {
      if (!this.isInRow) at = this.skipToRow(chunk, at);
      if (!this.isInRow) break;
      const start = at;
      at = this.skipRow(chunk, at);
      if (this.isInRow) this.row.add(chunk.subarray(start));
      else rows.push(this.row.take(chunk.subarray(start, at)));
    }
    this.offset += chunk.length;
    return rows;
  }

  end(): RowBytes[] {
    return this.isInRow ? [this.row.take()] : [];
  }

  private skipToRow(chunk: Buffer, from: number): number {
    for (let at = from; at < chunk.length; at++) {
      const byte = chunk[at] ?? 0;
      if (byte === LF) this.line++;
      if (byte <= SPACE || byte === COMMA) continue;
      if (byte === (this.isInList ? CLOSE_LIST : OPEN_LIST)) {
        this.isInList = !this.isInList;
        continue;
      }
      this.isInRow = true;
      this.row.begin(this.offset + at, this.line);
      return at;
    }
    return chunk.length;
  }

  private skipRow(chunk: Buffer, from: number): number {
    let at = from;
    while (at < chunk.length && this.isInRow) {
      if (this.isInString) {
        at = this.skipString(chunk, at);
        this.isInRow = this.isInString || this.depth > 0;
        continue;
      }
      const byte = chunk[at];
      if (this.depth === 0 && (byte === COMMA || byte === LF || this.closesList(byte))) {
        // A bare word or number ends before the delimiter that follows it.
        this.isInRow = false;
        break;
      }
      at++;
      if (byte === LF) this.line++;
      else if (byte === QUOTE) this.isInString = true;
      else if (byte === OPEN_OBJECT || byte === OPEN_LIST) this.depth++;
      else if ((byte === CLOSE_OBJECT || byte === CLOSE_LIST) && this.depth > 0) {
        this.isInRow = --this.depth > 0;
      }
    }
    return at;
  }

  private closesList(byte: number | undefined): boolean {
    return this.isInList && byte === CLOSE_LIST;
  }

  /** Jumps from quote to quote: nearly all of a dataset's bytes are inside strings. */
  private skipString(chunk: Buffer, from: number): number {
    const floor = this.isEscaped ? from + 1 : from;
    for (let at = floor; ; ) {
      const quote = chunk.indexOf(QUOTE, at);
      const end = quote === -1 ? chunk.length : quote;
      let before = end;
      while (before > floor && chunk[before - 1] === BACKSLASH) before--;
      const isEscaped = (end - before) % 2 === 1;
      this.isEscaped = quote === -1 && isEscaped;
      if (quote === -1) return end;
      at = quote + 1;
      if (isEscaped) continue;
      this.isInString = false;
      return at;
    }
  }
}
