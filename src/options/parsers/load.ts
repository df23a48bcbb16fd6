import type { Load, Shard, Stage } from '../../core/plan.js';
import {
  amountOf,
  badValue,
  ifGiven,
  integerIn,
  rateOf,
  readChoice,
  readDurationMs,
  readPositive,
  readText,
} from '../../io/values.js';

const KEYS = ['rate', 'concurrency', 'curve', 'name'] as const;
const HIGHEST_RATE = 1_000_000;
const MOST_SHARDS = 10_000;
const LEAST_BURSTINESS = 0.01;

export const readCap = integerIn(1, 1_000_000);

function checkedRate(flag: string, value: unknown, rate: number): number {
  if (!(rate >= 0)) throw badValue(flag, value, 'a rate, such as 5, 5/s or 300/min');
  if (rate <= HIGHEST_RATE) return rate;
  throw badValue(flag, value, `a rate of at most ${HIGHEST_RATE} a second`);
}

export function readRate(flag: string, value: unknown): number {
  if (/^(inf|infinity)$/i.test(String(value))) {
    throw badValue(
      flag,
      value,
      'a finite rate',
      'For a closed loop, give --max-concurrency alone.',
    );
  }
  const rate = Array.isArray(value) ? Number.NaN : rateOf(String(value));
  // The number's own parser has the words for what is not a rate.
  return checkedRate(flag, value, rate > 0 ? rate : readPositive(flag, value));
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

/** In `60..600/min` the unit is that of both ends. */
function readRamp(flag: string, value: unknown): NonNullable<Stage['rate']> {
  const [from = '', to = from] = String(value).split(/\.\.(.*)/);
  const [unit = ''] = Number.isNaN(amountOf(from)) ? [] : (/\/.*|[rq]p[sm]$/i.exec(to) ?? []);
  return {
    from: checkedRate(flag, value, rateOf(from + unit)),
    to: checkedRate(flag, value, rateOf(to)),
  };
}

/** A stage without a name is named after its place and its `load`, as typed. */
export function readStage(
  flag: string,
  typed: unknown,
): Omit<Stage, 'name'> & { name?: string; load: string } {
  const text = readText(flag, typed);
  const [duration, load] = text.split(/:(.*)/);
  if (!load) throw badValue(flag, text, 'a duration and a load, such as 30s:100');

  const items = load.split(',');
  const settings = new Map(
    items.map((item) => {
      const [key, value] = item.includes('=') ? item.split(/=(.*)/) : ['rate', item];
      return [readChoice('A key in --stage', key, KEYS), value];
    }),
  );
  if (settings.size < items.length) {
    throw badValue(flag, text, 'each of its settings once, and no comma inside a number');
  }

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
  if (index === undefined || count === undefined || index >= count) {
    throw badValue(flag, value, 'a shard counted from 0, such as 0/3, 1/3 or 2/3');
  }
  if (count > MOST_SHARDS) throw badValue(flag, value, `at most ${MOST_SHARDS} shards`);
  return { index, count };
}
