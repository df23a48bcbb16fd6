import TinyQueue from 'tinyqueue';
import { LIMITS } from '../../core/limits.js';
import type { Load, Stage } from '../../core/plan.js';
import {
  type Arrival,
  ArrivalCursor,
  measuredArrivals,
  type Schedule,
  warmupArrivals,
} from './arrivals.js';
import { ConcurrencyLog, Slots } from './concurrency.js';
import { stageAt } from './rate-curve.js';
import { shareOf } from './shards.js';

const NEVER = Number.POSITIVE_INFINITY;

interface DueTurn extends Arrival {
  readonly turn: number;
}

export interface ScheduledRequest extends DueTurn {
  /** When it may be sent: its due time, or later if it had to wait for a slot. */
  readonly clearedUs: number;
}

interface Completion extends Omit<DueTurn, 'dueUs'> {
  readonly succeeded: boolean;
  readonly endUs: number;
  /** The pause before the conversation's next turn. */
  readonly thinkUs: number;
}

/**
 * Decides when each request is sent. Only this class enforces the concurrency cap, so the cap is
 * exact. It has no clock: times are passed in, as microseconds from the run's start.
 */
export class AdmissionController {
  /** Counts of measured requests. */
  started = 0;
  /** Turns skipped because an earlier turn of their conversation did not succeed. */
  unsent = 0;
  lastDueUs = 0;
  /** `open` (the slots in use) and `concurrency` include warm-up requests. */
  open = 0;
  readonly concurrency = new ConcurrencyLog();

  private readonly load: Load;
  private readonly warmup: ArrivalCursor;
  private readonly next: ArrivalCursor;
  /** Keeps up with the clock while `next` is held back by the cap. Null in a closed loop. */
  private readonly due: ArrivalCursor | null;
  /** The next turns of open conversations, earliest first. */
  private readonly followUps = new TinyQueue<DueTurn>([], (a, b) => a.dueUs - b.dueUs);
  private readonly slots: Slots;
  private readonly conversations: Slots | null = null;
  private readonly endUs: number;
  private readonly hasOneCap: boolean;
  private stage: Stage | null;
  private stageEndUs: number;
  private isStopped = false;
  private waitingAtStop = 0;

  constructor(private readonly schedule: Schedule) {
    const { load, shard } = schedule;
    this.load = load;
    this.endUs = (load.durationMs ?? NEVER) * 1000;
    this.warmup = new ArrivalCursor(warmupArrivals(schedule));
    this.next = new ArrivalCursor(measuredArrivals(schedule));
    this.due = load.kind === 'closed' ? null : new ArrivalCursor(measuredArrivals(schedule));

    this.stage = stageAt(load.stages, 0);
    this.stageEndUs = load.stages.length > 1 ? (this.stage?.durationMs ?? 0) * 1000 : NEVER;
    const stages = load.stages.length > 0 ? load.stages : [null];
    const caps = stages.map((stage) => this.capDuring(stage));
    this.hasOneCap = new Set(caps).size === 1;
    this.slots = new Slots(Math.max(...caps));
    this.slots.setLimit(this.capDuring(this.stage), -NEVER);

    if (load.maxConversations !== null) {
      const limit = shareOf(load.maxConversations, shard);
      this.conversations = new Slots(limit);
      this.conversations.setLimit(limit, -NEVER);
    }
  }

  /** The most requests that can be open when the load begins. */
  get initialCap(): number {
    const { requests, maxConversations, warmupMs } = this.load;
    const limits = [warmupMs > 0 ? null : requests, maxConversations];
    const shares = limits.map((limit) => (limit ? shareOf(limit, this.schedule.shard) : NEVER));
    return Math.min(this.capDuring(this.stage), ...shares);
  }

  /** The free share of the tighter cap. At 0, no request is admitted until another completes. */
  get freeShare(): number {
    return Math.min(this.slots.freeShare, this.conversations?.freeShare ?? 1);
  }

  /**
   * The next request to send, or null. Among due requests, follow-up turns go before new
   * conversations. Requests due by `horizonUs` follow in time order, so a slot that is acquired
   * early is one that no earlier request could have used.
   */
  admit(nowUs: number, horizonUs = nowUs): ScheduledRequest | null {
    if (this.isStopped) return null;
    this.catchUp(nowUs);
    if (!this.slots.hasRoom || this.isClosedLoopOver(nowUs)) return null;

    const cursor = this.cursorAt(nowUs);
    const head = this.conversations?.hasRoom === false ? null : cursor.head;
    const followUp = this.followUps.peek();
    const untilUs = this.hasOneCap ? horizonUs : Math.min(horizonUs, this.stageEndUs - 1);
    const limitUs = Math.max(nowUs, untilUs);

    const arrivalUs = head?.dueUs ?? NEVER;
    if (followUp !== undefined && followUp.dueUs <= Math.max(nowUs, Math.min(arrivalUs, limitUs))) {
      this.followUps.pop();
      return this.grant(followUp, followUp.turn, -NEVER);
    }
    if (head === null || arrivalUs > limitUs) return null;
    cursor.advance();
    return this.grant(head, 0, this.conversations?.acquire() ?? -NEVER);
  }

