// Scrapes a real llama.cpp during a run, and compares its token counters with the run's own totals.
import assert from 'node:assert/strict';
import { startLlama } from './llama-server.js';
import { measure } from './loadgen.js';

const server = await startLlama(['--ctx-size', 2048, '--parallel', 2, '--metrics']);
try {
  const { summary } = await measure([
    ...['--url', server.url, '--server-metrics', '/metrics', '--scrape-interval', '250ms'],
    ...['--requests', 12, '--max-concurrency', 4],
    ...['--input-tokens', 24, '--output-tokens', 'uniform:8:24'],
  ]);
  const { tokens, requests, server_metrics: scraped } = summary;
  console.log({ requests, tokens, scraped, source: scraped.sources[0] });

  assert.equal(requests.succeeded, 12);
  assert.equal(scraped.output_tokens, tokens.output);
  // llama.cpp counts only the prompt tokens that it had to compute.
  assert.equal(scraped.input_tokens, tokens.input - tokens.cached);
  assert.equal(scraped.running_requests.max, 2);
  assert.ok(scraped.waiting_requests.max >= 1);
  console.log("llama.cpp's counters agree with the run's totals.");
} finally {
  await server.stop();
}
