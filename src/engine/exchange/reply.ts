import type { Backend, ReplySink } from '../../core/backend.js';
import { errorMessage } from '../../core/errors.js';
import { tryParseJson } from '../../core/json.js';
import { LIMITS } from '../../core/limits.js';
import type { Failure, ServerReport } from '../../core/record.js';
import type { Stamp } from '../../core/transport.js';
import type { Turn } from '../../core/turn.js';
import { errorBodyText, errorText } from '../../io/error-body.js';
import { counted } from '../../io/text.js';
import type { Framer, FrameSink } from '../../transport/framing/framer.js';
import { createFramer } from '../../transport/framing/framing.js';
import { ChoiceTracker } from './choice-tracker.js';
import type { EventTemplate } from './event-template.js';
import { describeError } from './failures.js';
import { commonReason, isFailureReason } from './finish-reasons.js';
import { ReplyText } from './reply-text.js';
import { ServerFigures } from './server-figures.js';
import { TemplateCache } from './template-cache.js';
import type { EventKind, TextKind } from './token-events.js';
import { TokenLog } from './token-log.js';

/** Far more than is displayed, so that truncation cannot split a secret before it is redacted. */
const SAMPLE_BYTES = 8192;
const MAX_CHOICES = 16_384;

function tooLarge(limit: number, unit: string): Failure {
  return { kind: 'too-large', message: `The reply exceeded ${limit} ${unit}` };
}

const TEXT_TOO_LONG = tooLarge(LIMITS.bodyBytes, 'characters');
const TOO_MANY_CHOICES = tooLarge(MAX_CHOICES, 'choices');
const TOO_MANY_EVENTS = tooLarge(LIMITS.eventsPerReply, 'events');

/** Decodes the timestamped body of a 2xx response into its parts, or a failure. */
export class Reply implements Required<ReplySink>, FrameSink {
  event = '';
  state: unknown;

  readonly tokens = new TokenLog();
  readonly choices = new ChoiceTracker();
  readonly figures = new ServerFigures();
  /** Null unless the text is kept. */
  readonly kept: ReplyText | null;
  items: number | null = null;
  failure: Failure | null = null;
  /** True after the end marker or a failure; later bytes are ignored. */
  isOver = false;
  /** Whether the response has a Content-Length, which a real stream cannot have. */
  hasLength = false;

  private readonly framer: Framer;
  /** A copy, since the body's end may complete a frame after the read. */
  private readonly stamp: Stamp = { atUs: 0, windowUs: 0, isExact: false, isKernel: false };
  /** The token event that the current frame has reported so far. */
  private pendingKind: EventKind | null = null;
  private pendingBytes = 0;
  private endsWithEvent = false;
  private isClosing = false;
  private isBetweenFrames = true;
  private hasUsage = false;
  private readonly cache: TemplateCache | null;
  /** The template that the latest event matched, which the next most likely matches too. */
  private template: EventTemplate | null = null;

  constructor(
    private readonly backend: Backend,
    readonly turn: Turn,
    keepsText: boolean,
  ) {
    this.kept = keepsText ? new ReplyText() : null;
    this.cache = TemplateCache.of(backend);
    this.framer = createFramer(backend.framing, this);
  }

  /** False when the reply arrived as one body, so that it has no TTFT. */
  get isStreamed(): boolean {
    const isOnePiece = this.hasLength && this.tokens.events <= 1 && this.backend.framing !== 'sse';
    return !isOnePiece && !this.framer.isWhole && this.backend.streams !== false;
  }

  /** The time of the latest read that matched no template, as in any non-streamed reply. */
  get atUs(): number {
    return this.stamp.atUs;
  }

  /** Whether the server has sent an end marker or a finish reason. */
  get isMarkedComplete(): boolean {
    return this.isOver || this.choices.areAllFinished;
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

    // Some servers write an error into the stream as bare JSON, without the `data:` of an event.
    const strayError = this.framer.stray && errorText(tryParseJson(this.framer.stray));
    if (strayError) return { kind: 'stream-error', message: strayError };

    const { generates, marksEnd } = this.backend;
    const hasBegun = this.tokens.events > 0 && (generates !== false || marksEnd);
    if (!hasBegun && !(generates === false && this.isOver)) return this.emptyFailure();
    if (this.isStreamed && marksEnd && !this.isMarkedComplete) {
      return { kind: 'truncated', message: 'The stream closed without its end marker' };
    }
    return null;
  }

  onFrame(bytes: Buffer, start: number, end: number, event: string): void {
    if (this.isOver) return;
    if (event === 'error') {
      const message = errorBodyText(bytes.toString('utf8', start, end));
      this.fail(message || 'The server sent an error event without a message');
      return;
    }

    this.event = event;
    this.choices.current = 0;
    this.endsWithEvent = false;
    try {
      this.backend.decode(bytes.subarray(start, end), this);
    } catch (error) {
      const sample = bytes.toString('utf8', start, Math.min(end, start + SAMPLE_BYTES));
      const reason = errorMessage(error);
      const message = reason.includes(sample) ? reason : `${reason}. The server sent: ${sample}`;
      const isTruncated = this.isClosing && this.isStreamed && this.tokens.events > 0;
      this.stop(
        isTruncated
          ? { kind: 'truncated', message: 'The stream closed in the middle of an event' }
          : { kind: 'bad-frame', message },
      );
    }
    this.flushEvent();
    const { tokens, figures } = this;
    if (tokens.events === 1 && this.endsWithEvent) figures.atFirstEvent = figures.output;
  }

