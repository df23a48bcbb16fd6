import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { cli, scratch } from '../support/cli.js';
import { mockServer, sendJson } from '../support/mock-server.js';

function reranker() {
  const answer = ({ body }, response) => {
    const results = (body.documents ?? body.passages).map((_, index) => ({ index, score: 1 }));
    sendJson(response, 200, { results, usage: { total_tokens: 5 } });
  };
  return mockServer(answer, { models: ['m'] });
}

test("vLLM's random-rerank splits its prompts into batches, and prints no output rows", async () => {
  const server = await reranker();
  const flags = `vllm --backend vllm-rerank --base-url ${server.url} --model m --skip-tokenizer-init
    --dataset-name random-rerank --random-input-len 20 --random-batch-size 4 --num-prompts 12`;
  const { code, stdout, stderr } = await cli(flags.split(/\s+/));

  expect(code, stderr).toBe(0);
  expect(stdout).toMatch(/Successful requests: +3 /);
  expect(stdout).toMatch(/items\/s/);
  expect(stdout).not.toMatch(/ttft|tpot|output token|generated/i);
  const { query, documents } = server.requests.at(-1).body;
  expect([query, ...documents].map((text) => text.split(' ').length)).toEqual([9, 10, 10, 10, 10]);
});

test("GenAI-Perf's rankings send every passage of a folder with each query", async () => {
  const [server, folder] = [await reranker(), scratch()];
  writeFileSync(join(folder, 'queries.jsonl'), '{"text": "why"}\n');
  writeFileSync(join(folder, 'passages.jsonl'), '{"text": "a"}\n{"text": "b"}\n');
  const flags = `genai-perf profile -m m -u ${server.url} --endpoint-type rankings --request-count 2`;
  const { code, stdout, stderr } = await cli([...flags.split(' '), '--input-file', folder]);

  expect(code, stderr).toBe(0);
  expect(stdout).toContain('Rankings Metrics');
  expect(server.requests.at(-1)).toMatchObject({
    url: '/v1/ranking',
    body: { query: { text: 'why' }, passages: [{ text: 'a' }, { text: 'b' }] },
  });
});
