import TinyQueue from 'tinyqueue';
import type { Arrival } from '../../core/workload.js';
import type { Schedule } from './arrivals.js';
import { type ReadyStep, SessionProgress } from './session.js';
import { shareOf } from './shards.js';

const NEVER = Number.POSITIVE_INFINITY;

export interface DueTurn extends Arrival {
  readonly turn: number;
}

export interface Completion extends Pick<DueTurn, 'conversation' | 'turn'> {
  readonly succeeded: boolean;
  readonly endUs: number;
}

interface OpenSession {
  readonly arrival: Arrival;
  readonly progress: SessionProgress;
  /** Its user sends nothing before this time, in this session or the next. */
  heldUntilUs: number;
}

/** A host's open sessions: which of their steps are due when, and when another session may start. */
export class OpenSessions {
  /** Steps whose prerequisites have ended, earliest first. */
  readonly followUps = new TinyQueue<DueTurn>([], (a, b) => a.dueUs - b.dueUs);
  /** Measured steps that were skipped because a prerequisite did not succeed. */
  unsent = 0;

  private readonly open = new Map<number, OpenSession>();
  /** When each unused place under the cap on sessions is free. Null without a cap. */
  private readonly places: TinyQueue<number> | null = null;
  private readonly limit: number = NEVER;
  /** The least time between one user's requests. Null unless users are paced. */
  private readonly gapUs: number | null;

  /** No step is due from `endUs` on. */
  constructor(
    private readonly schedule: Schedule,
    private readonly endUs: number,
  ) {
    const { load, shard } = schedule;
    const { maxConversations, userRate, sessionRampMs } = load;
    this.gapUs = userRate && maxConversations ? (maxConversations * 1e6) / userRate : null;
    if (maxConversations === null) return;

    // Paced users start one after another, so that their requests are spread evenly.
    const startGapUs = userRate === undefined ? schedule.startGapUs : 1e6 / userRate;
    const firstFreeUs = (_: unknown, place: number): number => {
      const user = place * shard.count + shard.index;
      if (sessionRampMs) return Math.round((user * sessionRampMs * 1000) / maxConversations);
      if (startGapUs === undefined) return -NEVER;
      return Math.round(user * startGapUs) - load.warmupMs * 1000;
    };
    this.limit = shareOf(maxConversations, shard);
    this.places = new TinyQueue(Array.from({ length: this.limit }, firstFreeUs));
  }

  get isEmpty(): boolean {
    return this.open.size === 0;
  }

  get freeShare(): number {
    return this.places === null ? 1 : this.places.length / Math.max(1, this.limit);
  }

  /** The earliest start of another session. Infinite until one ends, if the cap is reached. */
  get nextStartUs(): number {
    return this.places === null ? -NEVER : (this.places.peek() ?? NEVER);
  }

  /** Opens a session whose first step is sent at `atUs`. */
  start(arrival: Arrival, atUs: number): void {
    this.places?.pop();
    // A lone request needs no state, and is the common case at the highest rates.
    if (arrival.turns === 1 && this.gapUs === null) return;

    const graph = this.schedule.outline.graph(arrival.conversation);
    const progress = new SessionProgress(graph, arrival.turns, atUs);
    const heldUntilUs = this.gapUs === null ? -NEVER : atUs + this.gapUs;
    const session = { arrival, progress, heldUntilUs };
    this.open.set(arrival.conversation, session);
    for (const step of progress.start()) this.enqueue(session, step);
  }

  /** Once the run `isStopped`, a completion makes no further step due. */
  complete({ conversation, turn, succeeded, endUs }: Completion, isStopped: boolean): void {
    const session = this.open.get(conversation);
    if (session === undefined) {
      this.places?.push(endUs);
      return;
    }

    const { progress } = session;
    if (succeeded) {
      for (const step of progress.succeed(turn, endUs)) this.enqueue(session, step, isStopped);
    } else {
      const skipped = progress.abandon(turn, endUs);
      // An agent has a long script left at any time, and none of it is owed after the loop's end.
      const isLoopOver =
        this.schedule.load.sessions !== undefined && (isStopped || endUs >= this.endUs);
      if (conversation >= 0 && !isLoopOver) this.unsent += skipped;
    }
    if (!progress.isOver) return;
    this.open.delete(conversation);
    this.places?.push(Math.max(progress.endUs, Math.round(session.heldUntilUs)));
  }

  private enqueue(session: OpenSession, step: ReadyStep, isStopped = false): void {
    const { conversation, turns } = session.arrival;
    const pacedUs = this.gapUs === null ? step.dueUs : Math.max(step.dueUs, session.heldUntilUs);
    const phaseEndUs = conversation < 0 ? 0 : this.endUs;
    if (!isStopped && pacedUs < phaseEndUs) {
      this.followUps.push({ conversation, turn: step.turn, turns, dueUs: Math.round(pacedUs) });
      if (this.gapUs !== null) session.heldUntilUs = pacedUs + this.gapUs;
      return;
    }

    session.progress.abandon(step.turn, -NEVER);
    // A session that pauses past the end is still open, so replacing it would raise the load.
    if (this.schedule.load.sessions !== undefined) {
      session.heldUntilUs = Math.max(session.heldUntilUs, phaseEndUs);
    }
  }
}
