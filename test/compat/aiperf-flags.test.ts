import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { readAiperfArgs } from '../../src/compat/aiperf/args.js';
import { readJobs } from '../../src/compat/aiperf/job.js';
import { makePlan } from '../../src/options/make-plan.js';
import { SILENT } from '../../src/run/run.js';
import { scratch } from '../support/cli.js';

const TRACE = [0, 500, 1000].map((timestamp) => ({ timestamp, input_length: 9, output_length: 3 }));

/** Translates a line, and checks that loadgen accepts each run of it. Nothing is sent. */
async function translate(line, rows = TRACE) {
  const folder = scratch();
  const trace = join(folder, 'trace.jsonl');
  writeFileSync(trace, rows.map((row) => JSON.stringify(row)).join('\n'));

  const notes = [];
  const words = `profile -m m ${line}`.trim().split(/\s+/);
  const notifier = { ...SILENT, note: (note) => notes.push(note) };
  const args = readAiperfArgs(
    words.map((word) => (word === 'TRACE' ? trace : word)),
    notifier,
  );
  const jobs = await readJobs(args);
  for (const { options } of jobs) await makePlan(options);
  return { jobs, ...jobs[0], notes: [...notes, ...args.line.unusedNotes()].join('\n') };
}

test("has AIPerf's defaults", async () => {
  const { options, settings, notes } = await translate('');
  expect(options).toMatchObject({
    url: 'localhost:8000',
    backend: 'openai-chat',
    stream: false,
    ignoreEos: false,
    maxConcurrency: 1,
    requests: 10,
    inputTokens: 550,
    promptPool: 100,
    timeout: '21600s',
    serverMetrics: ['/metrics'],
    extraBody: { max_tokens: null, max_completion_tokens: null },
  });
  expect(options).not.toHaveProperty('seed');
  expect(settings.folder).toBe('artifacts/m-openai-chat-concurrency1');
  expect(notes).toContain('No output limit is sent');
});

test.each([
  ['--request-count 300', { requests: 300, promptPool: 300 }],
  ['--num-sessions 7 --num-requests 30', { requests: 7, promptPool: 7 }],
  ['--benchmark-duration 60', { duration: '60s', drain: '30s', promptPool: 100 }],
  ['--request-rate 2 --concurrency 8', { rate: 2, arrival: 'poisson', maxConcurrency: 8 }],
  ['--request-rate 2 --vllm-burstiness 0.5', { arrival: 'gamma', burstiness: 0.5 }],
  [
    '--request-rate 9 --request-rate-ramp-duration 10 --benchmark-duration 30',
    { stage: ['10s:0..9,name=ramp', '20s:9,name=hold'] },
  ],
  [
    '--concurrency 4 --conversation-num 9 --conversation-turn-mean 3 --conversation-turn-stddev 1',
    { sessions: 4, sessionCount: 9, turns: 'normal:3:1' },
  ],
  [
    '--request-rate 5 --concurrency 4 --session-turns-mean 3 --session-turn-delay-mean 100 --session-delay-ratio 2',
    { rate: 5, maxConversations: 4, thinkTime: '200ms' },
  ],
  ['-u a:1,b:2 c:3 --model n', { url: ['a:1', 'b:2', 'c:3'], model: ['m', 'n'] }],
  ['-H {"A":"b"} C:d -vv', { header: ['A:b', 'C:d'], verbose: true }],
  [
    '--server-metrics a:1 --gpu-telemetry b:2/gpu',
    { serverMetrics: ['/metrics', 'a:1/metrics', 'b:2/gpu'] },
  ],
  [
    '--osl 5 --extra-inputs a:1,b:true stop:x,y c:None ignore_eos:false',
    { extraBody: { a: 1, b: true, stop: 'x,y', c: null, ignore_eos: false }, ignoreEos: false },
  ],
  ['--isl 100 --osl 10 --random-range-ratio 0.5', { inputTokens: 'uniform:50:150' }],
  [
    '--isl 100 --osl 10 --random-range-ratio 0.5 --random-corpus-style sglang',
    { outputTokens: 'uniform:5:10' },
  ],
  [
    '--seq-dist 256,128:40;1024|64,8:60',
    {
      workloads: [
        { weight: 40, inputTokens: 256, outputTokens: 128, promptPool: 40 },
        { weight: 60, inputTokens: 'normal:1024:64', outputTokens: 8, promptPool: 60 },
      ],
    },
  ],
  ['--num-prefix-prompts 3 --prefix-prompt-length 50', { prefixCount: 3, prefixTokens: 50 }],
  ['--endpoint-type messages', { backend: 'anthropic', outputTokens: 1024 }],
  ['--endpoint-type responses', { extraBody: { max_output_tokens: null } }],
  [
    '--endpoint-type huggingface-generate --osl 5 --extra-inputs top_k:3',
    { extraBody: { parameters: { top_k: 3 } } },
  ],
  ['--endpoint-type embeddings -b 8 --isl 20', { batchSize: 8, inputTokens: 20 }],
  [
    '--endpoint-type cohere_rankings --rankings-passages-mean 10 --rankings-passages-stddev 2',
    { endpoint: '/v2/rerank', batchSize: 'normal:10:2', inputTokens: 550, queryTokens: 550 },
  ],
  [
    '--endpoint-type audio_transcription --audio-length-mean 2.5 --audio-sample-rates 44.1',
    { audioSeconds: 2.5, audioSampleRate: 44_100 },
  ],
  [
    '--image-width-mean 64 --image-height-mean 32 --image-width-stddev 8 --image-batch-size 2',
    { images: 2, imageSize: 'normal:64x32:8x0', imageFormat: 'png' },
  ],
  ['--input-file TRACE --synthesis-speedup-ratio 2', { traceSpeed: 2 }],
  [
    '--input-file TRACE --fixed-schedule --fixed-schedule-start-offset 500 --fixed-schedule-end-offset 1000',
    { traceWindow: '500ms..1000.5ms' },
  ],
  [
    '--input-file TRACE --custom-dataset-type mooncake-trace --no-fixed-schedule --request-rate 3',
    { traceTimes: false, datasetOrder: 'file', rate: 3, requests: 10 },
  ],
])('translates %s', async (line, expected) => {
  const { options, notes } = await translate(line);
  expect(options).toMatchObject(expected);
  expect(notes).not.toContain('has no effect');
});

