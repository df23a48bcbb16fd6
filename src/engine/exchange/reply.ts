import type { Backend, ReplySink } from '../../core/backend.js';
import { errorMessage } from '../../core/errors.js';
import { tryParseJson } from '../../core/json.js';
import { LIMITS } from '../../core/limits.js';
import type { Failure, TpotBasis } from '../../core/record.js';
import { callId, MAX_CALLS } from '../../core/tools.js';
import type { Stamp } from '../../core/transport.js';
import type { Message, Turn } from '../../core/turn.js';
import { errorBodyText, errorText } from '../../io/error-body.js';
import { counted } from '../../io/text.js';
import type { Framer, FrameSink } from '../../transport/framing/framer.js';
import { createFramer } from '../../transport/framing/framing.js';
import type { EventTemplate } from './event-template.js';
import { EventTimes } from './event-times.js';
import { describeError } from './failures.js';
import { commonReason, isFailureReason } from './finish-reasons.js';
import { TemplateCache } from './template-cache.js';
import {
  type EventKind,
  type EventRun,
  eventsIn,
  findTokenRuns,
  isAnswer,
  type TextKind,
} from './token-events.js';
import { findTpotBasis, type ServerCounts, streamedTokens } from './tpot-basis.js';

/** Far more than is displayed, so that truncation cannot split a secret before it is redacted. */
const SAMPLE_BYTES = 8192;
const MAX_CHOICES = 16_384;

/** Some servers send zeros before their real counts, or instead of any. */
function countOr(count: unknown, earlier: number | null, minimum: number): number | null {
  return Number.isSafeInteger(count) && (count as number) >= minimum ? (count as number) : earlier;
}

/** Decodes the timestamped body of a 2xx response into token times, counts and any failure. */
export class Reply implements Required<ReplySink>, FrameSink {
  event = '';
  state: unknown;

