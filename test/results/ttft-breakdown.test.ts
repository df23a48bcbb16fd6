import { expect, test } from 'vitest';
import { ollama } from '../../src/backends/ollama.js';
import { openAiChat } from '../../src/backends/openai.js';
import { DEFAULT_DIALECT } from '../../src/core/dialect.js';
import { Reply } from '../../src/engine/exchange/reply.js';
import { addDrafts, NO_DRAFTS, summarizeDrafts } from '../../src/results/metrics/speculation.js';
import { BreakdownMetrics, unmeasuredParts } from '../../src/results/metrics/ttft-breakdown.js';
import { event } from '../support/mock-server.js';

const SETTINGS = { stream: true, dialect: DEFAULT_DIALECT, route: null, extraBody: {} };

/** It is decoded twice, since an event that has been seen may be matched by a template. */
function reportIn(backend, text) {
  const bytes = Buffer.from(text);
  const [first, second] = [1, 2].map(() => {
    const reply = new Reply(backend, { outputTokens: 9 }, false);
    reply.push(bytes, 0, bytes.length, { atUs: 1, windowUs: 0 });
    return reply.figures.report;
  });
  expect(second).toEqual(first);
  return first;
}

const DRAFTS = { draftSteps: 4, draftTokens: 12, acceptedTokens: 6 };

test.each([
  [
    'vLLM',
    {
      metrics: {
        queue_time_ms: 1.5,
        time_to_first_token_ms: 20,
        speculative_decoding: {
          num_spec_steps: 4,
          num_draft_tokens: 12,
          num_accepted_draft_tokens: 6,
        },
      },
    },
    { queueUs: 1500, prefillUs: 20_000, ...DRAFTS },
  ],
  [
    'llama.cpp',
    { timings: { prompt_ms: 263.216, predicted_n: 11, draft_n: 12, draft_n_accepted: 6 } },
    { prefillUs: 263_216, ...DRAFTS },
  ],
  [
    'SGLang',
    {
      sglext: {
        spec_tokens_details: {
          spec_verify_ct: 4,
          spec_num_proposed_drafts: 12,
          spec_num_correct_drafts: 6,
        },
      },
    },
    DRAFTS,
  ],
  [
    'odd values',
    { metrics: { queue_time_ms: -1, time_to_first_token_ms: '3' }, timings: { prompt_ms: 1e300 } },
    null,
  ],
])('reads the report of %s', (_, fields, report) => {
  expect(reportIn(openAiChat(SETTINGS), event({ choices: [], ...fields }))).toEqual(report);
});

test("reads Ollama's nanoseconds", () => {
  const line = JSON.stringify({ done: true, load_duration: 2e9, prompt_eval_duration: 35_400_000 });
  expect(reportIn(ollama(SETTINGS), `${line}\n`)).toEqual({ loadUs: 2e6, prefillUs: 35_400 });
});

test('the parts add up, over the requests that the server timed', () => {
  const untimed = {
    dueUs: 0,
    sentUs: 5000,
    connectUs: 2000,
    firstUs: 105_000,
    roundTripUs: 10_000,
  };
  const [one, other] = [new BreakdownMetrics(), new BreakdownMetrics()];
  one.add(untimed);
  one.add({ ...untimed, firstUs: null });
  expect(one.summary()).toMatchObject({ requests: 1, server_prefill: null, unexplained: 90 });

  other.add({ ...untimed, serverReport: { queueUs: 30_000, prefillUs: 40_000 } });
  other.add({ ...untimed, firstUs: 65_000, serverReport: { queueUs: 0, prefillUs: 40_000 } });
  one.merge(JSON.parse(JSON.stringify(other.data)));
  expect(one.summary()).toEqual({
    requests: 2,
    total: 85,
    client_wait: 3,
    connect: 2,
    upload: null,
    round_trip: 10,
    server_load: null,
    server_queue: 15,
    server_prefill: 40,
    unexplained: 15,
  });
  expect(Object.keys(unmeasuredParts(one.summary()))).toEqual([
    'ttft_breakdown_ms.upload',
    'ttft_breakdown_ms.server_load',
  ]);
});

test('acceptance length weighs each step alike', () => {
  const counts = { ...NO_DRAFTS };
  expect(summarizeDrafts(counts)).toBeNull();
  for (const serverReport of [DRAFTS, { draftSteps: 1, draftTokens: 3, acceptedTokens: 0 }, null]) {
    addDrafts(counts, { serverReport });
  }
  expect(summarizeDrafts(counts)).toEqual({
    requests: 2,
    acceptance_length: 2.2,
    acceptance_rate: 0.4,
  });
});
