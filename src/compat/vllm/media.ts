/** Translates the images of vLLM's `random-mm` dataset. */

import { conflict } from '../../core/errors.js';
import {
  badValue,
  readInteger,
  readJsonObject,
  readNonNegative,
  readText,
} from '../../io/values.js';
import type { RunOptions } from '../../options/parse.js';
import type { CommandLine } from '../command-line.js';
import { unsupportedFlag } from '../flag-table.js';

const BUCKET = /["']?[([]\s*(\d+)\s*,\s*(\d+)\s*,\s*(\d+)\s*[)\]]["']?\s*:\s*([\d.e-]+)/g;
const LIMITS = '--random-mm-limit-mm-per-prompt';
const RATIO = '--random-mm-num-mm-items-range-ratio';

interface Bucket {
  readonly size: string;
  readonly isVideo: boolean;
}

/** Reads a Python or JSON map from (height, width, frames) to a weight. */
function readBuckets(flag: string, value: unknown): Bucket[] {
  const text = readText(flag, value);
  const buckets = [...text.matchAll(BUCKET)].filter((match) => Number(match[4]) > 0);
  if (buckets.length === 0 || /[^\s{},]/.test(text.replace(BUCKET, ''))) {
    throw badValue(
      flag,
      value,
      'sizes with weights, like {(256, 256, 1): 0.5, (720, 1280, 1): 0.5}',
    );
  }
  return buckets.map(([, height, width, frames, weight]) => ({
    size: `${width}x${height}=${weight}`,
    isVideo: frames !== '1',
  }));
}

function readCount(line: CommandLine, limit: number): number | string {
  const base = line.integerOrDefault('--random-mm-base-items-per-request', 0);
  const ratio = line.readOrDefault(RATIO, readNonNegative);
  if (ratio > 1) throw badValue(RATIO, ratio, 'a ratio from 0 to 1');

  const least = Math.floor(base * (1 - ratio));
  const most = Math.min(limit, Math.ceil(base * (1 + ratio)));
  if (least <= most) return least === most ? least : `uniform:${least}:${most}`;
  throw conflict(`A request needs ${least} images, and ${LIMITS} allows ${most}.`, 'Raise it.');
}

export function randomImages(line: CommandLine): RunOptions {
  const limits = line.readOrDefault(LIMITS, readJsonObject);
  const buckets = line.readOrDefault('--random-mm-bucket-config', readBuckets);
  const imageSize = buckets.filter(({ isVideo }) => !isVideo).map(({ size }) => size);
  if (imageSize.length === 0 || (imageSize.length < buckets.length && limits.video !== 0)) {
    const fix = 'Give it a weight of 0, or send video files with `loadgen --dataset`.';
    throw unsupportedFlag('A bucket of several frames', 'loadgen makes no video', fix);
  }
  return { images: readCount(line, readInteger(LIMITS, limits.image ?? 0, 0)), imageSize };
}
