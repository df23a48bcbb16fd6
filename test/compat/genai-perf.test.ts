import { describe, expect, test } from 'vitest';
import { readGenaiArgs } from '../../src/compat/genai-perf/args.js';
import { noteUnusedFlags, readGenaiJob, translationAt } from '../../src/compat/genai-perf/job.js';
import { readLevels } from '../../src/compat/genai-perf/load.js';
import { makePlan } from '../../src/options/make-plan.js';
import { openAiServer, tritonMetrics, workspace } from './fixtures.js';

async function translate(typed) {
  const notes = [];
  const args = readGenaiArgs(typed.trim().split(/\s+/), { note: (it) => notes.push(it) });
  const job = await readGenaiJob(args);
  const { mode, start } = readLevels(args);
  const { options } = translationAt(job, { mode, value: start }, job.stop);
  await makePlan(options);
  noteUnusedFlags(args);
  return { options, notes: notes.join('\n') };
}

describe('translation', () => {
  test.each([
    [
      'profile -m m',
      { url: 'localhost:8001', backend: 'triton-grpc', stream: false, ignoreEos: false },
    ],
    ['profile -m m', { inputTokens: 550, outputTokens: 256, promptPool: 100, requests: 10 }],
    ['profile -m m --concurrency 32', { maxConcurrency: 32, requests: 64 }],
    ['-m m --request-rate 2.5', { rate: 2.5, arrival: 'constant', duration: '30000ms' }],
    ['-m m -- --request-rate-range 4 --request-distribution poisson', { arrival: 'poisson' }],
    ['-m m -- --concurrency-range 8 --measurement-mode count_windows', { requests: 176 }],
    ['-m m --duration 5s', { duration: '5s' }],
    ['-m m --backend vllm -- -i http', { backend: 'triton', extraBody: { max_tokens: null } }],
    ['-m m --osl 20 --output-tokens-stddev 5', { outputTokens: 'normal:20:5' }],
    ['-m m --osl 20 --output-tokens-mean-deterministic', { ignoreEos: true }],
    ['-m m --num-prefix-prompts 3', { prefixCount: 3, prefixTokens: 100 }],
    ['-m m -u gpu:1 -- --collect-metrics', { serverMetrics: ['gpu:8002/metrics'] }],
    [
      '-m m --extra-inputs top_p:0.5 --extra-inputs stop:a:b --extra-inputs {"n":{"k":true}}',
      { extraBody: { top_p: 0.5, stop: 'a:b', n: { k: true } } },
    ],
    [
      'profile -m m --num-sessions 5 --session-concurrency 2 --session-turns-mean 3 --session-turn-delay-mean 100',
      { requests: 15, turns: 3, maxConversations: 2, thinkTime: '100ms' },
    ],
  ])('%s', async (line, options) => {
    expect((await translate(line)).options).toMatchObject(options);
  });

  test('reports overridden and unused flags', async () => {
    const { options, notes } = await translate(
      '-m m -u a:1 --concurrency 2 --sweep-list 1 -- -u b:1 --concurrency-range 4 --max-threads 9',
    );
    expect(options).toMatchObject({ url: 'b:1', maxConcurrency: 4 });
    expect(notes).toContain('-u after -- wins');
    expect(notes).toContain('The range after -- wins');
    expect(notes).toContain('--sweep-list has no effect');
    expect(notes).toContain('--max-threads has no effect');
  });

  test('translates images and audio', async () => {
    const { options } = await translate(`-m m --endpoint-type multimodal --image-width-mean 64
      --image-height-mean 32 --image-height-stddev 4 --image-format png --batch-size-image 2
      --audio-length-mean 1.5 --audio-sample-rates 44.1`);
    expect(options).toMatchObject({
      ...{ backend: 'openai-chat', images: 2, imageSize: 'normal:64x32:0x4', imageFormat: 'png' },
      ...{ audioSeconds: 1.5, audioSampleRate: 44_100 },
    });
    expect((await translate('-m m --endpoint-type vision')).options.imageSize).toBe('100x100');
  });

  test.each([
    ['compare --files a', 'no subcommand named "compare"'],
    ['profile --streaming', 'Add -m NAME'],
    ['-m m --concurrency 1 --request-rate 1', 'each set the load'],
    ['-m m --endpoint-type nvclip', '--endpoint-type nvclip is not supported'],
    ['-m m --audio-length-mean 5 --audio-format mp3', '--audio-format mp3 is not supported'],
    ['-m m -- -b 4', 'A batch size above 1 is not supported'],
    ['-m m -- --concurrency-range 8:4', 'a rising range'],
    ['-m m --goodput speed:3', '--goodput needs one of'],
  ])('%s is refused', async (line, words) => {
    await expect(translate(line)).rejects.toThrow(words);
  });
});