  /** Until `settleEvents`, these include events without text that may prove not to be tokens. */
  events = 0;
  times = new EventTimes();
  /** How much earlier than its recorded time the first token event can have arrived. */
  firstWindowUs = 0;
  /** The time of the answer's first event, after any reasoning. Set by `settleEvents`. */
  answerUs: number | null = null;
  inputTokens: number | null = null;
  outputTokens: number | null = null;
  cachedTokens: number | null = null;
  reasoningTokens: number | null = null;
  finishReason: string | null = null;
  items: number | null = null;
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
  /** The token event that the current frame has reported so far. */
  private pendingKind: EventKind | null = null;
  private pendingBytes = 0;
  private endsWithEvent = false;
  private readonly runs: EventRun[] = [];
  private run: EventRun | null = null;
  private leadingEmpty = 0;
  private tokensAtFirstEvent: number | null = null;
  private hidesReasoning = false;
  /** The first choice's tool calls. Null without any, and unless the text is kept. */
  private calls: { readonly name: string; arguments: string }[] | null = null;
  private currentChoice = 0;
  /** Whether each choice has finished. Null while choice 0 is the only one. */
  private finishedChoices: Map<number, boolean> | null = null;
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
    if (this.isOver || this.finishReason === null) return this.isOver;
    return this.finishedChoices === null || ![...this.finishedChoices.values()].includes(false);
  }

  get choices(): number {
    return this.finishedChoices?.size ?? 1;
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
    const hasBegun = this.events > 0 && (generates !== false || marksEnd);
    if (!hasBegun && !(generates === false && this.isOver)) return this.emptyFailure();
    if (this.isStreamed && marksEnd && !this.isMarkedComplete) {
      return { kind: 'truncated', message: 'The stream closed without its end marker' };
    }
    return null;
  }

  /** Drops the events that were not tokens, and gives what TPOT is taken from. Call it once. */
  settleEvents(): TpotBasis | null {
    const counts: ServerCounts = {
      output: this.outputTokens,
      reasoning: this.reasoningTokens,
      atFirstEvent: this.tokensAtFirstEvent,
      hidesReasoning: this.hidesReasoning,
    };
    const found = findTokenRuns(this.runs, this.leadingEmpty, streamedTokens(this.runs, counts));
    const basis = findTpotBasis(found, this.times.atUs, counts);
    this.answerUs = this.times.atUs[this.runs.find(isAnswer)?.start ?? -1] ?? null;

    const events = eventsIn(found.runs);
    const hasChoices = this.choices > 1;
    if (events < this.events || hasChoices) this.times = this.times.select(found.runs, hasChoices);
    this.events = events;
    return basis;
  }

  /** The first choice, for a conversation's history. Empty unless the text is kept. */
  message(): Message {
    const message = { role: 'assistant', content: this.replyText };
    if (this.calls === null) return message;
    const toolCalls = this.calls.map(({ name, arguments: args }, at) => ({
      id: callId(at),
      name,
      arguments: args || '{}',
    }));
    return { ...message, toolCalls };
  }

  onFrame(bytes: Buffer, start: number, end: number, event: string): void {
    if (this.isOver) return;
    if (event === 'error') {
      const message = errorBodyText(bytes.toString('utf8', start, end));
      this.fail(message || 'The server sent an error event without a message');
      return;
    }

    this.event = event;
    this.currentChoice = 0;
    this.endsWithEvent = false;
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
    this.flushEvent();
    if (this.events === 1 && this.endsWithEvent) this.tokensAtFirstEvent = this.outputTokens;
  }

  text(piece: string): void {
    this.takeText(piece, 'text');
  }

  aside(piece: string, kind?: 'reasoning'): void {
    this.takeText(piece, kind === 'reasoning' ? kind : 'aside');
  }

  toolCall(name: string): void {
    this.takeText(name, 'aside', false);
    if (!this.keepsText || this.currentChoice !== 0) return;
    this.calls ??= [];
    if (this.calls.length < MAX_CALLS) this.calls.push({ name: String(name), arguments: '' });
  }

  token(isMarker = false): void {
    if (!this.isChoiceFinished()) this.pendingKind ??= isMarker ? 'marker' : 'empty';
  }

  hiddenReasoning(): void {
    this.hidesReasoning = true;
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
    this.inputTokens = countOr(input, this.inputTokens, 1);
    this.outputTokens = countOr(output, this.outputTokens, 1);
    this.cachedTokens = countOr(cached, this.cachedTokens, 0);
    this.reasoningTokens = countOr(reasoning, this.reasoningTokens, 0);
  }

  finish(reason: string): void {
    const word = String(reason);
    if (isFailureReason(word)) {
      this.fail(`The server ended the reply with finish_reason "${word}".`);
      return;
    }
    this.finishReason = commonReason(word);
    this.finishedChoices?.set(this.currentChoice, true);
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
    if (kind !== null && (size > 0 || !this.isChoiceFinished())) {
      if (this.keepsText && size > 0) this.keepText(template.matchedText(bytes), kind);
      const isAdded = this.addEvent(stamp, kind, size);
      if (isAdded && this.events === 1 && isLast && stamp.isExact) this.firstWindowUs = 0;
    }
    if (finishReason !== null) this.finish(finishReason);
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
      events === 0 &&
      this.events === 1 &&
      this.endsWithEvent &&
      this.framer.isBetweenFrames !== false;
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

  private takeText(piece: string, kind: TextKind, mayBeArguments = true): void {
    if (typeof piece !== 'string' || piece === '') return;
    if (this.pendingBytes === 0 || kind !== 'reasoning') this.pendingKind = kind;
    this.pendingBytes += Buffer.byteLength(piece);
    if (this.keepsText) this.keepText(piece, kind, mayBeArguments);
  }

  /** A conversation continues from the first choice. */
  private keepText(piece: string, kind: EventKind, mayBeArguments = true): void {
    const isReply = kind === 'text' && this.currentChoice === 0;
    if (isReply) this.replyText = this.appendText(this.replyText, piece);
    else this.asideText = this.appendText(this.asideText, piece);

    const isArguments = kind === 'aside' && mayBeArguments && this.currentChoice === 0;
    const call = isArguments ? this.calls?.at(-1) : undefined;
    if (call !== undefined) call.arguments = this.appendText(call.arguments, piece);
  }

  private selectChoice(index: number): void {
    this.currentChoice = index;
    if (index === 0 || this.finishedChoices?.has(index)) return;
    this.finishedChoices ??= new Map([[0, this.finishReason !== null]]);
    this.finishedChoices.set(index, false);
    if (this.choices > MAX_CHOICES) {
      this.stop({ kind: 'too-large', message: `The reply exceeded ${MAX_CHOICES} choices` });
    }
  }

  private isChoiceFinished(): boolean {
    return this.finishedChoices?.get(this.currentChoice) ?? this.finishReason !== null;
  }

  private flushEvent(): void {
    if (this.pendingKind === null) return;
    this.endsWithEvent = this.addEvent(this.stamp, this.pendingKind, this.pendingBytes);
    this.pendingKind = null;
    this.pendingBytes = 0;
  }

  /** Returns false for an event without text that comes before any text. */
  private addEvent(stamp: Stamp, kind: EventKind, bytes: number): boolean {
    const { currentChoice: choice } = this;
    let { run } = this;
    if (run === null || run.kind !== kind || run.choice !== choice) {
      if (run === null && bytes === 0) {
        if (kind === 'empty') this.leadingEmpty++;
        return false;
      }
      run = { kind, choice, start: this.events, events: 0, bytes: 0, firstBytes: bytes };
      this.runs.push(run);
      this.run = run;
    }
    run.events++;
    run.bytes += bytes;

    if (this.events++ === 0) this.firstWindowUs = stamp.windowUs;
    this.times.add(stamp);
    if (this.events > LIMITS.eventsPerReply) {
      const message = `The reply exceeded ${LIMITS.eventsPerReply} events`;
      this.stop({ kind: 'too-large', message });
    }
    return true;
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
    const cause = this.reasoningTokens ? `, after ${this.reasoningTokens} reasoning tokens` : '';
    const message = `The server answered with success but no output${cause}${reason}`;
    return { kind: 'empty', message };
  }
}
