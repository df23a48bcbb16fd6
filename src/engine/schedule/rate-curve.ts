import type { Load, Stage } from '../../core/plan.js';

/** Seconds into a stage at which `arrivals` are expected to have come; Infinity if they never do. */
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

/** How many arrivals a stage expects. */
export function stageArrivals(stage: Stage): number {
  const { from = 0, to = 0 } = stage.rate ?? {};
  const isExponential = stage.curve === 'exponential' && from !== to;
  const meanRate = isExponential ? (to - from) / Math.log(to / from) : (from + to) / 2;
  return (meanRate * stage.durationMs) / 1000;
}

/**
 * The instant by which `arrivals` are expected. A process with a mean gap of 1, put through this,
 * follows ramps, stages and pauses and keeps its own burstiness.
 */
export function instantOfArrivalUs(load: Load, arrivals: number): number {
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

/** The stage that holds an instant; the first before them all, and the last after. */
export function stageAt(stages: readonly Stage[], atUs: number): Stage | null {
  let endUs = 0;
  for (const stage of stages) {
    endUs += stage.durationMs * 1000;
    if (atUs < endUs) return stage;
  }
  return stages.at(-1) ?? null;
}
