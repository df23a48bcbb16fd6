import fc from 'fast-check';
import { expect, test } from 'vitest';
import { PageReader } from '../../src/results/analysis/prometheus.js';
import { serverFindings, summarizeServer } from '../../src/results/analysis/server-metrics.js';

/** Each server's page, with its counters at `n`, and the values expected after `n` rises by 10. */
const SERVERS = {
  vLLM: [
    (n) => `# HELP vllm:num_requests_waiting Waiting.
vllm:num_requests_waiting{engine="0",model_name="a} \\"b\\" 7"} 2.0
vllm:num_requests_waiting{engine="1",model_name="m"} 3.0
vllm:num_requests_waiting_by_reason{reason="capacity"} 5.0
vllm:kv_cache_usage_perc{engine="0"} 0.25
vllm:kv_cache_usage_perc{engine="1"} 0.75
vllm:gpu_cache_usage_perc{engine="0"} 0.9
vllm:prefix_cache_hits_total ${n}
vllm:gpu_prefix_cache_hits_total ${n}
vllm:prefix_cache_hits_created 1.7e+09
vllm:num_preemptions_total ${n} 1700000000000`,
    { waiting: 5, kvUsage: 0.5, prefixHits: 10, preemptions: 10 },
  ],
  NIM: [
    (n) =>
      `num_requests_running{model_name="m"} 4\r\ngpu_cache_usage_perc 0.1\r\ngeneration_tokens_total ${n}\r\n`,
    { running: 4, kvUsage: 0.1, outputTokens: 10 },
  ],
  SGLang: [
    (n) =>
      `sglang:num_queue_reqs 1\nsglang:token_usage NaN\nsglang:cached_tokens_total ${n}\nsglang:prompt_tokens_total ${4 * n}`,
    { waiting: 1, prefixHits: 10, prefixQueries: 40, inputTokens: 40 },
  ],
  TGI: [
    (n) => `tgi_queue_size 6\ntgi_batch_current_size 8\ntgi_request_generated_tokens_sum ${n}`,
    { waiting: 6, running: 8, outputTokens: 10 },
  ],
  Triton: [
    (n) => `nv_inference_pending_request_count{model="m"} 9
nv_trt_llm_request_metrics{model="m",request_type="waiting"} 2
nv_trt_llm_request_metrics{model="m",request_type="max"} 64
nv_gpu_utilization{gpu_uuid="a"} 0.5
nv_energy_consumption{gpu_uuid="a"} ${n}
nv_inference_first_response_histogram_ms_sum ${100 * n}`,
    { waiting: 2, gpuUse: 0.5, energyJ: 10, ttftSumS: 1 },
  ],
  'llama.cpp': [
    (n) => `llamacpp:requests_deferred 0\nllamacpp:tokens_predicted_total ${n}`,
    { waiting: 0, outputTokens: 10 },
  ],
  DCGM: [
    (n) => `DCGM_FI_DEV_GPU_UTIL{gpu="0"} 100\nDCGM_FI_DEV_GPU_UTIL{gpu="1"} 50
DCGM_FI_DEV_POWER_USAGE{gpu="0"} 300\nDCGM_FI_DEV_POWER_USAGE{gpu="1"} 200
DCGM_FI_DEV_TOTAL_ENERGY_CONSUMPTION{gpu="0"} ${1000 * n}`,
    { gpuUse: 0.75, powerW: 500, energyJ: 10 },
  ],
};

test.each(Object.entries(SERVERS))("reads %s's names and units", (_, [page, expected]) => {
  const reader = new PageReader();
  reader.read(page(100));
  expect(reader.read(page(110)).values).toEqual(expected);
});

test('reports each GPU separately, by its UUID', () => {
  const page = 'DCGM_FI_DEV_GPU_UTIL{gpu="0",UUID="GPU-a"} 50\nDCGM_FI_DEV_FB_USED{UUID="GPU-b"} 1';
  expect(new PageReader().read(page).gpus).toEqual({
    'GPU-a': { use: 0.5 },
    'GPU-b': { memoryUsedBytes: 1048576 },
  });
});

test('tracks each engine separately through a restart', () => {
  const page = (first, second) =>
    `vllm:generation_tokens_total{engine="0"} ${first}\nvllm:generation_tokens_total{engine="1"} ${second}`;
  const reader = new PageReader();
  reader.read(page(1000, 1000));
  expect(reader.read(page(1010, 5))).toMatchObject({
    wasReset: true,
    values: { outputTokens: 15 },
  });
});

test('reads a valid line among malformed ones, and gives only finite numbers', () => {
  const piece = fc.constantFrom(
    'tgi_queue_size',
    'prompt_tokens_total',
    '{',
    '}',
    '"',
    '\\',
    ' ',
    '\n',
    '1',
    '-',
    'e',
    '+Inf',
    'NaN',
  );
  const noise = fc.array(piece, { maxLength: 30 });
  const property = fc.property(noise, fc.nat(), (pieces, running) => {
    const { values } = new PageReader().read(
      `${pieces.join('')}\ntgi_batch_current_size ${running}`,
    );
    expect(values.running).toBe(running);
    expect(Object.values(values).every(Number.isFinite)).toBe(true);
  });
  fc.assert(property, { seed: 1, numRuns: 1000 });
});

const SUMMARY = {
  started_at: new Date(1000).toISOString(),
  latency_ms: { ttft: { mean: 80 } },
  tokens: { output: 100, output_source: 'server' },
  requests: { due: 10, succeeded: 10 },
};

function reading(atS, values, more = {}) {
  const failure = values === null ? 'timeout' : null;
  return { url: 'u', atMs: atS * 1000, error: failure, values: values ?? {}, ...more };
}

test("counts energy only while the run lasted, and once for Triton's and DCGM's GPUs", async () => {
  const rounds = [0, 2, 4, 6].map((atS) => [
    reading(atS, { energyJ: atS * 99, ttftSumS: atS / 12, ttftCount: (atS * 10) / 6 }),
    reading(atS, { energyJ: atS * 100, powerW: 100 }, { isDcgm: true }),
  ]);
  expect(await summarizeServer(rounds, SUMMARY, 4e6)).toMatchObject({
    energy_j: 400,
    joules_per_output_token: 4,
    power_w: { mean: 100, max: 100 },
    ttft_mean_ms: 50,
    ttft_outside_server_ms: 30,
    preemptions: null,
  });
});

test('gives no total that a failed last scrape has cut short, and no level that lacks a page', async () => {
  const at = (atS, isUp) =>
    [true, isUp].map((up) => reading(atS, up ? { running: 5, outputTokens: atS } : null));
  const server = await summarizeServer(
    [at(0, true), at(2, true), at(4, false), at(6, false)],
    SUMMARY,
    4e6,
  );
  expect(server).toMatchObject({ output_tokens: null, running_requests: { mean: 10, max: 10 } });
  expect(serverFindings(server, SUMMARY)).toEqual([
    { code: 'scrape-failed', message: '2 of 4 scrapes of u failed: timeout' },
  ]);
});