describe('through the command', () => {
  const chat = (server) => `-m m -u ${server.url} --endpoint-type chat --streaming --osl 4 --isl 20
    --tokenizer tok --no-preflight --workers 1`;

  test("writes the tool's files for each level of a range, without the key", async () => {
    const server = await openAiServer(['m'], { ttftMs: 10, itlMs: 2 });
    const place = workspace();
    const { code } = await place.run(`genai-perf profile ${chat(server)} -H x-api-key:CANARY
      -g request_latency:60000 --num-prompts 3 -- --concurrency-range 1:2 -f levels.csv`);

    expect(code).toBe(0);
    expect(place.csv('levels.csv').map(([first]) => first)).toEqual(['Concurrency', '1', '2']);
    const folder = 'artifacts/m-openai-chat-concurrency1';
    for (const file of place.list(folder)) expect(place.read(folder, file)).not.toContain('CANARY');

    const csv = place.read(folder, 'profile_export_genai_perf.csv');
    expect(csv.split('\r\n').map((row) => row.replace(/,"?\d.*/, ''))).toEqual([
      'Metric,avg,min,max,p99,p95,p90,p75,p50,p25,p10,p5,p1',
      'Time To First Token (ms)',
      'Time To Second Token (ms)',
      'Request Latency (ms)',
      'Inter Token Latency (ms)',
      'Output Token Throughput Per User (tokens/sec/user)',
      'Output Sequence Length (tokens)',
      'Input Sequence Length (tokens)',
      '',
      'Metric,Value',
      'Output Token Throughput (tokens/sec)',
      'Request Throughput (per sec)',
      'Request Goodput (per sec)',
      'Request Count (count)',
      '',
    ]);
    const [{ requests }] = place.json(folder, 'profile_export.json').experiments;
    const sent = server.requests.slice(0, 10);
    expect(requests.map((it) => it.request_inputs.payload)).toEqual(sent.map((it) => it.text));
    expect(requests[0].response_timestamps).toHaveLength(4);
    expect(place.json(folder, 'inputs.json').data).toEqual(
      sent.slice(0, 3).map(({ body }) => ({ payload: [body] })),
    );
  });

  test('gives the advice for a wrong route as a change to the typed command', async () => {
    const server = await openAiServer(['m']);
    const { code, stderr } = await workspace().run(
      `genai-perf -m m -u ${server.url} --endpoint-type chat --endpoint v2/chat -H x-key:CANARY`,
    );
    expect(code).toBe(1);
    expect(stderr).toMatch(/the same command without --endpoint\n/);
    expect(stderr).not.toContain('CANARY');
  });

  test('analyze sweeps, and resumes from its checkpoint without sending again', async () => {
    const server = await openAiServer(['m'], { ttftMs: 5, itlMs: 1 });
    const place = workspace();
    const metrics = await tritonMetrics(() => 0);
    const line = `genai-perf analyze ${chat(server)} --sweep-range 4:8 --enable-checkpointing
      --server-metrics-url ${metrics.url}`;

    expect((await place.run(line)).code).toBe(0);
    expect(server.requests).toHaveLength(10 + 16);
    const first = place.csv('artifacts', 'analyze_export_genai_perf.csv');
    expect(
      first
        .slice(0, 3)
        .map((row) => row.slice(0, 4))
        .sort(),
    ).toEqual([
      ['Config Name', 'Concurrency', 'ISL', 'Num Dataset Entries'],
      ['m_run_config_0', '4', '20', '100'],
      ['m_run_config_1', '8', '20', '100'],
    ]);
    const gpuRow = ['m_run_config_0', '1', '201.00', '', '75.00', '8.00', '350.00', '48.00'];
    expect(first).toContainEqual(gpuRow);
    expect(place.list('artifacts')).toContain('m-openai-chat-concurrency8');

    expect((await place.run(line)).code).toBe(0);
    expect(server.requests).toHaveLength(10 + 16);
    expect(place.csv('artifacts', 'analyze_export_genai_perf.csv')).toEqual(first);
  });
});
