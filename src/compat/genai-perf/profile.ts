/** `genai-perf profile`, and the older form without a subcommand: one run per load level. */

import { join } from 'node:path';
import { conflict } from '../../core/errors.js';
import { deriveSeed } from '../../core/random.js';
import { writeChunks } from '../../io/result-file.js';
import { formatMs } from '../../io/text.js';
import { amountOf, badValue, integerIn } from '../../io/values.js';
import type { FinishedRun } from '../../results/store/run-folder.js';
import { offerReport } from '../../terminal/present.js';
import { presentResults, runBenchmark, runTranslation, type Translation } from '../front-end.js';
import { readRequests, type TimedRequest } from '../requests.js';
import { type AnalyzerRow, analyzerCsv, analyzerRow } from './analyzer-csv.js';
import {
  latencyMsOf,
  type MeasuredSpan,
  spanOfCount,
  spanOfRun,
  spreadPercent,
  WINDOWS,
} from './analyzer-windows.js';
import { writeArtifacts, writeForModelAnalyzer } from './artifacts.js';
import { type LoadLevel, settingName } from './config.js';
import {
  ANY_SPREAD_PERCENT,
  artifactFolder,
  type GenaiJob,
  noteUnusedFlags,
  translationAt,
} from './job.js';
import {
  concurrencyOf,
  type Levels,
  readLevels,
  requestsPerWindow,
  type StopCondition,
} from './load.js';
import { genaiResults } from './results.js';
import { genaiTable } from './tables.js';

const MAX_LEVELS = 1000;
const MIN_COUNT_WINDOW_MS = 1000;

interface Profile {
  readonly job: GenaiJob;
  readonly levels: readonly LoadLevel[];
  readonly thresholdMs: number | null;
  /** The latency percentile that is judged, or null for the mean. */
  readonly percent: number | null;
  readonly maxWindows: number;
  readonly csv: { readonly path: string; readonly isVerbose: boolean } | null;
  /** Inferred from the flags that Model Analyzer passes. It reads extra files afterwards. */
  readonly isForModelAnalyzer: boolean;
}

interface LevelResult {
  readonly run: FinishedRun;
  readonly requests: readonly TimedRequest[];
  readonly span: MeasuredSpan;
}

type LevelRunner = (level: LoadLevel, stop: StopCondition) => Promise<LevelResult>;

function listLevels({ mode, start, end, step }: Levels, thresholdMs: number | null): LoadLevel[] {
  const count = Math.floor((end - start) / step + 1e-9) + 1;
  if (!Number.isFinite(end) && thresholdMs === null) {
    throw conflict('A range that ends in 0 has no upper limit.', 'Add --latency-threshold.');
  }
  if (Number.isFinite(end) && count > MAX_LEVELS) {
    throw badValue('The range', `${start}:${end}:${step}`, `at most ${MAX_LEVELS} levels`);
  }
  return Array.from({ length: Math.min(count, MAX_LEVELS) }, (_, index) => ({
    mode,
    value: Number((start + index * step).toPrecision(12)),
  }));
}

function readProfile(job: GenaiJob): Profile {
  const { analyzer } = job.args;
  const thresholdMs = analyzer.integer('--latency-threshold', 0) || null;
  const path = analyzer.text('-f');
  const csv = path === undefined ? null : { path, isVerbose: analyzer.has('--verbose-csv') };
  const isWindowed = job.stop.kind.endsWith('windows');
  return {
    job,
    levels: listLevels(readLevels(job.args), thresholdMs),
    thresholdMs,
    percent: analyzer.read('--percentile', integerIn(1, 99)) ?? null,
    maxWindows: isWindowed ? analyzer.integerOrDefault('--max-trials') : WINDOWS,
    csv,
    isForModelAnalyzer: csv?.isVerbose === true && analyzer.isPresent('--measurement-mode'),
  };
}

