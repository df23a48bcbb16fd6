import { readFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { parse } from 'csv-parse/sync';
import { expect, onTestFinished, test } from 'vitest';
import { UploadTimer } from '../../src/engine/exchange/upload-timer.js';
import { encodeImage } from '../../src/workload/media/image.js';
import { cli, runJson } from '../support/cli.js';
import { DONE, mockServer, sendStream, token, usage } from '../support/mock-server.js';
import { INSTANT, startSim } from '../support/sim.js';
import { decodeImage, thumbnail } from './decode.js';

const answer = (_, response) => sendStream(response, [token('a'), usage(1, 700), DONE]);

test('the server gets distinct images of the size asked for, the same from 1 and 3 workers', async () => {
  const received = async (workers) => {
    const server = await mockServer(answer);
    const { summary } = await runJson([
      ...['--url', server.url, '--model', 'm', '--no-preflight', '--seed', 3, '--workers', workers],
      ...['--images', 2, '--image-size', '200x120', '--turns', 2, '--output-tokens', 1],
      ...['--session-count', 6, '--max-concurrency', 3],
    ]);
    return { summary, bodies: server.requests.map(({ text }) => text).sort() };
  };
  const [one, three] = await Promise.all([received(1), received(3)]);
  const images = one.bodies
    .flatMap((body) => JSON.parse(body).messages.at(-1).content.slice(1))
    .map((part) => decodeImage(part.image_url.url));

  expect(three.bodies).toEqual(one.bodies);
  expect(images.map(({ width, height }) => [width, height])).toEqual(Array(24).fill([200, 120]));
  expect(new Set(images.map(thumbnail)).size).toBe(24);
  expect(three.summary.media).toMatchObject({
    images: 36,
    audio_s: null,
    upload_ms: { count: 12 },
  });
  expect(three.summary.not_measured['media.audio_s']).toBe('No audio was sent');
  expect(three.summary.tokens).toMatchObject({ input: 12 * 700, input_source: 'server' });
});

test('the time that a server takes to accept a body is reported as the upload', async () => {
  const holdMs = 300;
  const reply = `HTTP/1.1 200 OK\r\nconnection: close\r\n\r\n${token('a')}${DONE}`;
  const server = createServer((socket) => {
    let bytes = 0;
    socket.on('error', () => {});
    socket.once('data', () => socket.pause() && setTimeout(() => socket.resume(), holdMs));
    socket.on('data', (chunk) => {
      bytes += chunk.length;
      if (bytes > 12e6 && chunk.at(-1) === 0x7d) setTimeout(() => socket.end(reply), holdMs);
    });
  });
  await new Promise((resolve) => server.listen(0, '127.0.0.1', resolve));
  onTestFinished(() => void server.close());

  const url = `127.0.0.1:${server.address().port}`;
  const { summary } = await runJson([
    ...['--url', url, '--model', 'm', '--no-preflight', '--audio-seconds', 300, '--requests', 1],
  ]);
  const [upload, ttft] = [summary.media.upload_ms.mean, summary.latency_ms.ttft.mean];

  expect(upload).toBeGreaterThan(holdMs - 5);
  expect(upload).toBeLessThanOrEqual(ttft);
  expect(summary.media.upload_share_of_ttft).toBeCloseTo(upload / ttft, 3);
});

test('an upload that the reply overtakes ends at the reply', () => {
  const timer = new UploadTimer(() => {});
  timer.start({ unsentBytes: () => 1 });

  expect(timer.stop(1000, 1500)).toBe(500);
});

test.for([true, false])('a pause counts if the client holds bytes: %s', async (isWriting) => {
  const timer = new UploadTimer(() => {});
  timer.start({ unsentBytes: () => 1, isWriting: () => isWriting });
  await Promise.resolve();
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 30);
  timer.stop(0, null);

  if (isWriting) expect(timer.pausedUs).toBeGreaterThan(25_000);
  else expect(timer.pausedUs).toBe(0);
});

test('the simulator transcribes, and the run reports audio seconds per second', async () => {
  const sim = await startSim(INSTANT);
  const url = `${sim.url}/v1/audio/transcriptions`;
  const { summary } = await runJson(['--url', url, '--audio-seconds', 2, '--requests', 4]);
  const codes = summary.verdict.findings.map(({ code }) => code);

  expect(summary.media).toMatchObject({ audio_clips: 4, audio_s: 8 });
  expect(summary.media.audio_s_per_s).toBeCloseTo(8 / summary.duration_s, 3);
  expect(summary.tokens).toMatchObject({ input: 4 * 50, output: 4 * 6, asked: 0 });
  expect(codes.filter((code) => /output/.test(code))).toEqual([]);

  const png = await encodeImage({ key: 1, width: 56, height: 28, format: 'png' });
  const image = { url: `data:image/png;base64,${png.toString('base64')}` };
  const messages = [{ role: 'user', content: [{ type: 'image_url', image_url: image }] }];
  const body = JSON.stringify({ messages, max_tokens: 1 });
  const reply = await fetch(`${sim.url}/v1/chat/completions`, { method: 'POST', body });
  // Two patches, and three tokens of the chat template.
  expect((await reply.json()).usage.prompt_tokens).toBe(5);
});

test('a dry run shows the size of media, and no base64', async () => {
  const { stdout } = await cli(['--dry-run', '--json', '--images', 1, '--audio-seconds', 1]);

  expect(JSON.parse(stdout).sample.body.messages[0].content.slice(1)).toEqual([
    {
      type: 'image_url',
      image_url: { url: expect.stringMatching(/^data:image\/jpeg;base64,\[\d+ bytes]$/) },
    },
    { type: 'input_audio', input_audio: { data: '[32044 bytes]', format: 'wav' } },
  ]);
});

test("a sweep's table keeps its columns when only some points send media", async () => {
  const server = await mockServer(answer);
  const { cwd } = await cli([
    ...['sweep', '--url', server.url, '--model', 'm', '--no-preflight', '--workers', 1],
    ...['--images', '0,1', '--image-size', '32x32', '--requests', 1, '--out', 'sweep'],
  ]);
  const rows = parse(readFileSync(join(cwd, 'sweep/sweep.csv')), { columns: true });

  expect(rows.map((row) => [row.images, row.error_share, row.upload_mean_ms !== ''])).toEqual([
    ['0', '0', false],
    ['1', '0', true],
  ]);
});
