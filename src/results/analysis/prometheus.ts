/** Parses Prometheus's text format into the quantities that are reported. */
import type { Counter, Gauge, GpuReading, Reading } from '../../core/scrape.js';
import { meanOf, sumOf } from '../stats/statistics.js';
import { COUNTER_NAMES, GAUGE_NAMES, GPU_NAMES, type MetricNames, SHARES } from './metric-names.js';

/** These bound memory when label values keep changing. */
const MAX_SERIES = 100_000;
const MAX_GPUS = 256;

interface Sample {
  readonly labels: string;
  readonly value: number;
}

type Samples = ReadonlyMap<string, readonly Sample[]>;

const WANTED = new Set(
  Object.values({ ...GAUGE_NAMES, ...COUNTER_NAMES, ...GPU_NAMES })
    .flat()
    .map((entry) => (typeof entry === 'string' ? entry : entry.name)),
);

function parsePage(text: string): Samples {
  const samples = new Map<string, Sample[]>();
  for (const line of text.split('\n')) {
    const [head = '', rawName = ''] = /^\s*([\w:]+)\s*/.exec(line) ?? [];
    const name = rawName.replace(':', '_');
    if (!WANTED.has(name)) continue;

    // A label's value may hold braces, spaces and escaped quotes.
    const rest = line.slice(head.length);
    const [labels = ''] = /^\{(?:[^"}]|"(?:[^"\\]|\\.)*")*\}/.exec(rest.slice(0, 8192)) ?? [];
    const value = Number(/^\s*(\S+)/.exec(rest.slice(labels.length))?.[1]);
    if (!(Number.isFinite(value) && value >= 0)) continue;
    if (!samples.has(name)) samples.set(name, []);
    samples.get(name)?.push({ labels, value });
  }
  return samples;
}

function pick(samples: Samples, names: MetricNames): Sample[] {
  for (const entry of names) {
    const { name, scale = 1, label = '' } = typeof entry === 'string' ? { name: entry } : entry;
    const found = samples.get(name)?.filter(({ labels }) => labels.includes(label)) ?? [];
    if (found.length > 0)
      return found.map((sample) => ({ ...sample, value: sample.value * scale }));
  }
  return [];
}

/** Each GPU's figures, by UUID. Undefined for a page that names no GPU. */
function gpuReadings(samples: Samples): Record<string, GpuReading> | undefined {
  const gpus = new Map<string, GpuReading>();
  for (const [quantity, names] of Object.entries(GPU_NAMES)) {
    for (const { labels, value } of pick(samples, names)) {
      const id = /[{,]\s*(?:gpu_uuid|UUID)="([\w:./-]{1,100})"/.exec(labels)?.[1];
      if (id === undefined || (!gpus.has(id) && gpus.size >= MAX_GPUS)) continue;
      gpus.set(id, { ...gpus.get(id), [quantity]: value });
    }
  }
  return gpus.size === 0 ? undefined : Object.fromEntries(gpus);
}

/** Reads one URL's scrapes. Series are tracked separately, as one engine of several may restart. */
export class PageReader {
  private readonly latest = new Map<string, number>();
  private readonly increases: Partial<Record<Counter, number>> = {};
  private isFirst = true;

  /** Null when the page has no known metric. */
  read(text: string): Pick<Reading, 'values' | 'wasReset' | 'isDcgm' | 'gpus'> | null {
    const samples = parsePage(text);
    if (samples.size === 0) return null;

    const gauges: Partial<Record<Gauge, number>> = {};
    for (const gauge of Object.keys(GAUGE_NAMES) as Gauge[]) {
      const values = pick(samples, GAUGE_NAMES[gauge]).map(({ value }) => value);
      if (values.length > 0) gauges[gauge] = (SHARES.includes(gauge) ? meanOf : sumOf)(values);
    }

    let wasReset = false;
    for (const counter of Object.keys(COUNTER_NAMES) as Counter[]) {
      for (const sample of pick(samples, COUNTER_NAMES[counter])) {
        wasReset = this.advance(counter, sample) || wasReset;
      }
    }
    this.isFirst = false;
    const isDcgm = [...samples.keys()].some((name) => name.startsWith('DCGM_'));
    const gpus = gpuReadings(samples);
    return { values: { ...gauges, ...this.increases }, wasReset, isDcgm, ...(gpus && { gpus }) };
  }

  /** Adds a series' increase. Returns whether its counter was reset. */
  private advance(counter: Counter, { labels, value }: Sample): boolean {
    const key = counter + labels;
    if (!this.latest.has(key) && this.latest.size >= MAX_SERIES) return false;
    // Servers create a series at its first use, but a relabelled GPU keeps its old total.
    const before = this.latest.get(key) ?? (this.isFirst || counter === 'energyJ' ? value : 0);
    const increase = value < before ? value : value - before;
    this.latest.set(key, value);
    this.increases[counter] = (this.increases[counter] ?? 0) + increase;
    return value < before;
  }
}
