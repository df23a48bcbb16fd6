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
import type { UploadTimer } from './upload-timer.js';

/** How long to wait for the body to end after its end marker. Aborting loses the connection. */
const LINGER_MS = 250;
/** Allowance for unmeasurable time in the network driver, before the kernel stamps a segment. */
const DRIVER_ALLOWANCE_US = 100;

export interface ExchangeSettings {
  readonly timeoutMs: number;
  readonly redact: (text: string) => string;
}

/** Sends and times one request. All back ends and preflight use this class. */
export class Exchange implements Receiver {
  abandoned = false;
  private timer: NodeJS.Timeout | undefined;
  private handle: RequestHandle | null = null;
  private priority: ReadPriority = 'urgent';
  private sentUs: number | null = null;
  private writeUs = 0;
  private isKernelStamped: boolean | null = null;
  private status: number | null = null;
  /** The body of a response with status 300 or above. */
  private errorBody: { chunks: Buffer[]; size: number; hint: string } | null = null;
  private isLingering = false;
  private resends = 0;

  /** `onSettled` is called exactly once, whatever happens. */
  constructor(
    private readonly reply: Reply,
    private readonly settings: ExchangeSettings,
    private readonly onSettled: (observation: Observation) => void,
    private readonly sample: StreamSample | null = null,
    private readonly upload: UploadTimer | null = null,
  ) {}

  start(transport: Transport, request: OutgoingRequest, receiver: Receiver = this): void {
    this.timer = setTimeout(() => this.onDeadline(), this.settings.timeoutMs);
    try {
      transport.send(request, receiver);
    } catch (error) {
      this.onError(error);
    }
  }

  cancel(): void {
    if (this.reply.isOver) this.abort(this.finalFailure());
    else this.abort(null, 'cancelled');
  }

  /** Reads any bytes that have already arrived, which may settle the exchange. */
  readNow(): void {
    this.handle?.readNow();
  }

  onSent(atUs: number, writeUs: number, handle: RequestHandle): void {
    this.sentUs = atUs;
    this.writeUs = writeUs;
    this.handle = handle;
    this.upload?.start(handle);
  }

  onResend(): void {
    this.resends++;
    this.sentUs = null;
    this.handle = null;
  }

  onHead(status: number, headers: ResponseHeaders): void {
    this.status = status;
    this.reply.hasLength = headers['content-length'] !== undefined;
    // TEI's own routes count tokens only here.
    const computed = headers['x-compute-tokens'];
    if (computed !== undefined) this.reply.usage(Number(computed));
    if (status >= 300) {
      const hint = headers.location === undefined ? '' : `Redirected to ${headers.location} `;
      this.errorBody = { chunks: [], size: 0, hint };
    }
  }

  onData(bytes: Buffer, start: number, end: number, stamp: Stamp): void {
    if (this.abandoned) return;
    this.isKernelStamped = stamp.isKernel && this.isKernelStamped !== false;
    if (this.errorBody !== null) {
      this.errorBody.chunks.push(Buffer.from(bytes.subarray(start, end)));
      this.errorBody.size += end - start;
      if (this.errorBody.size >= LIMITS.errorBodyBytes) this.abort(this.finalFailure());
      return;
    }

    const { reply } = this;
    reply.push(bytes, start, end, stamp);
    if (reply.isOver && !this.isLingering) this.linger();

    const priority = reply.isMarkedComplete
      ? 'urgent'
      : this.sample?.priority(reply.tokens.events, reply.tokens.times, reply.choices.count);
    if (priority === undefined || priority === this.priority) return;
    this.priority = priority;
    this.handle?.setPriority(priority);
  }

  onEnd(atUs: number): void {
    if (!this.abandoned) this.settle(this.finalFailure(), atUs);
  }

