import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { BACKEND_NAMES } from '../../src/backends/catalog.js';
import { loadBackend } from '../../src/backends/load.js';
import { timePerTokenMs, toTimedRequest } from '../../src/compat/requests.js';
import { NO_SECRETS } from '../../src/core/secrets.js';
import { Exchange } from '../../src/engine/exchange/exchange.js';
import { Reply } from '../../src/engine/exchange/reply.js';
import { isGood } from '../../src/results/analysis/window.js';
import { durationsOf, tpotObstacle } from '../../src/results/metrics/durations.js';
import { DONE, delta, event, token, usage } from '../support/mock-server.js';
import { FORMATS, STEP_US, writeReply } from './generated-replies.js';
import { targetOf, turnOf } from './probe.js';

const backendOf = (fields) => loadBackend(targetOf('http://127.0.0.1', fields), NO_SECRETS);

/** The record of an exchange that is sent at time 0, and then gets these `[atUs, bytes]`. */
function recordOf(backend, reads) {
  const reply = new Reply(backend, turnOf(), true);
  let record = null;
  const exchange = new Exchange(reply, { redact: (text) => text }, (observation) => {
    const eventsUs = reply.tokens.times.atUs;
    record = { ...observation, eventsUs, eventChoices: reply.tokens.times.choices };
    record.outputTokens ??= record.events;
  });

  exchange.onSent(0, 0, { connectUs: 0 });
  exchange.onHead(200, {});
  for (const [atUs, piece] of reads) {
    const bytes = Buffer.from(piece);
    exchange.onData(bytes, 0, bytes.length, { atUs, windowUs: 0, isExact: true, isKernel: true });
  }
  exchange.onEnd(reads.at(-1)[0]);
  return record;
}

function generations({ has }) {
  const when = (feature, arbitrary, otherwise) =>
    has.includes(feature) ? fc.oneof(fc.constant(otherwise), arbitrary) : fc.constant(otherwise);
  return fc
    .record({
      words: fc.integer({ min: 8, max: 40 }),
      empty: fc.oneof(fc.constant(0), fc.nat(35)),
      hidden: when('reasoning', fc.nat(200), 0),
      choices: when('choices', fc.integer({ min: 2, max: 4 }), 1),
      packing: when('packing', fc.integer({ min: 2, max: 8 }), 1),
      isFirstAlone: fc.boolean(),
      keepAlives: when('keepAlives', fc.nat(3), 0),
      countError: when('total', fc.constantFrom(null, 0.05, 20), 1),
    })
    .filter(({ packing, countError, keepAlives, empty }) => {
      // Without a true count, nothing on the wire tells these from single tokens.
      if (countError !== 1) return packing === 1 && keepAlives === 0;
      return packing === 1 || (keepAlives === 0 && empty === 0);
    });
}

test('every back end that streams has generated replies', () => {
  const covered = Object.values(FORMATS).map(({ target }) => target.backend);
  const others = BACKEND_NAMES.filter((name) => !covered.includes(name));
  expect(others).toEqual(['openai-embeddings', 'tei-embeddings', 'rerank', 'tei-rerank', 'mii']);
});

describe.each(Object.entries(FORMATS))('%s', (_name, format) => {
  test('each figure of a generated reply is right, or null with a reason', async () => {
    const backend = await backendOf(format.target);
    const check = (generation) => {
      const { countError, packing, choices, hidden } = generation;
      const { reads, firstUs, lastUs, tokens } = writeReply(format, generation);
      const record = recordOf(backend, reads);
      const { ttft, e2e, tpot } = durationsOf(record);
      const compat = { ...toTimedRequest(record), outputTokens: record.outputTokens };

      expect(record).toMatchObject({ failure: null, choices });
      expect(ttft).toBe(firstUs);
      expect(timePerTokenMs(compat)).toBe(tpot && tpot / 1000);
      if (countError !== 1 && countError !== null) {
        expect(tpot === null ? tpotObstacle(record) : tpot).toBeOneOf([
          'fewer-tokens',
          'hidden-tokens',
          STEP_US,
        ]);
        return;
      }
      expect(e2e).toBe(lastUs);
      expect(tpot).toBe(record.events > choices ? STEP_US : null);
      if (countError === 1) expect(record.outputTokens).toBe(tokens);
      if (countError === 1 && hidden > 0) expect(record.reasoningTokens).toBe(choices * hidden);
      if (packing === 1) expect([...new Set(compat.gapsMs)]).toEqual([STEP_US / 1000]);
    };
    fc.assert(fc.property(generations(format), check), { seed: 15, numRuns: 60 });
  });

  test('an error at any point before the end is a failure with its message', async () => {
    const backend = await backendOf(format.target);
    const check = (generation, position) => {
      const { reads, lastUs } = writeReply(format, generation);
      const before = position % (reads.filter(([atUs]) => atUs < lastUs).length + 1);
      const broken = reads.toSpliced(before, 0, [reads[before][0], format.error]);
      expect(recordOf(backend, broken).failure).toEqual({ kind: 'stream-error', message: 'boom' });
    };
    fc.assert(fc.property(generations(format), fc.nat(), check), { seed: 15, numRuns: 20 });
  });
});

