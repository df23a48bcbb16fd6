/** Tunes a real Triton and a real llama.cpp through the built CLI. Name one to check it alone. */
import assert from 'node:assert/strict';
import { copyFileSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { waitUntil } from '../../dist/src/io/wait.js';
import { setUpLlama } from './llama-server.js';
import { readJson, startLoadgen, succeeded, WORK } from './loadgen.js';
import { startTriton } from './triton-server.js';

function startTune(name, file) {
  writeFileSync(join(WORK, `${name}.json`), JSON.stringify(file));
  return startLoadgen(['tune', `${name}.json`, '--out', name]);
}

async function tune(name, file) {
  const started = startTune(name, file);
  console.log(await succeeded(started));
  return { stderr: (await started.exited).stderr, ...readJson(name, 'result.json') };
}

const configOf = async (triton, model) =>
  (await fetch(`${triton.url}/v2/models/${model}/config`)).json();

async function checkBatching(triton) {
  const first = await configOf(triton, 'ensemble');
  const file = {
    server: { triton: { url: triton.url, model: 'ensemble' } },
    space: {
      max_batch_size: [2, 8],
      dynamic_batching: [false, true],
      'instance_group.count': [1, 2],
    },
    run: { 'max-concurrency': 16, requests: 32, 'input-tokens': 8, 'output-tokens': 4 },
    objective: 'throughput',
  };

  const killed = startTune('triton', file);
  const isChanged = async () => (await configOf(triton, 'ensemble')).max_batch_size === 2;
  await waitUntil(isChanged, { intervalMs: 100 });
  killed.child.kill('SIGKILL');
  await killed.exited;

  const result = await tune('triton', file);
  assert.match(result.stderr, /left the server changed/);
  assert.equal(result.ranking.filter(({ failure }) => failure === null).length, 9);
  assert.equal(result.winner.settings.dynamic_batching, true);
  assert.ok(result.gain.confirmed);
  assert.deepEqual(await configOf(triton, 'ensemble'), first);

  copyFileSync(
    join(WORK, 'triton/best/config.pbtxt'),
    join(triton.repository, 'ensemble/config.pbtxt'),
  );
  const loaded = await fetch(`${triton.url}/v2/repository/models/ensemble/load`, {
    method: 'POST',
  });
  assert.ok(loaded.ok, await loaded.text());
  const best = await configOf(triton, 'ensemble');
  assert.equal(best.max_batch_size, result.winner.settings.max_batch_size);
  assert.equal(best.instance_group[0].count, result.winner.settings['instance_group.count']);
}

/** The model reads its TTFT from `model.json`, the file from which the vLLM back end reads its arguments. */
async function checkEngineFile(triton) {
  const modelFolder = join(triton.repository, 'vllm');
  const source = join(modelFolder, '1/model.py');
  const reading = 'json.load(open(triton.get_model_dir() + "/model.json"))["first_s"] * 1.0';
  writeFileSync(
    source,
    readFileSync(source, 'utf8').replace(/self\.first_s = .*/, `self.first_s = ${reading}`),
  );
  writeFileSync(join(modelFolder, '1/model.json'), '{"first_s": 0.4}');
  await fetch(`${triton.url}/v2/repository/models/vllm/load`, { method: 'POST' });

  const result = await tune('engine', {
    server: { triton: { url: triton.url, model: 'vllm', 'model-folder': modelFolder } },
    space: { 'model_json.first_s': ['broken', 0.05] },
    run: {
      backend: 'triton-grpc',
      url: triton.grpcUrl,
      'max-concurrency': 2,
      requests: 6,
      'input-tokens': 8,
      'output-tokens': 4,
    },
    objective: 'ttft.p50',
  });
  assert.equal(result.trials[1].failure.kind, 'failed-to-start');
  assert.ok(
    result.gain.winner < 400 && result.gain.baseline >= 400,
    'model.json is changed, and restored',
  );
  assert.deepEqual(readJson('engine/best/1/model.json'), { first_s: 0.05 });
}

async function checkTriton() {
  const triton = await startTriton({ models: ['ensemble', 'vllm'], ttftMs: 200 });
  try {
    await checkBatching(triton);
    await checkEngineFile(triton);
  } finally {
    await triton.stop();
  }
}

async function checkLlama() {
  const { program, args } = await setUpLlama();
  const result = await tune('llama', {
    server: {
      start: [
        program,
        ...args,
        '--ctx-size',
        1024,
        '--port',
        '{port}',
        '--parallel',
        '{slots}',
        '--batch-size',
        '{batch}',
      ],
      env: { OMP_NUM_THREADS: 1 },
    },
    space: { slots: [1, 4], batch: [32, 256] },
    run: {
      'max-concurrency': 4,
      requests: 8,
      'input-tokens': 8,
      'output-tokens': 16,
      backend: 'openai-completions',
    },
    objective: 'ttft.mean',
  });
  assert.ok(result.ranking.every(({ value }) => value > 0));
  assert.equal(result.winner.settings.slots, 4);
  assert.match(readFileSync(join(WORK, 'llama/best/start.sh'), 'utf8'), /--parallel 4/);
}

const CHECKS = { triton: checkTriton, llama: checkLlama };
for (const name of process.argv.length > 2 ? process.argv.slice(2) : Object.keys(CHECKS)) {
  await CHECKS[name]();
  console.log(`ok: ${name}`);
}
