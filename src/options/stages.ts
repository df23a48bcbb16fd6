import { type UserError, userError } from '../core/errors.js';
import type { Stage } from '../core/plan.js';
import { printable } from '../io/text.js';
import {
  badValue,
  ifGiven,
  readChoice,
  readDurationMs,
  readInteger,
  readNonNegative,
  readText,
} from '../io/values.js';

const KEYS = ['rate', 'concurrency', 'curve', 'name'] as const;
const LARGEST_CAP = 1_000_000;

export function readCap(flag: string, value: unknown): number {
  return readInteger(flag, value, 1, LARGEST_CAP);
}

function readRamp(flag: string, value: unknown): NonNullable<Stage['rate']> {
  const [from, to = from] = String(value).split(/\.\.(.*)/);
  return { from: readNonNegative(flag, from), to: readNonNegative(flag, to) };
}

function readStage(typed: unknown, index: number): Stage {
  const text = readText('--stage', typed);
  const [duration, load] = text.split(/:(.*)/);
  if (!load) throw badValue('--stage', text, 'a duration and a load, such as 30s:100');

  const settings = new Map(
    load.split(',').map((item) => {
      const [key, value] = item.includes('=') ? item.split(/=(.*)/) : ['rate', item];
      return [readChoice('A key in --stage', key, KEYS), value];
    }),
  );
  const stage: Stage = {
    name: printable(settings.get('name') ?? `${index + 1} (${load})`, 60),
    durationMs: readDurationMs('The duration in --stage', duration),
    rate: ifGiven('The rate in --stage', settings.get('rate'), readRamp),
    curve: readChoice('The curve in --stage', settings.get('curve') ?? 'linear', [
      'linear',
      'exponential',
    ]),
    maxConcurrency: ifGiven('The concurrency in --stage', settings.get('concurrency'), readCap),
  };
  if (stage.rate === null && stage.maxConcurrency === null) {
    throw badValue('--stage', text, 'a rate or a concurrency');
  }
  if (stage.curve === 'exponential' && !(stage.rate?.from && stage.rate.to)) {
    throw badValue('--stage', text, 'rates above 0 for an exponential ramp');
  }
  return stage;
}

export function readStages(typed: readonly unknown[]): Stage[] {
  const stages = typed.map(readStage);
  const rated = stages.filter((stage) => stage.rate !== null);
  const refuse = (problem: string, fix: string): UserError =>
    userError('bad-stages', { problem, fix });

  if (rated.length > 0 && rated.length < stages.length) {
    throw refuse(
      'Some stages have a rate and some have none.',
      'Give every stage a rate, or none.',
    );
  }
  if (rated.length > 0 && rated.every(({ rate }) => rate?.from === 0 && rate.to === 0)) {
    throw refuse('Every stage has a rate of 0.', 'Give one a rate above 0.');
  }
  if (new Set(stages.map((stage) => stage.name)).size < stages.length) {
    throw refuse(
      'Two stages have the same name.',
      'Give each its own, as each has its own result.',
    );
  }
  return stages;
}
