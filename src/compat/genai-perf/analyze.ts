/** `genai-perf analyze`: a sweep of loadgen's, with GenAI-Perf's files made from its runs. */

import { join } from 'node:path';
import { badValue, readInteger, readPositive } from '../../io/values.js';
import type { RunOptions } from '../../options/parse.js';
import { defaultFolder } from '../../results/store/new-folder.js';
import { readPlan } from '../../results/store/run-folder.js';
import { openSummary } from '../../run/finish.js';
import { rangeValues } from '../../study/series.js';
import { runSweep } from '../../study/sweep/sweep.js';
import { renderSweep } from '../../study/sweep/text.js';
import { withInterrupts } from '../../terminal/interrupts.js';
import { presentStudy, studyInTerminal } from '../../terminal/study.js';
import { testFile, writePieces } from '../files.js';
import { printCommand, speaking, warmUp } from '../front-end.js';
import { readRequests } from '../requests.js';
import type { TypedLine } from '../typed-line.js';
import { analyzeCsv, analyzeRows, type PointRows } from './analyze-csv.js';
import { writeArtifacts } from './artifacts.js';
import { normalLength } from './body.js';
import { artifactFolder, type GenaiCommand, noteLeftovers, translationAt } from './command.js';
import type { LoadLevel } from './config.js';
import { genaiFigures } from './figures.js';
import { readLevels, stopOptions } from './load.js';

const CSV_NAME = 'analyze_export_genai_perf.csv';
/** Each with its option, and its default range. */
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

function readValues(main: TypedLine, type: SweepType): number[] {
  const read = type === 'request_rate' ? readPositive : readInteger;
  const list = main.text('--sweep-list');
  if (list !== undefined)
    return [...new Set(list.split(',').map((it) => read('--sweep-list', it)))];

  const flag = '--sweep-range';
  const range = main.text(flag) ?? SWEEPS[type][1];
  const [least, most, step, ...rest] = range.split(':').map((part) => read(flag, part));
  if (least === undefined || most === undefined || most < least || rest.length > 0) {
    throw badValue(flag, range, 'a rising range, such as 1:256 or 100:1000:100');
  }
  // GenAI-Perf rounds both ends down to a power of two, and never goes past the last step.
  const power = (value: number): number => 2 ** Math.floor(Math.log2(value));
  if (step === undefined) return rangeValues(flag, `${power(least)}..${power(most)}`) ?? [];
  const last = least + Math.floor((most - least) / step) * step;
  return rangeValues(flag, `${least}..${last}:${step}`) ?? [];
}

function readPoints({ lines }: GenaiCommand, type: SweepType): Point[] {
  const { main } = lines;
  const values = readValues(main, type);
  if (type === 'concurrency' || type === 'request_rate') {
    return values.map((value) => ({ value, level: { mode: type, value }, setting: value }));
  }
  const { mode, start } = readLevels(lines);
  const isLength = type === 'input_sequence_length';
  const deviation = isLength ? main.integer('--synthetic-input-tokens-stddev', 0) : 0;
  const level = { mode, value: start };
  return values.map((value) => ({ value, level, setting: normalLength(value, deviation) }));
}

/** Without checkpoints every command starts afresh, as in GenAI-Perf. */
function studyFolder(main: TypedLine): string {
  const folder = main.text('--checkpoint-dir');
  const isKept = main.has('--enable-checkpointing') || folder !== undefined;
  return isKept ? join(folder ?? 'checkpoint', 'loadgen') : defaultFolder();
}

async function exportPoint(
  job: GenaiCommand,
  name: string,
  level: LoadLevel,
  folder: string,
  index: number,
): Promise<PointRows> {
  const run = { folder, plan: await readPlan(folder), summary: await openSummary(folder) };
  const figures = await genaiFigures(await readRequests(folder), run, job.artifacts, level);
  await writeArtifacts(artifactFolder(job, name), figures);
  return analyzeRows(figures, index);
}

export async function runAnalyze(job: GenaiCommand): Promise<void> {
  const { lines, ending, artifacts } = job;
  const { main, notifier } = lines;
  const type = main.choice('--sweep-type', Object.keys(SWEEPS) as SweepType[]) ?? 'concurrency';
  const [key] = SWEEPS[type];
  const points = readPoints(job, type);
  const out = lines.own.out ?? studyFolder(main);
  const isPrinted = main.has('--print-command');
  const { level: firstLevel } = points[0] as Point;
  const translation = translationAt(job, firstLevel, ending, notifier);
  noteLeftovers(lines);

  const adjust = (options: RunOptions): RunOptions => ({
    ...options,
    ...stopOptions(ending, options.rate === undefined ? Number(options.maxConcurrency) : 1),
  });
  if (isPrinted) {
    for (const { setting } of points) {
      const options = adjust({ ...translation.options, [key]: setting });
      await printCommand({ ...translation, options });
    }
    return;
  }

  const path = join(artifacts.folder, CSV_NAME);
  await testFile(path);
  await withInterrupts(async (signal) => {
    await warmUp(translation, job.warmUps, signal);
    const axes = [{ key, values: points.map((point) => point.setting) }];
    const request = { options: { ...translation.options, out }, axes, repeats: 1, adjust };
    const study = await speaking(translation, () =>
      studyInTerminal({}, signal, (context) => runSweep(request, context)),
    );
    presentStudy(study, { json: job.asJson }, renderSweep);

    const rows: PointRows[] = [];
    for (const [index, { value, level }] of points.entries()) {
      const [run] = study.result.points[index]?.runs ?? [];
      if (run === undefined) continue;
      const folder = join(study.folder, run.folder);
      rows.push(await exportPoint(job, `${type}${value}`, level, folder, index));
    }
    await writePieces(path, [analyzeCsv(rows, firstLevel)]);
    notifier.note(`GenAI-Perf's files are in ${artifacts.folder}, with ${CSV_NAME}`);
  });
}
