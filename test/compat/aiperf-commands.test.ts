/**
 * Twelve published AIPerf commands. Only the host, the tokenizer and the dataset differ from their
 * sources, and variables such as the concurrency are small. Two have a fixed size of 500 and 1,000
 * requests and one takes 100 s, so they are shortened unless LOADGEN_FULL_COMMANDS is set.
 */
import { expect, test } from 'vitest';
import { DONE, mockServer, sendJson, sendStream, token, usage } from '../support/mock-server.js';
import { openAiServer, workspace } from './fixtures.js';

const IS_FULL = Boolean(process.env.LOADGEN_FULL_COMMANDS);
const MODEL = 'meta/llama';
const EOS = '--extra-inputs ignore_eos:true';
const NVEXT = '--extra-inputs {"nvext":{"ignore_eos":true}}';
const jsonLines = (rows) => rows.map((row) => `${JSON.stringify(row)}\n`).join('');
const MOONCAKE = jsonLines(
  [0, 1, 2, 3].map((row) => ({
    timestamp: row * 100,
    input_length: 600,
    output_length: 3 + row,
    hash_ids: [0, row + 1],
  })),
);

/** Runs a command, and gives what the server saw of the measured requests, and the files. */
async function profile(line, { files = {}, more = [], timing = {}, code = 0 } = {}) {
  const place = workspace();
  for (const [name, content] of Object.entries(files)) place.write(name, content);
  const server = await openAiServer([MODEL], { itlMs: 2, ...timing });
  const typed = line.replace('HOST', `127.0.0.1:${server.port}`);
  const result = await place.run(`aiperf profile ${typed}`, ...more);
  expect(result.code, result.stderr).toBe(code);

  const folder = /AIPerf's files are in (.+)/.exec(result.stderr)?.[1];
  const records = (name = 'profile_export.jsonl') =>
    place.read(folder, name).trim().split('\n').map(JSON.parse);
  const summary = (name = 'profile_export_aiperf.json') => place.json(folder, name);
  const sent = server.requests.filter(({ headers }) => headers['x-request-id']);
  return { ...result, place, folder, records, summary, sent, last: sent.at(-1) };
}

const COMMON = `--model ${MODEL} --url http://HOST --streaming`;

test("NIM's guide", async () => {
  const { place, folder, summary, records, last } = await profile(`-m ${MODEL} --endpoint-type chat
    --streaming -u HOST --synthetic-input-tokens-mean 200 --synthetic-input-tokens-stddev 10
    --concurrency 5 --request-count 15 --output-tokens-mean 200 --extra-inputs min_tokens:200 ${EOS}
    --tokenizer tok --profile-export-file 200_200.json`);

  expect(folder).toBe('artifacts/meta_llama-openai-chat-concurrency5');
  expect(place.list(folder)).toEqual([
    '200_200.csv',
    '200_200.json',
    '200_200.jsonl',
    'inputs.json',
  ]);
  expect(last.body).toEqual({
    model: MODEL,
    messages: [{ role: 'user', content: expect.any(String) }],
    max_completion_tokens: 200,
    min_tokens: 200,
    ignore_eos: true,
    stream: true,
    stream_options: { include_usage: true },
  });
  expect(summary('200_200.json')).toMatchObject({
    schema_version: '1.4',
    request_count: { unit: 'requests', avg: 15 },
    output_sequence_length: { unit: 'tokens', min: 12, max: 12, count: 15, sum: 180 },
    osl_mismatch_count: { avg: 15 },
    error_summary: [],
  });
  expect(summary('200_200.json').input_sequence_length.std).toBeGreaterThan(2);

  const rows = place.csv(folder, '200_200.csv');
  expect(rows[0].join()).toBe('Metric,avg,min,max,sum,p1,p5,p10,p25,p50,p75,p90,p95,p99,std');
  expect(rows).toContainEqual(['Request Count', '15.00']);
  const { metadata } = records('200_200.jsonl').find(
    (record) => record.metadata.x_request_id === last.headers['x-request-id'],
  );
  expect(metadata.x_correlation_id).toBe(last.headers['x-correlation-id']);
  expect(place.read(folder, '200_200.jsonl')).toMatch(/"request_start_ns":\d{19},/);
  expect(Math.abs(metadata.request_end_ns / 1e6 - Date.now())).toBeLessThan(600_000);
});

