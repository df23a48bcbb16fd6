import { recordOf } from '../core/json.js';
import type { Progress, WorkloadProgress } from '../core/runner.js';
import { sumBy } from '../results/stats/statistics.js';

/** Per metric and heartbeat, since heartbeats are serialised on the thread that schedules load. */
const MAX_SAMPLES = 1000;
const RECENT_METRICS = ['ttft', 'ttft_from_due', 'e2e', 'e2e_from_due', 'tpot'] as const;

function downsample(values: readonly number[]): readonly number[] {
  if (values.length <= MAX_SAMPLES) return values;
  const step = values.length / MAX_SAMPLES;
  return Array.from({ length: MAX_SAMPLES }, (_, index) => values[Math.floor(index * step)] ?? 0);
}

type Recent = Progress['recent'];

/** The report with other latencies, for the run (a null name) and for each workload. */
function mapRecent(
  progress: Progress,
  change: (recent: Recent, name: string | null) => Recent,
): Progress {
  const workloads = Object.entries(progress.workloads ?? {}).map(([name, own]) => [
    name,
    { ...own, recent: change(own.recent, name) },
  ]);
  return {
    ...progress,
    recent: change(progress.recent, null),
    ...(workloads.length > 0 && { workloads: Object.fromEntries(workloads) }),
  };
}

/** A pod's newer report, plus the latencies of an older one that has not been forwarded. */
export function mergeProgress(older: Progress | null, newer: Progress): Progress {
  return mapRecent(newer, (recent, name) => {
    const before = name === null ? older : older?.workloads?.[name];
    return recordOf(RECENT_METRICS, (metric) =>
      downsample([...(before?.recent[metric] ?? []), ...recent[metric]]),
    );
  });
}

export function withoutRecent(progress: Progress): Progress {
  return mapRecent(progress, () => recordOf(RECENT_METRICS, () => []));
}

function combineOutcomes(reports: readonly WorkloadProgress[]): WorkloadProgress {
  return {
    succeeded: sumBy(reports, (report) => report.succeeded),
    failed: sumBy(reports, (report) => report.failed),
    recent: recordOf(RECENT_METRICS, (metric) =>
      reports.flatMap((report) => report.recent[metric]),
    ),
  };
}

/** The whole run's progress, from the reports of one or more pods. */
export function combineProgress(reports: readonly Progress[]): Progress {
  const total = (pick: (report: Progress) => number): number => sumBy(reports, pick);
  const elapsedS = Math.max(...reports.map((report) => report.elapsedS));
  const isDraining = reports.every((report) => report.phase === 'drain');
  const names = Object.keys(reports.find((report) => report.workloads)?.workloads ?? {});
  const ofWorkload = (name: string): WorkloadProgress =>
    combineOutcomes(reports.flatMap((report) => report.workloads?.[name] ?? []));
  return {
    phase: elapsedS < 0 ? 'warm-up' : isDraining ? 'drain' : 'load',
    elapsedS,
    started: total((report) => report.started),
    open: total((report) => report.open),
    waiting: total((report) => report.waiting),
    ...combineOutcomes(reports),
    outputTokens: total((report) => report.outputTokens),
    ...(names.length > 0 && { workloads: recordOf(names, ofWorkload) }),
    lastError: reports.find((report) => report.lastError !== null)?.lastError ?? null,
  };
}
