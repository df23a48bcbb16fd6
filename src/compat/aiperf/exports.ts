/** Writes AIPerf's files, replacing those of an earlier run as the tool does. */

import { join } from 'node:path';
import { writeChunks } from '../../io/result-file.js';
import { formatNumber } from '../../io/text.js';
import { terminalNotifier } from '../../terminal/print.js';
import { exactJson, jsonChunks, pythonCsv } from '../result-files.js';
import { epochClock } from '../sent-requests.js';
import { inputConfig } from './config.js';
import type { ExportSettings } from './job.js';
import { distinctInputs, rawLines, recordLines } from './records.js';
import type { MeasuredRequest } from './request-metrics.js';
import { type AiperfResults, metricsOf } from './results.js';
import { CSV_COLUMNS, type MetricResult } from './statistics.js';
import { aiperfCsv, aiperfJson, byTag, metricFields } from './tables.js';

const MAX_SLICES = 20_000;

export function exportPaths({
  folder,
  prefix,
}: ExportSettings): Record<'json' | 'summary' | 'records', string> {
  const summary = join(folder, prefix ?? 'profile_export_aiperf');
  return { json: `${summary}.json`, summary, records: join(folder, prefix ?? 'profile_export') };
}

interface Slice {
  readonly startNs: bigint;
  readonly endNs: bigint;
  readonly metrics: readonly MetricResult[];
}

/** A request belongs to the slice in which it started. The last slice ends with the run. */
function slicesOf(results: AiperfResults, sliceUs: number, count: number): Slice[] {
  const groups = Array.from({ length: count }, (): MeasuredRequest[] => []);
  for (const request of results.requests) {
    groups[Math.max(0, Math.min(count - 1, Math.floor(request.startUs / sliceUs)))]?.push(request);
  }

  const toNs = epochClock(results.run);
  return groups.map((requests, index) => {
    const fromUs = index * sliceUs;
    const toUs = Math.min(fromUs + sliceUs, results.window.toUs);
    const metrics = metricsOf(requests, { fromUs, toUs }, results);
    return { startNs: toNs(fromUs), endNs: toNs(toUs), metrics };
  });
}

function* sliceRows(slices: readonly Slice[]): Generator<string> {
  yield pythonCsv([['Timeslice', 'Start_NS', 'End_NS', 'Metric', 'Unit', 'Stat', 'Value']]);
  for (const [index, { startNs, endNs, metrics }] of slices.entries()) {
    for (const { header, unit, figures } of byTag(metrics)) {
      const start = [index, String(startNs), String(endNs), header, unit];
      const columns = CSV_COLUMNS.filter((column) => column in figures);
      yield pythonCsv(columns.map((it) => [...start, it, figures[it]?.toFixed(2) ?? null]));
    }
  }
}

async function writeSlices(results: AiperfResults, sliceS: number): Promise<void> {
  const { run, settings, window } = results;
  const count = Math.ceil(window.toUs / (sliceS * 1e6));
  if (count > MAX_SLICES) {
    const limit = formatNumber(MAX_SLICES);
    terminalNotifier.note(`No time slices are written: --slice-duration gives more than ${limit}.`);
    return;
  }

  const slices = slicesOf(results, sliceS * 1e6, count);
  const timeslices = slices.map(({ startNs, endNs, metrics }) => ({
    start_ns: startNs,
    end_ns: endNs,
    ...metricFields(metrics),
  }));
  const stem = `${exportPaths(settings).summary}_timeslices`;
  await writeChunks(`${stem}.json`, [
    exactJson({ timeslices, input_config: inputConfig(run.plan, settings) }),
  ]);
  await writeChunks(`${stem}.csv`, sliceRows(slices));
}

export async function writeExports(results: AiperfResults): Promise<void> {
  const { folder, level, sliceS, writesInputs } = results.settings;
  const { json, summary, records } = exportPaths(results.settings);
  await writeChunks(json, [JSON.stringify(aiperfJson(results), null, 2)]);
  await writeChunks(`${summary}.csv`, [aiperfCsv(results)]);
  if (sliceS !== null) await writeSlices(results, sliceS);
  if (level === 'summary') return;

  await writeChunks(`${records}.jsonl`, recordLines(results));
  if (writesInputs) {
    await writeChunks(join(folder, 'inputs.json'), jsonChunks({ data: distinctInputs(results) }));
  }
  if (level === 'raw') await writeChunks(`${records}_raw.jsonl`, rawLines(results));
}
