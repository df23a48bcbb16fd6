import fc from 'fast-check';
import { expect, test } from 'vitest';
import { sessionRampOf } from '../../src/core/session-ramp.js';
import { peakOf, simulate } from './virtual-time.js';

/** Each step is `[after, pauseUs, notBeforeUs]`. */
function playing(steps, maxPauseUs = Number.POSITIVE_INFINITY) {
  const graph = {
    steps: steps.map(([after, pauseUs = 0, notBeforeUs = 0]) => ({ after, pauseUs, notBeforeUs })),
    maxPauseUs,
  };
  return { turns: () => steps.length, graph: () => graph };
}

const dueByTurn = (sent) => sent.toSorted((a, b) => a.turn - b.turn).map(({ dueUs }) => dueUs);
const ONE = { sessions: 1, sessionCount: 1 };
/** Two sub-agents that join, and a third in the background. */
const FORK = [[[]], [[0], 10], [[0], 30], [[1]], [[2, 3], 5], [[0], 1000]];

test('a step is due when its last prerequisite has ended and its pause has passed', () => {
  const { sent } = simulate(ONE, { serviceUs: 100, ...playing([...FORK, [[], 7]]) });
  expect(dueByTurn(sent)).toEqual([0, 110, 130, 210, 315, 1100, 7]);
});

test('a failure ends only the steps that depend on it', () => {
  const fails = ({ turn }) => turn === 1;
  const { sent, admission } = simulate(ONE, { serviceUs: 100, fails, ...playing(FORK) });
  expect([sent.map(({ turn }) => turn), admission.unsent]).toEqual([[0, 1, 2, 5], 2]);
});

test('a capped pause brings later recorded times forward too', () => {
  const steps = [[[]], [[0], 0, 9000], [[1], 0, 9300], [[2], 800]];
  const due = (cap) => dueByTurn(simulate(ONE, { serviceUs: 100, ...playing(steps, cap) }).sent);

  expect(due()).toEqual([0, 9000, 9300, 10_200]);
  expect(due(500)).toEqual([0, 600, 900, 1500]);
});

test('a session is replaced when its last sub-agent ends, and sub-agents take no place', () => {
  const options = { sessions: 2, sessionCount: 3 };
  const { sent, admission } = simulate(options, { serviceUs: 100, ...playing(FORK) });

  expect(sent.filter(({ turn }) => turn === 0).map(({ dueUs }) => dueUs)).toEqual([0, 0, 1200]);
  expect(peakOf(admission)).toBe(4);
});

test('a session that pauses past the end of the run is not replaced', () => {
  const service = { serviceUs: 100, turns: () => 2, thinkUs: 5e6 };
  expect(simulate({ sessions: 2, duration: 1 }, service).sent).toHaveLength(2);
});

test('long sessions start one after another, within a tenth of a short run', () => {
  const rampOf = (load, inputTokens = 100_000) =>
    sessionRampOf({ load: { sessions: 500, warmupMs: 0, ...load }, workload: { inputTokens } });

  expect(rampOf({ durationMs: null })).toEqual({ gapUs: 10_000, prebuiltShare: 0 });
  expect(rampOf({ durationMs: 25_000 })).toEqual({ gapUs: 5000, prebuiltShare: 0.5 });
  expect(rampOf({ durationMs: 25_000, warmupMs: 9000 }).gapUs).toBe(10_000);
  expect([rampOf({}, 1000), rampOf({ userRate: 5 })]).toEqual([null, null]);

  const service = { serviceUs: 100_000, startGapUs: 10_000, horizonUs: 50_000 };
  const { sent } = simulate({ sessions: 3, sessionCount: 4 }, service);
  expect(sent.map(({ dueUs }) => dueUs / 1000)).toEqual([0, 10, 20, 100]);
});

