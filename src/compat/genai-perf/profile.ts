/** `genai-perf profile`, and the flat form that came before it. */

import { join } from 'node:path';
import { conflict } from '../../core/errors.js';
import { badValue, readInteger } from '../../io/values.js';
import { withInterrupts } from '../../terminal/interrupts.js';
import { offerReport, presentRun } from '../../terminal/present.js';
import { testFile, writePieces } from '../files.js';
import { printCommand, printTable, warmUp } from '../front-end.js';
import { type AnalyzerRow, analyzerCsv, analyzerRow } from './analyzer-csv.js';
import { latencyOf } from './analyzer-windows.js';
import { writeArtifacts, writeForModelAnalyzer } from './artifacts.js';
import { artifactFolder, type GenaiCommand, noteLeftovers, translationAt } from './command.js';
import { type LoadLevel, settingName } from './config.js';
import { genaiFigures } from './figures.js';
import { type Levels, readLevels } from './load.js';
import { type LevelResult, Measurer } from './measure.js';
import { genaiTable } from './tables.js';

const MOST_LEVELS = 1000;

interface Profile {
  readonly job: GenaiCommand;
  readonly levels: readonly LoadLevel[];
  readonly thresholdMs: number | null;
  readonly percent: number | null;
  readonly maxWindows: number;
  readonly csv: { readonly path: string; readonly isVerbose: boolean } | null;
  /** Model Analyzer's command lines have these flags, and it reads files of its own afterwards. */
  readonly isForModelAnalyzer: boolean;
}

function listLevels({ mode, start, end, step }: Levels, thresholdMs: number | null): LoadLevel[] {
  const count = Math.floor((end - start) / step + 1e-9) + 1;
  if (!Number.isFinite(end) && thresholdMs === null) {
    throw conflict('A range that ends in 0 would climb for ever.', 'Add --latency-threshold.');
  }
  if (Number.isFinite(end) && count > MOST_LEVELS) {
    throw badValue('The range', `${start}:${end}:${step}`, `at most ${MOST_LEVELS} levels`);
  }
  return Array.from({ length: Math.min(count, MOST_LEVELS) }, (_, index) => ({
    mode,
    value: Number((start + index * step).toPrecision(12)),
  }));
}

function readProfile(job: GenaiCommand): Profile {
  const { analyzer } = job.lines;
  const thresholdMs = analyzer.integer('--latency-threshold', 0) || null;
  const path = analyzer.text('-f');
  const csv = path === undefined ? null : { path, isVerbose: analyzer.has('--verbose-csv') };
  const isWindowed = job.ending.kind.endsWith('windows');
  return {
    job,
    levels: listLevels(readLevels(job.lines), thresholdMs),
    thresholdMs,
    percent:
      analyzer.read('--percentile', (flag, value) => readInteger(flag, value, 1, 99)) ?? null,
    maxWindows: (isWindowed && analyzer.integer('--max-trials')) || 10,
    csv,
    isForModelAnalyzer: csv?.isVerbose === true && analyzer.holds('--measurement-mode'),
  };
}

function folderOf({ job, levels }: Profile, level: LoadLevel): string {
  const isFinal = job.isFolderFinal && levels.length === 1;
  return isFinal ? job.artifacts.folder : artifactFolder(job, settingName(level));
}

async function report(profile: Profile, level: LoadLevel, measured: LevelResult): Promise<void> {
  const { artifacts, asJson, lines } = profile.job;
  const { run, requests } = measured;
  const figures = await genaiFigures(requests, run, artifacts, level);
  printTable(genaiTable(figures), asJson);
  const earlierCode = process.exitCode;
  presentRun(run, asJson);
  // A later level that went well does not make up for an earlier one.
  process.exitCode ||= earlierCode;

  const folder = folderOf(profile, level);
  await writeArtifacts(folder, figures);
  if (profile.isForModelAnalyzer) await writeForModelAnalyzer(figures);
  lines.notifier.note(`GenAI-Perf's files are in ${folder}`);
  await offerReport(run);
}

async function climb(profile: Profile, signal: AbortSignal): Promise<void> {
  const { job, csv, percent, thresholdMs } = profile;
  const measurer = new Measurer({ ...profile, signal });
  const rows: AnalyzerRow[] = [];
  for (const level of profile.levels) {
    const measured = await measurer.measure(level);
    await report(profile, level, measured);
    const { summary, folder } = measured.run;
    if (summary.requests.succeeded === 0) return;
    if (csv !== null) {
      const columns = { ...csv, percent, hasMetrics: job.shared.serverMetrics !== undefined };
      rows.push(await analyzerRow(level, measured.span, folder, columns));
      await writePieces(csv.path, [analyzerCsv(rows)]);
    }

    if (summary.status === 'partial') return;
    if (thresholdMs !== null && (latencyOf(measured.span.requests, percent) ?? 0) > thresholdMs) {
      job.lines.notifier.note(`The latency is over the --latency-threshold of ${thresholdMs} ms.`);
      return;
    }
  }
}

export async function runProfile(job: GenaiCommand): Promise<void> {
  const { lines, ending } = job;
  const profile = readProfile(job);
  const isPrinted = lines.main.has('--print-command');
  const [first, ...later] = profile.levels as [LoadLevel, ...LoadLevel[]];
  const translation = translationAt(job, first, ending, lines.notifier);
  noteLeftovers(lines);
  if (isPrinted) {
    await printCommand(translation);
    for (const level of later) await printCommand(translationAt(job, level, ending));
    return;
  }

  await testFile(join(folderOf(profile, first), `${job.artifacts.stem}.json`));
  if (profile.csv !== null) await testFile(profile.csv.path);
  await withInterrupts(async (signal) => {
    await warmUp(translation, job.warmUps, signal);
    await climb(profile, signal);
  });
}
