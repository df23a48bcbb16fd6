import type { Backend, ReplySink } from '../core/backend.js';
import { errorMessage } from '../core/errors.js';
import { LIMITS } from '../core/limits.js';
import type { Failure } from '../core/record.js';
import { bodyWords } from '../core/server-words.js';
import type { Turn } from '../core/turn.js';
import type { Framer, FrameSink } from '../transport/framer.js';
import { createFramer } from '../transport/framing.js';
import { EventShape, type TextKind } from './event-shape.js';
import { describeError } from './failures.js';

/** Far more than is shown, so that no secret is cut in two before it can be removed. */
const SAMPLE_BYTES = 8192;

const SHAPE_WORTH_EVENTS = 8;

/** Some servers send zeros before their real counts, or instead of any. */
function countOr(count: unknown, earlier: number | null, least: number): number | null {
  return Number.isSafeInteger(count) && (count as number) >= least ? (count as number) : earlier;
}

/** Turns the stamped bytes of one successful response into token times, counts and a judgement. */
export class Reply implements ReplySink, FrameSink {
  readonly turn: Turn;
  event = '';
  state: unknown;

  events = 0;
  reads = 0;
  /** The instants of the token events. Only the first `events` are set. */
  eventsUs: Float64Array;
  firstWaitUs = 0;
  inputTokens: number | null = null;
  outputTokens: number | null = null;
  cachedTokens: number | null = null;
  finishReason: string | null = null;
  /** Empty unless the text is kept. */
  replyText = '';
  asideText = '';
  failure: Failure | null = null;
  /** True once nothing more is wanted from the server. */
  isOver = false;
  /** Whether the response began by stating its length, which a stream cannot know. */
  hasLength = false;
  /** The stamp of the latest read. */
  atUs = 0;

  private readonly backend: Backend;
  private readonly framer: Framer;
  private readonly keepsText: boolean;
  private waitUs = 0;
  private hasText = false;
  private isClosing = false;
  private isBetweenFrames = false;
  private shape: EventShape | null = null;
  /** Each try at a shape costs a parse, so more are earned only by events that a shape served. */
  private shapeTries: number;
  private lastPiece = '';
  private lastKind: TextKind = 'text';

  constructor(backend: Backend, turn: Turn, keepsText: boolean) {
    this.backend = backend;
    this.turn = turn;
    this.keepsText = keepsText;
    this.shapeTries = backend.stateless && turn.outputTokens >= SHAPE_WORTH_EVENTS ? 3 : 0;
    this.framer = createFramer(backend.framing, this);
    this.eventsUs = new Float64Array(Math.max(1, Math.min(turn.outputTokens, 512)));
  }

  /** False when the reply came in one piece, so that it has no first token of its own. */
  get isStreamed(): boolean {
    const isOnePiece = this.hasLength && this.events <= 1 && this.backend.framing !== 'sse';
    return !isOnePiece && !this.framer.isWhole && this.backend.streams !== false;
  }

  /** Whether the server has said that the reply is whole. */
  get isMarkedWhole(): boolean {
    return this.isOver || this.finishReason !== null;
  }

  push(bytes: Buffer, start: number, end: number, atUs: number, waitUs: number): void {
    if (this.isOver) return;
    this.atUs = atUs;
    this.waitUs = waitUs;
    const { shape } = this;
    if (shape === null || !this.isBetweenFrames || !shape.matches(bytes, start, end)) {
      this.parse(bytes, start, end);
      return;
    }

    if (this.keepsText) this[shape.kind](shape.textOf(bytes, start, end));
    this.shapeTries += 1 / SHAPE_WORTH_EVENTS;
    this.addEvent();
  }

  /** The body has ended. Returns why the reply is a failure, or null. */
  judge(): Failure | null {
    this.isClosing = true;
    try {
      if (!this.isOver) this.framer.end();
    } catch (error) {
      this.stop(describeError(error));
    }
    if (this.failure !== null) return this.failure;

    if (this.backend.generates === false ? !this.isOver : this.events === 0) return this.empty();
    if (this.isStreamed && this.backend.marksEnd && !this.isMarkedWhole) {
      return { kind: 'truncated', message: 'The stream closed without its end marker' };
    }
    return null;
  }

