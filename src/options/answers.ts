import { ANSWER_SLO, type AnswerChecks, isAnswerSlo } from '../core/answers.js';
import { generatesText } from '../core/batch.js';
import { conflict } from '../core/errors.js';
import { isTranscription } from '../core/media.js';
import type { Load, Target } from '../core/plan.js';
import { printable } from '../io/text.js';
import type { ParsedOptions } from './parse.js';

const USUAL_SHARE = 0.05;
/** A short run gets a larger share, to reach a number of checks that can show a fault. */
const SHORT_RUN = { checks: 20, mostShare: 0.25 };

function defaultShare({ requests, rate, durationMs }: Load): number {
  const expected = requests ?? ((rate ?? 0) * (durationMs ?? 0)) / 1000;
  if (!(expected > 0)) return USUAL_SHARE;
  return Math.min(SHORT_RUN.mostShare, Math.max(USUAL_SHARE, SHORT_RUN.checks / expected));
}

export function answerChecksOf(
  options: ParsedOptions,
  target: Target,
  load: Load,
): AnswerChecks | undefined {
  const limits = options.slo.filter(isAnswerSlo).map(({ limit }) => limit);
  if (!options.checkAnswers) {
    if (limits.length === 0) return undefined;
    throw conflict(`An SLO on ${ANSWER_SLO} needs answers to judge.`, 'Add --check-answers.');
  }
  if (!generatesText(target) || isTranscription(target)) {
    throw conflict(
      `--check-answers asks a question in text, which ${printable(target.backend)} cannot answer.`,
      'Leave it out.',
    );
  }
  if (limits.length > 1)
    throw conflict(`--slo has two limits on ${ANSWER_SLO}.`, 'Keep one of them.');
  return {
    share: options.checkShare ?? defaultShare(load),
    limit: limits[0] ?? null,
    baseline: null,
  };
}