test('paced users start staggered, keep their gap across sessions, and never overlap', () => {
  const options = { sessions: 2, userRate: 10, duration: 1 };
  const serviceUs = ({ conversation, turn }) => (conversation === 1 && turn === 0 ? 250_000 : 10);
  const { sent } = simulate(options, { serviceUs, turns: () => 2, horizonUs: 50_000 });

  expect(sent.map(({ conversation, dueUs }) => `${conversation}@${dueUs / 1000}`).join(' ')).toBe(
    '0@0 1@100 0@200 1@350 2@400 3@550 2@600 3@750 4@800 5@950',
  );
});

test('after a warm-up, every measured session starts at time 0 or later', () => {
  const options = { sessions: 2, warmup: 0.25, duration: 0.3 };
  const service = { serviceUs: 20_000, thinkUs: 80_000, turns: () => 2, horizonUs: 50_000 };
  const starts = simulate(options, service).sent.filter(({ turn }) => turn === 0);

  expect(starts.map(({ conversation, dueUs }) => `${conversation}@${dueUs / 1000}`).join(' ')).toBe(
    '-1@-250 -2@-250 -3@-130 -4@-130 -5@-10 -6@-10 0@10 1@10 2@130 3@130 4@250 5@250',
  );
});

test('any graph keeps its order, both caps and its counts, whatever fails', () => {
  const step = fc.tuple(fc.array(fc.nat(), { maxLength: 3 }), fc.nat(300));
  const property = fc.property(
    fc.array(step, { minLength: 1, maxLength: 12 }),
    fc.integer({ min: 1, max: 4 }),
    fc.integer({ min: 1, max: 6 }),
    fc.func(fc.nat(9)),
    fc.constantFrom(0, 200),
    (drawn, sessions, maxConcurrency, draw, horizonUs) => {
      const steps = drawn.map(([picks, pauseUs], turn) =>
        turn === 0 ? [[]] : [picks.map((pick) => pick % turn), pauseUs],
      );
      const fails = ({ conversation, turn }) => draw(conversation, turn) === 0;
      const serviceUs = ({ conversation, turn }) => 1 + 40 * draw(turn, conversation);
      const { sent, admission } = simulate(
        { sessions, maxConcurrency, sessionCount: 6 },
        { serviceUs, fails, horizonUs, ...playing(steps) },
      );

      expect(sent.length + admission.unsent).toBe(6 * steps.length);
      expect(peakOf(admission)).toBeLessThanOrEqual(maxConcurrency);
      const bySession = Array.from({ length: 6 }, (_, index) =>
        sent.filter(({ conversation }) => conversation === index),
      );
      for (const { conversation, turn, dueUs, clearedUs } of sent) {
        const own = bySession[conversation];
        const [after, pauseUs] = steps[turn];
        const before = after.map((earlier) => own.find((each) => each.turn === earlier));
        const readyUs = Math.max(own[0].clearedUs, ...before.map(({ endUs }) => endUs));
        if (turn > 0) expect([dueUs, before.some(fails)]).toEqual([readyUs + pauseUs, false]);

        const isOpen = (all) =>
          all[0].clearedUs <= clearedUs && all.some((it) => it.endUs > clearedUs);
        expect(bySession.filter(isOpen).length).toBeLessThanOrEqual(sessions);
      }
    },
  );
  fc.assert(property, { seed: 11, numRuns: 150 });
});

test('a ramp starts the first sessions evenly, and their replacements at once', () => {
  const options = { sessions: 3, sessionCount: 4, sessionRamp: '300ms' };
  const { sent } = simulate(options, { serviceUs: 250_000, turns: () => 1 });
  expect(sent.map(({ dueUs }) => dueUs / 1000)).toEqual([0, 100, 200, 250]);
});

test('a failure after the end of a loop of sessions leaves nothing unsent', () => {
  const unsentAfter = (serviceUs) =>
    simulate(
      { sessions: 1, sessionCount: 1, duration: 1 },
      { serviceUs, turns: () => 50, fails: () => true },
    ).admission.unsent;
  expect([unsentAfter(0.5e6), unsentAfter(2e6)]).toEqual([49, 0]);
});
