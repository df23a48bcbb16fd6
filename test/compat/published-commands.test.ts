/**
 * Five command lines from public bug reports, each with its author's mistake and then corrected.
 * Two would take 40 s and 12 s, so they are shortened unless LOADGEN_FULL_COMMANDS is set.
 */
import { expect, test } from 'vitest';
import { mockServer, sendJson } from '../support/mock-server.js';
import { generate, mockTriton } from '../support/triton.js';
import { openAiServer, shareGpt, tritonMetrics, workspace } from './fixtures.js';

const IS_FULL = Boolean(process.env.LOADGEN_FULL_COMMANDS);

test("KubeAI's capacity test: the wrong model, then prompts that cannot fit", async () => {
  const [requests, prompts] = IS_FULL ? [8000, 800] : [240, 24];
  const place = workspace();
  const length = (id, at) => (id === 0 && at === 14 ? 4200 : 8);
  place.write('sharegpt_16_messages_or_more.json', shareGpt(120, 16, length));
  const server = await openAiServer([{ id: 'llama-3.3-70b', max_model_len: 4092 }]);
  const line = (model) => `vllm --base-url=${server.url}/openai --dataset-name=sharegpt
    --dataset-path=sharegpt_16_messages_or_more.json --model=${model} --seed=12345
    --tokenizer=tok --request-rate=200 --max-concurrency=1600
    --num-prompts=${requests} --max-conversations=${prompts}`;

  const [misnamed, tooLong] = await Promise.all([
    place.run(line('llama-3.1-8b-instruct-fp8-l4')),
    place.run(line('llama-3.3-70b')),
  ]);
  expect(misnamed.code).toBe(1);
  expect(misnamed.stderr).toContain('no model named "llama-3.1-8b-instruct-fp8-l4"');
  expect(misnamed.stderr).toContain('Try --model llama-3.3-70b');
  expect(tooLong.code).toBe(2);
  expect(tooLong.stderr).toContain(`1 of ${prompts} prompts cannot fit the context of 4,092`);
  expect(tooLong.stderr).toContain('--too-long drop');

  server.requests.length = 0;
  const { code, stdout, stderr } = await place.run(`${line('llama-3.3-70b')} --too-long drop`);
  expect(code).toBe(0);
  expect(stderr).toContain("Read as a command of KubeAI's benchmark_serving.py");
  expect(stderr).toContain('each is sent about 10 times');
  expect(stdout).toContain(`Successful requests:                     ${requests}`);
  expect(stdout).toContain('Total Token throughput (tok/s):');
  expect(stdout).toContain('prompts-reused');

  const sent = server.requests.slice(-requests);
  expect(new Set(sent.map(({ url }) => url))).toEqual(new Set(['/openai/v1/completions']));
  expect(new Set(sent.map(({ body }) => body.prompt)).size).toBe(prompts - 1);
  expect(sent[0].body).toEqual({
    model: 'llama-3.3-70b',
    prompt: expect.stringMatching(/^User: .+\n(Assistant: .+\nUser: .+\n)*$/),
    temperature: 0,
    best_of: 1,
    max_tokens: 8,
    logprobs: null,
    stream: true,
    stream_options: { include_usage: true },
  });
}, 120_000);

