import { LIMITS } from '../../core/limits.js';
import type { Load, Stage } from '../../core/plan.js';
import {
  type Arrival,
  ArrivalCursor,
  measuredArrivals,
  type Schedule,
  warmupArrivals,
} from './arrivals.js';
import { ConcurrencyLog } from './concurrency.js';
import { type DueTurn, FollowUps } from './follow-ups.js';
import { stageAt } from './rate-curve.js';
import { shareOf } from './shards.js';
import { Slots } from './slots.js';

const NEVER = Number.POSITIVE_INFINITY;

export interface Admission extends DueTurn {
  readonly clearedUs: number;
}

export interface Completion extends Omit<DueTurn, 'dueUs'> {
  readonly succeeded: boolean;
  readonly endUs: number;
  /** The pause before the conversation's next turn. */
  readonly thinkUs: number;
}

/**
 * Decides which request goes when: the one place that holds the cap, so the cap is exact.
 * It has no clock. Instants are passed in, as microseconds from the run's start.
 */
export class AdmissionController {
  /** Counts of measured requests. */
  started = 0;
  /** The turns after one that did not succeed. */
  unsent = 0;
  lastDueUs = 0;
  /** These two count the warm-up as well. `open` is the number of slots that are taken. */
  open = 0;
  readonly concurrency = new ConcurrencyLog();

  private readonly schedule: Schedule;
  private readonly load: Load;
  private readonly warmup: ArrivalCursor;
  private readonly next: ArrivalCursor;
  /** Keeps up with the clock while `next` is held back by the cap. Null in a closed loop. */
  private readonly due: ArrivalCursor | null;
  private readonly followUps = new FollowUps();
  private readonly slots: Slots;
  private readonly conversations: Slots | null = null;
  private readonly endUs: number;
  private readonly hasOneCap: boolean;
  private stage: Stage | null;
  private stageEndUs: number;
  private isStopped = false;
  private stranded = 0;

  constructor(schedule: Schedule) {
    const { load, shard } = schedule;
    this.schedule = schedule;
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
  get openingCap(): number {
    const { requests, maxConversations, warmupMs } = this.load;
    const limits = [warmupMs > 0 ? null : requests, maxConversations];
    const shares = limits.map((limit) => (limit ? shareOf(limit, this.schedule.shard) : NEVER));
    return Math.min(this.capDuring(this.stage), ...shares);
  }

  /** The share of the tighter cap that is free. At 0, only an ending lets a request through. */
  get freeShare(): number {
    return Math.min(this.slots.freeShare, this.conversations?.freeShare ?? 1);
  }

  /**
   * The next request to send, or null. Among those that are due, follow-up turns outrank new
   * conversations. After them come those that will be due by `horizonUs`, in order of time: a slot
   * that is taken early is one that no earlier request could have used.
   */
  admit(nowUs: number, horizonUs = nowUs): Admission | null {
    if (this.isStopped) return null;
    this.catchUp(nowUs);
    if (!this.slots.hasRoom || this.isClosedLoopOver(nowUs)) return null;

    const cursor = this.cursorAt(nowUs);
    const head = this.conversations?.hasRoom === false ? null : cursor.head;
    const followUp = this.followUps.first;
    const untilUs = this.hasOneCap ? horizonUs : Math.min(horizonUs, this.stageEndUs - 1);
    const limitUs = Math.max(nowUs, untilUs);

    const arrivalUs = head?.dueUs ?? NEVER;
    if (followUp !== undefined && followUp.dueUs <= Math.max(nowUs, Math.min(arrivalUs, limitUs))) {
      this.followUps.dropFirst();
      return this.clear(followUp, followUp.turn, -NEVER);
    }
    if (head === null || arrivalUs > limitUs) return null;
    cursor.advance();
    return this.clear(head, 0, this.conversations?.take() ?? -NEVER);
  }

  release({ conversation, turn, turns, succeeded, endUs, thinkUs }: Completion): void {
    this.open--;
    this.concurrency.end(endUs);
    this.slots.giveBack(endUs);

    const turnsLeft = turns - turn - 1;
    const dueUs = Math.round(endUs + thinkUs);
    const isWanted = !this.isStopped && dueUs < (conversation < 0 ? 0 : this.endUs);
    if (succeeded && turnsLeft > 0 && isWanted) {
      this.followUps.add({ conversation, turn: turn + 1, turns, dueUs });
      return;
    }
    if (!succeeded && conversation >= 0) this.unsent += turnsLeft;
    this.conversations?.giveBack(endUs);
  }

  /** When time alone next changes what may pass, or brings a request within `leadUs` of being due. */
  nextDeadlineUs(nowUs: number, leadUs = 0): number {
    if (this.isStopped) return NEVER;
    const changeUs = Math.min(
      nowUs < 0 ? 0 : nowUs < this.endUs ? this.endUs : NEVER,
      this.stageEndUs,
    );
    if (!this.slots.hasRoom || this.isClosedLoopOver(nowUs)) return changeUs;

    const mayOpen = this.conversations?.hasRoom !== false;
    const arrivalUs = mayOpen ? (this.cursorAt(nowUs).head?.dueUs ?? NEVER) : NEVER;
    return Math.min(changeUs, Math.min(arrivalUs, this.followUps.first?.dueUs ?? NEVER) - leadUs);
  }

  /** Measured requests that are due and have no slot. */
  waiting(nowUs: number): number {
    if (this.due === null || this.isStopped) return this.stranded;
    this.catchUp(nowUs);
    const isWaiting = (turn: DueTurn): boolean => turn.conversation >= 0 && turn.dueUs <= nowUs;
    const arrivals = Math.max(0, this.due.passed - this.next.passed);
    return arrivals + this.followUps.all.filter(isWaiting).length;
  }

  /** When arrivals ended, from which the drain is timed; null while more will come. */
  arrivalsEndUs(nowUs: number): number | null {
    if (nowUs >= this.endUs) return this.endUs;
    if ((this.due ?? this.next).head !== null) return null;
    if (this.followUps.first !== undefined) return null;
    // A run that ran out of arrivals short of its request count lasts for its whole duration.
    const isCounted = this.load.requests !== null || this.load.kind === 'trace';
    return isCounted ? this.lastDueUs : null;
  }

  /** True when nothing is open and nothing more will be sent. */
  isIdle(nowUs: number): boolean {
    if (this.open > 0) return false;
    if (this.isStopped || this.isClosedLoopOver(nowUs)) return true;
    return this.next.head === null && this.followUps.first === undefined;
  }

  /** Admits no more. What is waiting then waits for good. */
  stop(nowUs: number): void {
    this.stranded = this.waiting(nowUs);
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

  private clear(request: Arrival, turn: number, conversationFreedUs: number): Admission {
    const { conversation, turns } = request;
    const clearedUs = Math.max(request.dueUs, conversationFreedUs, this.slots.take());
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
