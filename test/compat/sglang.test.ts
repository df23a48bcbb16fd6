import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { readCommandLine } from '../../src/compat/native-flags.js';
import { SGLANG_FLAGS } from '../../src/compat/sglang/flags.js';
import { withTokenGaps } from '../../src/compat/sglang/results.js';
import { splitModule } from '../../src/compat/sglang/run.js';
import { acceptLength, readFlush, readProfiling } from '../../src/compat/sglang/server-calls.js';
import { translateSglang } from '../../src/compat/sglang/translate.js';
import { makePlan } from '../../src/options/make-plan.js';
import { sglangServer, shareGpt, workspace } from './fixtures.js';

/** Translates without asking a server. `@` stands for the test's folder. */
async function translate(typed) {
  const place = workspace();
  vi.stubEnv('LOADGEN_CACHE', join(place.cwd, '.cache'));
  onTestFinished(() => void vi.unstubAllEnvs());
  place.write(
    'chats.json',
    shareGpt(5, 2, (id, at) => (at === 0 ? 8 : 4 + id * 10)),
  );
  place.write('trace.jsonl', '{"timestamp":0,"input_length":9,"output_length":2,"hash_ids":[0]}\n');

  const notes = [];
  const notifier = { note: (it) => notes.push(it), warn: (it) => notes.push(it.message) };
  const words = `${typed} --print-command`.trim().split(/\s+/);
  const { flags } = splitModule(words.map((word) => word.replace('@', `${place.cwd}/`)));
  const line = readCommandLine(flags, SGLANG_FLAGS);
  const { options, backend } = await translateSglang(line, notifier);
  // The default dataset would be downloaded.
  if (!options.dataset?.startsWith('hf://')) await makePlan(options);
  readFlush(line, backend, options);
  const profiling = readProfiling(line, options);
  return { options, profiling, notes: [...notes, ...line.unusedNotes()].join('\n') };
}

const RANDOM = '--model m --dataset-name random';
const GROUPS = '--model m --dataset-name generated-shared-prefix';

describe("the commands of SGLang's guide", () => {
  test.each([
    [
      '--backend sglang --host 127.0.0.1 --port 30000 --num-prompts 1000 --model m',
      {
        url: 'http://127.0.0.1:30000',
        backend: 'sglang',
        maxConcurrency: 1000,
        seed: 42,
        ignoreEos: true,
        dataset: expect.stringMatching(/^hf:.*ShareGPT/),
      },
    ],
    [
      '--backend sglang --dataset-name random --num-prompts 3000 --random-input 1024 --random-output 1024 --random-range-ratio 0.5',
      { requests: 3000, inputTokens: 'uniform:512:1024', outputTokens: 'uniform:512:1024' },
    ],
    [
      '--backend sglang --dataset-name random --random-input-len 1024 --random-output-len 1024 --random-range-ratio 1 --num-prompts 500 --max-concurrency 64',
      { requests: 500, maxConcurrency: 64, inputTokens: 1024, outputTokens: 1024 },
    ],
    [
      `${RANDOM} --random-range-ratio 0.5 --num-prompts 2000 --request-rate 100 --max-concurrency 512`,
      { rate: 100, maxConcurrency: 512, requests: 2000 },
    ],
    [
      '--backend vllm --base-url http://127.0.0.1:8000 --model m --dataset-name sharegpt --num-prompts 1000 --sharegpt-output-len 256',
      {
        backend: 'openai-completions',
        outputTokens: 256,
        extraBody: { best_of: 1, temperature: 0 },
      },
    ],
    [
      `--backend vllm-chat --base-url http://127.0.0.1:8000 ${RANDOM} --num-prompts 500 --apply-chat-template`,
      { backend: 'openai-chat', bodyStyle: 'sglang', inputTokens: 'uniform:1:1024' },
    ],
    [
      '--backend sglang-oai-chat --dataset-name image --num-prompts 500 --image-count 3 --image-resolution 720p --random-input-len 512 --random-output-len 512',
      { images: 3, imageSize: ['1280x720'], imageFormat: 'jpeg', inputTokens: 'uniform:1:512' },
    ],
    [
      `${GROUPS} --gsp-num-groups 64 --gsp-prompts-per-group 16 --gsp-system-prompt-len 2048 --gsp-question-len 128 --gsp-output-len 256 --num-prompts 1024`,
      {
        requests: 1024,
        prefixTokens: 2048,
        prefixCount: 64,
        prefixChoice: 'shuffled:16',
        inputTokens: 128,
        outputTokens: 256,
      },
    ],
    [
      `${RANDOM} --tokenize-prompt --random-input-len 2048 --random-output-len 256 --random-range-ratio 0.2`,
      { inputTokens: 'uniform:409:2048', outputTokens: 'uniform:51:256' },
    ],
    [
      `--backend trt --base-url http://127.0.0.1:8000 ${RANDOM} --num-prompts 100 --disable-ignore-eos`,
      { backend: 'triton', endpoint: '/v2/models/ensemble/generate_stream', ignoreEos: false },
    ],
  ])('%s', async (flags, expected) => {
    expect((await translate(`-m sglang.bench_serving ${flags}`)).options).toMatchObject(expected);
  });
});