test.each([
  ['--num-users 4', '--num-users has no effect with these settings'],
  ['--prefix-prompt-length 9', '--prefix-prompt-length has no effect with these settings'],
  ['--endpoint-type embeddings --streaming', '--streaming has no effect with these settings'],
  ['--input-file TRACE --isl 5', '--isl has no effect with these settings'],
  ['--osl 9 --extra-inputs max_tokens:5', '--osl and --extra-inputs max_tokens differ'],
  ['--osl 9 --osl-stddev 2 --extra-inputs max_tokens:5', 'max_tokens is not sent'],
])('notes what %s leaves out', async (line, note) => {
  expect((await translate(line)).notes).toContain(note);
});

test.each([
  ['--prefill-concurrency 2', '--prefill-concurrency is not supported'],
  ['--endpoint-type image_generation', 'no such wire format'],
  ['--input-file TRACE --request-rate 2', "A rate and the trace's own times"],
  ['--user-centric-rate 1 --num-users 4', 'needs users with several turns'],
  ['--seq-dist 1,2:50', 'add up to 100'],
  ['--image-width-mean 64', 'needs --image-width-mean and --image-height-mean'],
  ['--audio-length-mean 1 --audio-format mp3', '--audio-format mp3 is not supported'],
  ['--batch-size 4', '--batch-size 4 is not supported'],
  ['--gpu-telemetry pynvml', "GPUs are read from DCGM's pages"],
  ['--goodput ttft:5', '--goodput'],
  ['--concurrency 1,2 --isl 1,2,3 --sweep-type zip', 'lists of one length'],
  ['--concurrency 1,1', 'repeats a value'],
  ['--concurrency 1,../x', '--concurrency'],
  [
    '--shared-system-prompt-length 5 --num-prefix-prompts 1 --prefix-prompt-length 5',
    'each begin a prompt',
  ],
])('refuses %s', async (line, problem) => {
  await expect(translate(line)).rejects.toMatchObject({
    problem: expect.stringContaining(problem),
    exitCode: 2,
  });
});

test('lists make a grid of runs, each with a folder and a seed of its own', async () => {
  const { jobs } = await translate(
    '--concurrency 1,8 --isl 10,20 --random-seed 5 --artifact-dir a',
  );
  expect(
    jobs.map(({ options, settings }) => [
      settings.folder,
      options.maxConcurrency,
      options.inputTokens,
      options.seed,
    ]),
  ).toEqual([
    ['a/concurrency_1__mean_10', 1, 10, 5],
    ['a/concurrency_1__mean_20', 1, 20, 6],
    ['a/concurrency_8__mean_10', 8, 10, 7],
    ['a/concurrency_8__mean_20', 8, 20, 8],
  ]);
});

test('--concurrency counts the sessions of a file, and each root of a DAG runs once', async () => {
  const turn = { messages: [{ role: 'user', content: 'Hello' }] };
  const dag = [
    { session_id: 'a', turns: [{ ...turn, forks: ['child'] }] },
    { session_id: 'child', turns: [turn] },
    { session_id: 'b', turns: [turn] },
  ];
  const graphs = await translate(
    '--input-file TRACE --custom-dataset-type dag_jsonl --concurrency 3',
    dag,
  );
  expect(graphs.options).toMatchObject({ sessions: 3, sessionCount: 2 });
  expect(graphs.options).not.toHaveProperty('requests');

  const linked = TRACE.map((row) => ({ ...row, session_id: 'a' }));
  const { options } = await translate('--input-file TRACE --concurrency 3', linked);
  expect(options).toMatchObject({ traceSpeed: 1, multiTurn: true, maxConversations: 3 });
});
