import { nowUs } from '../src/core/clock.js';
import { DISPATCH } from '../src/core/worker-messages.js';
import type { ScheduledRequest } from '../src/engine/schedule/admission.js';
import type { Alarm, SocketReader } from '../src/transport/socket/socket.js';

/** Sends per event loop iteration, limited so that a burst does not delay reads. */
const SENDS_PER_ITERATION = 16;
/** Requests this close together are sent as a group, since a wake-up costs as much as a send. */
const GROUP_US = 1000;
const MIN_GROUP_SIZE = 3;

/** Holds scheduled requests, and sends each at its `clearedUs`. */
export class SendQueue {
  /** Sorted by `clearedUs` from index `next` on. */
  private requests: ScheduledRequest[] = [];
  private next = 0;
  private readonly alarm: Alarm;
  private immediate: NodeJS.Immediate | null = null;

  constructor(
    reader: SocketReader,
    private readonly zeroUs: number,
    private readonly send: (request: ScheduledRequest) => void,
    private readonly onQueued: (request: ScheduledRequest) => void,
  ) {
    this.alarm = reader.createAlarm(() => this.immediate ?? this.sendDue());
  }

  enqueue(batch: readonly number[]): void {
    const { requests } = this;
    for (let at = 0; at < batch.length; at += DISPATCH.size) {
      const request = {
        conversation: batch[at + DISPATCH.conversation] as number,
        turn: batch[at + DISPATCH.turn] as number,
        turns: batch[at + DISPATCH.turns] as number,
        dueUs: batch[at + DISPATCH.dueUs] as number,
        clearedUs: batch[at + DISPATCH.clearedUs] as number,
      };
      let index = requests.length;
      while (index > this.next) {
        const previous = requests[index - 1] as ScheduledRequest;
        if (previous.clearedUs <= request.clearedUs) break;
        requests[index--] = previous;
      }
      requests[index] = request;
      this.onQueued(request);
    }
    if (this.immediate === null) this.sendDue();
  }

  /** Requests still queued are counted as unsent by the summary. */
  close(): void {
    clearImmediate(this.immediate ?? undefined);
    this.alarm.close();
  }

  private readonly sendDue = (): void => {
    this.immediate = null;
    const atUs = nowUs() - this.zeroUs;
    const stop = this.next + SENDS_PER_ITERATION;
    let request = this.requests[this.next];
    while (request !== undefined && request.clearedUs <= atUs && this.next < stop) {
      this.send(request);
      request = this.requests[++this.next];
    }

    if (this.next * 2 >= this.requests.length) {
      this.requests = this.requests.slice(this.next);
      this.next = 0;
    }
    if (request === undefined) return;
    if (request.clearedUs <= atUs) {
      this.immediate = setImmediate(this.sendDue);
      return;
    }
    const groupEndUs = atUs + GROUP_US;
    const isDense =
      (this.requests[this.next + MIN_GROUP_SIZE - 1]?.clearedUs ?? Infinity) < groupEndUs;
    this.alarm.set(this.zeroUs + (isDense ? groupEndUs : request.clearedUs));
  };
}
