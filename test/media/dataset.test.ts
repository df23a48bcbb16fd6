import { mkdirSync, rmSync, symlinkSync, truncateSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { parquetWriteBuffer } from 'hyparquet-writer';
import { expect, test } from 'vitest';
import { mediaOf, orderedContent } from '../../src/core/media.js';
import { prepareRun } from '../../src/run/prepare.js';
import { encodeAudio } from '../../src/workload/media/audio.js';
import { encodeImage } from '../../src/workload/media/image.js';
import { loadMedia } from '../../src/workload/media/load.js';
import { isolateCaches, jsonl, play, save, turnsOf } from '../workload/harness.js';

isolateCaches();

const PNG = await encodeImage({ key: 1, width: 8, height: 8, format: 'png' });
const WAV = encodeAudio({ key: 1, samples: 4000, sampleRate: 8000 });
const BASE64 = PNG.toString('base64');
const URI = `data:image/png;base64,${BASE64}`;
const SOUND = `data:audio/wav;base64,${WAV.toString('base64')}`;
const LINK = 'https://example.invalid/clip';

function datasetOf(content, name = 'rows.jsonl') {
  const path = save(name, Array.isArray(content) ? jsonl(content) : content);
  const folder = dirname(path);
  mkdirSync(join(folder, 'sub'));
  for (const image of ['a.png', 'sub/é b.jpg']) writeFileSync(join(folder, image), PNG);
  writeFileSync(join(folder, 'a.wav'), WAV);
  return { path, folder };
}

/** The text and the addresses of the first request's last message, in their order. */
async function sent(dataset, options = {}) {
  const { turns, findings } = await play({ dataset, ...options }, 1);
  const { messages } = await loadMedia(turns[0]);
  const pieces = orderedContent(messages.at(-1)).map((piece) => piece.url ?? piece);
  return [
    ...pieces,
    ...findings.filter(({ code }) => code === 'input-not-sent').map((it) => it.message),
  ];
}

const user = (...content) => ({ messages: [{ role: 'user', content }] });
const text = (words) => ({ type: 'text', text: words });

test.each([
  [user(text('a'), { type: 'image_url', image_url: { url: URI } }, text('b')), ['a', URI, 'b']],
  [user({ type: 'input_image', image_url: 'a.png' }, text('a')), [URI, 'a']],
  [user({ type: 'image', source: { type: 'base64', data: BASE64 } }), [URI]],
  [user({ type: 'input_audio', input_audio: { data: WAV.toString('base64') } }), [SOUND]],
  [user(text('a'), { type: 'video_url', video_url: { url: LINK } }), ['a', LINK]],
  [{ ...user({ type: 'image' }, text('a')), images: ['a.png'] }, [URI, 'a']],
  [{ messages: [{ role: 'user', content: 'a', images: [BASE64] }] }, ['a', URI]],
  [{ conversations: [{ from: 'human', value: '<image>\na' }], image: 'a.png' }, [URI, 'a']],
  [{ prompt: 'a', images: ['sub/é b.jpg', 'sub\\é b.jpg', LINK] }, ['a', URI, URI, LINK]],
  [{ prompt: 'a', image_files: ['./sub/../a.png'], audio: 'a.wav' }, ['a', URI, SOUND]],
  [{ content: [text('a'), { type: 'image', image: 'a.png' }] }, ['a', URI]],
  [{ body: user(text('a'), { type: 'image_url', image_url: { url: URI } }) }, ['a', URI]],
  [{ file_name: 'a.wav' }, [SOUND]],
  [{ image: 'sub/é b.jpg'.normalize('NFD') }, [URI]],
  [
    { text: 'a', image: 'ubuntu:24.04' },
    ['a', expect.stringContaining('"image" in 1 row: not sent')],
  ],
])('sends the media of row %#', async (row, expected) => {
  expect(await sent(datasetOf([row]).path)).toEqual(expected);
});

test('reads media from CSV, a folder and Parquet', async () => {
  const csv = `prompt,images\r\na,"['a.png', 'a.png']"\r\n`;
  const columnData = [
    { name: 'question', data: ['a'], type: 'STRING' },
    { name: 'image', data: [new Uint8Array(PNG)], type: 'BYTE_ARRAY' },
  ];
  const parquet = Buffer.from(parquetWriteBuffer({ columnData }));

  expect(await sent(datasetOf(csv, 'rows.csv').path)).toEqual(['a', URI, URI]);
  expect(await sent(datasetOf(csv, 'metadata.csv').folder)).toEqual(['a', URI, URI]);
  expect(await sent(datasetOf(parquet, 'rows.parquet').path)).toEqual(['a', URI]);
});

test("a clip's length is read from it, and the warm-up sends a stand-in", async () => {
  const { plan, turns } = await play({ dataset: datasetOf([{ audio: 'a.wav' }]).path }, 1);
  const [warmUp] = await turnsOf(plan, 1, -1);

  expect(mediaOf(await loadMedia(turns[0]))[0].seconds).toBe(0.5);
  expect(mediaOf(warmUp).map(({ source }) => source.from)).toEqual(['audio']);
});

test('a path stays in its folder unless the user allows otherwise', async () => {
  const outside = save('outside.png', PNG);
  const relative = join('..', ...outside.split('/').slice(-2));
  for (const image of [outside, relative, 'link.png']) {
    const { path, folder } = datasetOf([{ text: 'a', image }]);
    symlinkSync(outside, join(folder, 'link.png'));

    expect(await sent(path, { allowOutsidePaths: true })).toEqual(['a', URI]);
    await expect(sent(path)).rejects.toThrow(/line 1: the image .* leads outside/);
  }
});

test.each([
  [(file) => rmSync(file), 'does not exist'],
  [(file) => truncateSync(file, 101 * 2 ** 20), 'is over the limit of 100 MiB'],
  [(file) => writeFileSync(file, 'version https://git-lfs'), 'is in no known image format'],
])('a file that goes bad after the first run is refused with its row: %#', async (spoil, why) => {
  const { path, folder } = datasetOf([{ text: 'a' }, { text: 'b', image: 'a.png' }]);
  await sent(path);
  spoil(join(folder, 'a.png'));

  await expect(sent(path)).rejects.toThrow(`rows.jsonl, line 2: the image "a.png" ${why}.`);
});

test.each([
  ['tgi', { text: 'a', image: 'missing.png' }, []],
  ['ollama', { caption: 'a', image_url: LINK }, []],
  ['openai-transcriptions', { text: 'a', image: 'a.png', audio: 'a.wav' }, ['audio']],
])(
  '%s sends a row without the images that it cannot carry, and says so',
  async (backend, row, kinds) => {
    const { path: dataset } = datasetOf([row]);
    const { plan } = await prepareRun(
      { url: 'localhost:1', model: 'm', backend, dataset, requests: 1 },
      { notifier: { note() {}, warn() {}, status() {} }, offline: true },
    );

    const [turn] = await turnsOf(plan, 1);
    expect([turn.prompt, ...mediaOf(turn).map(({ kind }) => kind)]).toEqual(['a', ...kinds]);
    expect(plan.findings).toMatchObject([
      {
        code: 'input-not-sent',
        message: expect.stringMatching(/"image" in 1 row: .* cannot carry/),
      },
    ]);
  },
);

test('the text can be sent alone', async () => {
  const { path: dataset } = datasetOf([{ text: 'a', image: LINK }]);
  expect(await sent(dataset, { datasetMedia: false })).toEqual([
    'a',
    expect.stringContaining('because of --no-dataset-media'),
  ]);
});

test.each([
  [{ prompt: '<image>\na', image: 'a.png' }, '<image>\na'],
  [{ messages: [{ role: 'user', content: 'a <image> b', images: [BASE64] }] }, 'a <image> b'],
  [{ ...user({ type: 'image' }, text('a')), images: ['a.png'] }, 'a'],
])('the text of row %# stays as written when its image is not sent', async (row, expected) => {
  const pieces = await sent(datasetOf([row]).path, { datasetMedia: false });
  expect(pieces).toEqual([expected, expect.stringContaining('not sent')]);
});
