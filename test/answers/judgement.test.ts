import { expect, test } from 'vitest';
import { AnswerTally } from '../../src/results/metrics/answer-tally.js';
import { judgeAnswers } from '../../src/results/metrics/answers.js';
import { chanceOfSoFew, explainedHits } from '../../src/results/stats/excess.js';

function tally(checks, replies = {}) {
  const counts = new AnswerTally();
  counts.merge({ checks, replies, example: null });
  return counts;
}

const PERFECT = tally({ sound: 100 }, { sound: 100 });
const WEAK = tally({ sound: 80, looping: 20, wrong: 40 }, { sound: 50, looping: 50 });
const HOPELESS = tally({ sound: 100, wrong: 100 });
const GARBAGE = tally({ garbage: 100, wrong: 100 });

test.each([
  ['a healthy server', PERFECT, tally({ sound: 50 }), undefined, 'met'],
  ['one slip', PERFECT, tally({ sound: 50, wrong: 1 }), undefined, 'doubtful'],
  ['a weak model', WEAK, WEAK, undefined, 'met'],
  ['a model that cannot answer', HOPELESS, HOPELESS, 'answers-unchecked', 'doubtful'],
  ['a single check', PERFECT, tally({ sound: 1 }), 'answers-unchecked', 'doubtful'],
  ['no answered check', PERFECT, tally({ unanswered: 9 }), 'answers-unchecked', 'missed'],
  ['wrong answers under load', PERFECT, tally({ sound: 50, wrong: 10 }), 'bad-answers', 'missed'],
  ['a weak model that breaks', WEAK, HOPELESS, 'bad-answers', 'missed'],
  ['garbage at all times', GARBAGE, GARBAGE, 'bad-answers', 'missed'],
  ['loops after right answers', PERFECT, tally({ looping: 5 }), 'bad-answers', 'missed'],
  [
    'empty replies',
    PERFECT,
    tally({ sound: 9 }, { sound: 70, empty: 30 }),
    'bad-answers',
    'missed',
  ],
  ['one leak', WEAK, tally({ sound: 9 }, { unjudged: 999, foreign: 1 }), 'bad-answers', 'missed'],
])('%s', (_, baseline, loaded, code, outcome) => {
  const { findings, slo } = judgeAnswers({ answers: { limit: 0, baseline } }, loaded);
  const [{ met, doubt }] = slo;
  expect(findings[0]?.code).toBe(code);
  expect(met ? (doubt ? 'doubtful' : 'met') : 'missed').toBe(outcome);
});

test("the exact test gives Fisher's values for the tea tasting", () => {
  expect(chanceOfSoFew({ hits: 0, trials: 4 }, { hits: 4, trials: 4 })).toBeCloseTo(1 / 70, 12);
  expect(chanceOfSoFew({ hits: 1, trials: 4 }, { hits: 3, trials: 4 })).toBeCloseTo(17 / 70, 12);
});

function binomial(trials, share) {
  const chances = [(1 - share) ** trials];
  for (let hits = 1; hits <= trials; hits++) {
    chances.push((chances[hits - 1] * (trials - hits + 1) * share) / (hits * (1 - share)));
  }
  return chances;
}

test.each([0.01, 0.2, 0.5, 0.9])(
  'a model wrong %s of the time is accused within the risk',
  (share) => {
    for (const [before, after] of [
      [16, 3],
      [16, 200],
      [100, 50],
    ]) {
      const loaded = binomial(after, share);
      const alarms = binomial(before, share).flatMap((chance, hits) =>
        loaded
          .slice(explainedHits({ hits, trials: before }, after, 0.001) + 1)
          .map((it) => it * chance),
      );
      expect(alarms.reduce((sum, chance) => sum + chance, 0)).toBeLessThanOrEqual(0.001);
    }
  },
);
