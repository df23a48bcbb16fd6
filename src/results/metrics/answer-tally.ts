import {
  type AnswerCounts,
  type CheckRecord,
  FLAWS,
  type ReplyCounts,
} from '../../core/answers.js';
import { recordOf } from '../../core/json.js';
import { addCounts } from './group.js';

function zeroCounts(): ReplyCounts {
  return recordOf([...FLAWS, 'sound', 'unjudged', 'wrong', 'unanswered'] as const, () => 0);
}

/** Counts examined replies, for the baseline and for the load alike. */
export class AnswerTally implements AnswerCounts {
  readonly checks = zeroCounts();
  readonly replies = zeroCounts();
  example: string | null = null;

  addCheck({ state, wrongText }: CheckRecord): void {
    this.checks[state ?? 'unanswered']++;
    if (wrongText === null) return;
    this.checks.wrong++;
    this.example ||= wrongText;
  }

  merge({ checks, replies, example }: AnswerCounts): void {
    addCounts(this.checks, checks);
    addCounts(this.replies, replies);
    this.example ||= example;
  }

  toData(): AnswerCounts {
    return { checks: this.checks, replies: this.replies, example: this.example };
  }
}