  release({ conversation, turn, turns, succeeded, endUs, thinkUs }: Completion): void {
    this.open--;
    this.concurrency.end(endUs);
    this.slots.release(endUs);

    const turnsLeft = turns - turn - 1;
    const dueUs = Math.round(endUs + thinkUs);
    const isWithinRun = !this.isStopped && dueUs < (conversation < 0 ? 0 : this.endUs);
    if (succeeded && turnsLeft > 0 && isWithinRun) {
      this.followUps.push({ conversation, turn: turn + 1, turns, dueUs });
      return;
    }
    if (!succeeded && conversation >= 0) this.unsent += turnsLeft;
    this.conversations?.release(endUs);
  }

  /** The next stage or phase change, or `leadUs` before the next request is due if earlier. */
  nextDeadlineUs(nowUs: number, leadUs = 0): number {
    if (this.isStopped) return NEVER;
    const changeUs = Math.min(
      nowUs < 0 ? 0 : nowUs < this.endUs ? this.endUs : NEVER,
      this.stageEndUs,
    );
    if (!this.slots.hasRoom || this.isClosedLoopOver(nowUs)) return changeUs;

    const mayOpen = this.conversations?.hasRoom !== false;
    const arrivalUs = mayOpen ? (this.cursorAt(nowUs).head?.dueUs ?? NEVER) : NEVER;
    return Math.min(changeUs, Math.min(arrivalUs, this.followUps.peek()?.dueUs ?? NEVER) - leadUs);
  }

  /** Measured requests that are due and have no slot. */
  waiting(nowUs: number): number {
    if (this.due === null || this.isStopped) return this.waitingAtStop;
    this.catchUp(nowUs);
    const isWaiting = (turn: DueTurn): boolean => turn.conversation >= 0 && turn.dueUs <= nowUs;
    const arrivals = Math.max(0, this.due.passed - this.next.passed);
    return arrivals + this.followUps.data.filter(isWaiting).length;
  }

  /** When arrivals ended, which starts the drain timeout; null while more are scheduled. */
  arrivalsEndUs(nowUs: number): number | null {
    if (nowUs >= this.endUs) return this.endUs;
    if ((this.due ?? this.next).head !== null) return null;
    if (this.followUps.length > 0) return null;
    // Only a request count or a trace can end the arrivals before the duration is over.
    const isCounted = this.load.requests !== null || this.load.kind === 'trace';
    return isCounted ? this.lastDueUs : null;
  }

  /** True when nothing is open and nothing more will be sent. */
  isIdle(nowUs: number): boolean {
    if (this.open > 0) return false;
    if (this.isStopped || this.isClosedLoopOver(nowUs)) return true;
    return this.next.head === null && this.followUps.length === 0;
  }

  /** Stops admitting. Requests that are waiting now remain counted as waiting. */
  stop(nowUs: number): void {
    this.waitingAtStop = this.waiting(nowUs);
    this.isStopped = true;
  }

  private capDuring(stage: Stage | null): number {
    const cap = stage?.maxConcurrency ?? this.load.maxConcurrency;
    return cap === null ? LIMITS.openRequests : shareOf(cap, this.schedule.shard);
  }

  private isClosedLoopOver(nowUs: number): boolean {
    return this.load.kind === 'closed' && nowUs >= this.endUs;
  }

  /** Warm-up requests that still wait at time 0 are dropped, so that they delay no measured one. */
  private cursorAt(nowUs: number): ArrivalCursor {
    return nowUs < 0 && this.warmup.head !== null ? this.warmup : this.next;
  }

  private catchUp(nowUs: number): void {
    while (this.due?.head && this.due.head.dueUs <= nowUs) {
      this.lastDueUs = Math.max(this.lastDueUs, this.due.head.dueUs);
      this.due.advance();
    }
    while (nowUs >= this.stageEndUs) {
      const startUs = this.stageEndUs;
      this.stage = stageAt(this.load.stages, startUs) as Stage;
      const isLast = this.stage === this.load.stages.at(-1);
      this.stageEndUs = isLast ? NEVER : startUs + this.stage.durationMs * 1000;
      this.slots.setLimit(this.capDuring(this.stage), startUs);
    }
  }

  private grant(request: Arrival, turn: number, conversationFreedUs: number): ScheduledRequest {
    const { conversation, turns } = request;
    const clearedUs = Math.max(request.dueUs, conversationFreedUs, this.slots.acquire());
    const dueUs = this.load.kind === 'closed' ? clearedUs : request.dueUs;
    this.open++;
    this.concurrency.start(clearedUs);
    if (conversation >= 0) {
      this.started++;
      this.lastDueUs = Math.max(this.lastDueUs, dueUs);
    }
    return { conversation, turn, turns, dueUs, clearedUs };
  }
}
