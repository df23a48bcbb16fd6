import { MEDIA_LIMITS } from '../../core/media.js';
import type { Distribution, ImageSize } from '../../core/workload.js';
import { badValue, readDurationOrZeroMs, readPositive, readText } from '../../io/values.js';
import { MIN_AUDIO_SECONDS } from '../../workload/media/synthetic.js';
import { countsUpTo, readDistribution } from './workload.js';

const SIZE = /^(\d+)\s*[x×*]\s*(\d+)$/i;
const SIZE_FORMS = 'a size like 1024x768, uniform:256x256:1024x1024 or normal:1024x768:64x48';

/** Reads `WxH`, or a distribution whose amounts are such sizes, with an optional `=WEIGHT`. */
export function readImageSize(flag: string, value: unknown): ImageSize {
  const [spelling = '', weight = 1, ...rest] = readText(flag, value).split('=');
  const words = spelling.split(':');
  const kind = words.length > 1 ? words.splice(0, 1) : [];
  const sizes = words.map((word) => SIZE.exec(word.trim()));
  if (rest.length > 0 || sizes.includes(null)) throw badValue(flag, value, SIZE_FORMS);

  const side = (name: string, group: number): Distribution => {
    const amounts = sizes.map((size) => size?.[group]);
    const read = countsUpTo(MEDIA_LIMITS.imageSide);
    return read(`The ${name} in ${flag}`, [...kind, ...amounts].join(':'));
  };
  return {
    width: side('width', 1),
    height: side('height', 2),
    weight: readPositive(`The weight in ${flag}`, weight),
  };
}

/** Amounts are seconds, or durations such as `2m`. */
export function readAudioSeconds(flag: string, value: unknown): Distribution {
  return readDistribution(flag, value, (amount, isDeviation) => {
    const isBare = /^\d*\.?\d+$/.test(String(amount));
    const seconds = readDurationOrZeroMs(flag, isBare ? `${amount}s` : amount) / 1000;
    const { audioSeconds: most } = MEDIA_LIMITS;
    if (isDeviation || (seconds >= MIN_AUDIO_SECONDS && seconds <= most)) return seconds;
    throw badValue(flag, amount, `seconds from ${MIN_AUDIO_SECONDS} to ${most}`);
  });
}