test('NIM with adapters: one hyphen too many, then five models in one run', async () => {
  const adapters = ['vnemo-squad', 'vnemo-math', 'vhf-squad', 'vhf-math'].map(
    (name) => `llama3-8b-instruct-lora_${name}-v1`,
  );
  const models = ['meta/llama3-8b-instruct', ...adapters];
  const server = await openAiServer(models, { ttftMs: 150, itlMs: 5 });
  const place = workspace();
  const line = (model) => `genai-perf -m ${model} --service-kind openai
    --url 127.0.0.1:${server.port} --endpoint v1/chat/completions --endpoint-type chat
    --concurrency 50 --num-prompts 100 --tokenizer tok --synthetic-input-tokens-mean 7000
    --synthetic-input-tokens-stddev 0 --streaming --extra-inputs max_tokens:1000
    --extra-inputs ignore_eos:true --measurement-interval ${IS_FULL ? 4000 : 200} --generate-plots -v`;

  const mistaken = await place.run(line('meta/llama-3-8b-instruct'));
  expect(mistaken.code).toBe(1);
  expect(mistaken.stderr).toContain('Try -m meta/llama3-8b-instruct');
  expect(place.list()).not.toContain('artifacts');

  const { code, stdout } = await place.run(line(models.join(' ')));
  expect(code).toBe(0);
  for (const model of models) expect(stdout).toMatch(new RegExp(`^${model} +\\d`, 'm'));
  expect(server.requests.at(-1).body).toEqual({
    model: expect.any(String),
    messages: [{ role: 'user', content: expect.any(String) }],
    stream: true,
    max_tokens: 1000,
    ignore_eos: true,
  });

  const folder = 'artifacts/meta_llama3-8b-instruct_multi-openai-chat-concurrency50';
  const result = place.json(folder, 'profile_export_genai_perf.json');
  expect(result.input_sequence_length).toMatchObject({ min: 7000, max: 7000 });
  expect(result.output_sequence_length).toMatchObject({ min: 12, max: 12 });
  expect(result.time_to_first_token.min).toBeGreaterThanOrEqual(150);
  expect(place.list(folder, 'plots')).toHaveLength(5);
  expect(place.read(folder, 'plots', 'time_to_first_token.html')).toContain('Percentile');
}, 120_000);

test('a custom service: its 422 explained, then a template and no TTFT', async () => {
  const server = await mockServer(({ method, url }, response) => {
    if (method === 'GET') return sendJson(response, 404, { detail: 'Not Found' });
    if (url.startsWith('/generate?prompt=')) return sendJson(response, 200, { text: 'Quite so.' });
    const detail = [{ type: 'missing', loc: ['query', 'prompt'], msg: 'Field required' }];
    sendJson(response, 422, { detail });
  });
  const place = workspace();
  place.write('ShareGPT_V3_unfiltered_cleaned_split.json', shareGpt(450, 2));
  const line = (backend) => `vllm --backend ${backend} --model MYMODEL/PATH --port ${server.port}
    --host 127.0.0.1 --dataset ShareGPT_V3_unfiltered_cleaned_split.json --num-prompts 400
    --endpoint /generate --save-result`;

  const refused = await place.run(line('vllm'));
  expect(refused.code).toBe(1);
  expect(refused.stderr).toContain('requires "prompt" in the query string');
  expect(refused.stderr).toContain('the same command with --backend service.yaml');

  const [, template] = /service\.yaml:\n([\s\S]+?)\n +Then run/.exec(refused.stderr);
  place.write('service.yaml', template.replace(/^ +/gm, ''));
  const { code, stdout } = await place.run(line('service.yaml'));
  expect(code).toBe(0);
  expect(stdout).toMatch(/^Mean TTFT \(ms\): +not measured/m);

  const name = place.list().find((file) => /^service-infqps-PATH-\d{8}-\d{6}\.json$/.test(file));
  const result = place.json(name);
  expect(result).toMatchObject({ completed: 400, mean_ttft_ms: null, 'request_goodput:': null });
  expect(result.total_output_tokens).toBeNull();
  expect(result.generated_texts).toEqual(Array(400).fill('Quite so.'));
});

