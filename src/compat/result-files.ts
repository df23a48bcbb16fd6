/** Writers for the tools' result files, in chunks, since a file may exceed V8's string limit. */

import type { JsonObject } from '../core/json.js';
import type { Summary } from '../core/summary.js';
import { csvLine } from '../report/csv.js';
import { headline } from '../report/text.js';

type Sequence<Item> = Iterable<Item> | AsyncIterable<Item>;
export type CsvRow = readonly (string | number | null)[];

async function* listChunks(items: Sequence<unknown>): AsyncGenerator<string> {
  let separator = '';
  yield '[';
  for await (const item of items) {
    yield separator + JSON.stringify(item);
    separator = ', ';
  }
  yield ']';
}

/** A JSON object with Python's spacing. Arrays and async iterables are written item by item. */
export async function* jsonChunks(fields: JsonObject): AsyncGenerator<string> {
  let opening = '{';
  for (const [name, value] of Object.entries(fields)) {
    yield `${opening}${JSON.stringify(name)}: `;
    const isList = Array.isArray(value) || Symbol.asyncIterator in Object(value);
    yield* isList ? listChunks(value as Sequence<unknown>) : [JSON.stringify(value)];
    opening = ', ';
  }
  yield '}';
}

/** Python's CSV writer ends a row with CRLF. */
export function pythonCsv(rows: readonly CsvRow[]): string {
  return rows.map((row) => csvLine(row).replace(/\n$/, '\r\n')).join('');
}

/** An extra field that marks a result as simulated, partial, sampled or untrustworthy. */
export function caveatField(summary: Summary): { loadgen_verdict?: string } {
  const isClean =
    summary.verdict.trustworthy && summary.status === 'complete' && !summary.simulated;
  const gaps = summary.verdict.findings.find(({ code }) => code === 'gaps-sampled');
  if (isClean && gaps === undefined) return {};
  return { loadgen_verdict: [headline(summary), gaps?.message].filter(Boolean).join(' ') };
}

/** A number as Python prints a float: `200.0`, `0.5`, `inf`. */
export function floatText(value: number): string {
  if (!Number.isFinite(value)) return 'inf';
  return Number.isInteger(value) ? value.toFixed(1) : String(value);
}

/** JSON in which a bigint under a key that ends in `_ns` is a number with all of its digits. */
export function exactJson(value: unknown): string {
  const marked = JSON.stringify(value, (_, item) =>
    typeof item === 'bigint' ? { $nanoseconds: String(item) } : item,
  );
  return marked.replace(/(?<=_ns":)\{"\$nanoseconds":"(\d+)"\}/g, '$1');
}
