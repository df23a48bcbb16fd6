import type { TpotBasis } from '../../core/record.js';
import type { Stamp } from '../../core/transport.js';
import { EventTimes } from './event-times.js';
import { InlineReasoning } from './inline-reasoning.js';
import {
  type EventKind,
  type EventRun,
  eventsIn,
  findTokenRuns,
  isAnswer,
} from './token-events.js';
import { findTpotBasis, type ServerCounts, streamedTokens } from './tpot-basis.js';

/** The token events of one reply: when each came, and of what kind it was. */
export class TokenLog {
  /** Until `settle`, these include events without text that may prove not to be tokens. */
  events = 0;
  times = new EventTimes();
  /** How much earlier than its recorded time the first token event can have arrived. */
  firstWindowUs = 0;
  /** The time of the answer's first event, after any reasoning. Set by `settle`. */
  answerUs: number | null = null;
  readonly inline = new InlineReasoning();

  private readonly runs: EventRun[] = [];
  private run: EventRun | null = null;
  private leadingEmpty = 0;

  /** Returns false for an event without text that comes before any text. */
  add(stamp: Stamp, kind: EventKind, choice: number, bytes: number): boolean {
    let { run } = this;
    if (run === null || run.kind !== kind || run.choice !== choice) {
      if (run === null && bytes === 0) {
        if (kind === 'empty') this.leadingEmpty++;
        return false;
      }
      run = { kind, choice, start: this.events, events: 0, bytes: 0, firstBytes: bytes };
      this.runs.push(run);
      this.run = run;
    }
    run.events++;
    run.bytes += bytes;

    if (this.events++ === 0) this.firstWindowUs = stamp.windowUs;
    this.times.add(stamp);
    return true;
  }

  /** Drops the events that were not tokens, and gives what TPOT is taken from. Call it once. */
  settle(counts: ServerCounts, hasChoices: boolean): TpotBasis | null {
    const found = findTokenRuns(this.runs, this.leadingEmpty, streamedTokens(this.runs, counts));
    const basis = findTpotBasis(found, this.times.atUs, counts);
    this.answerUs = this.times.atUs[this.answerEvent() ?? -1] ?? null;

    const events = eventsIn(found.runs);
    if (events < this.events || hasChoices) this.times = this.times.select(found.runs, hasChoices);
    this.events = events;
    return basis;
  }

  private answerEvent(): number | undefined {
    const { isFound, answerEvent } = this.inline;
    if (!isFound) return this.runs.find(isAnswer)?.start;
    const call = this.runs.find(({ kind }) => kind === 'aside')?.start;
    return answerEvent === null ? call : Math.min(answerEvent, call ?? answerEvent);
  }
}
