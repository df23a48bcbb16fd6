/** Chooses a message's synthetic media. No bytes are made here, so a timing thread may call it. */
import { MEDIA_LIMITS } from '../../core/media.js';
import { keyedRandom, type Random } from '../../core/random.js';
import type { MediaPart, Message } from '../../core/turn.js';
import type { AudioSpec, ImageSize, ImagesSpec, WorkloadEntry } from '../../core/workload.js';
import { sumBy } from '../../results/stats/statistics.js';
import { drawAmount, drawCount, fixed } from '../distribution.js';
import { segmentKey } from '../sessions/script.js';

/** Speech models take frames of 25 ms, and refuse a clip of only a few. */
export const MIN_AUDIO_SECONDS = 0.1;

/** What stands for a dataset's media in probes and in the warm-up, which must not send its rows. */
const STAND_IN_IMAGES: ImagesSpec = {
  count: fixed(1),
  sizes: [{ width: fixed(512), height: fixed(512), weight: 1 }],
  format: 'jpeg',
  pool: null,
};
const STAND_IN_AUDIO: AudioSpec = { seconds: fixed(2), sampleRate: 16_000 };

function drawSize(sizes: readonly ImageSize[], random: Random): ImageSize {
  let left = random() * sumBy(sizes, ({ weight }) => weight);
  for (const size of sizes) {
    left -= size.weight;
    if (left <= 0) return size;
  }
  return sizes.at(-1) as ImageSize;
}

/** The size depends on the key alone, so that an image of a pool is always the same. */
function imagePart({ sizes, format }: ImagesSpec, key: number): MediaPart {
  const random = keyedRandom(key, 'size');
  const size = drawSize(sizes, random);
  const width = drawCount(size.width, random, MEDIA_LIMITS.imageSide);
  const height = drawCount(size.height, random, MEDIA_LIMITS.imageSide);
  return { kind: 'image', url: '', source: { from: 'image', key, width, height, format } };
}

function imageParts(spec: ImagesSpec, poolKey: number, messageKey: number): MediaPart[] {
  const random = keyedRandom(messageKey, 'images');
  const count = drawCount(spec.count, random, MEDIA_LIMITS.imagesPerMessage, 0);
  return Array.from({ length: count }, (_, place) => {
    const key =
      spec.pool === null
        ? segmentKey('image', messageKey, place)
        : segmentKey('image', poolKey, Math.floor(random() * spec.pool));
    return imagePart(spec, key);
  });
}

function audioPart({ seconds, sampleRate }: AudioSpec, key: number): MediaPart {
  const drawn = drawAmount(seconds, keyedRandom(key, 'seconds'));
  const bounded = Math.min(MEDIA_LIMITS.audioSeconds, Math.max(MIN_AUDIO_SECONDS, drawn));
  const samples = Math.round(bounded * sampleRate);
  const source = { from: 'audio', key, samples, sampleRate } as const;
  return { kind: 'audio', url: '', seconds: samples / sampleRate, source };
}

/** The media of the user's message at `place`. `prompt` is equal only for prompts meant to repeat. */
export function syntheticMedia(
  { name, images, audio }: WorkloadEntry,
  seed: number,
  prompt: number,
  place: number,
): MediaPart[] {
  const key = segmentKey(`media ${name}`, seed, prompt, place);
  return [
    ...(images ? imageParts(images, segmentKey(`image pool ${name}`, seed), key) : []),
    ...(audio ? [audioPart(audio, key)] : []),
  ];
}

export function standInMedia(kinds: readonly MediaPart['kind'][], key: number): MediaPart[] {
  return [
    ...(kinds.includes('image') ? [imagePart(STAND_IN_IMAGES, key)] : []),
    ...(kinds.includes('audio') ? [audioPart(STAND_IN_AUDIO, key)] : []),
  ];
}

/** Media of the same size with other content, so that a probe leaves nothing in a server's cache. */
export function withOtherMedia(message: Message): Message {
  const media = message.media?.map((part) => {
    const { source } = part;
    if (source === undefined || !('key' in source)) return part;
    return { ...part, source: { ...source, key: segmentKey('probe', source.key) } };
  });
  return media === undefined ? message : { ...message, media };
}
