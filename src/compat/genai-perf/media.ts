/** Translates GenAI-Perf's synthetic images and audio. */

import { readNonNegative, readPositive } from '../../io/values.js';
import type { RunOptions } from '../../options/parse.js';
import { unsupportedFlag } from '../flag-table.js';
import type { GenaiArgs } from './args.js';

/** Of the older `vision` type. `multimodal` sends no image unless it is given a size. */
const VISION_SIDE = 100;
/** The only value that loadgen has for each of these flags. */
const AUDIO_FORM = { '--audio-format': 'wav', '--audio-depths': '16', '--audio-num-channels': '1' };

function readImages({ main, notifier }: GenaiArgs): RunOptions {
  const fallback = main.peek('--endpoint-type') === 'vision' ? VISION_SIDE : 0;
  const flags = ['--image-width-mean', '--image-height-mean'];
  if (!flags.every((flag) => Number(main.peek(flag) ?? fallback) !== 0)) return {};

  const mean = flags.map((flag) => main.integer(flag) ?? fallback).join('x');
  const deviation = flags.map((flag) => main.integer(flag.replace('mean', 'stddev'), 0) ?? 0);
  const imageFormat = main.choice('--image-format', ['png', 'jpeg']);
  if (imageFormat === undefined) notifier.note('Images are JPEG, as there is no --image-format.');
  return {
    images: main.integerOrDefault('--batch-size-image', 0),
    imageSize: deviation.some(Boolean) ? `normal:${mean}:${deviation.join('x')}` : mean,
    imageFormat,
  };
}

function readAudio({ main }: GenaiArgs): RunOptions {
  const mean = main.read('--audio-length-mean', readNonNegative);
  const clips = mean ? main.integerOrDefault('--batch-size-audio', 0) : 0;
  if (clips === 0) return {};

  const fix = 'To send other clips, list their files in --input-file.';
  if (clips > 1) throw unsupportedFlag(`--batch-size-audio ${clips}`, 'a prompt has one clip', fix);
  for (const [flag, only] of Object.entries(AUDIO_FORM)) {
    const other = main.all(flag).find((value) => value.toLowerCase() !== only);
    if (other) throw unsupportedFlag(`${flag} ${other}`, 'audio is 16-bit mono WAV', fix);
  }
  const [kilohertz, ...others] = main.all('--audio-sample-rates');
  if (others.length > 0) throw unsupportedFlag('A list of sample rates', 'a run has one', fix);

  const deviation = main.read('--audio-length-stddev', readNonNegative);
  return {
    audioSeconds: deviation ? `normal:${mean}:${deviation}` : mean,
    audioSampleRate:
      kilohertz && Math.round(readPositive('--audio-sample-rates', kilohertz) * 1000),
  };
}

export function syntheticMediaOptions(args: GenaiArgs): RunOptions {
  return { ...readImages(args), ...readAudio(args) };
}
