/** Chooses the window of a run in which the server was neither filling nor draining. */
import type { Load } from '../../core/plan.js';
import type { SteadySummary, UnsteadyReason } from '../../core/summary.js';
import { formatMs, formatNumber } from '../../io/text.js';
import { varianceOf } from '../stats/statistics.js';
import {
  type LoadProfile,
  meanUs,
  readLoadProfile,
  type SliceLatency,
  successesIn,
  type TimeSlice,
} from './load-profile.js';
import { backlogGrowth } from './queue-growth.js';
import type { StoredRun, Window } from './stored-run.js';

export type SteadyState =
  | { readonly window: Window }
  | { readonly window: null; readonly reason: UnsteadyReason; readonly message: string };

const MIN_REQUESTS = 20;
const SHORTEST_SHARE = 0.2;
/** A latency within this share of its later level has settled. */
const TOLERANCE = 0.05;
/** The shares of the arrivals that `trimmedWindow` cuts from the start and, at most, the end. */
export const RAMP_SHARE = 0.2;
const LONGEST_TAIL_SHARE = 0.15;

/** The mean latency of the first few requests, which is how long the server takes to fill. */
function firstRepliesUs(slices: readonly TimeSlice[]): number {
  let count = 1;
  while (count < slices.length && successesIn(slices.slice(0, count)) < 5) count++;
  return meanUs(slices.slice(0, count), 'endSumUs');
}

/** The mean latency in the second half of the arrivals. */
function settledLatencyUs(slices: readonly TimeSlice[]): number {
  return meanUs(slices.slice(slices.length >> 1), 'endSumUs') || firstRepliesUs(slices);
}

/** The first slice whose latency reaches the level of the second half, from whichever side. */
function settlingSlice(slices: readonly TimeSlice[], latency: SliceLatency): number {
  const later = slices.slice(slices.length >> 1).filter((slice) => slice.successes > 0);
  if (later.length < 2) return 0;
  const level = meanUs(later, latency);
  const deviation = Math.sqrt(varianceOf(later.map((slice) => meanUs([slice], latency))));
  const tolerance = Math.max(level * TOLERANCE, deviation);

  let side = 0;
  return slices.findIndex((slice) => {
    if (slice.successes === 0) return false;
    const gap = meanUs([slice], latency) - level;
    side ||= Math.sign(gap);
    return gap * side <= tolerance;
  });
}

function isStaged({ stages }: Load): boolean {
  return stages.length > 1 || stages.some(({ rate }) => rate !== null && rate.from !== rate.to);
}

function unsteady(reason: UnsteadyReason, message: string): SteadyState {
  return { window: null, reason, message };
}

function settledWindow({ slices, sliceUs }: LoadProfile, fillUs: number, load: Load): SteadyState {
  // Requests that end after the last arrival see a draining server, so they are left out.
  const lagUs = settledLatencyUs(slices);
  const to = Math.max(0, slices.length - Math.ceil(lagUs / sliceUs));
  const loaded = slices.slice(0, to);
  const from = Math.max(
    Math.ceil((fillUs + ((load.sessionRampMs ?? 0) - load.warmupMs) * 1000) / sliceUs),
    settlingSlice(loaded, 'firstOutputSumUs'),
    settlingSlice(loaded, 'endSumUs'),
  );

  const kept = slices.slice(from, to);
  const isLong = kept.length >= Math.max(slices.length * SHORTEST_SHARE, lagUs / sliceUs);
  if (isLong && successesIn(kept) >= MIN_REQUESTS) {
    const [fromUs, toUs] = [Math.round(from * sliceUs), Math.round(to * sliceUs)];
    return { window: { fromUs, toUs, lagUs: Math.round(lagUs) } };
  }
  return unsteady(
    'too-short',
    `The run was too short to settle: requests arrived for ${formatMs((slices.length * sliceUs) / 1000)} ` +
      `and took about ${formatMs(lagUs / 1000)} each, which leaves ` +
      `${formatNumber(successesIn(kept))} between ramp and drain.`,
  );
}

/** One pass over the records. Give the window to `readWindow` for its figures. */
export async function findSteadyState(run: StoredRun): Promise<SteadyState> {
  const { load } = run.plan;
  if (isStaged(load)) return unsteady('load-varies', 'The load changes by stage.');
  const profile = await readLoadProfile(run);
  if (successesIn(profile.slices) === 0) return unsteady('no-successes', 'No request succeeded.');

  const fillUs = firstRepliesUs(profile.slices);
  const growth = load.kind === 'closed' ? null : backlogGrowth(profile, fillUs);
  if (growth !== null) return unsteady('queue-grew', growth);
  if (load.kind === 'trace') return unsteady('load-varies', "The load follows a trace's times.");
  if (load.onOff !== null) return unsteady('load-varies', 'The load goes on and off.');
  return settledWindow(profile, fillUs, load);
}

/** The window that a summary reports. Its lag is not stored, so it is read from the records. */
export async function reportedWindow(run: StoredRun, steady: SteadySummary): Promise<Window> {
  const { slices } = await readLoadProfile(run);
  return {
    fromUs: Math.round(steady.from_s * 1e6),
    toUs: Math.round(steady.to_s * 1e6),
    lagUs: Math.round(settledLatencyUs(slices)) || 0,
  };
}

/**
 * A window by fixed shares of the arrivals, for a run that needs figures even if it never settled,
 * such as an overloaded capacity trial. `requestS` is a request's duration without queueing.
 */
export function trimmedWindow(arrivalsS: number, requestS: number): Window {
  const lagUs = Math.min(requestS, arrivalsS * LONGEST_TAIL_SHARE) * 1e6;
  return { fromUs: arrivalsS * RAMP_SHARE * 1e6, toUs: arrivalsS * 1e6 - lagUs, lagUs };
}