describe('translation', () => {
  test.each([
    [`${GROUPS} --gsp-ordered`, { prefixChoice: 'ordered:16' }],
    [`${GROUPS} --gsp-group-distribution zipf --gsp-zipf-alpha 1.2`, { prefixChoice: 'zipf:1.2' }],
    [
      `${GROUPS} --gsp-num-turns 3 --max-concurrency 8`,
      { turns: 3, sessions: 8, sessionCount: 1024 },
    ],
    [
      `${GROUPS} --gsp-num-turns 3 --max-concurrency 8 --request-rate 2`,
      { conversationRate: 2, maxConversations: 8, sessionCount: 1024 },
    ],
    [
      `${RANDOM} --backend sglang-embedding --random-output-len 0`,
      { backend: 'openai-embeddings', url: 'http://127.0.0.1:30000' },
    ],
    [`${RANDOM} --lora-name a`, { model: 'm', extraBody: { lora_path: 'a' } }],
    [
      `${RANDOM} --backend sglang-oai --lora-name a b --lora-request-distribution skewed --lora-zipf-alpha 2`,
      { model: ['m:a=1', 'm:b=0.5'], modelChoice: 'random' },
    ],
    [
      `${RANDOM} --top-p 0.9 --extra-request-body {"sampling_params":{"temperature":1}}`,
      { extraBody: { sampling_params: { temperature: 1, top_p: 0.9 } } },
    ],
    [
      '--backend vllm-chat --dataset-name image --image-resolution random:100x200-300x400 --image-count 2 --random-image-count',
      { imageSize: ['uniform:200x100:400x300'], images: 'uniform:1:2' },
    ],
    ['--dataset-path @chats.json --tokenizer @tok --sharegpt-context-len 30', { requests: 2 }],
    [
      '--dataset-name mooncake --dataset-path @trace.jsonl --mooncake-slowdown-factor 2',
      { traceSpeed: 0.5, traceUnit: 'ms' },
    ],
  ])('%s', async (flags, expected) => {
    expect((await translate(flags)).options).toMatchObject(expected);
  });

  test.each([
    ['bench_one_batch --model m', 'and not "bench_one_batch"'],
    ['--dataset-name mmmu', '--dataset-name mmmu is not supported'],
    ['--dataset-name image', '--dataset-name image on this back end is not supported'],
    ['--dataset-name custom', 'needs a file'],
    ['--dataset-name mooncake --mooncake-num-rounds 1000', '--mooncake-num-rounds above 1'],
    [`${RANDOM} --random-range-ratio 2`, 'a ratio from 0 to 1'],
    [`${RANDOM} --lora-name a b`, '--lora-name with several names'],
    [`${RANDOM} --profile --pd-separated`, 'needs the addresses of workers'],
    [`${GROUPS} --gsp-group-distribution zipf`, 'needs an exponent'],
    [`${GROUPS} --gsp-send-routing-key`, '--gsp-send-routing-key is not supported'],
  ])('refuses %s', async (flags, problem) => {
    await expect(translate(flags)).rejects.toThrow(problem);
  });

  test('says which defaults mislead, and which flags have no effect', async () => {
    const { notes } = await translate(`${RANDOM} --gsp-ordered --tokenize-prompt`);
    const groups = await translate(`${GROUPS} --num-prompts 5 --flush-cache`);

    expect(notes).toMatch(
      /second run repeats.*average half.*--gsp-ordered has no.*--tokenize-prompt has no/s,
    );
    expect(groups.notes).toContain('--num-prompts has no effect: the groups hold 1,024 prompts');
    expect(groups.notes).not.toContain('second run');
  });

  test('puts a suffix and the chat template around the first message', async () => {
    const { options } = await translate(`--dataset-path @chats.json --tokenizer @tok
      --apply-chat-template --prompt-suffix ! --num-prompts 5`);
    const rows = readFileSync(options.dataset, 'utf8').trim().split('\n').map(JSON.parse);

    expect(rows).toHaveLength(5);
    for (const { prompt } of rows) expect(prompt).toMatch(/user.*!Assistant:.*assistant/s);
  });

  test('profiles each worker, and leaves a profile of some steps to end by itself', async () => {
    const { profiling } = await translate(`${RANDOM} --profile --profile-by-stage --pd-separated
      --profile-decode-url 127.0.0.1:1 127.0.0.1:2`);

    expect(profiling.servers.map(({ url }) => url)).toEqual(['127.0.0.1:1', '127.0.0.1:2']);
    expect(profiling.profiler).toMatchObject({ stopRoute: null, startBody: { num_steps: 5 } });
  });
});

