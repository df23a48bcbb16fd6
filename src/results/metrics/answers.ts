/** Judges the replies under load against those of the idle server. */
import { ANSWER_SLO, type AnswerCounts, type ReplyCounts } from '../../core/answers.js';
import { type Finding, findingsIn } from '../../core/finding.js';
import type { Plan } from '../../core/plan.js';
import type { AnswersSummary, CheckedAnswers, FlawCounts, SloResult } from '../../core/summary.js';
import { counted, formatNumber, printable } from '../../io/text.js';
import type { FailureCount } from '../stats/difference.js';
import { explainedHits } from '../stats/excess.js';
import { rounded } from '../stats/histogram.js';
import { AnswerTally } from './answer-tally.js';

/** For each of seven comparisons, so that a healthy run is accused less than once in a hundred. */
const RISK = 0.001;
const SYMPTOMS = { empty: 'were empty', garbage: 'held no letter or digit', looping: 'looped' };

/** One kind of bad reply under load. */
interface Symptom extends FailureCount {
  /** The most hits that the baseline and chance explain. */
  readonly explained: number;
  readonly message: string;
}

interface AnswerJudgement {
  readonly answers: AnswersSummary | null;
  readonly findings: readonly Finding[];
  readonly slo: readonly SloResult[];
}

function flawCounts({ sound, empty, garbage, looping, foreign }: ReplyCounts): FlawCounts {
  return { checked: sound + empty + garbage + looping + foreign, empty, garbage, looping };
}

function checkedAnswers({ checks, replies }: AnswerCounts): CheckedAnswers {
  const { checked, ...flaws } = flawCounts(checks);
  const own = flawCounts(replies);
  return {
    checked,
    wrong: checks.wrong,
    unanswered: checks.unanswered,
    foreign: checks.foreign + replies.foreign,
    ...flaws,
    replies: own.checked > replies.foreign ? own : null,
  };
}

function outOf({ hits, trials }: FailureCount): string {
  return `${formatNumber(hits)} of ${formatNumber(trials)}`;
}

function compared(what: string, loaded: FailureCount, idle: FailureCount): Symptom {
  const message = `${outOf(loaded)} ${what} under load, against ${outOf(idle)} before it.`;
  return { ...loaded, explained: explainedHits(idle, loaded.trials, RISK), message };
}

function flawSymptoms(noun: string, loaded: FlawCounts | null, idle: FlawCounts | null): Symptom[] {
  if (loaded === null || idle === null) return [];
  return (['empty', 'garbage', 'looping'] as const).map((flaw) =>
    compared(
      `${noun} ${SYMPTOMS[flaw]}`,
      { hits: loaded[flaw], trials: loaded.checked },
      { hits: idle[flaw], trials: idle.checked },
    ),
  );
}

/** A weak model gets answers wrong, but in words: a server that gives none is broken when idle too. */
function wrongSymptom({ wrong, checked, baseline }: AnswersSummary): Symptom {
  const idle = { hits: baseline.wrong, trials: baseline.checked };
  const symptom = compared('checks were wrong', { hits: wrong, trials: checked }, idle);
  if (baseline.garbage * 2 <= baseline.checked) return symptom;

  const garbage = outOf({ hits: baseline.garbage, trials: baseline.checked });
  const message = `${symptom.message} Even then, ${garbage} ${SYMPTOMS.garbage}.`;
  return { ...symptom, explained: 0, message };
}

/** No model can know another request's code, so no baseline excuses one. */
function foreignSymptom({ foreign, checked }: AnswersSummary, { replies }: AnswerCounts): Symptom {
  const message =
    `The code of another request was in ${formatNumber(foreign)} of the replies, so the server, ` +
    'a gateway or a cache mixes requests up.';
  const trials = checked + flawCounts(replies).checked + replies.unjudged;
  return { hits: foreign, trials, explained: 0, message };
}

/** Why not even a run with every check wrong would have been noticed, or null. */
function blindReason({ checked, baseline }: AnswersSummary, wrong: Symptom): string | null {
  if (checked === 0) return 'No check was answered under load';
  if (wrong.explained < checked) return null;
  if (baseline.checked === 0) return 'No check was answered before the load';
  const idle = outOf({ hits: baseline.wrong, trials: baseline.checked });
  return baseline.wrong * 2 > baseline.checked
    ? `The model got ${idle} checks wrong before the load, so more wrong answers cannot show a fault`
    : `With ${counted(checked, 'check')} no fault could be shown; raise --check-share`;
}

function excessShare({ hits, trials, explained }: Symptom): number {
  return hits > explained ? (hits - explained) / trials : 0;
}

function judgeAnswerSlo(
  limit: number,
  value: number,
  { checked, wrong, baseline }: AnswersSummary,
  blindness: string | null,
): SloResult {
  const result = { metric: ANSWER_SLO, limit, value, met: value <= limit };
  if (!result.met) return result;
  if (checked === 0) return { ...result, value: null, met: false, reason: blindness ?? undefined };
  if (blindness !== null) return { ...result, doubt: `${blindness}.` };

  const rise = wrong / checked - baseline.wrong / baseline.checked;
  const doubt = `${ANSWER_SLO} rose by more than its limit, but that may be chance.`;
  return rise > limit ? { ...result, doubt } : result;
}

export function judgeAnswers({ answers: asked }: Plan, loaded: AnswerCounts): AnswerJudgement {
  if (asked === undefined) return { answers: null, findings: [], slo: [] };
  const baseline = checkedAnswers(asked.baseline ?? new AnswerTally());
  const answers = { ...checkedAnswers(loaded), baseline };

  const wrong = wrongSymptom(answers);
  const shown = [
    foreignSymptom(answers, loaded),
    wrong,
    ...flawSymptoms('checks', answers, baseline),
    ...flawSymptoms("of the workload's replies", answers.replies, baseline.replies),
  ].filter((symptom) => excessShare(symptom) > 0);
  const sentences = shown.map(({ message }) => message);
  if (loaded.example) sentences.push(`One wrong reply began: ${printable(loaded.example)}`);

  const blindness = blindReason(answers, wrong);
  const value = rounded(Math.max(0, ...shown.map(excessShare)));
  return {
    answers,
    findings: findingsIn({
      'bad-answers': shown.length > 0 && sentences.join(' '),
      'answers-unchecked': shown.length === 0 && blindness !== null && `${blindness}.`,
    }),
    slo: asked.limit === null ? [] : [judgeAnswerSlo(asked.limit, value, answers, blindness)],
  };
}

/** Why `answers` or a part of it is null, by path. */
export function unmeasuredAnswers(answers: AnswersSummary | null): Record<string, string> {
  if (answers === null) return { answers: '--check-answers was not given' };
  const reason = 'No first turn was answered without a forced length; see --no-ignore-eos';
  return {
    ...(answers.replies === null && { 'answers.replies': reason }),
    ...(answers.baseline.replies === null && { 'answers.baseline.replies': reason }),
  };
}
