/** Goes through a run's conversations without their text, to say what the run will send. */
import type { Plan } from '../core/plan.js';
import { expectedDemand } from './demand.js';
import { PerfectCache } from './prefix-cache.js';
import type { Mix } from './sessions/mix.js';
import { inputTokensOf } from './sessions/script.js';

/** Where a census stops, so that it stays quick and small. */
export interface StatsLimit {
  readonly requests: number;
  /** Pieces of text looked up. */
  readonly work: number;
}

export interface WorkloadStats {
  /** One number for each request. */
  readonly input: readonly number[];
  readonly output: readonly number[];
  /** One number for each conversation. */
  readonly turns: readonly number[];
  readonly cachedTokens: number;
  readonly repeats: number;
  readonly byModel: ReadonlyMap<string, number>;
  readonly byWorkload: ReadonlyMap<string, number>;
  /** How many requests the run should have: more than were counted if this is a sample. */
  readonly expectedRequests: number | null;
  /** Null if it depends on the server. */
  readonly durationMs: number | null;
}

/** For a run whose length only the server decides. */
const OPEN_ENDED_REQUESTS = 1000;

export function sum(numbers: readonly number[]): number {
  return numbers.reduce((total, number) => total + number, 0);
}

function add(counts: Map<string, number>, name: string | null, count: number): void {
  if (name) counts.set(name, (counts.get(name) ?? 0) + count);
}

export function workloadStats(plan: Plan, mix: Mix, limit: StatsLimit): WorkloadStats {
  const demand = expectedDemand(plan.load);
  const trace = plan.workload.timed ? mix.sources[0] : undefined;
  const conversations = Math.min(demand.conversations, trace?.size ?? demand.conversations);
  const isBounded = Number.isFinite(conversations);
  const most = Math.min(
    demand.requests,
    limit.requests,
    isBounded ? limit.requests : OPEN_ENDED_REQUESTS,
  );

  const models = plan.target.models.map((model) => model.name);
  const cache = new PerfectCache();
  const [input, output, turns]: [number[], number[], number[]] = [[], [], []];
  const [byModel, byWorkload] = [new Map<string, number>(), new Map<string, number>()];
  let [cachedTokens, repeats] = [0, 0];

  while (turns.length < conversations && input.length < most && cache.work < limit.work) {
    const { script, model, part } = mix.cast(turns.length);
    const steps = script.steps.slice(0, demand.requests - input.length);
    for (const step of steps) {
      const served = cache.serve(script, step, models.indexOf(model), part.history === 'live');
      cachedTokens += served.cachedTokens;
      repeats += Number(served.isRepeat);
      input.push(inputTokensOf(script, step));
      output.push(step.outputTokens);
    }
    turns.push(steps.length);
    add(byModel, model, steps.length);
    add(byWorkload, part.name, steps.length);
  }

  const inAll = Math.min(
    demand.requests,
    Math.round((conversations * input.length) / turns.length),
  );
  const lastUs = trace?.startUs(conversations - 1) ?? null;
  return {
    ...{ input, output, turns, cachedTokens, repeats, byModel, byWorkload },
    expectedRequests: isBounded ? inAll : null,
    durationMs: lastUs === null ? demand.durationMs : lastUs / 1000,
  };
}
