/** Pages are not always disjoint either. This chooses the readings whose values can be added. */
import type { Counter, Gauge, Reading } from '../../core/scrape.js';
import { sumBy } from '../stats/statistics.js';
import { GAUGE_NAMES } from './metric-names.js';

type Quantity = Gauge | Counter;

const GPU_QUANTITIES: readonly Quantity[] = ['gpuUse', 'powerW', 'energyJ'];

export const gpusOf = (reading: Reading): string[] => Object.keys(reading.gpus ?? {});

function preferring(readings: Reading[], test: (reading: Reading) => unknown): Reading[] {
  const preferred = readings.filter(test);
  return preferred.length > 0 ? preferred : readings;
}

/** Triton and DCGM, or two Tritons on one host, report the same GPUs. DCGM is preferred. */
function withoutRepeatedGpus(readings: Reading[]): Reading[] {
  if (readings.some(({ gpus }) => gpus === undefined)) {
    return preferring(readings, ({ isDcgm }) => isDcgm);
  }
  const ranked = readings.toSorted(
    (one, other) =>
      gpusOf(other).length - gpusOf(one).length || Number(other.isDcgm) - Number(one.isDcgm),
  );
  const seen = new Set<string>();
  return ranked.filter((reading) => {
    const sizeBefore = seen.size;
    for (const gpu of gpusOf(reading)) seen.add(gpu);
    return seen.size > sizeBefore;
  });
}

export function readingsWith(readings: readonly Reading[], quantity: Quantity): Reading[] {
  const all = readings.filter(({ values }) => values[quantity] !== undefined);
  if (GPU_QUANTITIES.includes(quantity)) return withoutRepeatedGpus(all);
  // A front end counts each request once, where a prefill and a decode engine both do. But only
  // the engines know which requests are queued.
  const isLevel = quantity in GAUGE_NAMES;
  return preferring(all, ({ isFrontEnd = false }) => isFrontEnd !== isLevel);
}

/** Each Triton model's mean of a time, in seconds. Empty for other servers. */
export function meansByModel(
  readings: readonly Reading[],
  sum: Counter,
  count: Counter,
): Map<string, number> {
  const models = readings.flatMap((reading) => Object.entries(reading.models ?? {}));
  const means = new Map<string, number>();
  for (const name of new Set(models.map(([model]) => model))) {
    const own = models.filter(([model]) => model === name);
    const total = (counter: Counter): number => sumBy(own, ([, values]) => values[counter] ?? 0);
    if (total(count) > 0) means.set(name, total(sum) / total(count));
  }
  return means;
}