  text(piece: string): void {
    this.takeText(piece, 'text');
  }

  aside(piece: string, kind?: 'reasoning'): void {
    this.takeText(piece, kind === 'reasoning' ? kind : 'aside');
  }

  toolCall(name: string): void {
    const text = String(name);
    this.countText(text, 'aside');
    if (this.kept?.startCall(text, this.choices.current) === false) this.stop(TEXT_TOO_LONG);
  }

  token(isMarker = false): void {
    if (!this.choices.isCurrentFinished) this.pendingKind ??= isMarker ? 'marker' : 'empty';
  }

  hiddenReasoning(): void {
    this.figures.hidesReasoning = true;
  }

  choice(index: number): void {
    this.flushEvent();
    this.selectChoice(index);
  }

  usage(
    input?: number | null,
    output?: number | null,
    cached?: number | null,
    reasoning?: number | null,
  ): void {
    this.hasUsage = true;
    this.figures.addUsage(input, output, cached, reasoning);
  }

  serverReport(report: ServerReport): void {
    this.hasUsage = true;
    this.figures.addReport(report);
  }

  finish(reason: string): void {
    const word = String(reason);
    if (isFailureReason(word)) {
      this.fail(`The server ended the reply with finish_reason "${word}".`);
      return;
    }
    this.choices.finish(commonReason(word));
  }

  end(): void {
    this.isOver = true;
  }

  results(count: number, sent: number, expected = sent): void {
    if (count === expected) {
      this.items = sent;
      this.end();
      return;
    }
    const message = `The reply holds ${counted(count, 'result')} and should hold ${expected}`;
    this.stop({ kind: 'wrong-count', message });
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
    const { kind, choice, finishReason, isEnd } = template.effect;
    this.cache?.countMatch();
    this.selectChoice(choice);
    const size = template.matchedBytes;
    if (kind !== null && (size > 0 || !this.choices.isCurrentFinished)) {
      if (this.kept !== null && size > 0) this.keepText(template.matchedText(bytes), kind);
      const { inline, events } = this.tokens;
      if (inline.isUndecided && kind === 'text')
        inline.add(template.matchedText(bytes), choice, events);
      const isAdded = this.addEvent(stamp, kind, size);
      if (isAdded && this.tokens.events === 1 && isLast && stamp.isExact)
        this.tokens.firstWindowUs = 0;
    }
    if (finishReason !== null) this.finish(finishReason);
    if (isEnd) this.isOver = true;
  }

  private parse(bytes: Buffer, start: number, end: number, stamp: Stamp): void {
    const { isBetweenFrames } = this;
    const { events } = this.tokens;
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
      events === 0 &&
      this.tokens.events === 1 &&
      this.endsWithEvent &&
      this.framer.isBetweenFrames !== false;
    if (stamp.isExact && endsWithFirstEvent) this.tokens.firstWindowUs = 0;

    const isWhole = isBetweenFrames && this.isBetweenFrames && this.failure === null;
    if (!isWhole || this.hasUsage || this.tokens.events > events + 1) return;
    this.template = this.cache?.learn(this.turn, bytes.subarray(start, end)) ?? this.template;
  }

  private stop(failure: Failure): void {
    this.failure ??= failure;
    this.isOver = true;
  }

  private takeText(piece: string, kind: TextKind): void {
    if (typeof piece !== 'string') return;
    this.countText(piece, kind);
    if (this.kept !== null) this.keepText(piece, kind);
    const { inline, events } = this.tokens;
    if (inline.isUndecided && kind === 'text') inline.add(piece, this.choices.current, events);
  }

  private countText(piece: string, kind: TextKind): void {
    if (piece === '') return;
    if (this.pendingBytes === 0 || kind !== 'reasoning') this.pendingKind = kind;
    this.pendingBytes += Buffer.byteLength(piece);
  }

  private keepText(piece: string, kind: EventKind): void {
    if (this.kept?.add(piece, kind, this.choices.current) === false) this.stop(TEXT_TOO_LONG);
  }

  private selectChoice(index: number): void {
    if (this.choices.select(index) && this.choices.count > MAX_CHOICES) this.stop(TOO_MANY_CHOICES);
  }

  private flushEvent(): void {
    if (this.pendingKind === null) return;
    this.endsWithEvent = this.addEvent(this.stamp, this.pendingKind, this.pendingBytes);
    this.pendingKind = null;
    this.pendingBytes = 0;
  }

  private addEvent(stamp: Stamp, kind: EventKind, bytes: number): boolean {
    const isAdded = this.tokens.add(stamp, kind, this.choices.current, bytes);
    if (this.tokens.events > LIMITS.eventsPerReply) this.stop(TOO_MANY_EVENTS);
    return isAdded;
  }

  private emptyFailure(): Failure {
    const { stray } = this.framer;
    if (stray !== null) {
      return {
        kind: 'bad-frame',
        message: `The reply is not an event stream. It contains: ${stray}`,
      };
    }
    const { finishReason } = this.choices;
    const { reasoning } = this.figures;
    const reason = finishReason === null ? '' : ` (finish reason: ${finishReason})`;
    const cause = reasoning ? `, after ${reasoning} reasoning tokens` : '';
    const message = `The server answered with success but no output${cause}${reason}`;
    return { kind: 'empty', message };
  }
}
