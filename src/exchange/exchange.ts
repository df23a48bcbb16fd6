import { nowUs } from '../core/clock.js';
import { LIMITS } from '../core/limits.js';
import type { Failure, Observation, Outcome } from '../core/record.js';
import { bodyWords } from '../core/server-words.js';
import { formatMs, printable } from '../core/text.js';
import type { OutgoingRequest, Receiver, ResponseHeaders, Transport } from '../core/transport.js';
import { describeError } from './failures.js';
import type { Reply } from './reply.js';

/** How long a body may go on after its end marker. Hanging up there would cost the connection. */
const LINGER_MS = 250;

export interface ExchangeSettings {
  readonly timeoutMs: number;
  readonly redact: (text: string) => string;
}

/** Performs and times one request. Every back end, and preflight, goes through here. */
export class Exchange implements Receiver {
  abandoned = false;
  private readonly reply: Reply;
  private readonly settings: ExchangeSettings;
  private readonly onSettled: (observation: Observation) => void;
  private timer: NodeJS.Timeout | undefined;
  private abort: (() => void) | null = null;
  private sentUs: number | null = null;
  private connectUs = 0;
  private status: number | null = null;
  /** The body of a response that is not a success. */
  private refusal: { pieces: Buffer[]; size: number; hint: string } | null = null;
  private isLingering = false;

  /** `onSettled` is called exactly once, whatever happens. */
  constructor(reply: Reply, settings: ExchangeSettings, onSettled: (seen: Observation) => void) {
    this.reply = reply;
    this.settings = settings;
    this.onSettled = onSettled;
  }

  start(transport: Transport, request: OutgoingRequest, receiver: Receiver = this): void {
    this.timer = setTimeout(() => this.onDeadline(), this.settings.timeoutMs);
    try {
      transport.send(request, receiver);
    } catch (error) {
      this.onError(error);
    }
  }

  cancel(): void {
    if (this.reply.isOver) this.hangUp(this.verdict());
    else this.hangUp(null, 'cancelled');
  }

  onSent(atUs: number, connectUs: number, abort: () => void): void {
    this.sentUs = atUs;
    this.connectUs = connectUs;
    this.abort = abort;
  }

  onHead(status: number, headers: ResponseHeaders): void {
    this.status = status;
    this.reply.hasLength = headers['content-length'] !== undefined;
    const encoding = headers['content-encoding'];
    if (status >= 300) {
      const hint = headers.location === undefined ? '' : `Redirected to ${headers.location} `;
      this.refusal = { pieces: [], size: 0, hint };
    } else if (encoding !== undefined && encoding !== 'identity') {
      const message = `The reply is compressed (${encoding}), which hides when its tokens came`;
      this.hangUp({ kind: 'bad-frame', message });
    }
  }

  onData(bytes: Buffer, start: number, end: number, atUs: number, waitUs: number): void {
    if (this.abandoned) return;
    if (this.refusal !== null) {
      this.refusal.pieces.push(Buffer.from(bytes.subarray(start, end)));
      this.refusal.size += end - start;
      if (this.refusal.size >= LIMITS.errorBodyBytes) this.hangUp(this.verdict());
      return;
    }

    this.reply.push(bytes, start, end, atUs, waitUs);
    if (this.reply.isOver && !this.isLingering) this.linger();
  }

  onEnd(atUs: number): void {
    if (!this.abandoned) this.settle(this.verdict(), atUs);
  }

  onError(error: unknown): void {
    if (this.abandoned) return;
    const failure = describeError(error);
    const isReset = failure.kind === 'connection-reset';

    if (this.refusal !== null || this.reply.isOver || (isReset && this.reply.isMarkedWhole)) {
      this.settle(this.verdict(), nowUs());
    } else if (isReset && this.status !== null) {
      const message = `The connection broke before the reply ended: ${failure.message}`;
      this.settle({ kind: 'truncated', message }, nowUs());
    } else {
      this.settle(failure, nowUs());
    }
  }

  private linger(): void {
    this.isLingering = true;
    clearTimeout(this.timer);
    const isFlood = this.reply.failure?.kind === 'too-large';
    this.timer = setTimeout(() => this.hangUp(this.verdict()), isFlood ? 0 : LINGER_MS);
  }

  private onDeadline(): void {
    if (this.refusal !== null) {
      this.hangUp(this.verdict());
      return;
    }
    let stage = 'the stream did not end';
    if (this.sentUs === null) stage = 'no connection opened';
    else if (this.status === null) stage = 'no answer came';
    else if (this.reply.events === 0) stage = 'no token came';
    const limit = formatMs(this.settings.timeoutMs);
    this.hangUp({ kind: 'timeout', message: `Within the --timeout of ${limit}, ${stage}` });
  }

  private verdict(): Failure | null {
    if (this.refusal === null) return this.reply.judge();
    const words = this.refusal.hint + bodyWords(Buffer.concat(this.refusal.pieces).toString());
    return { kind: `http-${this.status}`, message: words.trim() || 'The reply had no body' };
  }

  /** The connection is closed before the slot is freed, so the server never sees one too many. */
  private hangUp(failure: Failure | null, outcome?: Outcome): void {
    if (this.abandoned) return;
    this.abandoned = true;
    this.abort?.();
    this.settle(failure, nowUs(), outcome);
  }

  /** A token cannot have waited since before its request was sent. */
  private firstWaitUs(): number {
    const ttftUs = (this.reply.eventsUs[0] as number) - (this.sentUs ?? 0);
    return Math.min(ttftUs, this.reply.firstWaitUs);
  }

  private settle(failure: Failure | null, endUs: number, outcome?: Outcome): void {
    this.abandoned = true;
    clearTimeout(this.timer);

    const { reply } = this;
    const { redact } = this.settings;
    const isTimed = reply.isStreamed && reply.events > 0;
    const wholeUs = failure === null && outcome === undefined ? reply.atUs : null;
    this.onSettled({
      outcome: outcome ?? (failure === null ? 'succeeded' : 'failed'),
      failure: failure && { kind: failure.kind, message: printable(redact(failure.message)) },
      status: this.status,
      sentUs: this.sentUs,
      connectUs: this.connectUs,
      firstUs: isTimed ? (reply.eventsUs[0] as number) : null,
      lastUs: isTimed ? (reply.eventsUs[reply.events - 1] as number) : wholeUs,
      endUs,
      firstWaitUs: isTimed ? this.firstWaitUs() : null,
      events: isTimed ? reply.events : 0,
      reads: isTimed ? reply.reads : 0,
      inputTokens: reply.inputTokens,
      outputTokens: reply.outputTokens,
      cachedTokens: reply.cachedTokens,
      finishReason: reply.finishReason === null ? null : plainWord(redact(reply.finishReason)),
    });
  }
}

function plainWord(text: string): string {
  return /^\w{1,40}$/.test(text) ? text : printable(text, 40);
}
