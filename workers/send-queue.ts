import { nowUs } from '../src/core/clock.js';
import { FIRE } from '../src/core/worker-messages.js';
import type { Alarm, SocketReader } from '../src/transport/socket/socket.js';
import type { ScheduledRequest } from './record.js';

/** Requests started between two turns of the event loop, so that a burst does not hold up reads. */
const SENDS_PER_TURN = 16;
/** Where requests are closer together than this, they leave in groups: a wake-up costs as much as a send. */
const GROUP_US = 1000;
const GROUP_LEAST = 3;

/** Holds the scheduler's orders, and releases each at the instant when it may be sent. */
export class SendQueue {
  /** From `next` on, in order of `clearedUs`. */
  private orders: ScheduledRequest[] = [];
  private next = 0;
  private readonly alarm: Alarm;
  private turn: NodeJS.Immediate | null = null;

  constructor(
    reader: SocketReader,
    private readonly zeroUs: number,
    private readonly send: (order: ScheduledRequest) => void,
  ) {
    this.alarm = reader.createAlarm(() => this.turn ?? this.sendDue());
  }

  take(batch: readonly number[]): void {
    const { orders } = this;
    for (let at = 0; at < batch.length; at += FIRE.size) {
      const order = {
        conversation: batch[at + FIRE.conversation] as number,
        turn: batch[at + FIRE.turn] as number,
        turns: batch[at + FIRE.turns] as number,
        dueUs: batch[at + FIRE.dueUs] as number,
        clearedUs: batch[at + FIRE.clearedUs] as number,
      };
      let place = orders.length;
      for (
        ;
        place > this.next && (orders[place - 1] as ScheduledRequest).clearedUs > order.clearedUs;
        place--
      ) {
        orders[place] = orders[place - 1] as ScheduledRequest;
      }
      orders[place] = order;
    }
    if (this.turn === null) this.sendDue();
  }

  /** Orders that were never sent are left for the summary to count. */
  close(): void {
    clearImmediate(this.turn ?? undefined);
    this.alarm.close();
  }

  private readonly sendDue = (): void => {
    this.turn = null;
    const atUs = nowUs() - this.zeroUs;
    const stop = this.next + SENDS_PER_TURN;
    let order = this.orders[this.next];
    while (order !== undefined && order.clearedUs <= atUs && this.next < stop) {
      this.send(order);
      order = this.orders[++this.next];
    }

    if (this.next * 2 >= this.orders.length) {
      this.orders = this.orders.slice(this.next);
      this.next = 0;
    }
    if (order === undefined) return;
    if (order.clearedUs <= atUs) {
      this.turn = setImmediate(this.sendDue);
      return;
    }
    const groupEndUs = atUs + GROUP_US;
    const isDense = (this.orders[this.next + GROUP_LEAST - 1]?.clearedUs ?? Infinity) < groupEndUs;
    this.alarm.set(this.zeroUs + (isDense ? groupEndUs : order.clearedUs));
  };
}
