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

const lines = (items, line) => items.map(line).join('\n');

/** Scrapes pages, each a function of the time in seconds, around a run from 1 s to 5 s. */
function scraped(...pages) {
  const readers = pages.map(() => new PageReader());
  const rounds = [0, 2, 4, 6].map((atS) =>
    pages.map((page, index) => reading(atS, {}, readers[index].read(page(atS)))),
  );
  return summarizeServer(rounds, SUMMARY, 4e6);
}

test("counts a card's power and energy once over its MIG instances, and adds their memory", async () => {
  const page = (atS) =>
    lines(['1', '2', '3', '4', '4'], (instance, pod) => {
      const labels = `{UUID="GPU-a",GPU_I_ID="${instance}",pod="p${pod}"}`;
      return `DCGM_FI_DEV_BOARD_POWER_WATTS${labels} 300
DCGM_FI_DEV_GPU_ENERGY_JOULES_TOTAL${labels} ${300 * atS}
DCGM_FI_DEV_GPU_UTIL_RATIO${labels} 0.5
DCGM_FI_DEV_FB_USED_BYTES${labels} 10`;
    });
  expect(new PageReader().read(page(0)).gpus['GPU-a'].memoryUsedBytes).toBe(40);
  expect(await scraped(page)).toMatchObject({
    power_w: { max: 300 },
    energy_j: 1200,
    gpu_utilization: { mean: 0.5 },
  });
});

test('counts a GPU on two pages once, and weighs pages by their GPUs', async () => {
  const triton = (gpus, use) => () =>
    lines(
      gpus,
      (id) =>
        `nv_gpu_power_usage{gpu_uuid="${id}"} 100\nnv_gpu_utilization{gpu_uuid="${id}"} ${use}`,
    );
  const server = await scraped(triton(['a'], 1), triton(['a', 'b', 'c'], 1), triton(['d'], 0));
  expect(server).toMatchObject({ power_w: { max: 400 }, gpu_utilization: { mean: 0.75 } });
});

test("counts SGLang's requests once over priorities and ranks", async () => {
  const ranks = ['dp_rank="0",tp_rank="0"', 'dp_rank="0",tp_rank="1"', 'dp_rank="1",tp_rank="2"'];
  const gauges = lines(
    ranks,
    (rank) => `sglang:num_queue_reqs{priority="",${rank}} 5
sglang:num_queue_reqs{priority="1",${rank}} 2
sglang:num_queue_reqs{priority="2",${rank}} 3`,
  );
  const page = (atS) => `${gauges}
sglang:generation_tokens_total{priority=""} ${atS}
sglang:generation_tokens_total{priority="1"} ${atS}`;
  expect(await scraped(page)).toMatchObject({ waiting_requests: { max: 10 }, output_tokens: 12 });
});

test("gives the acceptance length from vLLM's counters and SGLang's gauge", async () => {
  const vllm = (atS) => `vllm:spec_decode_num_drafts_total{engine="0"} ${10 + atS * 2}
vllm:spec_decode_num_accepted_tokens_total{engine="0"} ${atS * 3}`;
  const sglang = (length) => () => `sglang:spec_accept_length{tp_rank="0"} ${length}`;
  expect(await scraped(vllm)).toMatchObject({ acceptance_length: 2.5 });
  expect(await scraped(sglang(3), sglang(2))).toMatchObject({ acceptance_length: 2.5 });
  expect(await scraped(sglang(0))).toMatchObject({ acceptance_length: null });
});

const tritonModel = (model, requests, queueMs) =>
  `nv_inference_request_success{model="${model}",version="1"} ${requests}
nv_inference_queue_duration_us{model="${model}",version="1"} ${requests * queueMs * 1000}
nv_inference_pending_request_count{model="${model}",version="1"} 0`;

test("gives a Triton ensemble's queue time by model", async () => {
  const server = await scraped(
    (atS) =>
      `${tritonModel('llm', atS, 100)}\n${tritonModel('post', 128 * atS, 0.05)}\n${tritonModel('idle', 7, 900)}`,
  );
  expect(server.queue_time_mean_ms).toBe(100);
  expect(server.queue_time_mean_ms_by_model).toEqual({ llm: 100, post: 0.05 });
});

test("reports no queue for Triton's vLLM back end, and says why", async () => {
  const server = await scraped(
    (atS) => `${tritonModel('m', atS, 0.1)}\nvllm:prompt_tokens_total ${atS}`,
  );
  expect(server).toMatchObject({ queue_time_mean_ms: null, waiting_requests: null });
  expect(serverFindings(server, SUMMARY).map(({ code }) => code)).toEqual(['queue-not-visible']);
});

test("reads a fresh Dynamo front end, and does not add its engines' figures to it", async () => {
  const frontEnd = (atS) =>
    atS === 0
      ? 'dynamo_frontend_disconnected_clients 0'
      : `dynamo_frontend_inflight_requests{model="m"} 9
dynamo_frontend_queued_requests{model="m"} 4
dynamo_frontend_output_tokens_total{model="m"} ${10 * atS}
dynamo_frontend_time_to_first_token_seconds_sum{model="m"} ${0.05 * atS}
dynamo_frontend_time_to_first_token_seconds_count{model="m"} ${atS}`;
  const engine = (atS) => `trtllm_num_requests_running 8
trtllm_num_requests_waiting 1
trtllm_kv_cache_utilization 0.5
trtllm_generation_tokens_total ${10 * atS}`;

  const totals = { output_tokens: 60, ttft_mean_ms: 50 };
  expect(await scraped(frontEnd)).toMatchObject({
    ...totals,
    running_requests: { max: 5 },
    waiting_requests: { max: 4 },
  });
  expect(await scraped(frontEnd, engine)).toMatchObject({
    ...totals,
    running_requests: { max: 8 },
    waiting_requests: { max: 1 },
    kv_cache_usage: { max: 0.5 },
  });
});