test('streamed completions: the same result however the bytes are cut', async () => {
  const bytes = (steps) => steps.map((step) => (Array.isArray(step) ? step[1] : step)).join('');
  const cuts = [
    (steps) => [bytes(steps)],
    (steps) =>
      bytes(steps)
        .match(/.{1,70}/gs)
        .map((piece, at) => [at, piece]),
  ];
  const profile = async (cut) => {
    const server = await openAiServer(['starcoder'], { cut, maxTokens: 30 });
    const place = workspace();
    const run = await place.run(`genai-perf profile -m starcoder --url ${server.url}
      --service-kind openai --endpoint-type completions --backend vllm --streaming
      --extra-inputs stream:true --extra-inputs max_tokens:10 --synthetic-input-tokens-mean 21
      --synthetic-input-tokens-stddev 0 --output-tokens-mean 21 --output-tokens-stddev 0
      --tokenizer tok --verbose`);
    return { ...run, server, place };
  };

  for (const { code, stderr, server, place } of await Promise.all(cuts.map(profile))) {
    expect(code).toBe(0);
    expect(stderr).toContain('--extra-inputs max_tokens:10 wins over --output-tokens-mean 21');
    expect(stderr).toContain('--backend has no effect');
    expect(server.requests.at(-1).body).toEqual({
      model: 'starcoder',
      prompt: [expect.any(String)],
      stream: true,
      max_tokens: 10,
    });
    const folder = 'artifacts/starcoder-openai-completions-concurrency1';
    expect(place.json(folder, 'profile_export_genai_perf.json')).toMatchObject({
      request_count: { unit: 'count', avg: 10 },
      input_sequence_length: { min: 21, max: 21 },
      output_sequence_length: { min: 10, max: 10 },
    });
  }
});

test("Model Analyzer's line, without a subcommand, writes the files that its parser reads", async () => {
  // Only the load's long prompts are slow, so that preflight's probes take no time.
  const handle = (request, stream) =>
    generate(request, stream, { ttftMs: request.inputs.text_input.length > 2000 ? 1010 : 0 });
  const triton = await mockTriton({ handle });
  const metrics = await tritonMetrics(() => triton.requests.length);
  const place = workspace();
  const line = (model) => `genai-perf -m ${model} -- -b 1 -u 127.0.0.1:${triton.port} -i grpc
    -f my_model-results.csv --verbose-csv --concurrency-range 64 --measurement-mode count_windows
    --collect-metrics --metrics-url ${metrics.url} --metrics-interval 1000`;

  const mistaken = await place.run(line('my-model'));
  expect(mistaken.code).toBe(1);
  expect(mistaken.stderr).toContain('Try -m my_model');

  expect((await place.run(line('my_model'))).code).toBe(0);
  expect(triton.peak).toBe(64);
  const [header, cells] = place.csv('my_model-results.csv');
  const row = Object.fromEntries(header.map((column, at) => [column, cells[at]]));
  expect(row).toMatchObject({
    Concurrency: '64',
    'Server Queue': '100',
    'Server Compute Input': '10',
    'Server Compute Infer': '2000',
    'Server Compute Output': '20',
    'Avg GPU Utilization': 'GPU-0:0.5;GPU-1:0.75;',
    'Avg GPU Power Usage': 'GPU-0:200;GPU-1:201;',
    'Max GPU Memory Usage': 'GPU-0:8000000000;GPU-1:8000000000;',
    'Total GPU Memory': 'GPU-0:48000000000;GPU-1:48000000000;',
  });
  for (const column of [
    'Avg latency',
    'p90 latency',
    'p95 latency',
    'p99 latency',
    'response wait',
  ]) {
    expect(Number(row[column]), column).toBeGreaterThanOrEqual(1_000_000);
  }
  expect(row['request/response']).toMatch(/^\d+$/);
  expect(Number(row['Inferences/Second'])).toBeGreaterThan(0);
  expect(Number(row['Inferences/Second'])).toBeLessThanOrEqual(64);

  const rate = place
    .csv('profile_export_genai_perf.csv')
    .find(([name]) => /^Output Token/.test(name));
  expect(rate).toEqual(['Output Token Throughput (per sec)', expect.stringMatching(/^[\d.]+$/)]);
  expect(place.list()).toEqual(expect.arrayContaining(['llm_inputs.json', 'profile_export.json']));
});
