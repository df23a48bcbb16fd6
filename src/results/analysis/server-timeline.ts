import type { Gauge, ScrapeRound } from '../../core/scrape.js';
import { GAUGE_NAMES } from './metric-names.js';
import { RoundJoiner } from './server-metrics.js';

const MOST_POINTS = 300;

/** A quantity over time that is the increase of one counter over that of another, or per second. */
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

/** The scrapes from the run's start to its end, thinned to a few hundred. */
export async function readServerTimeline(
  rounds: AsyncIterable<ScrapeRound>,
  startMs: number,
  lengthS: number,
): Promise<ServerTimeline> {
  const timeline = new Map<ServerQuantity, [number, number | null][]>();
  const [joiner, earlier] = [new RoundJoiner(), new RoundJoiner()];
  let earlierS = Number.NEGATIVE_INFINITY;

  for await (const round of rounds) {
    const atS = (Math.min(...round.map(({ atMs }) => atMs)) - startMs) / 1000;
    joiner.take(round);
    if (atS > 0 && (atS > lengthS || atS - earlierS < lengthS / MOST_POINTS)) continue;

    const add = (quantity: ServerQuantity, value: number): void => {
      if (!timeline.has(quantity)) timeline.set(quantity, []);
      if (atS > 0) timeline.get(quantity)?.push([atS, Number.isFinite(value) ? value : null]);
    };
    for (const gauge of Object.keys(GAUGE_NAMES) as Gauge[])
      add(gauge, joiner.value(gauge) ?? Number.NaN);
    for (const [name, [part, whole, scale]] of Object.entries(RATIOS)) {
      const [rise = 0, over = 0] = [part, whole].map((counter) =>
        counter === null
          ? atS - earlierS
          : (joiner.value(counter) ?? Number.NaN) - (earlier.value(counter) ?? Number.NaN),
      );
      add(name as ServerQuantity, (rise / over) * scale);
    }
    earlier.take(round);
    earlierS = atS;
  }
  return timeline;
}
