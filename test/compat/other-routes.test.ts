/** The routes and layouts of vLLM's and GenAI-Perf's that the published commands do not use. */
import { describe, expect, test } from 'vitest';
import { event, mockServer, sendJson, sendStream } from '../support/mock-server.js';
import { openAiServer, text, workspace } from './fixtures.js';

const QUICK = '--tokenizer tok --no-preflight --workers 1';
const SAVED = '--save-result --save-detailed --result-filename result.json';

/** Answers as an embedding server, as TGI and as DeepSpeed-MII do. */
function otherServer() {
  return mockServer(({ url, body }, response) => {
    if (url === '/v1/embeddings') {
      const data = [body.input].flat().map((_, index) => ({ index, embedding: [0.6, 0.8] }));
      return sendJson(response, 200, { data, usage: { prompt_tokens: 8 * data.length } });
    }
    if (url === '/mii/m') {
      return sendJson(response, 200, [
        { generated_text: text(3), prompt_length: 8, generated_length: 3 },
      ]);
    }

    const whole = {
      generated_text: text(3),
      details: { generated_tokens: 3, finish_reason: 'length' },
    };
    if (url === '/generate') return sendJson(response, 200, whole);
    if (url !== '/generate_stream') return sendJson(response, 404, {});
    const token = (at) => event({ token: { text: text(1, at) }, ...(at === 2 && whole) });
    return sendStream(
      response,
      [0, 1, 2].map((at) => [5 * at, token(at)]),
    );
  });
}

async function runVllm(server, flags) {
  const place = workspace();
  const typed = `vllm --base-url ${server.url} --model m ${flags} ${QUICK} ${SAVED}`;
  const { code, stdout, stderr } = await place.run(typed);
  expect(code, stderr).toBe(0);
  const bodies = server.requests.map(({ body }) => body);
  return { stdout, stderr, bodies, result: place.json('result.json') };
}

async function runGenaiPerf(server, flags) {
  const place = workspace();
  const { code, stdout, stderr } = await place.run(
    `genai-perf profile -m m -u ${server.url} --isl 8 --request-count 3 ${flags} ${QUICK}`,
  );
  expect(code, stderr).toBe(0);
  const [name] = place.list('artifacts');
  return { place, stdout, name, body: server.requests[0].body };
}

describe("vLLM's routes", () => {
  const SMALL = '--dataset-name random --random-input-len 8 --random-output-len 3';

  test('embeddings are counted as sequences, and have no keys for output', async () => {
    const { stdout, bodies, result } = await runVllm(
      await otherServer(),
      `--backend openai-embeddings --endpoint /v1/embeddings ${SMALL} --random-batch-size 4 --num-prompts 8`,
    );

    expect(bodies.map(({ input }) => input.length)).toEqual([4, 4]);
    expect(stdout).toMatch(/Input throughput \(inputs\/s\): +\d/);
    expect(result).toMatchObject({
      completed: 2,
      total_input_tokens: 64,
      total_input_sequences: 8,
    });
    expect(result.input_sequence_throughput).toBeCloseTo(8 / result.duration);
    expect(result.total_token_throughput).toBeCloseTo(64 / result.duration);
    expect(Object.keys(result).join()).not.toMatch(/output|ttft|itl|goodput|generated/);
  });

  test('TGI streams, and gets sampling fields among its parameters', async () => {
    const flags = `--backend tgi --endpoint /generate_stream ${SMALL} --num-prompts 2 --top-k 5`;
    const { bodies, result } = await runVllm(await otherServer(), flags);

    expect(bodies[0]).toEqual({
      inputs: expect.any(String),
      parameters: {
        max_new_tokens: 3,
        details: true,
        do_sample: true,
        temperature: 0.01,
        top_p: 0.99,
        top_k: 5,
      },
    });
    expect(result).toMatchObject({ backend: 'tgi', completed: 2, output_lens: [3, 3] });
    expect(result.mean_ttft_ms).toBeGreaterThan(0);
  });

  test('DeepSpeed-MII has no TTFT', async () => {
    const flags = `--backend deepspeed-mii --endpoint /mii/m ${SMALL} --num-prompts 2`;
    const { stdout, bodies, result } = await runVllm(await otherServer(), flags);

    expect(bodies[0]).toMatchObject({
      prompts: [expect.any(String)],
      max_new_tokens: 3,
      temperature: 0.01,
      top_p: 1,
    });
    expect(result).toMatchObject({ completed: 2, total_output_tokens: 6, mean_ttft_ms: null });
    expect(stdout).toMatch(/Mean TTFT \(ms\): +not measured/);
  });
});

describe("GenAI-Perf's routes and layouts", () => {
  test('embeddings have no token metrics', async () => {
    const flags = '--endpoint-type embeddings --batch-size-text 2';
    const { place, stdout, name, body } = await runGenaiPerf(await otherServer(), flags);

    expect(body).toMatchObject({ model: 'm', input: [expect.any(String), expect.any(String)] });
    expect(stdout).toContain('Embeddings Metrics');
    const result = place.json('artifacts', name, 'profile_export_genai_perf.json');
    expect(result.request_count.avg).toBe(3);
    expect(Object.keys(result).join()).not.toMatch(/output|token/);
  });

  test("huggingface_generate posts to TGI's /generate", async () => {
    const flags = '--endpoint-type huggingface_generate --osl 3';
    const { place, name, body } = await runGenaiPerf(await otherServer(), flags);

    expect(body).toMatchObject({ inputs: expect.any(String), parameters: { max_new_tokens: 3 } });
    const result = place.json('artifacts', name, 'profile_export_genai_perf.json');
    expect(result.output_sequence_length.avg).toBe(3);
    expect(result.time_to_first_token).toBeUndefined();
  });

  test("the legacy layout has release 24.10's files and columns", async () => {
    const flags =
      '--endpoint-type chat --streaming --osl 3 --dialect legacy --artifact-dir artifacts/old';
    const { place } = await runGenaiPerf(await openAiServer(['m'], { itlMs: 2 }), flags);

    expect(place.list('artifacts/old')).toEqual([
      'llm_inputs.json',
      'profile_export.json',
      'profile_export_genai_perf.csv',
      'profile_export_genai_perf.json',
    ]);
    const rows = place.csv('artifacts/old/profile_export_genai_perf.csv');
    expect(rows[0].join()).toBe('Metric,avg,min,max,p99,p95,p90,p75,p50,p25');
    expect(rows.map(([label]) => label)).toEqual(
      expect.arrayContaining(['Output Sequence Length', 'Output Token Throughput (per sec)']),
    );
    expect(rows.join()).not.toMatch(/Second Token|Request Count/);
  });
});
