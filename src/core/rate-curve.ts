import type { Load, Stage } from './plan.js';

/** Seconds into a stage at which the expected number of arrivals reaches `arrivals`. */
function secondsInto(stage: Stage, arrivals: number): number {
  const { from = 0, to = 0 } = stage.rate ?? {};
  const seconds = stage.durationMs / 1000;
  if (from === to) return arrivals / from;
  if (stage.curve === 'exponential') {
    const growth = Math.log(to / from) / seconds;
    return Math.log1p((arrivals * growth) / from) / growth;
  }
  const slope = (to - from) / seconds;
  return (Math.sqrt(Math.max(0, from ** 2 + 2 * slope * arrivals)) - from) / slope;
}

/** The expected number of arrivals in a stage. */
function stageArrivals(stage: Stage): number {
  const { from = 0, to = 0 } = stage.rate ?? {};
  const isExponential = stage.curve === 'exponential' && from !== to;
  const meanRate = isExponential ? (to - from) / Math.log(to / from) : (from + to) / 2;
  return (meanRate * stage.durationMs) / 1000;
}

/**
 * The time at which the expected number of arrivals reaches `arrivals`. Mapping a unit-rate process
 * through this applies ramps, stages and pauses while preserving its burstiness.
 */
export function arrivalTimeUs(load: Load, arrivals: number): number {
  if (load.rate !== null) {
    const activeUs = (arrivals * 1e6) / load.rate;
    if (load.onOff === null) return activeUs;
    return activeUs + Math.floor(activeUs / (load.onOff.onMs * 1000)) * load.onOff.offMs * 1000;
  }

  let startUs = 0;
  let left = arrivals;
  for (const stage of load.stages) {
    const expected = stageArrivals(stage);
    if (left < expected) return startUs + secondsInto(stage, left) * 1e6;
    left -= expected;
    startUs += stage.durationMs * 1000;
  }
  return Number.POSITIVE_INFINITY;
}

/** The stage at `atUs`. Times before the first stage or after the last use that stage. */
export function stageAt(stages: readonly Stage[], atUs: number): Stage | null {
  let endUs = 0;
  for (const stage of stages) {
    endUs += stage.durationMs * 1000;
    if (atUs < endUs) return stage;
  }
  return stages.at(-1) ?? null;
}

/** The rate at `intoMs` from the start of a stage. */
export function rateInto({ rate, curve, durationMs }: Stage, intoMs: number): number {
  const { from = 0, to = 0 } = rate ?? {};
  const progress = intoMs / durationMs;
  return curve === 'exponential' ? from * (to / from) ** progress : from + (to - from) * progress;
}

export interface StageSpan {
  readonly stage: Stage;
  readonly fromMs: number;
  readonly toMs: number;
}

export function stageSpans(stages: readonly Stage[]): StageSpan[] {
  let toMs = 0;
  return stages.map((stage) => {
    const fromMs = toMs;
    toMs += stage.durationMs;
    return { stage, fromMs, toMs };
  });
}

/** The expected number of arrivals between two instants. A pace has none after its last stage. */
export function arrivalsBetween(
  { rate, stages }: Pick<Load, 'rate' | 'stages'>,
  startMs: number,
  endMs: number,
): number {
  if (rate !== null) return (rate * (endMs - startMs)) / 1000;

  let arrivals = 0;
  for (const { stage, fromMs } of stageSpans(stages)) {
    const [firstMs, lastMs] = [
      Math.max(0, startMs - fromMs),
      Math.min(stage.durationMs, endMs - fromMs),
    ];
    if (lastMs <= firstMs) continue;
    const ends = { from: rateInto(stage, firstMs), to: rateInto(stage, lastMs) };
    arrivals += stageArrivals({ ...stage, rate: ends, durationMs: lastMs - firstMs });
  }
  return arrivals;
}
