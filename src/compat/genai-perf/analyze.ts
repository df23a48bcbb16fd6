/** `genai-perf analyze`: runs a loadgen sweep, and writes GenAI-Perf's files from its runs. */

import { join } from 'node:path';
import type { GpuReading } from '../../core/scrape.js';
import { writeChunks } from '../../io/result-file.js';
import { amountOf, badValue, readInteger, readPositive } from '../../io/values.js';
import type { RunOptions } from '../../options/parse.js';
import { defaultFolder } from '../../results/store/new-folder.js';
import { readPlan } from '../../results/store/run-folder.js';
import { openSummary } from '../../run/finish.js';
import { rangeValues } from '../../study/series.js';
import { renderSweep } from '../../study/sweep/report.js';
import { runSweep } from '../../study/sweep/sweep.js';
import { presentStudy, studyInTerminal } from '../../terminal/study.js';
import type { CommandLine } from '../command-line.js';
import { normalLength } from '../common-settings.js';
import { runBenchmark, type Translation, withAliasedErrors } from '../front-end.js';
import { statistic } from '../numpy-statistics.js';
import { readRequests } from '../requests.js';
import { type CsvRow, pythonCsv } from '../result-files.js';
import { writeArtifacts } from './artifacts.js';
import { type LoadLevel, levelColumn } from './config.js';
import { artifactFolder, type GenaiJob, noteUnusedFlags, translationAt } from './job.js';
import { readLevels, stopOptions } from './load.js';
import { type GenaiResults, genaiResults, gpuStatistics } from './results.js';
import { GPU_METRICS } from './tables.js';

const CSV_NAME = 'analyze_export_genai_perf.csv';
/** Each sweep type's run option and default range. */
const SWEEPS = {
  concurrency: ['maxConcurrency', '1:1024'],
  request_rate: ['rate', '16:8192'],
  input_sequence_length: ['inputTokens', '100:1000'],
  num_dataset_entries: ['promptPool', '100:1000'],
} as const;

type SweepType = keyof typeof SWEEPS;

interface Point {
  readonly value: number;
  readonly level: LoadLevel;
  /** The value of the option that is swept. */
  readonly setting: number | string;
}

function readValues(main: CommandLine, type: SweepType): number[] {
  const read = type === 'request_rate' ? readPositive : readInteger;
  const list = main.text('--sweep-list');
  if (list !== undefined)
    return [...new Set(list.split(',').map((it) => read('--sweep-list', it)))];

  const flag = '--sweep-range';
  const range = main.text(flag) ?? SWEEPS[type][1];
  const [min, max, step, ...rest] = range.split(':').map((part) => read(flag, part));
  if (min === undefined || max === undefined || max < min || rest.length > 0) {
    throw badValue(flag, range, 'a rising range, such as 1:256 or 100:1000:100');
  }
  // GenAI-Perf rounds both ends down to a power of two, and never goes past the last step.
  const power = (value: number): number => 2 ** Math.floor(Math.log2(value));
  if (step === undefined) return rangeValues(flag, `${power(min)}..${power(max)}`) ?? [];
  const last = min + Math.floor((max - min) / step) * step;
  return rangeValues(flag, `${min}..${last}:${step}`) ?? [];
}

function readPoints({ args }: GenaiJob, type: SweepType): Point[] {
  const { main } = args;
  const values = readValues(main, type);
  if (type === 'concurrency' || type === 'request_rate') {
    return values.map((value) => ({ value, level: { mode: type, value }, setting: value }));
  }
  const { mode, start } = readLevels(args);
  const isLength = type === 'input_sequence_length';
  const deviation = isLength ? main.integer('--synthetic-input-tokens-stddev', 0) : 0;
  const level = { mode, value: start };
  return values.map((value) => ({ value, level, setting: normalLength(value, deviation) }));
}

/** Without checkpointing every command starts a new study, as in GenAI-Perf. */
function studyFolder(main: CommandLine): string {
  const folder = main.text('--checkpoint-dir');
  const isKept = main.has('--enable-checkpointing') || folder !== undefined;
  return isKept ? join(folder ?? 'checkpoint', 'loadgen') : defaultFolder();
}

interface PointRows {
  readonly requestRate: number;
  readonly load: CsvRow;
  readonly gpus: readonly CsvRow[];
}

