import { LIMITS } from '../core/limits.js';
import type { Load, Stage } from '../core/plan.js';
import { Cursor, measuredArrivals, type Schedule, warmupArrivals } from './arrivals.js';
import { type DueTurn, FollowUps } from './follow-ups.js';
import { stageAt } from './rate-curve.js';
import { Slots } from './slots.js';
import { shareOf } from './stripes.js';

const NEVER = Number.POSITIVE_INFINITY;

export interface Admission extends DueTurn {
  readonly clearedUs: number;
}

export interface Ending extends Omit<DueTurn, 'dueUs'> {
  readonly succeeded: boolean;
  readonly endUs: number;
  /** The pause before the conversation's next turn. */
  readonly thinkUs: number;
}

/**
 * Decides which request goes when: the one place that holds the cap, so the cap is exact.
 * It has no clock. Instants are passed in, as microseconds from the run's start.
 */
export class Gate {
  /** Counts of measured requests. */
  started = 0;
  /** The turns after one that did not succeed. */
  unsent = 0;
  lastDueUs = 0;
  /** These two count the warm-up as well. */
  open = 0;
  peakOpen = 0;

  private readonly schedule: Schedule;
  private readonly load: Load;
  private readonly warmup: Cursor;
  private readonly next: Cursor;
  /** Keeps up with the clock while `next` is held back by the cap. Null in a closed loop. */
  private readonly due: Cursor | null;
  private readonly followUps = new FollowUps();
  private readonly slots: Slots;
  private readonly conversations: Slots | null = null;
  private readonly endUs: number;
  private stage: Stage | null;
  private stageEndUs: number;
  private isStopped = false;
  private stranded = 0;
  private hasConversations = false;

  constructor(schedule: Schedule) {
    const { load, shard } = schedule;
    this.schedule = schedule;
    this.load = load;
    this.endUs = (load.durationMs ?? NEVER) * 1000;
    this.warmup = new Cursor(warmupArrivals(schedule));
    this.next = new Cursor(measuredArrivals(schedule));
    this.due = load.kind === 'closed' ? null : new Cursor(measuredArrivals(schedule));

    this.stage = stageAt(load.stages, 0);
    this.stageEndUs = load.stages.length > 1 ? (this.stage?.durationMs ?? 0) * 1000 : NEVER;
    const stages = load.stages.length > 0 ? load.stages : [null];
    this.slots = new Slots(Math.max(...stages.map((stage) => this.capDuring(stage))));
    this.slots.setLimit(this.capDuring(this.stage), -NEVER);

    if (load.maxConversations !== null) {
      const limit = shareOf(load.maxConversations, shard);
      this.conversations = new Slots(limit);
      this.conversations.setLimit(limit, -NEVER);
    }
  }

  /** How many requests go out together when the load begins. */
  get openingBurst(): number {
    if (this.load.kind !== 'closed') return 1;
    const { requests, maxConversations, warmupMs } = this.load;
    const limits = [warmupMs > 0 ? null : requests, maxConversations];
    const shares = limits.map((limit) => (limit ? shareOf(limit, this.schedule.shard) : NEVER));
    return Math.min(this.capDuring(this.stage), ...shares);
  }

  /** Whether an ending could let a request through sooner than `nextDeadlineUs` says. */
  get awaitsEndings(): boolean {
    return this.hasConversations || !this.slots.hasRoom || this.conversations?.hasRoom === false;
  }

  /** The next request to send, or null. Follow-up turns outrank new conversations. */
  admit(nowUs: number): Admission | null {
    if (this.isStopped) return null;
    this.catchUp(nowUs);
    if (!this.slots.hasRoom) return null;

    const followUp = this.followUps.first;
    if (followUp !== undefined && followUp.dueUs <= nowUs && !this.isClosedLoopOver(nowUs)) {
      this.followUps.dropFirst();
      return this.clear(followUp, -NEVER);
    }

    const cursor = this.cursorAt(nowUs);
    const { head } = cursor;
    if (head === null || head.dueUs > nowUs || this.isClosedLoopOver(nowUs)) return null;
    if (this.conversations?.hasRoom === false) return null;
    cursor.advance();
    const first = {
      conversation: head.conversation,
      turn: 0,
      turns: head.turns,
      dueUs: head.dueUs,
    };
    return this.clear(first, this.conversations?.take() ?? -NEVER);
  }

  release({ conversation, turn, turns, succeeded, endUs, thinkUs }: Ending): void {
    this.open--;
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

  /** When time alone next lets a request through, or changes what may pass. */
  nextDeadlineUs(nowUs: number): number {
    if (this.isStopped) return NEVER;
    const turning = Math.min(...[0, this.endUs].filter((atUs) => atUs > nowUs), this.stageEndUs);
    if (!this.slots.hasRoom || this.isClosedLoopOver(nowUs)) return turning;

    const mayOpen = this.conversations?.hasRoom !== false;
    const arrivalUs = mayOpen ? (this.cursorAt(nowUs).head?.dueUs ?? NEVER) : NEVER;
    return Math.min(turning, arrivalUs, this.followUps.first?.dueUs ?? NEVER);
  }

  /** Measured requests that are due and have no slot. */
  waiting(nowUs: number): number {
    if (this.due === null || this.isStopped) return this.stranded;
    this.catchUp(nowUs);
    const isWaiting = (turn: DueTurn): boolean => turn.conversation >= 0 && turn.dueUs <= nowUs;
    return this.due.passed - this.next.passed + this.followUps.all.filter(isWaiting).length;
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
  private cursorAt(nowUs: number): Cursor {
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

  private clear(turn: DueTurn, conversationFreedUs: number): Admission {
    const clearedUs = Math.max(turn.dueUs, conversationFreedUs, this.slots.take());
    const dueUs = this.load.kind === 'closed' ? clearedUs : turn.dueUs;
    this.hasConversations ||= turn.turns > 1;
    this.peakOpen = Math.max(this.peakOpen, ++this.open);
    if (turn.conversation >= 0) {
      this.started++;
      this.lastDueUs = Math.max(this.lastDueUs, dueUs);
    }
    return {
      conversation: turn.conversation,
      turn: turn.turn,
      turns: turn.turns,
      dueUs,
      clearedUs,
    };
  }
}
