import type { Load, Shard, Stage } from '../../core/plan.js';
import {
  badValue,
  ifGiven,
  integerIn,
  readChoice,
  readDurationMs,
  readNonNegative,
  readPositive,
  readText,
} from '../../io/values.js';

const KEYS = ['rate', 'concurrency', 'curve', 'name'] as const;
const HIGHEST_RATE = 1_000_000;
const LEAST_BURSTINESS = 0.01;

export const readCap = integerIn(1, 1_000_000);

export function readRate(flag: string, value: unknown): number {
  if (/^(inf|infinity)$/i.test(String(value))) {
    throw badValue(
      flag,
      value,
      'a finite rate',
      'For a closed loop, give --max-concurrency alone.',
    );
  }
  const rate = readPositive(flag, value);
  if (rate <= HIGHEST_RATE) return rate;
  throw badValue(flag, value, `a rate of at most ${HIGHEST_RATE} a second`);
}

export function readOnOff(flag: string, value: unknown): NonNullable<Load['onOff']> {
  const [on, off, ...rest] = String(value).split(':');
  if (off === undefined || rest.length > 0)
    throw badValue(flag, value, 'two durations, such as 5s:25s');
  return { onMs: readDurationMs(flag, on), offMs: readDurationMs(flag, off) };
}

export function readBurstiness(flag: string, value: unknown): number {
  const shape = readPositive(flag, value);
  if (shape >= LEAST_BURSTINESS) return shape;
  throw badValue(flag, shape, `a shape of ${LEAST_BURSTINESS} or more`);
}

function readRamp(flag: string, value: unknown): NonNullable<Stage['rate']> {
  const [from, to = from] = String(value).split(/\.\.(.*)/);
  return { from: readNonNegative(flag, from), to: readNonNegative(flag, to) };
}

/** A stage without a name is named after its place and its `load`, as typed. */
export function readStage(
  flag: string,
  typed: unknown,
): Omit<Stage, 'name'> & { name?: string; load: string } {
  const text = readText(flag, typed);
  const [duration, load] = text.split(/:(.*)/);
  if (!load) throw badValue(flag, text, 'a duration and a load, such as 30s:100');

  const settings = new Map(
    load.split(',').map((item) => {
      const [key, value] = item.includes('=') ? item.split(/=(.*)/) : ['rate', item];
      return [readChoice('A key in --stage', key, KEYS), value];
    }),
  );
  const stage = {
    durationMs: readDurationMs('The duration in --stage', duration),
    rate: ifGiven('The rate in --stage', settings.get('rate'), readRamp),
    curve: readChoice('The curve in --stage', settings.get('curve') ?? 'linear', [
      'linear',
      'exponential',
    ]),
    maxConcurrency: ifGiven('The concurrency in --stage', settings.get('concurrency'), readCap),
  };
  if (stage.rate === null && stage.maxConcurrency === null) {
    throw badValue(flag, text, 'a rate or a concurrency');
  }
  if (stage.curve === 'exponential' && !(stage.rate?.from && stage.rate.to)) {
    throw badValue(flag, text, 'rates above 0 for an exponential ramp');
  }
  return { ...stage, name: settings.get('name'), load };
}

export function readShard(flag: string, value: unknown): Shard {
  const [, index, count] = (/^(\d+)\/(\d+)$/.exec(String(value).trim()) ?? []).map(Number);
  if (index !== undefined && count !== undefined && index < count) return { index, count };
  throw badValue(flag, value, 'a shard counted from 0, such as 0/3, 1/3 or 2/3');
}
