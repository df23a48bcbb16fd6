import type { Backend } from '../src/core/backend.js';
import { nowUs } from '../src/core/clock.js';
import type { Observation, RequestRecord } from '../src/core/record.js';
import { redactor, replyRedactor } from '../src/core/secrets.js';
import { type Transport, TransportError } from '../src/core/transport.js';
import { type FromWorker, OUTCOMES, SLOTS, type WorkerTask } from '../src/core/worker-messages.js';
import { Exchange, type ExchangeSettings } from '../src/engine/exchange/exchange.js';
import { GapSampler } from '../src/engine/exchange/gap-sampler.js';
import { Reply } from '../src/engine/exchange/reply.js';
import { LARGE_BODY_BYTES, UploadTimer } from '../src/engine/exchange/upload-timer.js';
import type { ScheduledRequest } from '../src/engine/schedule/admission.js';
import { durationsOf } from '../src/results/metrics/durations.js';
import type { SocketReader } from '../src/transport/socket/socket.js';
import type { AnswerChecker, PreparedCheck } from './answer-checker.js';
import { type HeartbeatListener, startHeartbeat } from './heartbeat.js';
import type { RequestPrefetcher } from './prefetcher.js';
import { makeRecord, type RecordContext, type Recorder } from './recorder.js';
import type { Building, PreparedRequest, Tenants } from './request-builder.js';
import { SendQueue } from './send-queue.js';
import { WorkerSession } from './sessions.js';

/** How long a completion that nothing waits on may be held back, so that messages are batched. */
const COMPLETION_BATCH_US = 15_000;
const FAILURE_REPORT_INTERVAL_US = 500_000;

export interface WorkerContext {
  readonly task: WorkerTask;
  readonly backend: Backend;
  readonly tenants?: Tenants;
  /** One for each endpoint. */
  readonly transports: readonly Transport[];
  readonly reader: SocketReader;
  readonly prefetcher: RequestPrefetcher;
  readonly recorder: Recorder;
  /** Present with `--check-answers`. */
  readonly checker?: AnswerChecker;
}

/** undici holds a body until its reply ends. Detaching it lets the next minor collection free it. */
function releaseBody(request: PreparedRequest['request']): void {
  const buffer = 'kind' in request ? null : request.body?.buffer;
  if (buffer instanceof ArrayBuffer) structuredClone(buffer, { transfer: [buffer] });
}

/** Sends the requests that the scheduler dispatches, and reports their completions. */
export class RequestSender implements HeartbeatListener {
  readonly queue: SendQueue;
  private readonly sampler: GapSampler;
  private readonly stopHeartbeat: () => void;
  private readonly settings: ExchangeSettings & RecordContext;
  private readonly keepsAllText: boolean;
  private readonly workloadNames: readonly (string | null)[];
  private readonly open = new Set<Exchange>();
  /** A promise while a session's first request is being built. */
  private readonly sessions = new Map<number, WorkerSession | Promise<void>>();
  /** Later steps that were built before they are due. */
  private readonly builtAhead = new Map<ScheduledRequest, Building>();
  private completions: number[] = [];
  private isPostScheduled = false;
  private postedUs = 0;
  private failureReportedUs = Number.NEGATIVE_INFINITY;
  private isFinished = false;

  constructor(
    private readonly context: WorkerContext,
    zeroUs: number,
  ) {
    const { plan, secrets } = context.task;
    this.settings = {
      plan,
      zeroUs,
      timeoutMs: plan.load.timeoutMs,
      redact: redactor(secrets, context.backend),
      redactReply: replyRedactor(secrets, context.backend),
    };
    this.keepsAllText =
      plan.recordEvents || plan.workload.tokenizer !== null || context.checker !== undefined;
    this.workloadNames = plan.workload.parts.map(({ name }) => name);
    this.queue = new SendQueue(
      context.reader,
      zeroUs,
      (due) => this.prepareAndSend(due),
      (queued) => this.buildAhead(queued),
    );
    this.sampler = new GapSampler(plan.target.dialect.ignoreEos);
    this.stopHeartbeat = startHeartbeat(this);
  }