  onError(error: unknown): void {
    if (this.abandoned) return;
    const failure = describeError(error);
    const isReset = failure.kind === 'connection-reset';

    if (this.errorBody !== null || this.reply.isOver || (isReset && this.reply.isMarkedComplete)) {
      this.settle(this.finalFailure(), nowUs());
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
    const isTooLarge = this.reply.failure?.kind === 'too-large';
    this.timer = setTimeout(() => this.abort(this.finalFailure()), isTooLarge ? 0 : LINGER_MS);
  }

  private onDeadline(): void {
    this.readNow();
    if (this.abandoned || this.isLingering) return;
    if (this.errorBody !== null) {
      this.abort(this.finalFailure());
      return;
    }
    let stage = 'the stream did not end';
    if (this.sentUs === null) stage = 'no connection opened';
    else if (this.status === null) stage = 'no answer came';
    else if (this.reply.tokens.events === 0) stage = 'no token came';
    const limit = formatMs(this.settings.timeoutMs);
    this.abort({ kind: 'timeout', message: `Within the --timeout of ${limit}, ${stage}` });
  }

  private finalFailure(): Failure | null {
    if (this.errorBody === null) return this.reply.finalize();
    const message =
      this.errorBody.hint + errorBodyText(Buffer.concat(this.errorBody.chunks).toString());
    return { kind: `http-${this.status}`, message: message.trim() || 'The reply had no body' };
  }

  /** Closes the connection before the slot is freed, so the server never sees the cap exceeded. */
  private abort(failure: Failure | null, outcome?: Outcome): void {
    if (this.abandoned) return;
    this.abandoned = true;
    this.handle?.abort();
    this.settle(failure, nowUs(), outcome);
  }

  /** The client's maximum share of TTFT: the write, pauses in an upload, and the first token's wait. */
  private ttftErrorBoundUs(firstUs: number): number {
    const sendUs = this.writeUs + (this.upload?.pausedUs ?? 0);
    const boundUs = sendUs + this.reply.tokens.firstWindowUs + DRIVER_ALLOWANCE_US;
    return Math.max(0, Math.min(firstUs - (this.sentUs ?? 0), boundUs));
  }

  private settle(failure: Failure | null, endUs: number, outcome?: Outcome): void {
    this.abandoned = true;
    clearTimeout(this.timer);

    const { reply } = this;
    const { redact } = this.settings;
    const { tokens, figures, choices } = reply;
    const tpotBasis = tokens.settle(figures, choices.count > 1);
    const isTimed = reply.isStreamed && tokens.events > 0;
    const firstUs = isTimed ? (tokens.times.atUs[0] as number) : null;
    const completedUs = failure === null && outcome === undefined ? reply.atUs || endUs : null;
    const uploadUs = this.upload?.stop(this.sentUs, firstUs ?? completedUs);
    this.onSettled({
      outcome: outcome ?? (failure === null ? 'succeeded' : 'failed'),
      failure: failure && { kind: failure.kind, message: printable(redact(failure.message)) },
      status: this.status,
      sentUs: this.sentUs,
      connectUs: this.handle?.connectUs ?? 0,
      uploadUs,
      roundTripUs: this.handle?.roundTripUs ?? null,
      serverReport: figures.report,
      firstUs,
      answerUs: isTimed ? tokens.answerUs : null,
      lastUs: isTimed ? (tokens.times.atUs[tokens.events - 1] as number) : completedUs,
      endUs,
      firstWaitUs: firstUs === null ? null : this.ttftErrorBoundUs(firstUs),
      isKernelStamped: this.isKernelStamped,
      gapWeight: this.sample?.weight ?? 1,
      untimedEvents: tokens.times.untimed().length,
      events: isTimed ? tokens.events : 0,
      reads: isTimed ? tokens.times.reads : 0,
      inputTokens: figures.input,
      outputTokens: figures.output,
      cachedTokens: figures.cached,
      reasoningTokens: figures.reasoning,
      tpotBasis: isTimed ? tpotBasis : null,
      choices: choices.count,
      resends: this.resends,
      items: reply.items,
      finishReason:
        choices.finishReason === null ? null : printableWord(redact(choices.finishReason)),
    });
  }
}

function printableWord(text: string): string {
  return /^\w{1,40}$/.test(text) ? text : printable(text, 40);
}
