/** Parses Prometheus's text format into the quantities that are reported. */
import type { Counter, Gauge, GpuQuantity, GpuReading, Reading } from '../../core/scrape.js';
import { printable } from '../../io/text.js';
import { meanOf, sumOf } from '../stats/statistics.js';
import { COUNTER_NAMES, GAUGE_NAMES, GPU_NAMES, type MetricNames, SHARES } from './metric-names.js';
import { disjoint, gpuOf, type Sample, subjectOf } from './series.js';

/** These bound memory when label values keep changing. */
const MAX_SERIES = 100_000;
const MAX_GPUS = 256;
const MAX_MODELS = 256;

/** A server that has served nothing yet may have none of the wanted series. */
const KNOWN_SERVER = /^(dynamo_frontend|trtllm|sglang|vllm)[_:]/m;
const LABEL = /(\w+)\s*=\s*"((?:[^"\\]|\\.)*)"/g;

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
    const [labelText = ''] = /^\{(?:[^"}]|"(?:[^"\\]|\\.)*")*\}/.exec(rest.slice(0, 8192)) ?? [];
    const value = Number(/^\s*(\S+)/.exec(rest.slice(labelText.length))?.[1]);
    if (!(Number.isFinite(value) && value >= 0)) continue;
    if (!samples.has(name)) samples.set(name, []);
    const labels = Object.fromEntries(
      [...labelText.matchAll(LABEL)].map((match) => match.slice(1)),
    );
    samples.get(name)?.push({ name, labels, value });
  }
  return samples;
}

function pick(samples: Samples, names: MetricNames): Sample[] {
  for (const entry of names) {
    const { name, scale = 1, label } = typeof entry === 'string' ? { name: entry } : entry;
    const found = samples
      .get(name)
      ?.filter(({ labels }) => !label || labels[label[0]] === label[1]);
    if (found === undefined || found.length === 0) continue;
    return disjoint(found).map((sample) => ({ ...sample, value: sample.value * scale }));
  }
  return [];
}

function gaugesOf(samples: Samples): Partial<Record<Gauge, number>> {
  const gauges: Partial<Record<Gauge, number>> = {};
  for (const gauge of Object.keys(GAUGE_NAMES) as Gauge[]) {
    const found = pick(samples, GAUGE_NAMES[gauge]);
    if (found.length === 0) continue;

    const value = (SHARES.includes(gauge) ? meanOf : sumOf)(found.map((sample) => sample.value));
    const includesWaiting = GAUGE_NAMES[gauge].some(
      (entry) =>
        typeof entry !== 'string' && entry.includesWaiting && entry.name === found[0]?.name,
    );
    gauges[gauge] = includesWaiting ? Math.max(0, value - (gauges.waiting ?? 0)) : value;
  }
  return gauges;
}

/** Each GPU's figures, by UUID. Undefined for a page that names no GPU. */
function gpuReadings(samples: Samples): Record<string, GpuReading> | undefined {
  const gpus = new Map<string, GpuReading>();
  for (const quantity of Object.keys(GPU_NAMES) as GpuQuantity[]) {
    for (const sample of pick(samples, GPU_NAMES[quantity])) {
      const id = gpuOf(sample) ?? '';
      if (!/^[\w:./-]{1,100}$/.test(id) || (!gpus.has(id) && gpus.size >= MAX_GPUS)) continue;
      const gpu = gpus.get(id);
      gpus.set(id, { ...gpu, [quantity]: (gpu?.[quantity] ?? 0) + sample.value });
    }
  }
  return gpus.size === 0 ? undefined : Object.fromEntries(gpus);
}

type Increases = Partial<Record<Counter, number>>;

/** Reads one URL's scrapes. Series are tracked separately, as one engine of several may restart. */
export class PageReader {
  private readonly latest = new Map<string, number>();
  private readonly increases: Increases = {};
  private readonly byModel = new Map<string, Increases>();
  private isFirst = true;

  /** Null when the page is not that of a known server. */
  read(text: string): Omit<Reading, 'url' | 'atMs' | 'error'> | null {
    const samples = parsePage(text);
    if (samples.size === 0 && !KNOWN_SERVER.test(text)) return null;

    let wasReset = false;
    for (const counter of Object.keys(COUNTER_NAMES) as Counter[]) {
      for (const sample of pick(samples, COUNTER_NAMES[counter])) {
        wasReset = this.advance(counter, sample) || wasReset;
      }
    }
    this.isFirst = false;

    const has = (prefix: string): boolean =>
      [...samples.keys()].some((name) => name.startsWith(prefix));
    const gpus = gpuReadings(samples);
    const models = Object.fromEntries(structuredClone(this.byModel));
    return {
      values: { ...gaugesOf(samples), ...this.increases },
      wasReset,
      isDcgm: has('DCGM_'),
      ...(has('dynamo_frontend_') && { isFrontEnd: true }),
      ...(has('nv_inference_') &&
        has('vllm_') &&
        !has('vllm_num_requests_waiting') && { hidesQueue: true }),
      ...(gpus && { gpus }),
      ...(this.byModel.size > 0 && { models }),
    };
  }

  /** Adds a series' increase. Returns whether its counter was reset. */
  private advance(counter: Counter, sample: Sample): boolean {
    const { name, labels, value } = sample;
    const key = `${counter} ${name} ${subjectOf(sample)}`;
    if (!this.latest.has(key) && this.latest.size >= MAX_SERIES) return false;
    // Servers create a series at its first use, but a relabelled GPU keeps its old total.
    const before = this.latest.get(key) ?? (this.isFirst || counter === 'energyJ' ? value : 0);
    const increase = value < before ? value : value - before;
    this.latest.set(key, value);
    this.increases[counter] = (this.increases[counter] ?? 0) + increase;
    if (increase > 0 && name.startsWith('nv_inference_') && labels.model !== undefined) {
      this.addToModel(printable(labels.model, 100), counter, increase);
    }
    return value < before;
  }

  private addToModel(model: string, counter: Counter, increase: number): void {
    const increases = this.byModel.get(model);
    if (increases === undefined && this.byModel.size >= MAX_MODELS) return;
    this.byModel.set(model, { ...increases, [counter]: (increases?.[counter] ?? 0) + increase });
  }
}
