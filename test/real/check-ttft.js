/** Compares the parts of TTFT with real servers' own timings, direct and behind a gateway. */
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { startGateway } from './gateway.js';
import { startLlama } from './llama-server.js';
import { measure } from './loadgen.js';
import { OLLAMA_MODEL, startOllama } from './ollama-server.js';
import { startVllm, VLLM_MODEL } from './vllm-server.js';

const REQUESTS = 6;
const GATEWAY_MS = 300;
const LOAD = [
  ...['--requests', REQUESTS, '--max-concurrency', 1, '--input-tokens', 32, '--output-tokens', 4],
  '--no-preflight',
];

const meanOf = (values) => values.reduce((sum, value) => sum + value) / values.length;

function assertNear(actual, expected, tolerance) {
  assert.ok(Math.abs(actual - expected) <= tolerance, `${actual} is not near ${expected}`);
}

async function breakdown(t, url, model) {
  const { summary } = await measure(['--url', url, '--model', model, ...LOAD]);
  const { requests, total, ...parts } = summary.ttft_breakdown_ms;
  t.diagnostic(JSON.stringify(summary.ttft_breakdown_ms));
  assert.equal(requests, REQUESTS);
  assertNear(total, summary.latency_ms.ttft_from_due.mean, 0.01);
  assertNear(
    Object.values(parts).reduce((sum, ms) => sum + ms),
    total,
    0.01,
  );
  return parts;
}

async function metric(server, name) {
  const page = await (await fetch(`${server.url}/metrics`)).text();
  return Number(new RegExp(`^${name}(?:{.*})? (.*)`, 'm').exec(page)[1]);
}

/** The mean of a numeric field over the replies that passed through. */
function meanField({ replies }, name) {
  return meanOf(replies.map((reply) => Number(new RegExp(`"${name}":([\\d.]+)`).exec(reply)[1])));
}

test("llama.cpp: prefill is the server's, and a gateway's delay is unexplained", async (t) => {
  const server = await startLlama(['--ctx-size', 512, '--parallel', 1, '--metrics']);
  t.after(server.stop);
  const gateway = await startGateway(server.url, { delayMs: GATEWAY_MS });
  t.after(gateway.stop);

  const direct = await breakdown(t, server.url, server.model);
  const countedMs = ((await metric(server, 'llamacpp:prompt_seconds_total')) * 1000) / REQUESTS;
  const behind = await breakdown(t, gateway.url, server.model);
  const heldMs = meanOf(gateway.heldMs);
  t.diagnostic(`the server's counter gives ${countedMs} ms; the gateway held ${heldMs} ms`);

  assertNear(direct.server_prefill, countedMs, countedMs * 0.02 + 1);
  assertNear(behind.server_prefill, meanField(gateway, 'prompt_ms'), 0.01);
  assertNear(behind.unexplained - direct.unexplained, heldMs, GATEWAY_MS * 0.15);
  assert.ok(direct.unexplained >= 0 && direct.round_trip > 0);
});

test('Ollama: load and prefill are those of its replies', async (t) => {
  const server = await startOllama();
  t.after(server.stop);
  const gateway = await startGateway(server.url);
  t.after(gateway.stop);

  const parts = await breakdown(t, `${gateway.url}/api/chat`, OLLAMA_MODEL);
  assertNear(parts.server_load, meanField(gateway, 'load_duration') / 1e6, 0.01);
  assertNear(parts.server_prefill, meanField(gateway, 'prompt_eval_duration') / 1e6, 0.01);
  assert.ok(parts.unexplained >= 0);
});

test('vLLM: queue and prefill agree with its histograms', async (t) => {
  const server = await startVllm(['--enable-per-request-metrics']);
  t.after(server.stop);

  const parts = await breakdown(t, server.url, VLLM_MODEL);
  const meanMs = async (name) =>
    ((await metric(server, `vllm:request_${name}_time_seconds_sum`)) * 1000) / REQUESTS;
  assertNear(parts.server_queue, await meanMs('queue'), 0.1);
  assertNear(parts.server_prefill, await meanMs('prefill'), 0.1);
});
