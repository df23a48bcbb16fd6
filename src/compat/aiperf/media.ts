/** Translates the flags of synthetic images and audio, and of batches to embed or rank. */

import { conflict } from '../../core/errors.js';
import { readNonNegative, readPositive } from '../../io/values.js';
import type { RunOptions } from '../../options/parse.js';
import type { CommandLine } from '../command-line.js';
import { unsupportedFlag } from '../flag-table.js';
import { type AiperfArgs, allowOnly, readList, readName, withSpread } from './args.js';

function readImageSize(line: CommandLine, statistic: 'mean' | 'stddev'): number[] {
  const flags = [`--image-width-${statistic}`, `--image-height-${statistic}`];
  return flags.map((flag) => Math.round(line.read(flag, readNonNegative) ?? 0));
}

function readImages(line: CommandLine): RunOptions {
  const mean = readImageSize(line, 'mean');
  if (mean.every((pixels) => pixels === 0)) return {};
  if (mean.includes(0)) {
    throw conflict('An image needs --image-width-mean and --image-height-mean.', 'Give both.');
  }
  const images = line.integerOrDefault('--image-batch-size', 0);
  if (images === 0) return {};

  allowOnly(line, '--image-source', 'noise');
  const spread = readImageSize(line, 'stddev');
  const size = mean.join('x');
  return {
    images,
    imageSize: spread.some((pixels) => pixels > 0) ? `normal:${size}:${spread.join('x')}` : size,
    imageFormat: readName(line, '--image-format', ['png', 'jpeg']) ?? 'png',
  };
}

function readAudio(line: CommandLine): RunOptions {
  const seconds = line.read('--audio-length-mean', readNonNegative);
  if (!seconds) return {};
  allowOnly(line, '--audio-batch-size', '1');
  allowOnly(line, '--audio-format', 'wav');
  allowOnly(line, '--audio-depths', '16');
  allowOnly(line, '--audio-num-channels', '1');

  const flag = '--audio-sample-rates';
  const [kilohertz = '16', ...others] = readList(line, flag);
  if (others.length > 0)
    throw unsupportedFlag(`A list in ${flag}`, 'a run has one rate', 'Keep one.');
  return {
    audioSeconds: withSpread(line, seconds, '--audio-length-stddev'),
    audioSampleRate: Math.round(readPositive(flag, kilohertz) * 1000),
  };
}

export function translateMedia({ line, type }: AiperfArgs): RunOptions {
  allowOnly(line, '--batch-size', '1');
  const audio = readAudio(line);
  if (type.task !== 'transcribe') return { ...readImages(line), ...audio };
  if (audio.audioSeconds !== undefined) return audio;
  throw conflict('A transcription needs audio.', 'Add --audio-length-mean or --input-file.');
}

export function translateBatch({ line, type }: AiperfArgs): RunOptions {
  if (type.task === 'embed') return { batchSize: line.integer('--batch-size') };
  const drawn = (name: string): number | string =>
    withSpread(line, line.integerOrDefault(`--rankings-${name}-mean`), `--rankings-${name}-stddev`);
  return {
    batchSize: drawn('passages'),
    inputTokens: drawn('passages-prompt-token'),
    queryTokens: drawn('query-prompt-token'),
  };
}