/** Each run after the first gets its own seed and folder, so that no prompt is already cached. */
function levelRunner(job: GenaiJob, signal: AbortSignal): LevelRunner {
  let runs = 0;
  return async (level, stop) => {
    const { options, aliases } = translationAt(job, level, stop);
    const index = runs++;
    const overrides = index > 0 && {
      seed: deriveSeed(amountOf(options.seed), 'level', index),
      out: options.out?.replace(/\/*$/, `-${index + 1}`),
    };
    const run = await runTranslation({ options: { ...options, ...overrides }, aliases }, signal);

    const requests = await readRequests(run.folder);
    if (stop.kind === 'count-windows') {
      const count = WINDOWS * requestsPerWindow(stop.count, concurrencyOf(level));
      return { run, requests, span: spanOfCount(requests, count) };
    }
    return { run, requests, span: spanOfRun(requests, run.plan.load.durationMs) };
  };
}

/** Where perf_analyzer would add windows until they are stable, this repeats the run. */
async function measure(profile: Profile, level: LoadLevel, run: LevelRunner): Promise<LevelResult> {
  const { job, maxWindows, percent } = profile;
  const { notifier } = job.args;
  const allowed = job.artifacts.stabilityPercent;
  let { stop } = job;
  for (let windows = WINDOWS; ; windows += WINDOWS) {
    const measured = await run(level, stop);
    const { status, requests } = measured.run.summary;
    if (status === 'partial' || requests.succeeded === 0) return measured;

    const windowMs = measured.span.endUs / 1000 / WINDOWS;
    if (stop.kind === 'count-windows' && windowMs < MIN_COUNT_WINDOW_MS) {
      notifier.note(`A window took ${formatMs(windowMs)}. Running again with windows of 1 s.`);
      stop = { kind: 'time-windows', windowMs: MIN_COUNT_WINDOW_MS };
      continue;
    }

    const spread = spreadPercent(measured.span, percent);
    if (allowed >= ANY_SPREAD_PERCENT || spread <= allowed) return measured;
    const message = `The three windows differ by more than the --stability-percentage of ${allowed}`;
    if (windows + WINDOWS > maxWindows) {
      notifier.warn({ code: 'not-stable', message: `${message}, and no trial is left.` });
      return measured;
    }
    notifier.note(`${message}. Running again.`);
  }
}

function folderOf({ job, levels }: Profile, level: LoadLevel): string {
  const isFinal = job.isFlatFolder && levels.length === 1;
  return isFinal ? job.artifacts.folder : artifactFolder(job, settingName(level));
}

async function report(profile: Profile, level: LoadLevel, measured: LevelResult): Promise<void> {
  const { artifacts, args } = profile.job;
  const { run, requests } = measured;
  const results = await genaiResults(requests, run, artifacts, level);
  const earlierCode = process.exitCode;
  presentResults(genaiTable(results), run, args.main);
  // A later successful level must not clear an earlier level's failure.
  process.exitCode ||= earlierCode;

  const folder = folderOf(profile, level);
  await writeArtifacts(folder, results);
  if (profile.isForModelAnalyzer) await writeForModelAnalyzer(results);
  args.notifier.note(`GenAI-Perf's files are in ${folder}`);
  await offerReport(run);
}

async function measureLevels(profile: Profile, signal: AbortSignal): Promise<void> {
  const { job, csv, percent, thresholdMs } = profile;
  const runLevel = levelRunner(job, signal);
  const rows: AnalyzerRow[] = [];
  for (const level of profile.levels) {
    const measured = await measure(profile, level, runLevel);
    await report(profile, level, measured);
    const { summary, folder } = measured.run;
    if (summary.requests.succeeded === 0) return;
    if (csv !== null) {
      const columns = { ...csv, percent, hasMetrics: job.shared.serverMetrics !== undefined };
      rows.push(await analyzerRow(level, measured.span, folder, columns));
      await writeChunks(csv.path, [analyzerCsv(rows)]);
    }

    if (summary.status === 'partial') return;
    if (thresholdMs !== null && (latencyMsOf(measured.span.requests, percent) ?? 0) > thresholdMs) {
      job.args.notifier.note(`The latency is over the --latency-threshold of ${thresholdMs} ms.`);
      return;
    }
  }
}

export async function runProfile(job: GenaiJob): Promise<void> {
  const { args, stop, warmUps } = job;
  const profile = readProfile(job);
  const firstLevel = profile.levels[0] as LoadLevel;
  const first = translationAt(job, firstLevel, stop, args.notifier);
  noteUnusedFlags(args);

  const all = (): Translation[] => profile.levels.map((level) => translationAt(job, level, stop));
  const resultPaths = [join(folderOf(profile, firstLevel), `${job.artifacts.stem}.json`)];
  if (profile.csv !== null) resultPaths.push(profile.csv.path);
  await runBenchmark(args.main, { first, all, resultPaths, warmUps }, (signal) =>
    measureLevels(profile, signal),
  );
}
