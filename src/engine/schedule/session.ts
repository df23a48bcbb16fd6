import type { SessionGraph, SessionStep } from '../../core/workload.js';

/** A step whose prerequisites have ended, and when its pause is over. */
export interface ReadyStep {
  readonly turn: number;
  readonly dueUs: number;
}

/** Tracks which steps of one session may be sent. It has no clock: times are passed in. */
export class SessionProgress {
  /** When its latest request ended. */
  endUs = Number.NEGATIVE_INFINITY;
  private readonly steps: readonly SessionStep[];
  private readonly dependants: number[][];
  /** For each step, how many prerequisites have yet to end. Negative once it is abandoned. */
  private readonly waitingFor: number[];
  /** For each step, the latest end of a prerequisite. Ends may be reported out of order. */
  private readonly readyUs: number[];
  private unfinished: number;
  /** The time that recorded times count from. It moves back by what the cap on pauses cuts. */
  private originUs: number;

  /** Only the first `turns` steps are played. The first of them is sent at `startUs`. */
  constructor(
    private readonly graph: SessionGraph,
    turns: number,
    startUs: number,
  ) {
    this.steps = graph.steps.slice(0, turns);
    this.unfinished = this.steps.length;
    this.originUs = startUs;
    this.waitingFor = this.steps.map(({ after }) => after.length);
    this.readyUs = this.steps.map(() => startUs);
    this.dependants = this.steps.map(() => []);
    for (const [turn, { after }] of this.steps.entries()) {
      for (const earlier of after) this.dependants[earlier]?.push(turn);
    }
  }

  /** True when no step is open or still to be sent. */
  get isOver(): boolean {
    return this.unfinished === 0;
  }

  /** The steps, other than the first, that wait for nothing but the session's start. */
  start(): ReadyStep[] {
    return this.steps.flatMap(({ after }, turn) =>
      turn > 0 && after.length === 0 ? [this.ready(turn)] : [],
    );
  }

  /** Returns the steps for which this was the last prerequisite. */
  succeed(turn: number, endUs: number): ReadyStep[] {
    this.unfinished--;
    this.endUs = Math.max(this.endUs, endUs);

    const ready: ReadyStep[] = [];
    for (const later of this.dependants[turn] ?? []) {
      this.readyUs[later] = Math.max(this.readyUs[later] as number, endUs);
      this.waitingFor[later] = (this.waitingFor[later] as number) - 1;
      if (this.waitingFor[later] === 0) ready.push(this.ready(later));
    }
    return ready;
  }

  /** Ends a step that failed or will not be sent. Returns how many others that ends with it. */
  abandon(turn: number, endUs: number): number {
    this.endUs = Math.max(this.endUs, endUs);

    const ended = [turn];
    for (const each of ended) {
      for (const later of this.dependants[each] ?? []) {
        if ((this.waitingFor[later] as number) < 0) continue;
        this.waitingFor[later] = -1;
        ended.push(later);
      }
    }
    this.unfinished -= ended.length;
    return ended.length - 1;
  }

  private ready(turn: number): ReadyStep {
    const { pauseUs, notBeforeUs } = this.steps[turn] as SessionStep;
    const { maxPauseUs } = this.graph;
    const readyUs = this.readyUs[turn] as number;
    const untilRecordedUs = this.originUs + notBeforeUs - readyUs;
    this.originUs -= Math.max(0, untilRecordedUs - maxPauseUs);

    const waitUs = Math.min(maxPauseUs, Math.max(pauseUs, untilRecordedUs));
    return { turn, dueUs: Math.round(readyUs + waitUs) };
  }
}
