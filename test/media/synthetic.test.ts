import fc from 'fast-check';
import { parseBuffer } from 'music-metadata';
import { expect, test } from 'vitest';
import { mediaOf } from '../../src/core/media.js';
import { encodeAudio } from '../../src/workload/media/audio.js';
import { encodeImage } from '../../src/workload/media/image.js';
import { isolateCaches, jsonl, play, save, turnsOf } from '../workload/harness.js';
import { decodeImage, thumbnail } from './decode.js';

isolateCaches();

const sourcesOf = (turn) => mediaOf(turn).map((part) => part.source);
const keysOf = (turns) => turns.flatMap(sourcesOf).map(({ key }) => key);

test('an image of any size opens at that size, and differs from the next', async () => {
  const side = fc.integer({ min: 4, max: 200 });
  const format = fc.constantFrom('jpeg', 'png');
  const property = fc.asyncProperty(
    fc.nat(),
    side,
    side,
    format,
    async (key, width, height, format) => {
      const open = async (key) => decodeImage(await encodeImage({ key, width, height, format }));
      const [image, next] = [await open(key), await open(key + 1)];

      expect([image.format, image.width, image.height]).toEqual([format, width, height]);
      expect(thumbnail(image)).not.toBe(thumbnail(next));
    },
  );
  await fc.assert(property, { seed: 1, numRuns: 25 });
});

test.each([
  ['jpeg', 1.5, 3],
  ['png', 9, 15],
])('a %s has the weight of a photo: %d to %d bits a pixel', async (format, least, most) => {
  const bytes = await encodeImage({ key: 1, width: 512, height: 512, format });
  const bits = (bytes.length * 8) / 512 ** 2;

  expect(bits).toBeGreaterThan(least);
  expect(bits).toBeLessThan(most);
});

test('a clip is a WAV file of the length asked for', async () => {
  const clip = (key) => encodeAudio({ key, samples: 33_075, sampleRate: 22_050 });
  const { format } = await parseBuffer(clip(1));

  expect(format).toMatchObject({ container: 'WAVE', duration: 1.5, numberOfChannels: 1 });
  expect([clip(1).equals(clip(1)), clip(1).equals(clip(2))]).toEqual([true, false]);
});

test('counts and sizes follow their distributions and weights', async () => {
  const imageSize = ['uniform:100x10:200x20=3', '640X480'];
  const { turns } = await play({ images: 'uniform:0:2', imageSize }, 400);
  const images = turns.flatMap(sourcesOf);
  const drawn = images.filter(({ width }) => width !== 640);

  expect(new Set(turns.map((turn) => sourcesOf(turn).length))).toEqual(new Set([0, 1, 2]));
  expect(drawn.length / images.length).toBeCloseTo(0.75, 1);
  expect(new Set(drawn.map(({ height }) => height)).size).toBe(11);
  expect(drawn.every(({ width }) => width >= 100 && width <= 200)).toBe(true);
});

test('nothing repeats, in the warm-up or in a mix, unless a pool is asked for', async () => {
  const distinct = async (options) => {
    const { plan, turns } = await play({ images: 2, ...options }, 30);
    return [new Set(keysOf(turns)).size, new Set(keysOf(await turnsOf(plan, 60, -30))).size];
  };

  expect(await distinct({})).toEqual([60, 120]);
  expect(await distinct({ workloads: [{ name: 'a' }, { name: 'b' }] })).toEqual([60, 120]);
  expect(await distinct({ dataset: save('a.jsonl', jsonl([{ text: 'a' }])) })).toEqual([60, 120]);
  expect(await distinct({ imagePool: 3 })).toEqual([3, 3]);
  expect(await distinct({ promptPool: 4 })).toEqual([8, 68]);
});

test('each turn adds media, and sends that of its history again', async () => {
  const { turns, plan } = await play({ audioSeconds: '2.5', turns: 3 }, 1);
  const [first, second, third] = keysOf([turns[2]]);

  expect(turns.map((turn) => keysOf([turn]))).toEqual([
    [first],
    [first, second],
    [first, second, third],
  ]);
  expect(new Set([first, second, third]).size).toBe(3);
  expect(mediaOf(turns[0])[0].seconds).toBe(2.5);
  expect(plan.workload.predictedCachedShare).toBeNull();
});

test.each([
  [{ imageSize: '1024' }, '--image-size needs a size like 1024x768'],
  [{ imageSize: '0x10' }, 'The width in --image-size needs'],
  [{ imageSize: '10x99999' }, 'The height in --image-size needs'],
  [{ imageSize: '10x10=0' }, 'The weight in --image-size needs'],
  [{ images: 1000 }, '--images needs'],
  [{ audioSeconds: '2h' }, '--audio-seconds needs seconds from 0.1 to 3600'],
])('refuses %j', async (options, message) => {
  await expect(play(options, 1)).rejects.toThrow(message);
});