test("Dynamo's recipe for Llama 3 70B", async () => {
  const { stderr, stdout, summary, sent, last, place } = await profile(
    `--artifact-dir out ${COMMON} --tokenizer tok --endpoint-type chat --endpoint /v1/chat/completions
    --synthetic-input-tokens-mean 8192 --synthetic-input-tokens-stddev 0 --output-tokens-mean 1024
    --output-tokens-stddev 0 --extra-inputs max_tokens:1024 --extra-inputs min_tokens:1024 ${EOS}
    ${NVEXT} --extra-inputs repetition_penalty:1.0 --extra-inputs temperature:0.0 --concurrency 2
    --request-count 20 --warmup-request-count 2 --num-dataset-entries 12800 --random-seed 100
    --workers-max 252 --record-processors 32 --ui simple`,
    { more: ['-H', 'Authorization: Bearer NOT USED', '-H', 'Accept: text/event-stream'] },
  );

  expect(sent).toHaveLength(22);
  expect(new Set(sent.map(({ body }) => body.messages[0].content)).size).toBe(22);
  expect(last.headers.authorization).toBe('Bearer NOT USED');
  expect(last.body).toMatchObject({
    max_completion_tokens: 1024,
    max_tokens: 1024,
    nvext: { ignore_eos: true },
    temperature: 0,
  });
  expect(summary().input_sequence_length).toMatchObject({ min: 8192, max: 8192, count: 20 });
  expect(stderr).toContain('--record-processors has no effect');
  expect(stdout).toMatch(/Input Sequence Length \(tokens\) +8,192.00/);
  expect(place.read('out', 'profile_export_aiperf.json')).not.toContain('NOT USED');
});

test("Dynamo's recipe with raw exports", async () => {
  const { records, sent } = await profile(`${COMMON} --tokenizer tok --endpoint-type chat
    --endpoint /v1/chat/completions --synthetic-input-tokens-mean 8192 --synthetic-input-tokens-stddev 0
    --output-tokens-mean 1024 --output-tokens-stddev 0 --extra-inputs {"ignore_eos":true,"min_tokens":1024}
    --concurrency 1 --request-count 20 --warmup-request-count 1 --num-dataset-entries 4096
    --random-seed 100 --output-artifact-dir out --export-level raw`);

  const raw = records('profile_export_raw.jsonl');
  expect(raw.map(({ payload }) => payload)).toEqual(sent.slice(1).map(({ body }) => body));
  expect(raw[0].responses).toHaveLength(12);
});

test("Dynamo's trace replay with goodput", async () => {
  const { summary, records } = await profile(
    `${COMMON} --input-file trace.jsonl --custom-dataset-type mooncake_trace --fixed-schedule
    --artifact-dir out`,
    {
      files: { 'trace.jsonl': MOONCAKE },
      more: ['--goodput', 'time_to_first_token:2000 inter_token_latency:25'],
    },
  );

  const dueMs = records().map(({ metadata }) => metadata.credit_issued_ns / 1e6);
  expect(dueMs.map((atMs) => Math.round(atMs - dueMs[0]))).toEqual([0, 100, 200, 300]);
  expect(summary().total_osl.avg).toBe(3 + 4 + 5 + 6);
  expect(summary().input_config.slos).toEqual({
    time_to_first_token: 2000,
    inter_token_latency: 25,
  });
  const good = records().filter(
    ({ metrics }) =>
      metrics.time_to_first_token.value <= 2000 && metrics.inter_token_latency.value <= 25,
  );
  expect(summary().good_request_count.avg).toBe(good.length);
});

