import { LIMITS } from '../../core/limits.js';
import type { Load, Stage } from '../../core/plan.js';
import { stageAt } from '../../core/rate-curve.js';
import type { Arrival } from '../../core/workload.js';
import { ArrivalCursor, measuredArrivals, type Schedule, warmupArrivals } from './arrivals.js';
import { ConcurrencyLog, Slots } from './concurrency.js';
import { type Completion, type DueTurn, OpenSessions } from './open-sessions.js';
import { shareOf } from './shards.js';

const NEVER = Number.POSITIVE_INFINITY;

export interface ScheduledRequest extends DueTurn {
  /** When it may be sent: its due time, or later if it had to wait for a slot. */
  readonly clearedUs: number;
}

/**
 * Decides when each request is sent. Only this class enforces the concurrency cap, so the cap is
 * exact. It has no clock: times are passed in, as microseconds from the run's start.
 */
export class AdmissionController {
  /** Counts of measured requests. */
  started = 0;
  lastDueUs = 0;
  /** `open` (the slots in use) and `concurrency` include warm-up requests. */
  open = 0;
  readonly concurrency = new ConcurrencyLog();

  private readonly load: Load;
  private readonly warmup: ArrivalCursor;
  private readonly next: ArrivalCursor;
  /** Keeps up with the clock while `next` is held back by the cap. Null in a closed loop. */
  private readonly due: ArrivalCursor | null;
  private readonly sessions: OpenSessions;
  private readonly slots: Slots;
  private readonly endUs: number;
  private readonly hasOneCap: boolean;
  /** True in a closed loop of requests, where each is due when it gets its slot. */
  private readonly isDueOnSlot: boolean;
  private stage: Stage | null;
  private stageEndUs: number;
  private isStopped = false;
  private waitingAtStop = 0;

  constructor(private readonly schedule: Schedule) {
    const { load } = schedule;
    this.load = load;
    this.endUs = (load.durationMs ?? NEVER) * 1000;
    this.isDueOnSlot = load.kind === 'closed' && load.sessions === undefined;
    this.sessions = new OpenSessions(schedule, this.endUs);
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
  }

  /** Measured turns that were skipped because one that they depend on did not succeed. */
  get unsent(): number {
    return this.sessions.unsent;
  }

  /** The most requests that can be open when the load begins. */
  get initialCap(): number {
    const { requests, sessionCount, maxConversations, warmupMs } = this.load;
    const limits = [...(warmupMs > 0 ? [] : [requests, sessionCount]), maxConversations];
    const shares = limits.map((limit) => (limit ? shareOf(limit, this.schedule.shard) : NEVER));
    return Math.min(this.capDuring(this.stage), ...shares);
  }

  /** The free share of the tighter cap. At 0, no request is admitted until another completes. */
  get freeShare(): number {
    return Math.min(this.slots.freeShare, this.sessions.freeShare);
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

    const { followUps } = this.sessions;
    const followUp = followUps.peek();
    const untilUs = this.hasOneCap ? horizonUs : Math.min(horizonUs, this.stageEndUs - 1);
    const limitUs = Math.max(nowUs, untilUs);

    const arrivalUs = this.arrivalUs(nowUs);
    if (followUp !== undefined && followUp.dueUs <= Math.max(nowUs, Math.min(arrivalUs, limitUs))) {
      followUps.pop();
      return this.grant(followUp, followUp.turn, followUp.dueUs, followUp.dueUs);
    }

    const cursor = this.cursorAt(nowUs);
    const { head } = cursor;
    if (head === null || arrivalUs > limitUs) return null;
    cursor.advance();
    const dueUs = this.load.kind === 'closed' ? arrivalUs : head.dueUs;
    const first = this.grant(head, 0, dueUs, arrivalUs);
    this.sessions.start(head, first.clearedUs);
    return first;
  }

  release(completion: Completion): void {
    this.open--;
    this.concurrency.end(completion.endUs);
    this.slots.release(completion.endUs);
    this.sessions.complete(completion, this.isStopped);
  }