  onTick(atUs: number, lateUs: number): void {
    const { task, recorder, prefetcher } = this.context;
    const slots = Atomics.load(task.slots, 0);
    this.sampler.areSlotsAwaited = slots !== SLOTS.plenty;
    if (slots === SLOTS.full || atUs - this.postedUs >= COMPLETION_BATCH_US) this.postCompletions();
    recorder.onTick(atUs - this.settings.zeroUs, lateUs);
    prefetcher.refill();
  }

  /** A deferred read needs a kernel timestamp, and a connection that carries no other stream. */
  onBusyShare(share: number): void {
    const { reader, backend } = this.context;
    if (reader.source === 'kernel' && backend.framing !== 'grpc') this.sampler.adjust(share);
  }

  /** Reads any bytes that have already arrived, then cancels the requests that are still open. */
  finish(): void {
    this.isFinished = true;
    this.stopHeartbeat();
    this.queue.close();
    for (const exchange of this.open) exchange.readNow();
    for (const exchange of this.open) exchange.cancel();
    this.postCompletions();
  }

  /** A step that is dispatched early is built while it waits, so that it leaves on time. */
  private buildAhead(scheduled: ScheduledRequest): void {
    const { builder } = this.context.prefetcher;
    const session = builder.isThreaded ? this.sessions.get(scheduled.conversation) : undefined;
    if (!(session instanceof WorkerSession)) return;

    const building = builder.build(scheduled.conversation, scheduled.turn, session.replies);
    this.builtAhead.set(scheduled, building);
  }

  /** A failure to build is left unhandled: it ends the worker, and the run is partial. */
  private prepareAndSend(scheduled: ScheduledRequest): void {
    const { conversation, turn } = scheduled;
    const session = turn === 0 ? undefined : this.sessions.get(conversation);
    if (session === undefined) {
      this.prepareFirst(scheduled);
    } else if (session instanceof Promise) {
      void session.then(() => this.prepareAndSend(scheduled));
    } else {
      const { builder } = this.context.prefetcher;
      const built =
        this.builtAhead.get(scheduled) ?? builder.build(conversation, turn, session.replies);
      this.builtAhead.delete(scheduled);
      if (built instanceof Promise)
        void built.then((ready) => this.send(scheduled, ready, session));
      else this.send(scheduled, built, session);
    }
  }

  private prepareFirst(scheduled: ScheduledRequest): void {
    const built = this.context.prefetcher.takeFirst(scheduled.conversation);
    if (!(built instanceof Promise)) {
      this.sendFirst(scheduled, built);
      return;
    }
    const sent = built.then((ready) => this.sendFirst(scheduled, ready));
    if (scheduled.turns > 1) this.sessions.set(scheduled.conversation, sent);
  }

  private sendFirst(scheduled: ScheduledRequest, prepared: PreparedRequest): void {
    const session = prepared.graph && new WorkerSession(prepared.graph, scheduled);
    if (session !== null) this.sessions.set(scheduled.conversation, session);
    this.send(scheduled, prepared, session);
  }

