import { nowUs } from '../core/clock.js';
import { loopWatch } from './loop-watch.js';

const READ_BYTES = 64 * 1024;
const ARENA_BYTES = 12 * 1024 * 1024;
const MOST_READS = 48 * 1024;
/**
 * Reads gather for longer the more streams there are. Most of the cost of parsing is fetching a
 * stream's state from memory, and several of its events then share that.
 */
const GATHER_MS = { least: 2, perStream: 0.3, most: 500 };
/** Parsing begins early at this share of the arena, and stops yielding to bursts at the second. */
const FILLING = 0.25;
const CROWDED = 0.5;
/** Events parsed between two polls: few enough that a read never waits long behind them. */
const SLICE = 32;
/** This many reads in one turn are a batching server's step, which even an ending waits out. */
const BURST_READS = 16;
const URGENT_PATIENCE_US = 20_000;
const NONE = -1;
const PARSED = -2;

/** A socket's place in the inbox. */
export interface Reader {
  /** Its oldest and newest waiting reads. They belong to the inbox, and start as -1. */
  firstRead: number;
  lastRead: number;
  /** Parses bytes that are valid only during the call. */
  parse(bytes: Buffer, start: number, end: number, atUs: number, waitUs: number): void;
}

/**
 * Stamps first, parses later. A client's timing error is the time that bytes spend behind other
 * streams' parsing, so a read is only stamped and copied, and is parsed once the sockets are quiet.
 */
class Inbox {
  private readonly arena = Buffer.allocUnsafeSlow(ARENA_BYTES);
  /** Every socket reads into this: the front of the arena. */
  readonly readBuffer = this.arena.subarray(0, READ_BYTES);

  /** Read `n` lies between offsets `n` and `n + 1`. */
  private readonly offsets = new Int32Array(MOST_READS + 1).fill(READ_BYTES, 0, 1);
  private readonly nextReads = new Int32Array(MOST_READS);
  private readonly stampsUs = new Float64Array(MOST_READS);
  private readonly waitsUs = new Float64Array(MOST_READS);
  private readonly readers: (Reader | null)[] = [];
  private readonly urgent: Reader[] = [];
  /** How many replies are under way. Their readers keep it. */
  streams = 0;
  private count = 0;
  private urgentUs = 0;
  private parsed = 0;
  private readsSinceTurn = 0;
  private timer: NodeJS.Timeout | null = null;
  private isTurnSet = false;
  private isGathered = false;

  /** Takes what was just read into `readBuffer`. An urgent read may end a request, freeing a slot. */
  accept(reader: Reader, length: number, isUrgent: boolean): void {
    const atUs = nowUs();
    const read = this.count++;
    this.readsSinceTurn++;
    const start = this.offsets[read] as number;
    this.arena.copyWithin(start, 0, length);
    this.offsets[read + 1] = start + length;
    this.stampsUs[read] = atUs;
    this.waitsUs[read] = loopWatch.waitUs(atUs);
    this.nextReads[read] = NONE;
    this.readers[read] = reader;

    if (reader.firstRead === NONE) reader.firstRead = read;
    else this.nextReads[reader.lastRead] = read;
    reader.lastRead = read;

    if (this.count === MOST_READS || start + length + READ_BYTES > ARENA_BYTES) {
      this.parseAll();
    } else if (isUrgent) {
      if (this.urgent.push(reader) === 1) this.urgentUs = atUs;
      this.askForTurn();
    } else if (this.timer === null) {
      const { least, perStream, most } = GATHER_MS;
      const gatherMs = Math.round(Math.min(most, least + this.streams * perStream));
      this.timer = setTimeout(this.onGathered, gatherMs).unref();
    } else if (!this.isGathered && this.fullness > FILLING) {
      clearTimeout(this.timer);
      this.onGathered();
    }
  }

  private get fullness(): number {
    return Math.max(this.count / MOST_READS, (this.offsets[this.count] as number) / ARENA_BYTES);
  }

  /** Parses one socket's waiting reads now, as before its end or error is reported. */
  flush(reader: Reader): number {
    let reads = 0;
    for (; reader.firstRead !== NONE; reads++) {
      const read = reader.firstRead;
      reader.firstRead = this.nextReads[read] as number;
      this.nextReads[read] = PARSED;
      reader.parse(
        this.arena,
        this.offsets[read] as number,
        this.offsets[read + 1] as number,
        this.stampsUs[read] as number,
        this.waitsUs[read] as number,
      );
    }
    return reads;
  }

  parseAll(): void {
    this.parseOldest(Number.POSITIVE_INFINITY);
  }

  private parseOldest(reads: number): void {
    for (let left = reads; left > 0 && this.parsed < this.count; ) {
      const read = this.parsed++;
      const reader = this.readers[read] as Reader;
      this.readers[read] = null;
      if (this.nextReads[read] !== PARSED) left -= this.flush(reader);
    }
    if (this.parsed === this.count) {
      this.parsed = 0;
      this.count = 0;
    }
  }

  private askForTurn(): void {
    if (this.isTurnSet) return;
    this.isTurnSet = true;
    setImmediate(this.onTurn);
  }

  private readonly onGathered = (): void => {
    this.isGathered = true;
    this.askForTurn();
  };

  private readonly onTurn = (): void => {
    this.isTurnSet = false;
    const atUs = nowUs();
    loopWatch.turned(atUs);

    const reads = this.readsSinceTurn;
    this.readsSinceTurn = 0;
    if (
      reads >= BURST_READS &&
      this.urgent.length > 0 &&
      atUs - this.urgentUs < URGENT_PATIENCE_US
    ) {
      this.askForTurn();
      return;
    }

    for (const reader of this.urgent) this.flush(reader);
    this.urgent.length = 0;
    if (!this.isGathered) {
      if (this.timer === null) this.parseAll();
      return;
    }

    if (reads < BURST_READS) this.parseOldest(SLICE + 2 * reads);
    else if (this.fullness > CROWDED) this.parseOldest(3 * reads);
    if (this.count > 0) {
      this.askForTurn();
    } else {
      this.isGathered = false;
      this.timer = null;
    }
  };
}

/** One for each thread, shared by all its sockets. */
export const inbox = new Inbox();
