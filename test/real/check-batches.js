/** Measures embeddings and rerank on a real llama.cpp server, with two small MiniLM models. */
import assert from 'node:assert/strict';
import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { measure, WORK } from './loadgen.js';
import { hubFolder } from './model.js';
import {
  cached,
  condaPrograms,
  freePort,
  PROJECT,
  pythonWith,
  runProgram,
  startServer,
} from './setup.js';

const FILES = ['config.json', 'tokenizer.json', 'tokenizer_config.json', 'model.safetensors'];
const [REQUESTS, BATCH, INPUT, QUERY] = [3, 4, 40, 8];
const LOAD = ['--requests', REQUESTS, '--max-concurrency', 1];

/** Serves a model of the hub until the test ends. */
async function serve(t, id, mode) {
  const tokenizer = await hubFolder(id, FILES);
  const converted = await cached(`${id.split('/')[1]}-gguf`, async (folder) => {
    mkdirSync(folder, { recursive: true });
    const python = await pythonWith('gguf', ['gguf', 'safetensors']);
    const script = join(PROJECT, 'test/real/bert_to_gguf.py');
    await runProgram(python, [script, tokenizer, join(folder, 'model.gguf')]);
  });

  const program = join(await condaPrograms('llama-cpp', ['llama.cpp=*=cpu*']), 'llama-server');
  const port = await freePort();
  const args = ['--model', join(converted, 'model.gguf'), '--host', '127.0.0.1', '--port', port];
  const settings = { port, readyRoute: '/health', env: { OMP_NUM_THREADS: '1' } };
  const server = await startServer(program, [...args, '--threads', 1, mode], settings);
  t.after(server.stop);
  const synthetic = ['--batch-size', BATCH, '--input-tokens', INPUT, '--tokenizer', tokenizer];
  return { url: server.url, synthetic };
}

/** Runs load, and checks each request's items and the server's count of its tokens. */
async function expectCounts(args, items, tokens) {
  const { summary, rows } = await measure([...args, ...LOAD]);
  assert.equal(summary.requests.succeeded, REQUESTS, JSON.stringify(summary.errors));
  assert.deepEqual(
    rows.map((row) => [row.items, row.input_tokens]),
    Array(REQUESTS).fill([items, tokens]),
  );
  assert.ok(summary.throughput.items_per_s > 0);
}

test('embeddings, as numbers and in base64, have the tokens that were asked for', async (t) => {
  const { url, synthetic } = await serve(
    t,
    'sentence-transformers/all-MiniLM-L6-v2',
    '--embeddings',
  );
  const args = ['--url', `${url}/v1/embeddings`, ...synthetic];
  // The server puts [CLS] and [SEP] around each input.
  const tokens = BATCH * (INPUT + 2);

  await expectCounts(args, BATCH, tokens);
  await expectCounts([...args, '--extra-body', '{"encoding_format":"base64"}'], BATCH, tokens);
});

test("rerank works in Cohere's form, with top_n, in TEI's form and from a dataset", async (t) => {
  const { url, synthetic } = await serve(t, 'cross-encoder/ms-marco-MiniLM-L6-v2', '--rerank');
  const lengths = [...synthetic, '--query-tokens', QUERY];
  const args = ['--url', `${url}/v1/rerank`];
  // The server adds two special tokens to each pair of query and document.
  const tokens = BATCH * (QUERY + INPUT + 2);

  await expectCounts([...args, ...lengths, '--extra-body', '{"top_n":2}'], BATCH, tokens);
  // This form has no usage, so the count is the tokenizer's.
  await expectCounts(
    ['--url', url, '--backend', 'tei-rerank', ...lengths],
    BATCH,
    BATCH * (QUERY + INPUT),
  );

  const row = { query: 'red fruit', documents: ['an apple', 'a blue car'] };
  writeFileSync(join(WORK, 'ranking.jsonl'), `${JSON.stringify(row)}\n`);
  await expectCounts([...args, '--dataset', 'ranking.jsonl'], 2, 2 * (2 + 2) + 5);
});
