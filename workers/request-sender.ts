import type { Backend } from '../src/core/backend.js';
import { nowUs } from '../src/core/clock.js';
import type { Observation, RequestRecord } from '../src/core/record.js';
import { redactor } from '../src/core/secrets.js';
import { type Transport, TransportError } from '../src/core/transport.js';
import { type FromWorker, OUTCOMES, SLOTS, type WorkerTask } from '../src/core/worker-messages.js';
import type { Conversation } from '../src/core/workload.js';
import { Exchange, type ExchangeSettings } from '../src/engine/exchange/exchange.js';
import { GapSampler } from '../src/engine/exchange/gap-sampler.js';
import { Reply } from '../src/engine/exchange/reply.js';
import { durationsOf } from '../src/results/metrics/durations.js';
import type { SocketReader } from '../src/transport/socket/socket.js';
import { type HeartbeatListener, startHeartbeat } from './heartbeat.js';
import type { PreparedRequest, RequestPrefetcher } from './prefetcher.js';
import { makeRecord, type Recording, type ScheduledRequest } from './record.js';
import type { Recorder } from './recorder.js';
import { SendQueue } from './send-queue.js';

/** How long an ending that nothing waits for may be held, so that one message carries many. */
const ENDINGS_BATCH_US = 15_000;
const FAILURE_NEWS_US = 500_000;

export interface WorkerContext {
  readonly task: WorkerTask;
  readonly backend: Backend;
  /** One for each endpoint. */
  readonly transports: readonly Transport[];
  readonly reader: SocketReader;
  readonly bodies: RequestPrefetcher;
  readonly recorder: Recorder;
}

interface History {
  readonly conversation: Conversation;
  readonly replies: readonly string[];
}

/** Sends what the scheduler orders, and reports each ending. */
export class RequestSender implements HeartbeatListener {
  readonly orders: SendQueue;
  private readonly sampler: GapSampler;
  private readonly stopHeartbeat: () => void;
  private readonly equipment: WorkerContext;
  private readonly recording: Recording;
  private readonly settings: ExchangeSettings;
  private readonly keepsAllText: boolean;
  private readonly open = new Set<Exchange>();
  private readonly histories = new Map<number, History>();
  private endings: number[] = [];
  private isPostSet = false;
  private postedUs = 0;
  private failureToldUs = Number.NEGATIVE_INFINITY;
  private isFinished = false;

  constructor(equipment: WorkerContext, zeroUs: number) {
    const { plan, secrets } = equipment.task;
    const redact = redactor(secrets);
    this.equipment = equipment;
    this.recording = { plan, zeroUs, redact };
    this.settings = { timeoutMs: plan.load.timeoutMs, redact };
    this.keepsAllText = plan.recordEvents || plan.workload.tokenizer !== null;
    this.orders = new SendQueue(equipment.reader, zeroUs, (order) => this.play(order));
    this.sampler = new GapSampler(plan.target.dialect.ignoreEos);
    this.stopHeartbeat = startHeartbeat(this);
  }

  onBeat(atUs: number, lateUs: number): void {
    const { task, recorder, bodies } = this.equipment;
    const slots = Atomics.load(task.slots, 0);
    this.sampler.areSlotsAwaited = slots !== SLOTS.plenty;
    if (slots === SLOTS.full || atUs - this.postedUs >= ENDINGS_BATCH_US) this.postEndings();
    recorder.onBeat(atUs - this.recording.zeroUs, lateUs);
    bodies.topUp();
  }

  /** A deferred read needs a kernel timestamp, and a connection that carries no other stream. */
  onBusyShare(share: number): void {
    const { reader, backend } = this.equipment;
    if (reader.source === 'kernel' && backend.framing !== 'grpc') this.sampler.adjust(share);
  }

  /** Cancels what is open, once what has already arrived is read. */
  finish(): void {
    this.isFinished = true;
    this.stopHeartbeat();
    this.orders.close();
    for (const exchange of this.open) exchange.readNow();
    for (const exchange of this.open) exchange.cancel();
    this.postEndings();
  }

  private play(order: ScheduledRequest): void {
    const { bodies } = this.equipment;
    const history = this.histories.get(order.conversation);
    if (history !== undefined) {
      this.histories.delete(order.conversation);
      const { conversation, replies } = history;
      this.send(order, bodies.build(conversation, order.turn, replies), replies);
      return;
    }

    const body = bodies.takeFirst(order.conversation);
    // A dataset that can no longer be read ends the worker, and with it the run, as a partial one.
    if (body instanceof Promise) void body.then((read) => this.send(order, read, []));
    else this.send(order, body, []);
  }

  private send(order: ScheduledRequest, body: PreparedRequest, replies: readonly string[]): void {
    if (this.isFinished) return;
    const { backend, transports, recorder } = this.equipment;
    const { conversation, request } = body;
    const goesOn = order.turn + 1 < order.turns;
    const keepsText = this.keepsAllText || (goesOn && conversation.usesReplies);
    const reply = new Reply(backend, body.turn, keepsText);
    const sample = this.sampler.startStream(body.turn.outputTokens, goesOn);

    const onSettled = (seen: Observation): void => {
      this.open.delete(exchange);
      const record = makeRecord(this.recording, order, body, reply, seen);
      const isSuccess = seen.outcome === 'succeeded';
      if (isSuccess) sample.end(seen.events, seen.endUs - (seen.lastUs ?? seen.endUs));
      if (isSuccess && goesOn) {
        this.histories.set(order.conversation, {
          conversation,
          replies: [...replies, reply.replyText],
        });
      }
      this.report(order, record, isSuccess && goesOn ? conversation.thinkUs(order.turn + 1) : 0);
      if (order.conversation >= 0) recorder.add(record, reply.times);
    };
    const exchange = new Exchange(reply, this.settings, onSettled, sample);

    this.open.add(exchange);
    if (request instanceof TransportError) exchange.onError(request);
    else exchange.start(transports[body.replica] as Transport, request);
  }

  /** In the order of `DONE`. */
  private report(order: ScheduledRequest, record: RequestRecord, thinkUs: number): void {
    const { ttft, e2e, tpot } = durationsOf(record);
    const isAwaited =
      order.turn + 1 < order.turns || Atomics.load(this.equipment.task.slots, 0) === SLOTS.full;
    if (isAwaited && !this.isPostSet) {
      this.isPostSet = true;
      setImmediate(this.postEndings);
    }
    this.endings.push(
      order.conversation,
      order.turn,
      order.turns,
      OUTCOMES.indexOf(record.outcome),
      record.endUs,
      thinkUs,
      record.outputTokens ?? 0,
      (record.sentUs ?? Number.NaN) - record.dueUs,
      ttft ?? Number.NaN,
      e2e ?? Number.NaN,
      tpot ?? Number.NaN,
    );

    if (record.failure !== null && nowUs() - this.failureToldUs > FAILURE_NEWS_US) {
      this.failureToldUs = nowUs();
      this.post({ kind: 'failure', text: `${record.failure.kind}: ${record.failure.message}` });
    }
  }

  private readonly postEndings = (): void => {
    this.isPostSet = false;
    if (this.endings.length === 0) return;
    this.post(this.endings);
    this.endings = [];
    this.postedUs = nowUs();
  };

  private post(message: FromWorker): void {
    this.equipment.task.port.postMessage(message);
  }
}
