/**
 * The trials of a search of sessions. A fleet holds sessions of every age, so they start part-way.
 * Each must then have its whole history computed, which no steady load asks for. So a trial starts
 * them no faster than the server can do that, and is judged only once it has caught up.
 */
import type { RunOptions } from '../../options/parse.js';
import { RAMP_SHARE } from '../../results/analysis/steady-state.js';
import type { StoredRun } from '../../results/analysis/stored-run.js';
import type { SearchStep } from './boundary.js';
import { SETTLING_RAMPS } from './judge.js';
import type { CapacitySettings } from './settings.js';

export interface ColdStart {
  /** The mean wait for the first token of a session's first request. Null if none succeeded. */
  readonly cold_start_s?: number | null;
}

/** Empty in a run without `--sessions`. */
export async function coldStartOf(run: StoredRun): Promise<ColdStart> {
  const { sessions } = run.plan.load;
  if (sessions === undefined) return {};

  let [count, sumUs] = [0, 0];
  for await (const { records } of run.blocks()) {
    for (const { conversation, turn, outcome, dueUs, firstUs, endUs } of records) {
      if (turn > 0 || conversation >= sessions || outcome !== 'succeeded') continue;
      count++;
      sumUs += (firstUs ?? endUs) - dueUs;
    }
  }
  return { cold_start_s: count === 0 ? null : sumUs / count / 1e6 };
}

/** The quickest trial's had the least queueing. The idle trial's one session had no history. */
export function coldStartS(idle: ColdStart, trials: readonly ColdStart[]): number {
  const measured = trials.flatMap(({ cold_start_s }) => cold_start_s ?? []);
  return measured.length > 0 ? Math.min(...measured) : (idle.cold_start_s ?? 0);
}

export interface SessionTiming {
  readonly rampS: number;
  readonly durationS: number;
}

/** A longer ramp lengthens the trial, so that as much of it is judged. */
export function sessionTiming(step: SearchStep, coldS: number, replicas: number): SessionTiming {
  const leastS = step.planned_s * RAMP_SHARE;
  const rampS = Math.max(leastS, (step.load * coldS) / replicas);
  return { rampS, durationS: step.planned_s + SETTLING_RAMPS * (rampS - leastS) };
}

export function sessionOptions(
  { options, plan }: CapacitySettings,
  sessions: number,
  { rampS, durationS }: SessionTiming,
): RunOptions {
  return {
    sessions,
    duration: `${Math.round(durationS * 1000)}ms`,
    sessionRamp: `${Math.round(rampS * 1000)}ms`,
    sessionStart: options.sessionStart ?? (plan.workload.multiTurn ? '0%..100%' : undefined),
  };
}
