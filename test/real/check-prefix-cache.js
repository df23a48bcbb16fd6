/** Runs conversations against llama.cpp, whose prefix cache must serve what loadgen predicts. */
import assert from 'node:assert/strict';
import { after, test } from 'node:test';
import { startLlama } from './llama-server.js';
import { measure } from './loadgen.js';

const TURNS = 3;
const INPUT = 120;

const server = await startLlama(['--ctx-size', 1024, '--parallel', 1]);
after(server.stop);

const conversations = [
  ...['--url', server.url, '--tokenizer', server.tokenizer, '--max-conversations', 1],
  ...['--turns', TURNS, '--requests', 2 * TURNS, '--input-tokens', INPUT, '--output-tokens', 12],
];

function lastTurn({ rows }) {
  return rows.filter((row) => row.turn === TURNS - 1);
}

function quickestMs(rows) {
  return Math.min(...rows.map((row) => row.ttft_ms));
}

test('later turns are served from the cache, as much as predicted, and start sooner', async (t) => {
  const cached = await measure(conversations);
  const uncached = await measure([...conversations, '--extra-body', '{"cache_prompt":false}']);

  const { tokens, requests } = cached.summary;
  const share = tokens.cached / tokens.input;
  const [withMs, withoutMs] = [quickestMs(lastTurn(cached)), quickestMs(lastTurn(uncached))];
  t.diagnostic(
    `predicted ${tokens.predicted_cached_share.toFixed(3)}; llama.cpp ${share.toFixed(3)}`,
  );
  t.diagnostic(`TTFT of turn ${TURNS}: ${withMs} ms with the cache, ${withoutMs} ms without`);

  assert.equal(requests.succeeded, 2 * TURNS);
  // The server also serves its chat template's opening, which the prediction leaves out.
  assert.ok(Math.abs(share - tokens.predicted_cached_share) < 0.1);
  assert.ok(lastTurn(cached).every((row) => row.cached_tokens > (TURNS - 1) * INPUT));
  assert.ok(lastTurn(uncached).every((row) => !row.cached_tokens));
  assert.ok(withMs < withoutMs);
});
