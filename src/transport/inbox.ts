import { nowUs } from '../core/clock.js';
import { loopWatch } from './loop-watch.js';

const READ_BYTES = 64 * 1024;
const ARENA_BYTES = 8 * 1024 * 1024;
const MOST_READS = 32 * 1024;
/** Reads gather for this long, so that parsing does not cost a turn of the loop for each. */
const GATHER_MS = 4;
/** Parsing yields to arriving reads for this long at most. */
const PATIENCE_US = 25_000;
/** Sockets parsed between two polls: few enough that a read never waits long behind them. */
const SLICE = 24;
const NONE = -1;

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
  private count = 0;
  private parsed = 0;
  private countAtTurn = 0;
  private isTimerSet = false;
  private isTurnSet = false;

  /** Takes what was just read into `readBuffer`. An urgent read may end a request, freeing a slot. */
  accept(reader: Reader, length: number, isUrgent: boolean): void {
    const atUs = nowUs();
    const read = this.count++;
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
      this.urgent.push(reader);
      this.askForTurn();
    } else if (!this.isTimerSet) {
      this.isTimerSet = true;
      setTimeout(this.onGathered, GATHER_MS);
    }
  }

  /** Parses one socket's waiting reads now, as before its end or error is reported. */
  flush(reader: Reader): void {
    while (reader.firstRead !== NONE) {
      const read = reader.firstRead;
      reader.firstRead = this.nextReads[read] as number;
      reader.parse(
        this.arena,
        this.offsets[read] as number,
        this.offsets[read + 1] as number,
        this.stampsUs[read] as number,
        this.waitsUs[read] as number,
      );
    }
  }

  parseAll(): void {
    this.parseUpTo(this.count);
  }

  private parseUpTo(limit: number): void {
    while (this.parsed < limit) {
      const reader = this.readers[this.parsed] as Reader;
      this.readers[this.parsed++] = null;
      this.flush(reader);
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

  private isGathered = false;

  private readonly onGathered = (): void => {
    this.isGathered = true;
    this.askForTurn();
  };

  private readonly onTurn = (): void => {
    this.isTurnSet = false;
    const atUs = nowUs();
    loopWatch.turned(atUs);

    for (const reader of this.urgent) this.flush(reader);
    this.urgent.length = 0;
    if (!this.isGathered) {
      if (!this.isTimerSet) this.parseAll();
      return;
    }

    const isQuiet = this.count === this.countAtTurn;
    let limit = isQuiet ? Math.min(this.parsed + SLICE, this.count) : this.parsed;
    while (limit < this.count && atUs - (this.stampsUs[limit] as number) > PATIENCE_US) limit++;
    this.parseUpTo(limit);

    this.countAtTurn = this.count;
    if (this.count > 0) {
      this.askForTurn();
    } else {
      this.isGathered = false;
      this.isTimerSet = false;
    }
  };
}

/** One for each thread, shared by all its sockets. */
export const inbox = new Inbox();
