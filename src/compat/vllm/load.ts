/** Reads vLLM's load flags, and translates them to arrival options. */

import { conflict } from '../../core/errors.js';
import { readPositive } from '../../io/values.js';
import type { RunOptions } from '../../options/parse.js';
import type { CommandLine } from '../command-line.js';
import type { VllmDialect } from './dialect.js';

interface Ramp {
  readonly strategy: 'linear' | 'exponential';
  /** Requests per second at the first and the last request. */
  readonly start: number;
  readonly end: number;
}

/** The load in vLLM's terms, which its result file repeats. */
export interface Traffic {
  readonly requests: number;
  /** Infinity when all requests are released at once. */
  readonly rate: number;
  readonly burstiness: number;
  readonly maxConcurrency: number | null;
  readonly ramp: Ramp | null;
}

const EXPONENTIAL_STAGES = 8;

/** The rate once a share of the requests has been sent. */
export function rampRate({ strategy, start, end }: Ramp, share: number): number {
  return strategy === 'linear' ? start + (end - start) * share : start * (end / start) ** share;
}

function readUpToInfinity(flag: string, value: unknown): number {
  const isInfinite = /^\+?inf(inity)?$/i.test(String(value));
  return isInfinite ? Number.POSITIVE_INFINITY : readPositive(flag, value);
}

function readRamp(line: CommandLine, rate: number): Ramp | null {
  const strategy = line.choice('--ramp-up-strategy', ['linear', 'exponential']);
  if (strategy === undefined) return null;
  const start = line.read('--ramp-up-start-rps', readPositive);
  const end = line.read('--ramp-up-end-rps', readPositive);
  if (Number.isFinite(rate)) {
    throw conflict('--ramp-up-strategy and --request-rate each set the rate.', 'Keep one of them.');
  }
  if (start !== undefined && end !== undefined) return { strategy, start, end };
  throw conflict(
    '--ramp-up-strategy needs its first and last rate.',
    'Add --ramp-up-start-rps and --ramp-up-end-rps.',
  );
}

export function readTraffic(line: CommandLine, isSelfTimed: boolean): Traffic {
  const typedRate = isSelfTimed ? undefined : line.read('--request-rate', readUpToInfinity);
  const rate = typedRate ?? Number.POSITIVE_INFINITY;
  const ramp = isSelfTimed ? null : readRamp(line, rate);
  const hasRate = ramp !== null || Number.isFinite(rate);
  return {
    requests: line.integerOrDefault('--num-prompts'),
    rate,
    ramp,
    burstiness: (hasRate ? line.read('--burstiness', readUpToInfinity) : undefined) ?? 1,
    maxConcurrency: line.integer('--max-concurrency') ?? null,
  };
}

/**
 * vLLM ramps by request index, while a stage ramps by time. A rate linear in the index is
 * exponential in time, so a linear ramp is one stage. Several approximate an exponential ramp.
 */
function rampStages(ramp: Ramp, { requests, burstiness }: Traffic): string[] {
  const count = ramp.strategy === 'linear' ? 1 : EXPONENTIAL_STAGES;
  const round = (value: number): number => Number(value.toPrecision(6));
  const stages = Array.from({ length: count }, (_, index) => {
    const from = round(rampRate(ramp, index / count));
    const to = round(rampRate(ramp, (index + 1) / count));
    const meanRate = from === to ? from : (to - from) / Math.log(to / from);
    return `${round(requests / count / meanRate)}:${from}..${to},curve=exponential,name=ramp ${index + 1}`;
  });
  // Random arrivals may outlast the ramp, so its last rate is held for ten standard deviations.
  const spareRequests = 10 * (Math.sqrt(requests / burstiness) + 1 / burstiness + 1);
  return [...stages, `${Math.ceil(spareRequests / ramp.end)}:${ramp.end},name=after the ramp`];
}

function arrivalShape(burstiness: number): RunOptions {
  if (burstiness === 1) return {};
  return Number.isFinite(burstiness) ? { burstiness } : { arrival: 'constant' };
}

export function translateLoad(
  traffic: Traffic,
  dialect: VllmDialect,
  isSelfTimed: boolean,
): RunOptions {
  const { requests, rate, ramp, burstiness } = traffic;
  const counts = { requests, maxConcurrency: traffic.maxConcurrency ?? undefined };
  if (isSelfTimed) return counts;
  if (ramp !== null) {
    return { ...counts, ...arrivalShape(burstiness), stage: rampStages(ramp, traffic) };
  }
  if (!Number.isFinite(rate)) {
    return { requests, maxConcurrency: Math.min(counts.maxConcurrency ?? requests, requests) };
  }
  const exactRate = dialect === 'current' || undefined;
  return { ...counts, ...arrivalShape(burstiness), rate, exactRate };
}
