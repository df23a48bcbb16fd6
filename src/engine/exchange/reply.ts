import type { Backend, ReplySink } from '../../core/backend.js';
import { errorMessage } from '../../core/errors.js';
import { LIMITS } from '../../core/limits.js';
import type { Failure } from '../../core/record.js';
import type { Stamp } from '../../core/transport.js';
import type { Turn } from '../../core/turn.js';
import { errorBodyText } from '../../io/error-body.js';
import type { Framer, FrameSink } from '../../transport/framing/framer.js';
import { createFramer } from '../../transport/framing/framing.js';
import type { EventTemplate } from './event-template.js';
import { EventTimes } from './event-times.js';
import { describeError } from './failures.js';
import { TemplateCache } from './template-cache.js';

/** Far more than is displayed, so that truncation cannot split a secret before it is redacted. */
const SAMPLE_BYTES = 8192;

/** Some servers send zeros before their real counts, or instead of any. */
function countOr(count: unknown, earlier: number | null, minimum: number): number | null {
  return Number.isSafeInteger(count) && (count as number) >= minimum ? (count as number) : earlier;
}

/** Decodes the timestamped body of a 2xx response into token times, counts and any failure. */
export class Reply implements ReplySink, FrameSink {
  event = '';
  state: unknown;

  events = 0;
  readonly times = new EventTimes();
  /** How much earlier than its recorded time the first token event can have arrived. */
  firstWindowUs = 0;
  inputTokens: number | null = null;
  outputTokens: number | null = null;
  cachedTokens: number | null = null;
  finishReason: string | null = null;
  /** Empty unless the text is kept. */
  replyText = '';
  asideText = '';
  failure: Failure | null = null;
  /** True after the end marker or a failure; later bytes are ignored. */
  isOver = false;
  /** Whether the response has a Content-Length, which a real stream cannot have. */
  hasLength = false;

  private readonly framer: Framer;
  /** A copy, since the body's end may complete a frame after the read. */
  private readonly stamp: Stamp = { atUs: 0, windowUs: 0, isExact: false, isKernel: false };
  private hasText = false;
  private isClosing = false;
  private isBetweenFrames = true;
  private hasUsage = false;
  private readonly cache: TemplateCache | null;
  /** The template that the latest event matched, which the next most likely matches too. */
  private template: EventTemplate | null = null;

  constructor(
    private readonly backend: Backend,
    readonly turn: Turn,
    private readonly keepsText: boolean,
  ) {
    this.cache = TemplateCache.of(backend);
    this.framer = createFramer(backend.framing, this);
  }

  /** False when the reply arrived as one body, so that it has no TTFT. */
  get isStreamed(): boolean {
    const isOnePiece = this.hasLength && this.events <= 1 && this.backend.framing !== 'sse';
    return !isOnePiece && !this.framer.isWhole && this.backend.streams !== false;
  }

  /** The time of the latest read that matched no template, as in any non-streamed reply. */
  get atUs(): number {
    return this.stamp.atUs;
  }

  /** Whether the server has sent an end marker or a finish reason. */
  get isMarkedComplete(): boolean {
    return this.isOver || this.finishReason !== null;
  }

  push(bytes: Buffer, start: number, end: number, stamp: Stamp): void {
    let at = start;
    while (at < end && !this.isOver) {
      const after = this.isBetweenFrames ? this.match(bytes, at, end) : -1;
      if (after === -1) {
        this.parse(bytes, at, end, stamp);
        return;
      }
      this.applyTemplate(bytes, stamp, after === end);
      at = after;
    }
  }

  /** The body has ended. Returns why the reply is a failure, or null. */
  finalize(): Failure | null {
    this.isClosing = true;
    try {
      if (!this.isOver) this.framer.end();
    } catch (error) {
      this.stop(describeError(error));
    }
    if (this.failure !== null) return this.failure;

    if (this.backend.generates === false ? !this.isOver : this.events === 0)
      return this.emptyFailure();
    if (this.isStreamed && this.backend.marksEnd && !this.isMarkedComplete) {
      return { kind: 'truncated', message: 'The stream closed without its end marker' };
    }
    return null;
  }

