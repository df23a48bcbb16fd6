/**
 * Sends images and audio to vLLM's own server, which decodes and counts them with a real model's
 * processor. Only the choice of each output token is scripted: see `vllm_scripted_worker.py`.
 */
import assert from 'node:assert/strict';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { after, before, describe, test } from 'node:test';
import sharp from 'sharp';
import { pythonEnvironment } from '../../bench/support/python.mjs';
import { encodeAudio } from '../../dist/src/workload/media/audio.js';
import { loadgen, measure, WORK } from './loadgen.js';
import { hubFolder } from './model.js';
import { cached, runProgram } from './setup.js';
import { startVllm } from './vllm-server.js';

const REQUESTS = 2;
const PROCESSOR_FILES = [
  'config.json',
  'generation_config.json',
  'preprocessor_config.json',
  'special_tokens_map.json',
  'tokenizer.json',
  'tokenizer_config.json',
];
/** SmolVLM gives each tile of an image this many tokens, and a few around them. */
const IMAGE_TOKENS = 64;

async function succeed(args) {
  const measured = await measure([...args, '--requests', REQUESTS]);
  const { requests, errors } = measured.summary;
  assert.equal(requests.succeeded, REQUESTS, JSON.stringify(errors));
  return measured;
}

/** vLLM's `audio` extra, kept apart from the environment that the benchmarks measure. */
async function audioLibraries() {
  const { bin } = await pythonEnvironment('vllm');
  const pip = ['-m', 'pip', '--python', join(bin, 'python'), 'install', '--quiet', '--no-deps'];
  const packages = ['av', 'cffi', 'pycparser', 'scipy', 'soundfile', 'soxr'];
  return cached('vllm-audio', (folder) =>
    runProgram('python3', [...pip, '--target', folder, ...packages]),
  );
}

describe('images', () => {
  const text = ['--input-tokens', 8, '--output-tokens', 4];
  let server;
  before(async () => {
    const files = [...PROCESSOR_FILES, 'processor_config.json', 'chat_template.json'];
    const model = await hubFolder('HuggingFaceTB/SmolVLM-256M-Instruct', files);
    const oneTile = ['--mm-processor-kwargs', '{"do_image_splitting": false}'];
    server = await startVllm([...oneTile, '--limit-mm-per-prompt', '{"image": 2}'], { model });
  });
  after(() => server?.stop());

  for (const route of ['/v1/chat/completions', '/v1/responses', '/v1/messages']) {
    test(`${route} decodes and counts each image`, async () => {
      const format = route === '/v1/messages' ? 'png' : 'jpeg';
      const images = ['--images', 2, '--image-size', '1000x750', '--image-format', format];
      const { rows } = await succeed(['--url', server.url + route, ...text, ...images]);

      for (const row of rows) assert.equal(Math.floor(row.input_tokens / IMAGE_TOKENS), 2);
    });
  }

  test("a dataset's file is accepted", async () => {
    const create = { width: 90, height: 60, channels: 3, background: 'teal' };
    await sharp({ create }).toFile(join(WORK, 'a.webp'));
    writeFileSync(
      join(WORK, 'images.jsonl'),
      '{"prompt":"<image>\\nWhat is it?","image":"a.webp"}',
    );
    const { rows } = await succeed([
      '--url',
      server.url,
      '--dataset',
      'images.jsonl',
      '--output-tokens',
      4,
    ]);

    for (const row of rows) assert.equal(Math.floor(row.input_tokens / IMAGE_TOKENS), 1);
  });

  test("too many images stop the run before the load, with vLLM's reason", async () => {
    const { code, stderr } = await loadgen(['--url', server.url, ...text, '--images', 3]);

    assert.notEqual(code, 0);
    assert.match(stderr, /At most 2 image/);
  });
});

describe('audio', () => {
  let server;
  let url;
  before(async () => {
    const model = await hubFolder('openai/whisper-tiny', PROCESSOR_FILES);
    server = await startVllm([], { model, context: 448, libraries: [await audioLibraries()] });
    url = ['--url', `${server.url}/v1/audio/transcriptions`, '--extra-body', '{"language":"en"}'];
  });
  after(() => server?.stop());

  test('a streamed transcription has a first token and counts', async () => {
    const { summary } = await succeed([...url, '--audio-seconds', 3]);

    assert.equal(summary.media.audio_s, 3 * REQUESTS);
    assert.equal(summary.tokens.output_source, 'server');
    assert.equal(summary.latency_ms.ttft.count, REQUESTS);
  });

  test("a dataset's clip is transcribed without streaming", async () => {
    writeFileSync(
      join(WORK, 'a.wav'),
      encodeAudio({ key: 1, samples: 66_150, sampleRate: 44_100 }),
    );
    writeFileSync(join(WORK, 'audio.jsonl'), '{"audio":"a.wav"}');
    const dataset = ['--dataset', 'audio.jsonl', '--no-stream', '--record-events'];
    const { summary, rows } = await succeed([...url, ...dataset]);

    assert.equal(summary.media.audio_s, 1.5 * REQUESTS);
    assert.match(rows[0].text, /One two three/);
  });
});
