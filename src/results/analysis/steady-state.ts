/** Finds the stretch of a run in which the server was neither filling up nor emptying. */
import type { Load } from '../../core/plan.js';
import type { UnsteadyReason } from '../../core/summary.js';
import { formatMs, formatNumber } from '../../io/text.js';
import { meanOf, sumOf, trendOf, varianceOf } from '../stats/statistics.js';
import { type LoadProfile, readLoadProfile, type TimeSlice } from './load-profile.js';
import type { StoredRun, Window } from './stored-run.js';

export type SteadyState =
  | { readonly window: Window }
  | { readonly window: null; readonly reason: UnsteadyReason; readonly message: string };

type Latency = 'firstOutputUs' | 'endUs';

const FEWEST_REQUESTS = 20;
const SHORTEST_SHARE = 0.2;
/** A latency this near its later level has settled. */
const TOLERANCE = 0.05;

const successesIn = (slices: readonly TimeSlice[]): number =>
  sumOf(slices.map((slice) => slice.successes));

/** NaN without a success. */
function meanUs(slices: readonly TimeSlice[], latency: Latency): number {
  return sumOf(slices.map((slice) => slice[latency])) / successesIn(slices);
}

/** How long the first few requests took: until then, nothing had yet left the server. */
function firstRepliesUs(slices: readonly TimeSlice[]): number {
  let count = 1;
  while (count < slices.length && successesIn(slices.slice(0, count)) < 5) count++;
  return meanUs(slices.slice(0, count), 'endUs');
}

/** The first slice whose latency reaches the level of the second half, from whichever side. */
function settlingSlice(slices: readonly TimeSlice[], latency: Latency): number {
  const later = slices.slice(slices.length >> 1).filter((slice) => slice.successes > 0);
  if (later.length < 2) return 0;
  const level = meanUs(later, latency);
  const scatter = Math.sqrt(varianceOf(later.map((slice) => meanUs([slice], latency))));
  const tolerance = Math.max(level * TOLERANCE, scatter);

  let side = 0;
  return slices.findIndex((slice) => {
    if (slice.successes === 0) return false;
    const gap = meanUs([slice], latency) - level;
    side ||= Math.sign(gap);
    return gap * side <= tolerance;
  });
}

/** A backlog that rises along a line, by more than chance arrivals would move it. */
function isRising(backlog: readonly number[]): boolean {
  const { rise, fit } = trendOf(backlog);
  const start = Math.max(0, meanOf(backlog) - rise / 2);
  return fit > 0.5 && rise > Math.max(4 * Math.sqrt(start + 2), start * 0.15);
}

/** Tells a queue that has no limit from a server that is still filling, whose rise flattens. */
function growthOf({ slices, sliceUs }: LoadProfile, fillUs: number): string | null {
  const filled = slices.slice(Math.ceil(fillUs / sliceUs));
  const backlog = filled.map((slice) => slice.backlog);
  if (filled.length < slices.length / 2 || !isRising(backlog)) return null;

  const half = filled.length >> 1;
  const waitRiseUs =
    meanUs(filled.slice(half), 'firstOutputUs') - meanUs(slices.slice(0, half), 'firstOutputUs');
  // Without a late success the rise is NaN, and those requests waited longest of all.
  const isWaiting = !(waitRiseUs < fillUs / 2);
  const lateRise = trendOf(backlog.slice(half)).rise;
  // A batching server slows as it fills, and its backlog swings widely while nothing waits.
  const isUnbounded = isWaiting
    ? lateRise > trendOf(backlog).rise * 0.1
    : lateRise > meanOf(backlog) * 0.4 && filled.length >= slices.length * 0.75;
  if (!isUnbounded) return null;

  const [first, last] = [backlog[0] ?? 0, backlog.at(-1) ?? 0].map((count) => formatNumber(count));
  return (
    `The queue kept growing: unfinished requests rose from ${first} to ${last} in ` +
    `${formatMs((filled.length * sliceUs) / 1000)}, so latency depends on the run's length.`
  );
}

function hasSteps({ stages }: Load): boolean {
  return stages.length > 1 || stages.some(({ rate }) => rate !== null && rate.from !== rate.to);
}

function none(reason: UnsteadyReason, message: string): SteadyState {
  return { window: null, reason, message };
}

function settledWindow({ slices, sliceUs }: LoadProfile, fillUs: number, load: Load): SteadyState {
  // A request that outlives the arrivals ends on a server that is emptying.
  const lateUs = meanUs(slices.slice(slices.length >> 1), 'endUs') || fillUs;
  const to = Math.max(0, slices.length - Math.ceil(lateUs / sliceUs));
  const loaded = slices.slice(0, to);
  const from = Math.max(
    Math.ceil((fillUs - load.warmupMs * 1000) / sliceUs),
    settlingSlice(loaded, 'firstOutputUs'),
    settlingSlice(loaded, 'endUs'),
  );

  const kept = slices.slice(from, to);
  const isLong = kept.length >= Math.max(slices.length * SHORTEST_SHARE, lateUs / sliceUs);
  if (isLong && successesIn(kept) >= FEWEST_REQUESTS) {
    const [fromUs, toUs] = [Math.round(from * sliceUs), Math.round(to * sliceUs)];
    return { window: { fromUs, toUs, lagUs: Math.round(lateUs) } };
  }
  return none(
    'too-short',
    `The run was too short to settle: requests arrived for ${formatMs((slices.length * sliceUs) / 1000)} ` +
      `and took about ${formatMs(lateUs / 1000)} each, which leaves ` +
      `${formatNumber(successesIn(kept))} between ramp and drain.`,
  );
}

/** One pass over the records. Give the window to `readWindow` for its figures. */
export async function findSteadyState(run: StoredRun): Promise<SteadyState> {
  const { load } = run.plan;
  if (hasSteps(load)) return none('load-varies', 'The load changes by stage.');
  const profile = await readLoadProfile(run);
  if (successesIn(profile.slices) === 0) return none('no-successes', 'No request succeeded.');

  const fillUs = firstRepliesUs(profile.slices);
  const growth = load.kind === 'closed' ? null : growthOf(profile, fillUs);
  if (growth !== null) return none('queue-grew', growth);
  if (load.kind === 'trace') return none('load-varies', "The load follows a trace's times.");
  if (load.onOff !== null) return none('load-varies', 'The load goes on and off.');
  return settledWindow(profile, fillUs, load);
}
