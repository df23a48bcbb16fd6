import { nowUs } from '../../core/clock.js';
import { LIMITS } from '../../core/limits.js';
import type { Failure, Observation, Outcome } from '../../core/record.js';
import type {
  OutgoingRequest,
  ReadPriority,
  Receiver,
  RequestHandle,
  ResponseHeaders,
  Stamp,
  Transport,
} from '../../core/transport.js';
import { errorBodyText } from '../../io/error-body.js';
import { formatMs, printable } from '../../io/text.js';
import { describeError } from './failures.js';
import type { StreamSample } from './gap-sampler.js';
import type { Reply } from './reply.js';

/** How long a body may go on after its end marker. Hanging up there would cost the connection. */
const LINGER_MS = 250;
/** For what no clock of ours sees: the network driver's work before the kernel stamps a segment. */
const DRIVER_ALLOWANCE_US = 100;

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
  private readonly sample: StreamSample | null;
  private handle: RequestHandle | null = null;
  private priority: ReadPriority = 'urgent';
  private sentUs: number | null = null;
  private writeUs = 0;
  private isKernelStamped: boolean | null = null;
  private status: number | null = null;
  /** The body of a response that is not a success. */
  private refusal: { pieces: Buffer[]; size: number; hint: string } | null = null;
  private isLingering = false;

  /** `onSettled` is called exactly once, whatever happens. */
  constructor(
    reply: Reply,
    settings: ExchangeSettings,
    onSettled: (seen: Observation) => void,
    sample: StreamSample | null = null,
  ) {
    this.sample = sample;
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

  /** Takes in what has arrived and is still unread, which may settle the exchange. */
  readNow(): void {
    this.handle?.readNow();
  }

  onSent(atUs: number, writeUs: number, handle: RequestHandle): void {
    this.sentUs = atUs;
    this.writeUs = writeUs;
    this.handle = handle;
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

  onData(bytes: Buffer, start: number, end: number, stamp: Stamp): void {
    if (this.abandoned) return;
    this.isKernelStamped = stamp.isKernel && this.isKernelStamped !== false;
    if (this.refusal !== null) {
      this.refusal.pieces.push(Buffer.from(bytes.subarray(start, end)));
      this.refusal.size += end - start;
      if (this.refusal.size >= LIMITS.errorBodyBytes) this.hangUp(this.verdict());
      return;
    }

    const { reply } = this;
    reply.push(bytes, start, end, stamp);
    if (reply.isOver && !this.isLingering) this.linger();

    const priority = reply.isMarkedWhole
      ? 'urgent'
      : this.sample?.priority(reply.events, reply.times);
    if (priority === undefined || priority === this.priority) return;
    this.priority = priority;
    this.handle?.setPriority(priority);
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
    this.readNow();
    if (this.abandoned || this.isLingering) return;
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
    const words = this.refusal.hint + errorBodyText(Buffer.concat(this.refusal.pieces).toString());
    return { kind: `http-${this.status}`, message: words.trim() || 'The reply had no body' };
  }

  /** The connection is closed before the slot is freed, so the server never sees one too many. */
  private hangUp(failure: Failure | null, outcome?: Outcome): void {
    if (this.abandoned) return;
    this.abandoned = true;
    this.handle?.abort();
    this.settle(failure, nowUs(), outcome);
  }

  /** The write, and the time that the first token can have lain unread, which began after it. */
  private ttftErrorBoundUs(firstUs: number): number {
    const boundUs = this.writeUs + this.reply.firstWindowUs + DRIVER_ALLOWANCE_US;
    return Math.max(0, Math.min(firstUs - (this.sentUs ?? 0), boundUs));
  }

  private settle(failure: Failure | null, endUs: number, outcome?: Outcome): void {
    this.abandoned = true;
    clearTimeout(this.timer);

    const { reply } = this;
    const { redact } = this.settings;
    const isTimed = reply.isStreamed && reply.events > 0;
    const firstUs = isTimed ? (reply.times.atUs[0] as number) : null;
    const wholeUs = failure === null && outcome === undefined ? reply.atUs || endUs : null;
    this.onSettled({
      outcome: outcome ?? (failure === null ? 'succeeded' : 'failed'),
      failure: failure && { kind: failure.kind, message: printable(redact(failure.message)) },
      status: this.status,
      sentUs: this.sentUs,
      connectUs: this.handle?.connectUs ?? 0,
      firstUs,
      lastUs: isTimed ? (reply.times.atUs[reply.events - 1] as number) : wholeUs,
      endUs,
      firstWaitUs: firstUs === null ? null : this.ttftErrorBoundUs(firstUs),
      isKernelStamped: this.isKernelStamped,
      gapWeight: this.sample?.weight ?? 1,
      untimedEvents: reply.times.untimed().length,
      events: isTimed ? reply.events : 0,
      reads: isTimed ? reply.times.reads : 0,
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