test("AIConfigurator's script", async () => {
  const { summary, sent, last } =
    await profile(`--artifact-dir out -m ${MODEL} --endpoint-type completions
    --url http://HOST --tokenizer tok --isl 400 --isl-stddev 0 --osl 8 --osl-stddev 0 ${EOS} ${NVEXT}
    --concurrency 2 --num-requests 6 --warmup-request-count 4 --random-seed 100 --ui simple --streaming`);

  expect(sent).toHaveLength(10);
  expect(last.url).toBe('/v1/completions');
  expect(last.body).toMatchObject({ prompt: expect.any(String), max_tokens: 8, ignore_eos: true });
  expect(summary().total_isl.avg).toBe(2400);
});

test("srt-slurm's trace replay, which keeps its times under a concurrency", async () => {
  const { summary, last, place, folder } = await profile(
    `${COMMON} --tokenizer tok --tokenizer-trust-remote-code --input-file trace.jsonl
    --custom-dataset-type mooncake_trace ${EOS} --concurrency 2 --random-seed 42 --ui simple
    --artifact-dir out --goodput time_to_first_token:5000`,
    { files: { 'trace.jsonl': MOONCAKE } },
  );

  expect(summary().input_config.phases).toMatchObject([{ type: 'fixed_schedule', concurrency: 2 }]);
  expect(summary().total_isl.avg).toBe(2400);
  const { replay_sched_lag_p50: median, replay_sched_lag_p99: tail, ...rest } = summary();
  const { p99, min } = rest.credit_to_start_latency;
  expect(tail.avg).toBeCloseTo(p99 - min, 2);
  expect(median.avg).toBeLessThanOrEqual(tail.avg);
  expect(rest.replay_sched_degraded.avg).toBe(Number(tail.avg > 500));
  expect(rest).not.toHaveProperty('theoretical_prefix_cache_hit');
  expect(() => place.read(folder, 'inputs.json')).toThrow('ENOENT');
  expect(last.body.ignore_eos).toBe(true);
});

test("llm-d-benchmark's profile", async () => {
  const count = IS_FULL ? 500 : 32;
  const { summary, stderr } = await profile(`${COMMON} --endpoint-type chat --concurrency 16
    --request-count ${count} --isl 1000 --osl 200 ${EOS} --use-server-token-count
    --tokenizer-trust-remote-code --no-server-metrics`);

  expect(summary().request_count.avg).toBe(count);
  expect(summary().total_isl).toEqual(summary().total_usage_prompt_tokens);
  expect(summary().input_config.loadgen.concurrency).toBe(16);
  expect(stderr).not.toContain('scrape');
});

test("AIPerf's own guide", async () => {
  const count = IS_FULL ? 1000 : 100;
  const { summary, last, stdout } = await profile(`${COMMON} --endpoint-type chat --concurrency 100
    --request-count ${count} --isl 1000 --osl 500 --tokenizer tok`);

  expect(summary().total_isl.avg).toBe(count * 1000);
  expect(last.body).not.toHaveProperty('ignore_eos');
  expect(stdout).not.toContain('prompts-reused');
});