  onFrame(bytes: Buffer, start: number, end: number, event: string): void {
    if (this.isOver) return;
    if (event === 'error') {
      this.fail(errorBodyText(bytes.toString('utf8', start, end)));
      return;
    }

    this.event = event;
    this.hasText = false;
    try {
      this.backend.decode(bytes.subarray(start, end), this);
    } catch (error) {
      const sample = bytes.toString('utf8', start, Math.min(end, start + SAMPLE_BYTES));
      const reason = errorMessage(error);
      const message = reason.includes(sample) ? reason : `${reason}. The server sent: ${sample}`;
      const isTruncated = this.isClosing && this.isStreamed && this.events > 0;
      this.stop(
        isTruncated
          ? { kind: 'truncated', message: 'The stream closed in the middle of an event' }
          : { kind: 'bad-frame', message },
      );
    }
    if (this.hasText) this.addEvent(this.stamp);
  }

  text(piece: string): void {
    if (typeof piece !== 'string' || piece === '') return;
    this.hasText = true;
    if (this.keepsText) this.replyText = this.appendText(this.replyText, piece);
  }

  aside(piece: string): void {
    if (typeof piece !== 'string' || piece === '') return;
    this.hasText = true;
    if (this.keepsText) this.asideText = this.appendText(this.asideText, piece);
  }

  usage(input?: number | null, output?: number | null, cached?: number | null): void {
    this.hasUsage = true;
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

  /** Sets `template` to the one that matches and returns the offset after the event, or -1. */
  private match(bytes: Buffer, start: number, end: number): number {
    const after = this.template?.match(bytes, start, end) ?? -1;
    if (after !== -1 || this.cache === null) return after;

    for (const template of this.cache.templates) {
      const found = template === this.template ? -1 : template.match(bytes, start, end);
      if (found === -1) continue;
      this.template = template;
      this.framer.skipFrames?.();
      return found;
    }
    return -1;
  }

  private applyTemplate(bytes: Buffer, stamp: Stamp, isLast: boolean): void {
    const template = this.template as EventTemplate;
    const { textKind, finishReason, isEnd } = template.effect;
    this.cache?.countMatch();
    if (textKind !== null) {
      if (this.keepsText) this[textKind](template.matchedText(bytes));
      this.addEvent(stamp);
      if (this.events === 1 && isLast && stamp.isExact) this.firstWindowUs = 0;
    }
    if (finishReason !== null) this.finishReason = finishReason;
    if (isEnd) this.isOver = true;
  }

  private parse(bytes: Buffer, start: number, end: number, stamp: Stamp): void {
    const { events, isBetweenFrames } = this;
    this.hasUsage = false;
    this.stamp.atUs = stamp.atUs;
    this.stamp.windowUs = stamp.windowUs;
    try {
      this.framer.push(bytes, start, end);
    } catch (error) {
      this.stop(describeError(error));
    }
    this.isBetweenFrames = this.framer.isBetweenFrames === true;
    const endsWithFirstEvent =
      events === 0 && this.events === 1 && this.hasText && this.framer.isBetweenFrames !== false;
    if (stamp.isExact && endsWithFirstEvent) this.firstWindowUs = 0;

    const isWhole = isBetweenFrames && this.isBetweenFrames && this.failure === null;
    if (!isWhole || this.hasUsage || this.events > events + 1) return;
    this.template = this.cache?.learn(this.turn, bytes.subarray(start, end)) ?? this.template;
  }

  private stop(failure: Failure): void {
    this.failure ??= failure;
    this.isOver = true;
  }

  private appendText(text: string, piece: string): string {
    if (text.length + piece.length <= LIMITS.bodyBytes) return text + piece;
    this.stop({ kind: 'too-large', message: `The text exceeded ${LIMITS.bodyBytes} characters` });
    return text;
  }

  private addEvent(stamp: Stamp): void {
    if (this.events++ === 0) this.firstWindowUs = stamp.windowUs;
    this.times.add(stamp);

    if (this.events > LIMITS.eventsPerReply) {
      this.stop({
        kind: 'too-large',
        message: `The reply exceeded ${LIMITS.eventsPerReply} events`,
      });
    }
  }

  private emptyFailure(): Failure {
    const { stray } = this.framer;
    if (stray !== null) {
      return {
        kind: 'bad-frame',
        message: `The reply is not an event stream. It contains: ${stray}`,
      };
    }
    const reason = this.finishReason === null ? '' : ` (finish reason: ${this.finishReason})`;
    return { kind: 'empty', message: `The server answered with success but no output${reason}` };
  }
}
