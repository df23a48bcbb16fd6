import type { RequestRecord, SessionMark } from '../src/core/record.js';
import type { Message } from '../src/core/turn.js';
import type { SessionGraph } from '../src/core/workload.js';
import type { ScheduledRequest } from '../src/engine/schedule/admission.js';
import { SessionProgress } from '../src/engine/schedule/session.js';

type Ending = Pick<RequestRecord, 'turn' | 'outcome' | 'answerUs' | 'lastUs' | 'endUs'>;

/** A session on the worker that owns it. The scheduler decides when its steps are sent. */
export class WorkerSession {
  /** The live replies so far, by step. */
  readonly replies: (Message | undefined)[] = [];
  private readonly progress: SessionProgress;
  private readonly startUs: number;
  private ended = 0;
  private succeeded = 0;
  private hasFailed = false;

  constructor(
    private readonly graph: SessionGraph,
    first: ScheduledRequest,
  ) {
    this.startUs = first.dueUs;
    this.progress = new SessionProgress(graph, first.turns, first.clearedUs);
  }

  get isOver(): boolean {
    return this.progress.isOver;
  }

  /** Notes the end of one request, and returns what its record says of the session. */
  end({ turn, outcome, answerUs, lastUs, endUs }: Ending): SessionMark {
    const { graph, progress, startUs } = this;
    const isSuccess = outcome === 'succeeded';
    if (isSuccess) progress.succeed(turn, endUs);
    else progress.abandon(turn, endUs);

    const isFirstFailure = outcome === 'failed' && !this.hasFailed;
    this.hasFailed ||= isFirstFailure;
    this.ended++;
    if (isSuccess) this.succeeded++;
    const isComplete = this.succeeded === graph.steps.length;

    // A session that started part-way would understate both times.
    const isAnswer = isSuccess && turn === graph.answer && !graph.isPartWay;
    return {
      isFirst: this.ended === 1,
      outcome: isComplete ? 'completed' : isFirstFailure ? 'failed' : null,
      historyTokens: graph.steps[turn]?.historyTokens ?? 0,
      durationUs: isComplete && !graph.isPartWay ? progress.endUs - startUs : null,
      answerUs: isAnswer ? (answerUs ?? lastUs ?? endUs) - startUs : null,
    };
  }
}