test("AIPerf's user-centric tutorial", async () => {
  const seconds = IS_FULL ? 100 : 2.5;
  const { folder, sent, records } =
    await profile(`${COMMON} --endpoint-type chat --user-centric-rate 1.0
    --num-users 15 --session-turns-mean 20 --shared-system-prompt-length 1000
    --user-context-prompt-length 20000 --synthetic-input-tokens-mean 26 --osl 100
    --num-dataset-entries 1000 --benchmark-duration ${seconds}`);

  expect(folder).toBe('artifacts/meta_llama-openai-chat-user_centric-users15-qps1.0');
  const dueS = records()
    .map(({ metadata }) => metadata.credit_issued_ns / 1e9)
    .sort((a, b) => a - b);
  expect(dueS.slice(0, 3).map((atS) => (atS - dueS[0]).toFixed(2))).toEqual([
    '0.00',
    '1.00',
    '2.00',
  ]);

  const openings = sent.slice(0, 3).map(({ body }) => body.messages);
  expect(openings[0].slice(0, 3).map(({ role }) => role)).toEqual(['system', 'user', 'user']);
  expect(new Set(openings.map(([system]) => system.content)).size).toBe(1);
  expect(new Set(openings.map(([, context]) => context.content)).size).toBe(3);
  expect(openings[0][1].content.length).toBeGreaterThan(10 * openings[0][0].content.length);
}, 150_000);

test("AIPerf's vision tutorial", async () => {
  const { summary, last, place, folder } = await profile(`${COMMON} --endpoint-type chat
    --image-width-mean 512 --image-height-mean 512 --synthetic-input-tokens-mean 100
    --request-count 20 --concurrency 4`);

  const [words, image] = last.body.messages[0].content;
  const png = Buffer.from(image.image_url.url.replace('data:image/png;base64,', ''), 'base64');
  expect(words.type).toBe('text');
  expect([png.readUInt32BE(16), png.readUInt32BE(20)]).toEqual([512, 512]);
  expect(Object.keys(last.body).sort()).toEqual(['messages', 'model', 'stream', 'stream_options']);
  expect(summary().num_images).toMatchObject({ avg: 1, sum: 20 });
  expect(place.json(folder, 'inputs.json').data.flatMap((it) => it.payloads)).toContainEqual(
    last.body,
  );
});

test("Dynamo's recipe with videos", async () => {
  const sessions = IS_FULL ? 200 : 6;
  const rows = [1, 2, 3].map((id) => ({
    session_id: `clip-${id}`,
    text: `What happens in clip ${id}?`,
    videos: [`data:video/mp4;base64,${Buffer.from(`clip ${id}`).toString('base64')}`],
  }));
  const { summary, last, stderr } = await profile(
    `${COMMON} --input-file clips.jsonl --custom-dataset-type single_turn --tokenizer builtin
    --use-server-token-count --conversation-num ${sessions} --concurrency 1 --warmup-request-count 1
    --random-seed 42 --extra-inputs max_tokens:5 ${EOS} --request-timeout-seconds 600
    --session-header X-Session-ID --ui simple --artifact-dir out`,
    { files: { 'clips.jsonl': jsonLines(rows) } },
  );

  const { text, videos } = rows[(sessions - 1) % 3];
  expect(last.body.messages[0].content).toEqual(
    expect.arrayContaining([
      { type: 'text', text },
      { type: 'video_url', video_url: { url: videos[0] } },
    ]),
  );
  expect(last.headers).toHaveProperty('x-session-id');
  expect(summary().total_osl.avg).toBe(sessions * 5);
  expect(stderr).toContain('No tokenizer was found for --tokenizer builtin');
  expect(stderr).toContain('prompts-reused');
});

