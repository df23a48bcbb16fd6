/** Reads Prometheus's text format, scrape after scrape, into the quantities that we keep. */
import type { Counter, Gauge, Reading } from '../../core/scrape.js';
import { meanOf, sumOf } from '../stats/statistics.js';
import { gpuReadings, type PrometheusSample } from './gpu-readings.js';
import { COUNTER_NAMES, GAUGE_NAMES, GPU_NAMES, type KnownName, SHARES } from './metric-names.js';

/** Labels that keep changing must not fill the memory. */
const MOST_SERIES = 100_000;

type Samples = ReadonlyMap<string, readonly PrometheusSample[]>;

const spelledOut = (name: string | KnownName): KnownName =>
  typeof name === 'string' ? { name } : name;

const WANTED = new Set(
  Object.values({ ...GAUGE_NAMES, ...COUNTER_NAMES, ...GPU_NAMES }).flatMap((names) =>
    names.map((name) => spelledOut(name).name),
  ),
);

function parsePage(text: string): Samples {
  const samples = new Map<string, PrometheusSample[]>();
  for (const line of text.split('\n')) {
    const [head = '', typed = ''] = /^\s*([\w:]+)\s*/.exec(line) ?? [];
    const name = typed.replace(':', '_');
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

function pick(samples: Samples, names: readonly (string | KnownName)[]): PrometheusSample[] {
  for (const { name, scale = 1, label = '' } of names.map(spelledOut)) {
    const found = samples.get(name)?.filter(({ labels }) => labels.includes(label)) ?? [];
    if (found.length > 0)
      return found.map(({ labels, value }) => ({ labels, value: value * scale }));
  }
  return [];
}

/** Follows one page. Each labelled series is followed alone, as one engine of several may restart. */
export class PageReader {
  private readonly latest = new Map<string, number>();
  private readonly increases: Partial<Record<Counter, number>> = {};
  private isFirst = true;

  /** Null when the page has nothing that we know. */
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
    const gpus = gpuReadings((names) => pick(samples, names));
    return { values: { ...gauges, ...this.increases }, wasReset, isDcgm, ...(gpus && { gpus }) };
  }

  /** Adds a series' increase, and tells whether it had gone back to zero. */
  private advance(counter: Counter, { labels, value }: PrometheusSample): boolean {
    const key = counter + labels;
    if (!this.latest.has(key) && this.latest.size >= MOST_SERIES) return false;
    // Servers make a series at its first use, but a GPU that is relabelled keeps its old total.
    const before = this.latest.get(key) ?? (this.isFirst || counter === 'energyJ' ? value : 0);
    const increase = value < before ? value : value - before;
    this.latest.set(key, value);
    this.increases[counter] = (this.increases[counter] ?? 0) + increase;
    return value < before;
  }
}
