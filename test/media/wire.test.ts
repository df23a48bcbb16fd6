import { expect, test } from 'vitest';
import { loadBackend } from '../../src/backends/load.js';
import { NO_SECRETS } from '../../src/core/secrets.js';
import { openProber } from '../../src/engine/exchange/prober.js';
import { targetOf, turnOf } from '../backends/probe.js';
import { DONE, event, mockServer, sendStream, token, usage } from '../support/mock-server.js';

const IMAGE = { kind: 'image', url: 'data:image/png;base64,QUJD' };
const AUDIO = { kind: 'audio', url: 'data:audio/mpeg;base64,DQotLQ==' };
const LINKED = { kind: 'image', url: 'https://example.invalid/a.png', textAfter: 4 };
const VIDEO = { kind: 'video', url: 'data:video/mp4;base64,AAAA' };

const withMedia = (...media) =>
  turnOf({ prompt: 'one\ntwo', messages: [{ role: 'user', content: 'one\ntwo', media }] });

async function encode(backend, route, turn, fields = {}) {
  const target = targetOf(`http://localhost${route}`, { backend, ...fields });
  return (await loadBackend(target, NO_SECRETS)).encode(turn);
}

test('each protocol gets media in its own form and in its place', async () => {
  const body = async (...args) => JSON.parse((await encode(...args)).body);

  const chat = await body('openai-chat', '', withMedia(LINKED, IMAGE, AUDIO, VIDEO));
  expect(chat.messages[0].content).toEqual([
    { type: 'text', text: 'one' },
    { type: 'image_url', image_url: { url: LINKED.url } },
    { type: 'text', text: 'two' },
    { type: 'image_url', image_url: { url: IMAGE.url } },
    { type: 'input_audio', input_audio: { data: 'DQotLQ==', format: 'mp3' } },
    { type: 'video_url', video_url: { url: VIDEO.url } },
  ]);
  expect((await body('openai-responses', '', withMedia(IMAGE))).input[0].content).toEqual([
    { type: 'input_text', text: 'one\ntwo' },
    { type: 'input_image', image_url: IMAGE.url, detail: 'auto' },
  ]);
  expect((await body('anthropic', '', withMedia(LINKED, IMAGE))).messages[0].content).toEqual([
    { type: 'text', text: 'one' },
    { type: 'image', source: { type: 'url', url: LINKED.url } },
    { type: 'text', text: 'two' },
    { type: 'image', source: { type: 'base64', media_type: 'image/png', data: 'QUJD' } },
  ]);
  expect((await body('ollama', '', withMedia(IMAGE))).messages).toEqual([
    { role: 'user', content: 'one\ntwo', images: ['QUJD'] },
  ]);
  expect((await body('ollama', '/api/generate', withMedia(IMAGE))).images).toEqual(['QUJD']);
});

test('a transcription is a form that another parser reads', async () => {
  const extraBody = { language: 'en', timestamp_granularities: ['word'], 'a"\r\nb': 1 };
  const { body, headers } = await encode('openai-transcriptions', '', withMedia(AUDIO), {
    extraBody,
  });
  const { file, ...fields } = Object.fromEntries(await new Response(body, { headers }).formData());

  expect([file.name, file.type, await file.text()]).toEqual(['audio.mp3', 'audio/mpeg', '\r\n--']);
  expect(fields).toMatchObject({ model: 'm', stream: 'true', language: 'en' });
  expect(fields['timestamp_granularities[]']).toBe('word');
  expect(Object.keys(fields)).toHaveLength(6);
});

const delta = (text) => event({ type: 'transcript.text.delta', delta: text });
const done = event({ type: 'transcript.text.done', text: 'a b', usage: { output_tokens: 2 } });

test.each([
  ['vLLM', [token('a'), token(' b'), usage(2), DONE], {}, ['a b', 2, undefined]],
  ['OpenAI', [delta('a'), delta(' b'), done], {}, ['a b', 2, undefined]],
  ['an unstreamed reply', ['{"text":"a b","usage":{"seconds":3}}'], {}, ['a b', null, undefined]],
  ['silence', ['{"text":""}'], {}, ['', null, undefined]],
  ['plain text', ['a b'], { response_format: 'text' }, ['a b', null, undefined]],
  ['a cut stream', [delta('a')], {}, ['a', null, 'truncated']],
  ['another format', ['{"result":1}'], {}, ['', null, 'bad-frame']],
  ['an error', ['{"error":{"message":"no"}}'], {}, ['', null, 'stream-error']],
])('reads the transcript of %s', async (_, steps, extraBody, expected) => {
  const server = await mockServer((_, response) => sendStream(response, steps));
  const target = targetOf(server.url, { backend: 'openai-transcriptions', extraBody });
  const prober = openProber(target, NO_SECRETS, target.endpoints[0]);
  const backend = await loadBackend(target, NO_SECRETS);
  const result = await prober.probe(backend, withMedia(AUDIO), { timeoutMs: 30_000 });
  await prober.close();

  expect([result.text, result.outputTokens, result.failure?.kind]).toEqual(expected);
});