const P99_COLUMNS = {
  'p99 Time To First Token (ms)': 'time_to_first_token',
  'p99 Inter Token Latency (ms)': 'inter_token_latency',
  'p99 Request Latency (ms)': 'request_latency',
  'p99 Output Sequence Length (tokens)': 'output_sequence_length',
};
const RATE_COLUMNS = {
  'Avg. Output Token Throughput (tokens/sec)': 'output_token_throughput',
  'Request Throughput (requests/sec)': 'request_throughput',
};
const GPU_COLUMNS = {
  'p99 GPU Power Usage (W)': GPU_METRICS.gpu_power_usage,
  'p99 GPU Energy Consumption (MJ)': GPU_METRICS.energy_consumption,
  'p99 GPU Utilization (%)': GPU_METRICS.gpu_utilization,
  'p99 GPU Memory Used (GB)': GPU_METRICS.gpu_memory_used,
  'Avg. GPU Power Limit (W)': GPU_METRICS.gpu_power_limit,
  'Avg. GPU Total Memory (GB)': GPU_METRICS.total_gpu_memory,
};

function analyzeRows(results: GenaiResults, index: number): PointRows {
  const { run, level, perRequest, totals, telemetry } = results;
  const name = `${run.plan.target.models[0]?.name}_run_config_${index}`;
  const p99 = (metric: string): number | undefined =>
    perRequest.find((it) => it.name === metric)?.value.percentile(99);
  const rate = (metric: string): number | undefined =>
    totals.find((it) => it.name === metric)?.value;
  const input = p99('input_sequence_length');
  const values = [...Object.values(P99_COLUMNS).map(p99), ...Object.values(RATE_COLUMNS).map(rate)];

  const gpuCells = (readings: readonly GpuReading[]): CsvRow =>
    Object.entries(GPU_COLUMNS).map(([column, [, quantity, scale]]) => {
      const statistics = gpuStatistics(readings, quantity, scale);
      const kind = column.startsWith('p99') ? 'p99' : 'avg';
      return statistics && statistic(statistics, kind).toFixed(2);
    });
  return {
    requestRate: rate('request_throughput') ?? 0,
    load: [
      name,
      level.value,
      input === undefined ? null : Math.trunc(input),
      run.plan.workload.reusedAfter,
      ...values.map((value) => value?.toFixed(2) ?? null),
    ],
    gpus: [...telemetry.gpus.values()].map((gpu, at) => [name, at, ...gpuCells(gpu)]),
  };
}

/** A row per sweep point, highest throughput first, then a row per GPU and point. */
function analyzeCsv(measured: readonly PointRows[], level: LoadLevel): string {
  const points = [...measured].sort((one, other) => other.requestRate - one.requestRate);
  const metrics = Object.keys({ ...P99_COLUMNS, ...RATE_COLUMNS });
  return pythonCsv([
    ['Config Name', levelColumn(level), 'ISL', 'Num Dataset Entries', ...metrics],
    ...points.map((point) => point.load),
    [],
    ['Config Name', 'GPU', ...Object.keys(GPU_COLUMNS)],
    ...points.flatMap((point) => point.gpus),
  ]);
}

export async function runAnalyze(job: GenaiJob): Promise<void> {
  const { args, stop, artifacts, warmUps } = job;
  const { main, notifier } = args;
  const type = main.choice('--sweep-type', Object.keys(SWEEPS) as SweepType[]) ?? 'concurrency';
  const [key] = SWEEPS[type];
  const points = readPoints(job, type);
  const out = args.native.out ?? studyFolder(main);
  const { level: firstLevel } = points[0] as Point;
  const translation = translationAt(job, firstLevel, stop, notifier);
  noteUnusedFlags(args);

  const adjust = (options: RunOptions): RunOptions => ({
    ...options,
    ...stopOptions(stop, options.rate === undefined ? amountOf(options.maxConcurrency) : 1),
  });
  const path = join(artifacts.folder, CSV_NAME);
  const atPoint = ({ setting }: Point): Translation => ({
    ...translation,
    options: adjust({ ...translation.options, [key]: setting }),
  });
  const all = (): Translation[] => points.map(atPoint);
  const benchmark = { first: translation, all, resultPaths: [path], warmUps };
  await runBenchmark(main, benchmark, async (signal) => {
    const axes = [{ key, values: points.map((point) => point.setting) }];
    const request = { options: { ...translation.options, out }, axes, repeats: 1, adjust };
    const study = await withAliasedErrors(translation, () =>
      studyInTerminal({}, signal, (context) => runSweep(request, context)),
    );
    presentStudy(study, { json: main.isPresent('--json') }, renderSweep);

    const rows: PointRows[] = [];
    for (const [index, { value, level }] of points.entries()) {
      const [run] = study.result.points[index]?.runs ?? [];
      if (run === undefined) continue;
      const folder = join(study.folder, run.folder);
      const stored = { folder, plan: await readPlan(folder), summary: await openSummary(folder) };
      const results = await genaiResults(await readRequests(folder), stored, artifacts, level);
      await writeArtifacts(artifactFolder(job, `${type}${value}`), results);
      rows.push(analyzeRows(results, index));
    }
    await writeChunks(path, [analyzeCsv(rows, firstLevel)]);
    notifier.note(`GenAI-Perf's files are in ${artifacts.folder}, with ${CSV_NAME}`);
  });
}
