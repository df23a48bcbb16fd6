import type { Gauge, ScrapeRound } from '../../core/scrape.js';
import { GAUGE_NAMES } from './metric-names.js';
import { RoundCombiner } from './server-metrics.js';

const MAX_POINTS = 300;

/** Derived series: one counter's increase over another's (or per second, for null), times a scale. */
const RATIOS = {
  ttftMs: ['ttftSumS', 'ttftCount', 1000],
  hitShare: ['prefixHits', 'prefixQueries', 1],
  preemptionsPerS: ['preemptions', null, 1],
  outputTokensPerS: ['outputTokens', null, 1],
} as const;

export type ServerQuantity = Gauge | keyof typeof RATIOS;
export type ServerTimeline = ReadonlyMap<
  ServerQuantity,
  (readonly [atS: number, value: number | null])[]
>;

/** The scrapes from the run's start to its end, downsampled to a few hundred. */
export async function readServerTimeline(
  rounds: AsyncIterable<ScrapeRound>,
  startMs: number,
  lengthS: number,
): Promise<ServerTimeline> {
  const timeline = new Map<ServerQuantity, [number, number | null][]>();
  const [current, previous] = [new RoundCombiner(), new RoundCombiner()];
  let previousS = Number.NEGATIVE_INFINITY;

  for await (const round of rounds) {
    const atS = (Math.min(...round.map(({ atMs }) => atMs)) - startMs) / 1000;
    current.add(round);
    if (atS > 0 && (atS > lengthS || atS - previousS < lengthS / MAX_POINTS)) continue;

    const add = (quantity: ServerQuantity, value: number): void => {
      if (!timeline.has(quantity)) timeline.set(quantity, []);
      if (atS > 0) timeline.get(quantity)?.push([atS, Number.isFinite(value) ? value : null]);
    };
    for (const gauge of Object.keys(GAUGE_NAMES) as Gauge[])
      add(gauge, current.value(gauge) ?? Number.NaN);
    for (const [name, [numerator, denominator, scale]] of Object.entries(RATIOS)) {
      const [increase = 0, divisor = 0] = [numerator, denominator].map((counter) =>
        counter === null
          ? atS - previousS
          : (current.value(counter) ?? Number.NaN) - (previous.value(counter) ?? Number.NaN),
      );
      add(name as ServerQuantity, (increase / divisor) * scale);
    }
    previous.add(round);
    previousS = atS;
  }
  return timeline;
}