describe('definitions', () => {
  test("divides a chunk's gap among its tokens", () => {
    const request = (outputTokens) => ({ record: { outputTokens, events: 3 }, gapsMs: [30, 60] });

    expect(withTokenGaps(request(7)).gapsMs).toEqual([10, 10, 10, 20, 20, 20]);
    expect(withTokenGaps(request(3)).gapsMs).toEqual([30, 60]);
  });

  test("averages the accept length over a router's decode workers", () => {
    const worker = (length) => ({ internal_states: [{ avg_spec_accept_length: length }, {}] });

    expect(acceptLength({ prefill: [worker(9)], decode: [worker(2), worker(3)] })).toBe(2.5);
    expect(acceptLength({})).toBeNull();
    expect(acceptLength(null)).toBeNull();
  });
});

test('warms up, flushes, profiles, sends exact groups and appends a line without keys', async () => {
  const state = { avg_spec_accept_length: 2, api_key: 'CANARY-3' };
  const info = {
    tp_size: 2,
    max_total_tokens: 9,
    admin_api_key: 'CANARY-2',
    internal_states: [state],
  };
  const [server, place] = [await sglangServer({ perEvent: 2, info }), workspace()];
  place.write('out.jsonl', '{}\n');
  const { code, stdout, stderr } = await place.run(`sglang bench_serving --port ${server.port}
    --dataset-name generated-shared-prefix --gsp-num-groups 3 --gsp-prompts-per-group 4 --tag t
    --gsp-system-prompt-len 20 --gsp-question-len 5 --gsp-output-len 5 --max-concurrency 2
    --flush-cache --profile --admin-api-key CANARY-1 --goodput ttft:60000 --cache-report
    --output-file out.jsonl --output-details --no-preflight --workers 1`);

  expect(code, stderr).toBe(0);
  const [, flush, start, ...measured] = server.requests;
  expect([flush.url, start.url, measured.pop().url]).toEqual([
    '/flush_cache?timeout=60',
    '/start_profile',
    '/stop_profile',
  ]);
  expect(flush.headers.authorization).toBe('Bearer CANARY-1');
  expect(start.body).toEqual({ activities: ['CPU', 'GPU'], profile_by_stage: false });
  expect(measured[0].headers.authorization).toBeUndefined();
  expect(measured[0].body).toEqual({
    text: expect.any(String),
    sampling_params: { temperature: 0, max_new_tokens: 5, ignore_eos: true },
    stream: true,
    return_logprob: false,
    return_routed_experts: false,
    logprob_start_len: -1,
  });
  const prefixes = measured.map(({ body }) => body.text.split(' ').slice(0, 18).join(' '));
  expect([...new Set(prefixes)].map((one) => prefixes.filter((it) => it === one).length)).toEqual([
    4, 4, 4,
  ]);

  expect(stdout).toMatch(/^Traffic request rate: {20}inf {7}\nMax request concurrency: +2 /m);
  expect(stdout).toMatch(/Accept length: +2.00.*SLO attainment \(%\): +100.00.*Max ITL/s);
  expect(stdout + stderr + place.read('out.jsonl')).not.toContain('CANARY');
  const [earlier, line, end] = place.read('out.jsonl').split('\n');
  expect([earlier, end]).toEqual(['{}', '']);
  const result = JSON.parse(line);
  expect(result).toMatchObject({
    tag: 't',
    request_rate: 'inf',
    random_input_len: 1024,
    gsp_num_groups: 3,
    server_info: { tp_size: 2, max_total_tokens: 9 },
    completed: 12,
    total_output_tokens: 60,
    total_output_tokens_retokenized: 60,
    accept_length: 2,
    slo_attainment_by_metric: { ttft: 1 },
    cache_report: { total_cached_tokens: 48 },
    output_lens: Array(12).fill(5),
  });
  expect(result.concurrency).toBeCloseTo(
    (12 * result.mean_e2e_latency_ms) / 1000 / result.duration,
  );
});
