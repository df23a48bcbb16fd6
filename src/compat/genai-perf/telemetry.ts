/** GPU readings and Triton's server-side times, from a run's scraped metrics pages. */
import type { GpuReading, Reading } from '../../core/scrape.js';
import { readRounds } from '../../results/store/scrapes.js';
import { type SampleStatistics, statisticsOf } from '../numpy-statistics.js';

export interface Telemetry {
  /** Each GPU's readings, by UUID. */
  readonly gpus: ReadonlyMap<string, readonly GpuReading[]>;
  /** Each page's last good reading. */
  readonly latest: readonly Reading[];
}

export async function readTelemetry(folder: string): Promise<Telemetry> {
  const gpus = new Map<string, GpuReading[]>();
  const latest: Reading[] = [];
  for await (const round of readRounds(folder)) {
    for (const [page, reading] of round.entries()) {
      if (reading.error !== null) continue;
      latest[page] = reading;
      for (const [gpu, values] of Object.entries(reading.gpus ?? {})) {
        if (!gpus.has(gpu)) gpus.set(gpu, []);
        gpus.get(gpu)?.push(values);
      }
    }
  }
  return { gpus, latest };
}

export function gpuStatistics(
  readings: readonly GpuReading[],
  quantity: keyof GpuReading,
  scale = 1,
): SampleStatistics | null {
  const values = readings.map((reading) => reading[quantity]);
  return statisticsOf(values.map((value) => (value === undefined ? null : value * scale)));
}