  onFrame(bytes: Buffer, start: number, end: number, event: string): void {
    if (this.isOver) return;
    if (event === 'error') {
      this.fail(bodyWords(bytes.toString('utf8', start, end)));
      return;
    }

    this.event = event;
    this.hasText = false;
    try {
      this.backend.decode(bytes.subarray(start, end), this);
    } catch (error) {
      const sample = bytes.toString('utf8', start, Math.min(end, start + SAMPLE_BYTES));
      const words = errorMessage(error);
      const message = words.includes(sample) ? words : `${words}. The server sent: ${sample}`;
      const isCut = this.isClosing && this.isStreamed && this.events > 0;
      this.stop(
        isCut
          ? { kind: 'truncated', message: 'The stream closed in the middle of an event' }
          : { kind: 'bad-frame', message },
      );
    }
    if (this.hasText) this.addEvent();
  }

  text(piece: string): void {
    if (typeof piece !== 'string' || piece === '') return;
    this.hasText = true;
    this.lastPiece = piece;
    this.lastKind = 'text';
    if (this.keepsText) this.replyText = this.extended(this.replyText, piece);
  }

  aside(piece: string): void {
    if (typeof piece !== 'string' || piece === '') return;
    this.hasText = true;
    this.lastPiece = piece;
    this.lastKind = 'aside';
    if (this.keepsText) this.asideText = this.extended(this.asideText, piece);
  }

  usage(input?: number | null, output?: number | null, cached?: number | null): void {
    this.inputTokens = countOr(input, this.inputTokens, 1);
    this.outputTokens = countOr(output, this.outputTokens, 1);
    this.cachedTokens = countOr(cached, this.cachedTokens, 0);
  }

  finish(reason: string): void {
    this.finishReason = String(reason);
  }

  end(): void {
    this.isOver = true;
  }

  fail(message: string): void {
    this.stop({ kind: 'stream-error', message: String(message) });
  }

  private parse(bytes: Buffer, start: number, end: number): void {
    const { events, isBetweenFrames } = this;
    try {
      this.framer.push(bytes, start, end);
    } catch (error) {
      this.stop(describeError(error));
    }
    this.isBetweenFrames = this.framer.isBetweenFrames === true;

    // A first event often carries the role too, so a shape is taken from a later one.
    const isOneEvent = isBetweenFrames && events > 0 && this.events === events + 1;
    if (!isOneEvent || this.shapeTries < 1 || this.isMarkedWhole) return;
    this.shapeTries--;
    const event = bytes.subarray(start, end);
    this.shape =
      EventShape.learn(this.backend, this.turn, event, this.lastPiece, this.lastKind) ?? this.shape;
  }

  private stop(failure: Failure): void {
    this.failure ??= failure;
    this.isOver = true;
  }

  private extended(text: string, piece: string): string {
    if (text.length + piece.length <= LIMITS.bodyBytes) return text + piece;
    this.stop({ kind: 'too-large', message: `The text passed ${LIMITS.bodyBytes} characters` });
    return text;
  }

  private addEvent(): void {
    if (this.events === this.eventsUs.length) {
      const grown = new Float64Array(this.events * 2);
      grown.set(this.eventsUs);
      this.eventsUs = grown;
    }
    if (this.events === 0) this.firstWaitUs = this.waitUs;
    if (this.events === 0 || this.eventsUs[this.events - 1] !== this.atUs) this.reads++;
    this.eventsUs[this.events++] = this.atUs;

    if (this.events > LIMITS.eventsPerReply) {
      this.stop({ kind: 'too-large', message: `The reply passed ${LIMITS.eventsPerReply} events` });
    }
  }

  private empty(): Failure {
    const { stray } = this.framer;
    if (stray !== null) {
      return { kind: 'bad-frame', message: `The reply is not an event stream. It has: ${stray}` };
    }
    const reason = this.finishReason === null ? '' : ` (finish reason: ${this.finishReason})`;
    return { kind: 'empty', message: `The server answered with success but no output${reason}` };
  }
}
