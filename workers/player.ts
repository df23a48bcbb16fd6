import type { Backend } from '../src/core/backend.js';
import { nowUs } from '../src/core/clock.js';
import { FIRE, type FromWorker, OUTCOMES, type WorkerTask } from '../src/core/messages.js';
import type { RequestRecord } from '../src/core/record.js';
import { redactor } from '../src/core/secrets.js';
import { type Transport, TransportError } from '../src/core/transport.js';
import type { Conversation } from '../src/core/workload.js';
import { Exchange, type ExchangeSettings } from '../src/exchange/exchange.js';
import { Reply } from '../src/exchange/reply.js';
import { durationsOf } from '../src/metrics/durations.js';
import type { Bodies, Body } from './bodies.js';
import { makeRecord, type Order, type Recording } from './record.js';
import type { Recorder } from './recorder.js';

/** Requests started between two polls, so that a burst does not delay the replies to its start. */
const SENDS_PER_TURN = 8;
const FAILURE_NEWS_US = 500_000;

export interface Equipment {
  readonly task: WorkerTask;
  readonly backend: Backend;
  /** One for each endpoint. */
  readonly transports: readonly Transport[];
  readonly bodies: Bodies;
  readonly recorder: Recorder;
}

interface History {
  readonly conversation: Conversation;
  readonly replies: readonly string[];
}

/** Sends what the scheduler orders, and reports each ending. */
export class Player {
  private readonly equipment: Equipment;
  private readonly recording: Recording;
  private readonly settings: ExchangeSettings;
  private readonly keepsAllText: boolean;
  private readonly open = new Set<Exchange>();
  private readonly histories = new Map<number, History>();
  private orders: Order[] = [];
  private ordersSent = 0;
  private isSendSet = false;
  private endings: number[] = [];
  private failureToldUs = Number.NEGATIVE_INFINITY;
  private isFinished = false;

  constructor(equipment: Equipment, zeroUs: number) {
    const { plan, secrets } = equipment.task;
    const redact = redactor(secrets);
    this.equipment = equipment;
    this.recording = { plan, zeroUs, redact };
    this.settings = { timeoutMs: plan.load.timeoutMs, redact };
    this.keepsAllText = plan.recordEvents || plan.workload.tokenizer !== null;
  }

  take(batch: readonly number[]): void {
    for (let at = 0; at < batch.length; at += FIRE.size) {
      this.orders.push({
        conversation: batch[at + FIRE.conversation] as number,
        turn: batch[at + FIRE.turn] as number,
        turns: batch[at + FIRE.turns] as number,
        dueUs: batch[at + FIRE.dueUs] as number,
        clearedUs: batch[at + FIRE.clearedUs] as number,
      });
    }
    if (!this.isSendSet) this.sendSome();
  }

  /** Cancels what is open. Orders that were never started are left for the summary to count. */
  finish(): void {
    this.isFinished = true;
    for (const exchange of this.open) exchange.cancel();
    this.postEndings();
  }

  private readonly sendSome = (): void => {
    const stop = Math.min(this.orders.length, this.ordersSent + SENDS_PER_TURN);
    while (this.ordersSent < stop) this.play(this.orders[this.ordersSent++] as Order);

    this.isSendSet = this.ordersSent < this.orders.length;
    if (this.isSendSet) setImmediate(this.sendSome);
    if (this.ordersSent * 2 >= this.orders.length) {
      this.orders = this.orders.slice(this.ordersSent);
      this.ordersSent = 0;
    }
  };

  private play(order: Order): void {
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

  private send(order: Order, body: Body, replies: readonly string[]): void {
    if (this.isFinished) return;
    const { backend, transports, recorder } = this.equipment;
    const { conversation, request } = body;
    const goesOn = order.turn + 1 < order.turns;
    const keepsText = this.keepsAllText || (goesOn && conversation.usesReplies);
    const reply = new Reply(backend, body.turn, keepsText);

    const exchange = new Exchange(reply, this.settings, (seen) => {
      this.open.delete(exchange);
      const record = makeRecord(this.recording, order, body, reply, seen);
      const continues = goesOn && seen.outcome === 'succeeded';
      if (continues) {
        this.histories.set(order.conversation, {
          conversation,
          replies: [...replies, reply.replyText],
        });
      }
      this.report(order, record, continues ? conversation.thinkUs(order.turn + 1) : 0);
      if (order.conversation >= 0) recorder.add(record, reply.eventsUs);
    });

    this.open.add(exchange);
    if (request instanceof TransportError) exchange.onError(request);
    else exchange.start(transports[body.replica] as Transport, request);
  }

  /** In the order of `DONE`. */
  private report(order: Order, record: RequestRecord, thinkUs: number): void {
    const { ttft, e2e, tpot } = durationsOf(record);
    if (this.endings.length === 0) setImmediate(this.postEndings);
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
    if (this.endings.length === 0) return;
    this.post(this.endings);
    this.endings = [];
    const { bell } = this.equipment.task;
    Atomics.add(bell, 0, 1);
    Atomics.notify(bell, 0);
  };

  private post(message: FromWorker): void {
    this.equipment.task.port.postMessage(message);
  }
}