  private send(
    scheduled: ScheduledRequest,
    prepared: PreparedRequest,
    session: WorkerSession | null,
  ): void {
    if (this.isFinished) return;
    const { tenants, transports, recorder, checker } = this.context;
    const { backend } = tenants?.get(prepared.workload) ?? this.context;
    const { request } = prepared;
    const hasNextTurn = scheduled.turn + 1 < scheduled.turns;
    const isReplyUsed = hasNextTurn && prepared.usesReplies;
    const reply = new Reply(backend, prepared.turn, this.keepsAllText || isReplyUsed);
    const sample = this.sampler.startStream(prepared.turn.outputTokens, hasNextTurn);

    const onSettled = (observation: Observation): void => {
      this.open.delete(exchange);
      const { outcome, events, lastUs, endUs } = observation;
      const record = makeRecord(this.settings, scheduled, prepared, reply, observation, session);
      if (checker) Object.assign(record, { replyState: checker.examine(reply, observation) });
      if (outcome === 'succeeded') {
        sample.end(events, endUs - (lastUs ?? endUs));
        if (session !== null && isReplyUsed)
          session.replies[scheduled.turn] = reply.kept?.message();
      }
      if (session?.isOver) this.forget(scheduled.conversation);
      const check = record.replyState && !this.isFinished ? checker?.checkAfter(prepared) : null;
      if (check) this.sendCheck(check, scheduled, record);
      else this.report(scheduled, record, record.endUs);
      if (scheduled.conversation >= 0) recorder.add(record, reply.tokens.times);
    };
    const upload = this.uploadTimerFor(prepared);
    const exchange = new Exchange(reply, this.settings, onSettled, sample, upload);

    this.open.add(exchange);
    if ('kind' in request) exchange.onError(new TransportError(request.kind, request.message));
    else exchange.start(transports[prepared.replica] as Transport, request);
  }

  private uploadTimerFor({ media, bytes, request }: PreparedRequest): UploadTimer | null {
    if (!media && bytes < LARGE_BODY_BYTES) return null;
    // Only a body from the builder's thread is known to share its memory with nothing else.
    const { isThreaded } = this.context.prefetcher.builder;
    return new UploadTimer(() => isThreaded && releaseBody(request));
  }

  /** A check takes over the slot of the request that it follows, so the cap stays exact. */
  private sendCheck(check: PreparedCheck, followed: ScheduledRequest, record: RequestRecord): void {
    const { transports, recorder } = this.context;
    const exchange = new Exchange(check.reply, this.settings, (observation) => {
      this.open.delete(exchange);
      recorder.addCheck(check.examine(observation));
      this.report(followed, record, Math.round(observation.endUs - this.settings.zeroUs));
    });
    this.open.add(exchange);
    // undici frees the connection that has just ended only on the next turn of the event loop.
    setTimeout(() => {
      if (!exchange.abandoned)
        exchange.start(transports[record.replica] as Transport, check.request);
    });
  }

  private forget(conversation: number): void {
    this.sessions.delete(conversation);
    this.context.prefetcher.builder.forget(conversation);
  }

  /** Queues a completion for the scheduler, in the `COMPLETION` layout. */
  private report(scheduled: ScheduledRequest, record: RequestRecord, freedUs: number): void {
    const { ttft, e2e, tpot } = durationsOf(record);
    const { conversation, turn, turns } = scheduled;
    const isAwaited = turn + 1 < turns || Atomics.load(this.context.task.slots, 0) === SLOTS.full;
    if (isAwaited && !this.isPostScheduled) {
      this.isPostScheduled = true;
      setImmediate(this.postCompletions);
    }
    this.completions.push(
      conversation,
      turn,
      OUTCOMES.indexOf(record.outcome),
      freedUs,
      record.outputTokens ?? 0,
      (record.sentUs ?? Number.NaN) - record.dueUs,
      ttft ?? Number.NaN,
      e2e ?? Number.NaN,
      tpot ?? Number.NaN,
      this.workloadNames.indexOf(record.workload),
    );

    if (record.failure !== null && nowUs() - this.failureReportedUs > FAILURE_REPORT_INTERVAL_US) {
      this.failureReportedUs = nowUs();
      this.post({ kind: 'failure', text: `${record.failure.kind}: ${record.failure.message}` });
    }
  }

  private readonly postCompletions = (): void => {
    this.isPostScheduled = false;
    if (this.completions.length === 0) return;
    this.post(this.completions);
    this.completions = [];
    this.postedUs = nowUs();
  };

  private post(message: FromWorker): void {
    this.context.task.port.postMessage(message);
  }
}
