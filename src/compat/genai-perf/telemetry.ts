/** What the scraped pages said of each GPU, and of the time spent inside Triton. */
import type { Counter, GpuReading, Reading } from '../../core/scrape.js';
import { readRounds } from '../../results/store/scrapes.js';
import { type SampleStatistics, statisticsOf } from '../sample-statistics.js';

export type TelemetryQuantity = keyof GpuReading;

export class Telemetry {
  private readonly readings = new Map<string, GpuReading[]>();
  /** Each page's last good reading. */
  private readonly latest: Reading[] = [];

  add(reading: Reading, page: number): void {
    if (reading.error !== null) return;
    this.latest[page] = reading;
    for (const [gpu, values] of Object.entries(reading.gpus ?? {})) {
      if (!this.readings.has(gpu)) this.readings.set(gpu, []);
      this.readings.get(gpu)?.push(values);
    }
  }

  /** Their UUIDs. */
  gpus(): string[] {
    return [...this.readings.keys()];
  }

  statistics(gpu: string, quantity: TelemetryQuantity, scale = 1): SampleStatistics | null {
    const values = this.readings.get(gpu)?.map((reading) => reading[quantity]) ?? [];
    return statisticsOf(values.map((value) => (value === undefined ? null : value * scale)));
  }

  /** The mean for each request of a counter of seconds, in microseconds. */
  meanUs(counter: Counter): number | null {
    const pages = this.latest.filter(({ values }) => values[counter] !== undefined);
    const total = (name: Counter): number =>
      pages.reduce((sum, { values }) => sum + (values[name] ?? 0), 0);
    const requests = total('queueCount');
    return requests === 0 ? null : (total(counter) / requests) * 1e6;
  }
}

export async function readTelemetry(folder: string): Promise<Telemetry> {
  const telemetry = new Telemetry();
  for await (const round of readRounds(folder)) {
    for (const [page, reading] of round.entries()) telemetry.add(reading, page);
  }
  return telemetry;
}