test("InferenceX's agent replay: the rules that cannot be met, and then a replay without them", async () => {
  const request = (t, blocks) => ({
    t,
    type: 'n',
    in: blocks.length * 64,
    out: 4,
    api_time: 0.01,
    hash_ids: blocks,
  });
  const helper = { t: 0.05, type: 'subagent', agent_id: 'a', requests: [request(0.05, [9])] };
  const trace = (id) => ({
    id,
    block_size: 64,
    requests: [
      request(0, [1]),
      request(0.02, [1, 2]),
      request(0.04, [1, 2, 3]),
      helper,
      request(0.1, [1, 2, 3, 4]),
    ],
  });
  const line = (source) => `--scenario inferencex-agentx-mvp ${COMMON} ${source} --concurrency 2
    --benchmark-duration 1 --trajectory-start-min-ratio 0.25 --trajectory-start-max-ratio 0.75
    --warmup-requests-per-lane 10 --trace-idle-gap-cap-seconds 300 --warmup-grace-period 1800
    --failed-request-threshold 0.10 --num-dataset-entries 393 --slice-duration 1.0 --stats-interval 30
    --use-server-token-count --no-gpu-telemetry --max-context-length 131072`;

  const refused = await profile(line('--public-dataset semianalysis_cc_traces_weka_062126'), {
    code: 2,
  });
  expect(refused.stderr).toContain('has rules that loadgen cannot meet');
  expect(refused.stderr).toContain('every session has been idle for 10 s');
  expect(refused.sent).toEqual([]);

  const { summary, records, last } = await profile(
    line('--input-file weka.jsonl --custom-dataset-type weka_trace --unsafe-override'),
    { files: { 'weka.jsonl': jsonLines(['one', 'two'].map(trace)) } },
  );
  expect(summary().run_info.submission_valid).toBe(false);
  expect(summary().theoretical_prefix_cache_hit.avg).toBeGreaterThan(0);
  expect(new Set(records().map(({ metadata }) => metadata.agent_depth))).toEqual(new Set([0, 1]));
  expect(last.body.ignore_eos).toBe(true);
});

test("a WEKA trace's theoretical cache hit is the share of its blocks that came before", async () => {
  const request = (t, hash_ids) => ({ t, type: 'n', in: hash_ids.length * 64, out: 4, hash_ids });
  const requests = [request(0, [1]), request(0.02, [1, 2]), request(0.04, [1, 2, 3])];
  const { summary } = await profile(
    `${COMMON} --input-file weka.jsonl --custom-dataset-type weka_trace --concurrency 1
    --num-sessions 1`,
    { files: { 'weka.jsonl': jsonLines([{ id: 'one', block_size: 64, requests }]) } },
  );

  expect(summary().theoretical_prefix_cache_hit.avg).toBeCloseTo((100 * 3) / 6, 0);
});

test('a sweep resets the cache before each run, reports failures, and prints as a command', async () => {
  const place = workspace();
  const server = await mockServer(
    ({ url, headers }, response) => {
      if (url === '/reset_prefix_cache') return sendJson(response, 200, {});
      if (headers['x-request-id'] === '1-0') return sendJson(response, 503, { error: 'Busy.' });
      return sendStream(response, [token(' a'), [5, token(' b')], usage(2), DONE]);
    },
    { models: ['m'] },
  );
  const line = `aiperf profile -m m -u ${server.url} --streaming --osl 2 --concurrency 1,2 --api-key sk-hidden-1
    --num-requests 4 --reset-kv-cache --artifact-dir out --slice-duration 0.01 --no-server-metrics`;

  const printed = await place.run(`${line} --print-command`);
  expect(printed.stdout.match(/^loadgen .*--max-concurrency \d/gm)).toHaveLength(2);
  expect(printed.stdout).not.toContain('sk-hidden-1');
  expect(server.requests).toEqual([]);

  expect((await place.run(line)).code).toBe(0);
  expect(server.requests.filter(({ url }) => url === '/reset_prefix_cache')).toHaveLength(2);
  expect(place.list('out')).toEqual(['concurrency_1', 'concurrency_2']);
  const folder = 'out/concurrency_2';
  expect(place.json(folder, 'profile_export_aiperf.json').error_summary).toEqual([
    {
      error_details: {
        code: 503,
        type: 'Service Unavailable',
        message: expect.stringContaining('Busy.'),
      },
      count: 1,
    },
  ]);
  const { timeslices } = place.json(folder, 'profile_export_aiperf_timeslices.json');
  expect(timeslices.reduce((sum, slice) => sum + (slice.request_count?.avg ?? 0), 0)).toBe(3);
  for (const name of place.list(folder))
    expect(place.read(folder, name)).not.toContain('sk-hidden-1');
});
