/** Validates a stored summary, so that damage gives a clear error and not a crash in a report. */
import * as v from 'valibot';
import type { Summary } from '../../core/summary.js';
import { MAPPING, mappingOf, validate } from '../../io/validate.js';
import { invalidField } from './json-file.js';
import { summaryFile } from './layout.js';

const FIGURE = v.nullable(v.number());
const FIGURES: v.GenericSchema = v.lazy(() => mappingOf(v.string(), v.union([FIGURE, FIGURES])));
const MESSAGES = v.array(v.object({ message: v.string() }));

const SUMMARY = v.object({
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

export function checkSummaryShape(folder: string, summary: Summary): void {
  validate(SUMMARY, summary, (field) => invalidField(summaryFile(folder), field));
}
