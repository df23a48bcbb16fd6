/** vLLM's arrivals in loadgen's terms. */

import { conflict } from '../../core/errors.js';
import { readPositive } from '../../io/values.js';
import type { RunOptions } from '../../options/parse.js';
import type { TypedLine } from '../typed-line.js';
import type { VllmDialect } from './dialect.js';
import { type Ramp, rampRate, type Traffic } from './traffic.js';

const EXPONENTIAL_PIECES = 8;

function readUpToInfinity(flag: string, value: unknown): number {
  const isInfinite = /^\+?inf(inity)?$/i.test(String(value));
  return isInfinite ? Number.POSITIVE_INFINITY : readPositive(flag, value);
}

function readRamp(line: TypedLine, rate: number): Ramp | null {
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

export function readTraffic(line: TypedLine, isSelfTimed: boolean): Traffic {
  const typedRate = isSelfTimed ? undefined : line.read('--request-rate', readUpToInfinity);
  const rate = typedRate ?? Number.POSITIVE_INFINITY;
  const ramp = isSelfTimed ? null : readRamp(line, rate);
  const hasRate = ramp !== null || Number.isFinite(rate);
  return {
    requests: line.integer('--num-prompts') ?? 1000,
    rate,
    ramp,
    burstiness: (hasRate ? line.read('--burstiness', readUpToInfinity) : undefined) ?? 1,
    maxConcurrency: line.integer('--max-concurrency') ?? null,
  };
}

/**
 * vLLM ramps by request, and a stage by time. A rate that is linear by request is exponential in
 * time, so a linear ramp is one such stage, and an exponential ramp is close to a few.
 */
function rampStages(ramp: Ramp, { requests, burstiness }: Traffic): string[] {
  const pieces = ramp.strategy === 'linear' ? 1 : EXPONENTIAL_PIECES;
  const tidy = (value: number): number => Number(value.toPrecision(6));
  const stages = Array.from({ length: pieces }, (_, piece) => {
    const from = tidy(rampRate(ramp, piece / pieces));
    const to = tidy(rampRate(ramp, (piece + 1) / pieces));
    const meanRate = from === to ? from : (to - from) / Math.log(to / from);
    return `${tidy(requests / pieces / meanRate)}:${from}..${to},curve=exponential,name=ramp ${piece + 1}`;
  });
  // Random gaps may leave requests over, so the last rate goes on for ten standard deviations.
  const spare = 10 * (Math.sqrt(requests / burstiness) + 1 / burstiness + 1);
  return [...stages, `${Math.ceil(spare / ramp.end)}:${ramp.end},name=after the ramp`];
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