  /** The next stage or phase change, or `leadUs` before the next request is due if earlier. */
  nextDeadlineUs(nowUs: number, leadUs = 0): number {
    if (this.isStopped) return NEVER;
    const changeUs = Math.min(
      nowUs < 0 ? 0 : nowUs < this.endUs ? this.endUs : NEVER,
      this.stageEndUs,
    );
    if (!this.slots.hasRoom || this.isClosedLoopOver(nowUs)) return changeUs;

    const followUpUs = this.sessions.followUps.peek()?.dueUs ?? NEVER;
    return Math.min(changeUs, Math.min(this.arrivalUs(nowUs), followUpUs) - leadUs);
  }

  /** Measured requests that are due and have no slot. */
  waiting(nowUs: number): number {
    if (this.isDueOnSlot || this.isStopped) return this.waitingAtStop;
    this.catchUp(nowUs);
    const isWaiting = (turn: DueTurn): boolean => turn.conversation >= 0 && turn.dueUs <= nowUs;
    const arrivals = Math.max(0, (this.due?.passed ?? 0) - this.next.passed);
    return arrivals + this.sessions.followUps.data.filter(isWaiting).length;
  }

  /** When arrivals ended, which starts the drain timeout; null while more are scheduled. */
  arrivalsEndUs(nowUs: number): number | null {
    if (nowUs >= this.endUs) return this.endUs;
    if ((this.due ?? this.next).head !== null) return null;
    if (this.sessions.followUps.length > 0) return null;
    if (this.load.sessionCount !== undefined) return this.sessions.isEmpty ? this.lastDueUs : null;
    // Only a count or a trace can end the arrivals before the duration is over.
    const isCounted = this.load.requests !== null || this.load.kind === 'trace';
    return isCounted ? this.lastDueUs : null;
  }

  /** True when nothing is open and nothing more will be sent. */
  isIdle(nowUs: number): boolean {
    if (this.open > 0) return false;
    if (this.isStopped || this.isClosedLoopOver(nowUs)) return true;
    const isLoopOver = this.load.kind === 'closed' && nowUs >= this.endUs;
    return (isLoopOver || this.next.head === null) && this.sessions.followUps.length === 0;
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

  /** In a loop of sessions a request has a due time of its own, so one that waits is still sent. */
  private isClosedLoopOver(nowUs: number): boolean {
    return this.isDueOnSlot && nowUs >= this.endUs;
  }

  /** When the next conversation may start, if the cap on requests allows. */
  private arrivalUs(nowUs: number): number {
    const dueUs = this.cursorAt(nowUs).head?.dueUs ?? NEVER;
    const startUs = Math.max(dueUs, this.sessions.nextStartUs);
    const isTooLate = this.load.kind === 'closed' && Math.max(nowUs, startUs) >= this.endUs;
    return isTooLate ? NEVER : startUs;
  }

  /** Warm-up requests that still wait at time 0 are dropped, so that they delay no measured one. */
  private cursorAt(nowUs: number): ArrivalCursor {
    const startUs = Math.max(nowUs, this.load.sessions ? this.sessions.nextStartUs : -NEVER);
    return startUs < 0 && this.warmup.head !== null ? this.warmup : this.next;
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

  /** `readyUs` is when it could be sent but for the cap on requests. */
  private grant(
    request: Arrival,
    turn: number,
    askedUs: number,
    readyUs: number,
  ): ScheduledRequest {
    const { conversation, turns } = request;
    const clearedUs = Math.max(readyUs, this.slots.acquire());
    const dueUs = this.isDueOnSlot ? clearedUs : askedUs;
    this.open++;
    this.concurrency.start(clearedUs);
    if (conversation >= 0) {
      this.started++;
      this.lastDueUs = Math.max(this.lastDueUs, dueUs);
    }
    return { conversation, turn, turns, dueUs, clearedUs };
  }
}
