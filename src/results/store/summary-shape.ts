/** Finds damage inside a saved summary before anything trips on it. */
import { isJsonObject } from '../../core/json.js';
import type { Summary } from '../../core/summary.js';
import { damagedFile } from './json-file.js';
import { summaryFile } from './layout.js';

type Check = (value: unknown) => boolean;

const isFigure: Check = (value) => value === null || typeof value === 'number';

const areFigures: Check = (value) =>
  isJsonObject(value) && Object.values(value).every((one) => isFigure(one) || areFigures(one));

const listWith =
  (field: string): Check =>
  (value) =>
    Array.isArray(value) && value.every((item) => typeof item?.[field] === 'string');

const CHECKS: Readonly<Partial<Record<keyof Summary, Check>>> = {
  duration_s: isFigure,
  verdict: (value) => isJsonObject(value) && listWith('message')(value.findings),
  requests: areFigures,
  load: areFigures,
  tokens: (value) => isJsonObject(value) && isFigure(value.input) && isFigure(value.output),
  throughput: areFigures,
  latency_ms: areFigures,
  not_measured: isJsonObject,
  slo: listWith('metric'),
  errors: listWith('message'),
  client: isJsonObject,
};

export function checkSummaryShape(folder: string, summary: Summary): void {
  for (const [field, isSound] of Object.entries(CHECKS)) {
    if (isSound(summary[field as keyof Summary])) continue;
    throw damagedFile(summaryFile(folder), `its "${field}" is not what loadgen wrote`);
  }
}
