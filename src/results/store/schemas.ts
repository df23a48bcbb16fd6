/** The fields that readers rely on, so that a damaged file gives a clear error and not a crash. */
import * as v from 'valibot';
import { MAPPING, mappingOf } from '../../io/validate.js';

const FIGURE = v.nullable(v.number());
const FIGURES: v.GenericSchema = v.lazy(() => mappingOf(v.string(), v.union([FIGURE, FIGURES])));
const MESSAGES = v.array(v.object({ message: v.string() }));
const NAMED = v.array(v.object({ name: v.string() }));
const INDEX = v.pipe(v.number(), v.integer(), v.minValue(0), v.maxValue(1_000_000));

export const STORED_PLAN = v.object({
  seed: v.number(),
  label: v.optional(v.string()),
  target: v.object({
    endpoints: v.array(v.object({ origin: v.string() })),
    backend: v.string(),
    models: NAMED,
  }),
  load: v.object({ kind: v.string(), stages: NAMED }),
  workload: MAPPING,
  slos: v.array(v.object({ metric: v.string(), limit: v.number() })),
  findings: MESSAGES,
});

export const STORED_HOST = v.object({
  shard: v.object({ index: INDEX, count: INDEX }),
  workers: INDEX,
  startedAt: v.string(),
});

export const STORED_SUMMARY = v.object({
  status: v.string(),
  duration_s: FIGURE,
  verdict: v.object({ findings: MESSAGES }),
  requests: FIGURES,
  load: FIGURES,
  tokens: v.object({ input: FIGURE, output: FIGURE }),
  throughput: FIGURES,
  latency_ms: FIGURES,
  not_measured: MAPPING,
  slo: v.array(v.object({ metric: v.string() })),
  errors: MESSAGES,
  client: MAPPING,
});

/** Counts that exceed the buckets' would send a percentile's search past the last bucket. */
const HISTOGRAM = v.pipe(
  v.object({ count: v.number(), sum: v.number(), buckets: v.array(v.number()) }),
  v.check(({ count, buckets }) => {
    const inBuckets = buckets.reduce((sum, value, at) => (at % 2 === 1 ? sum + value : sum), 0);
    return Math.abs(inBuckets - count) < 0.5;
  }),
);
const GROUP = v.object({
  counts: v.object({ succeeded: v.number(), failed: v.number(), cancelled: v.number() }),
  series: v.objectWithRest({ e2e: HISTOGRAM }, HISTOGRAM),
});

export const STORED_HISTOGRAMS = v.object({
  all: GROUP,
  groups: v.array(v.tuple([v.string(), v.string(), GROUP])),
  evidence: MAPPING,
  errors: MESSAGES,
  finishReasons: v.array(v.tuple([v.string(), v.number()])),
  errorBound: HISTOGRAM,
  loopDelay: HISTOGRAM,
});