const times = (count, piece) => Array(count).fill(piece);
const completion = (text, finish_reason = null) => event({ choices: [{ text, finish_reason }] });
const counts = (fields) => event({ choices: [], usage: { prompt_tokens: 7, ...fields } });
const REASONED = { completion_tokens: 100, completion_tokens_details: { reasoning_tokens: 90 } };
const ANSWER = times(10, token(' word'));
const summaryThenAnswer = (usage) => [
  ...times(
    3,
    event({ type: 'response.reasoning_summary_text.delta', delta: 'summary '.repeat(9) }),
  ),
  ...times(10, event({ type: 'response.output_text.delta', delta: ' word' })),
  event({ type: 'response.completed', response: { usage } }),
];

test.each([
  ['hidden reasoning', [...ANSWER, counts(REASONED)], { tpot: 20, e2e: 180 }],
  [
    "SGLang's name for it",
    [...ANSWER, counts({ completion_tokens: 100, reasoning_tokens: 90 })],
    { tpot: 20 },
  ],
  [
    'reasoning counted beside the completion',
    [...ANSWER, counts({ ...REASONED, completion_tokens: 10, total_tokens: 107 })],
    { tpot: 20, tokens: 100 },
  ],
  [
    'streamed reasoning',
    [...times(90, delta({ reasoning: ' hm' })), ...ANSWER, counts(REASONED)],
    { tpot: 20, e2e: 1980 },
  ],
  ['reasoning streamed as text', [...times(100, token(' hm')), counts(REASONED)], { tpot: 20 }],
  [
    'a summary of counted reasoning',
    summaryThenAnswer({ output_tokens: 100, output_tokens_details: { reasoning_tokens: 90 } }),
    { tpot: 20 },
    'openai-responses',
  ],
  [
    'a summary of uncounted reasoning',
    summaryThenAnswer({ output_tokens: 100 }),
    { tpot: 'hidden-tokens' },
    'openai-responses',
  ],
  ['reasoning that is not declared', [...ANSWER, usage(100)], { tpot: 'hidden-tokens' }],
  ['a count below the events', [...ANSWER, usage(3)], { tpot: 'fewer-tokens', e2e: 180 }],
  ['long events without a count', times(5, token(' word'.repeat(8))), { tpot: 'uncounted' }],
  [
    'empty tokens, the last with the finish reason',
    [
      ...times(5, completion('a')),
      ...times(34, completion('')),
      completion('', 'length'),
      usage(40),
    ],
    { tpot: 20, e2e: 780 },
  ],
  [
    'a bare finish chunk',
    [...times(5, completion('a')), completion('', 'length'), completion(''), usage(5)],
    { tpot: 20, e2e: 80 },
  ],
  [
    'empty tokens that repeat the role',
    [...ANSWER, ...times(5, delta({ role: 'assistant', content: '' })), usage(15)],
    { tpot: 20, e2e: 280 },
  ],
  [
    'empty tokens before the text',
    [...times(30, token('')), ...ANSWER, usage(40)],
    { tpot: 20, ttft: 600 },
  ],
])('events 20 ms apart, with %s', async (_name, pieces, expected, backend = 'openai-chat') => {
  const reads = [...pieces, DONE].map((piece, index) => [index * 20_000, piece]);
  const record = recordOf(await backendOf({ backend }), reads);
  const { ttft, e2e, tpot } = durationsOf(record);

  expect({
    ttft: ttft / 1000,
    e2e: e2e / 1000,
    tpot: tpot === null ? tpotObstacle(record) : tpot / 1000,
    tokens: record.outputTokens,
  }).toMatchObject(expected);
});

test('a wrong count of one token does not excuse a stream from a TPOT limit', async () => {
  const backend = await backendOf({});
  const judge = (pieces) => {
    const record = recordOf(
      backend,
      [...pieces, usage(1), DONE].map((piece, at) => [at, piece]),
    );
    return isGood([{ metric: 'tpot', limitMs: 1 }], record, durationsOf(record));
  };
  expect([judge([token('a')]), judge(ANSWER)]).toEqual([true, null]);
});
