/** `aiperf profile`: one run, or one for each variation of a sweep. */

import { setTimeout as delay } from 'node:timers/promises';
import { readNonNegative, readPositive, readText } from '../../io/values.js';
import type { FinishedRun } from '../../results/store/run-folder.js';
import { offerReport } from '../../terminal/present.js';
import { terminalNotifier } from '../../terminal/print.js';
import type { CommandLine } from '../command-line.js';
import { type Profiler, postControl, whileProfiling } from '../control-requests.js';
import { presentResults, runBenchmark, runTranslation } from '../front-end.js';
import { type AiperfArgs, readAiperfArgs } from './args.js';
import { exportPaths, writeExports } from './exports.js';
import { type AiperfJob, readJobs } from './job.js';
import { readWarmUp } from './load.js';
import { aiperfResults } from './results.js';
import { aiperfTable } from './tables.js';

/** What happens around each run. */
interface Controls {
  readonly reset: { readonly route: string; readonly timeoutMs?: number } | null;
  readonly profiler: Profiler | null;
  readonly cooldownMs: number;
}

const RESET = '--reset-kv-cache';
const PROFILER = '--server-profiler';

function readControls(line: CommandLine, isSweep: boolean): Controls {
  const route = (flag: string): string => line.readOrDefault(flag, readText).replace(/^\/?/, '/');
  const timeoutMs = (flag: string): number | undefined => {
    const seconds = line.read(`${flag}-timeout-seconds`, readPositive);
    return seconds && seconds * 1000;
  };
  const readProfiler = (): Profiler => ({
    flag: PROFILER,
    startRoute: route(`${PROFILER}-start-path`),
    stopRoute: route(`${PROFILER}-stop-path`),
    timeoutMs: timeoutMs(PROFILER),
  });
  const cooldownS = isSweep && line.read('--parameter-sweep-cooldown-seconds', readNonNegative);
  return {
    reset: line.has(RESET) ? { route: route(`${RESET}-path`), timeoutMs: timeoutMs(RESET) } : null,
    profiler: line.has(PROFILER) ? readProfiler() : null,
    cooldownMs: (cooldownS || 0) * 1000,
  };
}

async function runJob(
  job: AiperfJob,
  { reset, profiler }: Controls,
  signal: AbortSignal,
): Promise<FinishedRun> {
  if (reset !== null) await postControl(job.options, RESET, reset.route, reset.timeoutMs);
  const run = (): Promise<FinishedRun> => runTranslation(job, signal);
  return profiler === null ? run() : whileProfiling(job.options, run, profiler);
}

async function report(
  { line, notifier }: AiperfArgs,
  job: AiperfJob,
  run: FinishedRun,
): Promise<void> {
  const results = await aiperfResults(run, job);
  const earlierCode = process.exitCode;
  presentResults(aiperfTable(results), run, line);
  // A later successful run must not clear an earlier one's failure.
  process.exitCode ||= earlierCode;

  await writeExports(results);
  notifier.note(`AIPerf's files are in ${job.settings.folder}`);
  await offerReport(run);
}

function noteUnused({ line, notifier }: AiperfArgs): void {
  for (const note of line.unusedNotes()) notifier.note(note);
  const variables = Object.keys(process.env).filter((name) => name.startsWith('AIPERF_'));
  if (variables.length > 0)
    notifier.note(`These variables have no effect: ${variables.join(', ')}.`);
}

export async function runAiperf(words: readonly string[]): Promise<void> {
  const args = readAiperfArgs(words, terminalNotifier);
  const jobs = await readJobs(args);
  const firstJob = jobs[0] as AiperfJob;
  const controls = readControls(args.line, jobs.length > 1);
  const warmUp = readWarmUp(args.line, firstJob.settings.phase);
  noteUnused(args);

  const benchmark = {
    first: { ...firstJob, options: { ...firstJob.options, maxConcurrency: warmUp.cap } },
    all: () => jobs,
    resultPaths: jobs.map(({ settings }) => exportPaths(settings).json),
    warmUps: warmUp.requests,
  };
  await runBenchmark(args.line, benchmark, async (signal) => {
    for (const job of jobs) {
      if (job !== firstJob) await delay(controls.cooldownMs, null, { signal }).catch(() => {});
      if (job !== firstJob && signal.aborted) return;
      const run = await runJob(job, controls, signal);
      await report(args, job, run);
      if (run.summary.status === 'partial' || run.summary.requests.succeeded === 0) return;
    }
  });
}
