import fc from 'fast-check';
import { expect, test } from 'vitest';
import { DEFAULT_DIALECT } from '../../src/core/dialect.js';
import { isLengthForced } from '../../src/core/output-limit.js';
import { makePlan } from '../../src/options/make-plan.js';
import { checkCode, hasForeignCode } from '../../src/workload/answers/codes.js';
import { examineCheck, examineReply, isJudgeable } from '../../src/workload/answers/examine.js';
import { checkTarget } from '../../src/workload/answers/question.js';

const SEED = 7;
const OWN = checkCode(SEED, 1, 0);
const OTHER = checkCode(SEED, 2, 0);
const SUCCEEDED = { outcome: 'succeeded', failure: null };

test.each([
  [`It is ${OWN}.`, 'sound', false],
  [OWN.replace(/\d{4}/g, '$& '), 'sound', false],
  [`It is ${OWN.slice(0, 11)}${(Number(OWN[11]) + 1) % 10}.`, 'sound', true],
  ['わかりません', 'sound', true],
  ['ha ha ha ha ha', 'sound', true],
  [`It is ${OTHER}.`, 'foreign', true],
  [`${OWN} or ${OTHER}`, 'foreign', false],
  [' \n', 'empty', true],
  ['!!!!', 'garbage', true],
  ['\ufffd'.repeat(50), 'garbage', true],
  [`${OWN}${' and so on'.repeat(4)} and s`, 'looping', false],
  ['a'.repeat(32), 'looping', true],
])('the reply %j to a check is %s', (text, state, isWrong) => {
  const check = examineCheck(SUCCEEDED, text, SEED, OWN);
  expect([check.state, check.wrongText !== null]).toEqual([state, isWrong]);
});

test('a failed check is not a wrong answer, unless it failed for having no output', () => {
  const failed = (kind) => examineCheck({ outcome: 'failed', failure: { kind } }, '', SEED, OWN);
  expect(failed('http-503')).toEqual({ state: null, wrongText: null });
  expect(failed('empty')).toEqual({ state: 'empty', wrongText: '' });
});

test('a reply that could not stop, or has no baseline, is searched only for codes', () => {
  expect(examineReply(SUCCEEDED, 'no '.repeat(99), SEED, false)).toBe('unjudged');
  expect(examineReply(SUCCEEDED, OTHER, SEED, false)).toBe('foreign');
  const turns = [{ turn: 0 }, { turn: 1 }, { turn: 0, body: { min_tokens: 9 } }];
  expect(turns.map(isJudgeable)).toEqual([true, false, false]);
});

test("codes differ, and are known to their own run and to no other's", () => {
  const codes = Array.from({ length: 20_000 }, (_, at) => checkCode(SEED, at - 100, 0));
  expect(new Set(codes).size).toBe(codes.length);

  const conversations = fc.integer({ min: -100, max: 2 ** 40 });
  const isKnown = fc.property(fc.nat(), conversations, fc.nat(9999), (seed, conversation, turn) => {
    const text = `No. ${checkCode(seed, conversation, turn)}!`;
    return hasForeignCode(text, seed, null) && !hasForeignCode(text, seed + 1, null);
  });
  fc.assert(isKnown, { seed: 1 });
});

test.each([
  [{}, true],
  [{ ignoreEos: false }, false],
  [{ backend: 'ollama' }, false],
  [{ extraBody: { ignore_eos: false } }, false],
  [{ ignoreEos: false, extraBody: { sampling_params: { min_new_tokens: 5 } } }, true],
  [{ extraBody: { ignore_eos: true, max_tokens: 2 } }, true],
])('with %j, whether lengths are forced is %s, and never for a check', (given, isForced) => {
  const usual = {
    backend: 'openai-chat',
    ignoreEos: null,
    dialect: DEFAULT_DIALECT,
    extraBody: {},
  };
  expect(isLengthForced({ ...usual, ...given })).toBe(isForced);
  expect(isLengthForced(checkTarget({ ...usual, ...given }))).toBe(false);
});

test.each([
  [{ slo: 'wrong_answers=1%' }, /needs answers to judge/],
  [{ checkAnswers: true, backend: 'openai-embeddings' }, /cannot answer/],
  [{ checkAnswers: true, checkShare: 0 }, /a share above 0/],
])('%j is refused', async (options, message) => {
  await expect(makePlan({ url: 'localhost:1', ...options })).rejects.toThrow(message);
});
