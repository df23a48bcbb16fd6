/** `genai-perf analyze`: runs a loadgen sweep, and writes GenAI-Perf's files from its runs. */

import { join } from 'node:path';
import { badValue, readInteger, readPositive } from '../../io/values.js';
import type { RunOptions } from '../../options/parse.js';
import { defaultFolder } from '../../results/store/new-folder.js';
import { readPlan } from '../../results/store/run-folder.js';
import { openSummary } from '../../run/finish.js';
import { rangeValues } from '../../study/series.js';
import { runSweep } from '../../study/sweep/sweep.js';
import { renderSweep } from '../../study/sweep/text.js';
import { presentStudy, studyInTerminal } from '../../terminal/study.js';
import type { CommandLine } from '../command-line.js';
import { runBenchmark, type Translation, withAliasedErrors } from '../front-end.js';
import { readRequests } from '../requests.js';
import { writeChunks } from '../result-files.js';
import { analyzeCsv, analyzeRows, type PointRows } from './analyze-csv.js';
import { writeArtifacts } from './artifacts.js';
import { normalLength } from './body.js';
import type { LoadLevel } from './config.js';
import { artifactFolder, type GenaiJob, noteUnusedFlags, translationAt } from './job.js';
import { readLevels, stopOptions } from './load.js';
import { genaiResults } from './results.js';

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
    ...stopOptions(stop, options.rate === undefined ? Number(options.maxConcurrency) : 1),
  });
  const path = join(artifacts.folder, CSV_NAME);
  const atPoint = ({ setting }: Point): Translation => ({
    ...translation,
    options: adjust({ ...translation.options, [key]: setting }),
  });
  const benchmark = {
    first: translation,
    all: () => points.map(atPoint),
    resultPaths: [path],
    warmUps,
  };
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
