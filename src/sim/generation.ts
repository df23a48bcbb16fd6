import { nowUs } from '../core/clock.js';
import type { AccountEntry, RequestAccounting } from './accounting.js';
import type { CompletionRequest } from './completion-request.js';
import { LAST_CHUNK, type SimConnection } from './connection.js';
import type { Fault } from './faults.js';
import { HttpError } from './http-error.js';
import type { ReplicaMetrics } from './metrics.js';
import type { Prompt } from './prompt.js';
import type { SimRequest } from './replica.js';
import { eventChunk, type FinishReason, type ReplyFormat, usageJson } from './reply-format.js';
import type { ReplyScript } from './reply-script.js';

interface GenerationContext {
  readonly request: CompletionRequest;
  readonly faults: readonly Fault[];
  readonly script: ReplyScript | null;
  readonly reportsTimings: boolean;
  readonly format: ReplyFormat;
  readonly connection: SimConnection;
  readonly entry: AccountEntry;
  readonly accounting: RequestAccounting;
  readonly metrics: ReplicaMetrics;
}

const STREAM_END = eventChunk('[DONE]') + LAST_CHUNK;
const STREAM_ERROR = new HttpError(500, 'Simulated fault: the engine failed during generation.');
/** These faults end the reply halfway. */
const TRUNCATING_FAULTS: readonly Fault[] = ['stream-error', 'cut', 'hang', 'early-stop'];
const MULTI_TOKEN_COUNT = 4;

/** Turns the tokens of one request into bytes on its connection, faults included. */
export class Generation implements SimRequest {
  readonly prompt: Prompt;
  readonly outputTokens: number;
  readonly arrivalUs: number;
  private readonly tokensPerEvent: number;
  private readonly isBuffered: boolean;
  /** Bytes that go out with the next write. */
  private unsent: string;
  private generated = 0;
  private framed = 0;
  private generatedAtUs = 0;
  private startUs = 0;
  private firstTokenUs = 0;

  constructor(private readonly context: GenerationContext) {
    const { request, faults, entry, connection } = context;
    const isTruncated = faults.some((fault) => TRUNCATING_FAULTS.includes(fault));
    const whole = Math.min(request.maxTokens, context.script?.length ?? request.maxTokens);
    const tokens = isTruncated ? Math.ceil(whole / 2) : whole;
    this.prompt = request.prompt;
    this.outputTokens = faults.includes('empty') ? 1 : tokens;
    this.arrivalUs = entry.arrivalUs;
    this.tokensPerEvent = faults.includes('multi-token') ? MULTI_TOKEN_COUNT : 1;
    this.isBuffered = faults.includes('buffered');
    this.unsent = request.isStreamed ? connection.head(200, 'text/event-stream', null) : '';
  }

  /** Sends a stream's headers ahead of its first token. */
  sendHead(): void {
    if (this.unsent === '' || this.isBuffered) return;
    this.context.connection.write(this.unsent);
    this.unsent = '';
  }

  begin(startUs: number, cachedTokens: number): void {
    const { entry, metrics } = this.context;
    entry.inputTokens = this.prompt.tokens;
    entry.cachedTokens = cachedTokens;
    this.startUs = startUs;
    metrics.countStart(startUs - this.arrivalUs, this.prompt.tokens, cachedTokens);
  }

  emitToken(): void {
    const { request, metrics } = this.context;
    const atUs = nowUs();
    if (this.generated++ === 0) metrics.ttft.observe(atUs - this.arrivalUs);
    else metrics.tokenGap.observe(atUs - this.generatedAtUs);
    this.generatedAtUs = atUs;
    this.firstTokenUs ||= atUs;

    if (this.generated === this.outputTokens) {
      metrics.endToEnd.observe(atUs - this.arrivalUs);
      this.finish();
    } else if (request.isStreamed && this.generated - this.framed === this.tokensPerEvent) {
      this.sendEvent();
    }
  }

  private sendEvent(): void {
    const { format, connection, script } = this.context;
    let bytes: Buffer | string | undefined;
    if (this.framed > 0 && this.tokensPerEvent === 1 && !this.isBuffered && script === null) {
      bytes = format.wordEvents[this.prompt.replyWord(this.framed++)];
    }
    if (bytes === undefined) {
      this.unsent += this.frameTokens(null);
      if (this.isBuffered) return;
      bytes = this.unsent;
      this.unsent = '';
    }
    this.stampWrite();
    connection.write(bytes);
  }

  private frameTokens(reason: FinishReason | null): string {
    const { format } = this.context;
    const roleEvent = this.framed === 0 ? format.roleEvent : '';
    const text = this.textFrom(this.framed);
    this.framed = this.generated;
    return roleEvent + format.textEvent(text, reason);
  }

  private textFrom(first: number): string {
    const { script } = this.context;
    if (script === null) return this.prompt.replyText(first, this.generated);
    let text = '';
    for (let at = first; at < this.generated; at++) text += ` ${script.word(at)}`;
    return text;
  }

  /** The field that follows `usage`, with its comma. Empty unless it was asked for. */
  private timingsField(): string {
    if (!this.context.reportsTimings) return '';
    const metrics = {
      queue_time_ms: (this.startUs - this.arrivalUs) / 1000,
      time_to_first_token_ms: (this.firstTokenUs - this.startUs) / 1000,
    };
    return `,"metrics":${JSON.stringify(metrics)}`;
  }

  /** Call this before the write: the write may wake the client and deschedule this process. */
  private stampWrite(): void {
    const { entry } = this.context;
    entry.outputTokens = this.generated;
    if (this.generated === 0) return;
    entry.lastTokenUs = nowUs();
    entry.firstTokenUs ??= entry.lastTokenUs;
  }

  private finish(): void {
    const { request, faults, entry, accounting } = this.context;
    const [failure] = faults;
    if (failure === 'empty') this.generated = 0;
    if (failure === 'stream-error' || failure === 'cut' || failure === 'hang') {
      this.failMidReply(failure);
      // A hung request stays open until its client gives up.
      if (failure !== 'hang') accounting.close(entry, 'failed');
      return;
    }

    const reason =
      this.generated < request.maxTokens || failure === 'early-stop' ? 'stop' : 'length';
    const hasUsage = request.includesUsage && !faults.includes('no-usage');
    const usage = usageJson(this.prompt.tokens, this.generated, entry.cachedTokens);
    this.sendFinal(reason, hasUsage ? usage + this.timingsField() : null);
    accounting.close(entry, 'completed');
  }

  private sendFinal(reason: FinishReason, usage: string | null): void {
    const { request, format, connection } = this.context;
    if (request.isStreamed) {
      const events = this.frameTokens(reason) + (usage ? format.usageEvent(usage) : '');
      this.stampWrite();
      connection.end(this.unsent + events + STREAM_END);
    } else if (request.batchReply) {
      const share = reason === 'length' ? 1 : this.generated / 2;
      this.stampWrite();
      this.context.entry.outputTokens = 0;
      connection.send(200, 'application/json', request.batchReply(share, usage !== null));
    } else {
      const body = format.unstreamedBody(this.textFrom(0), reason, usage);
      this.stampWrite();
      connection.send(200, 'application/json', body);
    }
  }

  private failMidReply(failure: 'stream-error' | 'cut' | 'hang'): void {
    const { request, connection } = this.context;
    if (!request.isStreamed) {
      if (failure === 'stream-error') connection.sendJson(STREAM_ERROR.status, STREAM_ERROR.body);
      if (failure === 'cut') connection.cut('');
      return;
    }

    const events = this.unsent + this.frameTokens(null);
    this.stampWrite();
    if (failure === 'hang') connection.write(events);
    else if (failure === 'cut') connection.cut(events);
    else connection.end(events + eventChunk(JSON.stringify(STREAM_ERROR.body)) + STREAM_END);
  }
}
