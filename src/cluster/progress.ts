import { recordOf } from '../core/json.js';
import type { Progress } from '../core/runner.js';
import { sumBy } from '../results/stats/statistics.js';

/** Per metric and heartbeat, since heartbeats are serialised on the thread that schedules load. */
const MAX_SAMPLES = 1000;
const RECENT_METRICS = ['ttft', 'ttft_from_due', 'e2e', 'e2e_from_due', 'tpot'] as const;

function downsample(values: readonly number[]): readonly number[] {
  if (values.length <= MAX_SAMPLES) return values;
  const step = values.length / MAX_SAMPLES;
  return Array.from({ length: MAX_SAMPLES }, (_, index) => values[Math.floor(index * step)] ?? 0);
}

/** A pod's newer report, plus the latencies of an older one that has not been forwarded. */
export function mergeProgress(older: Progress | null, newer: Progress): Progress {
  const recent = recordOf(RECENT_METRICS, (metric) =>
    downsample([...(older?.recent[metric] ?? []), ...newer.recent[metric]]),
  );
  return { ...newer, recent };
}

export function withoutRecent(progress: Progress): Progress {
  return { ...progress, recent: recordOf(RECENT_METRICS, () => []) };
}

/** The whole run's progress, from the reports of one or more pods. */
export function combineProgress(reports: readonly Progress[]): Progress {
  const total = (pick: (report: Progress) => number): number => sumBy(reports, pick);
  const elapsedS = Math.max(...reports.map((report) => report.elapsedS));
  const isDraining = reports.every((report) => report.phase === 'drain');
  return {
    phase: elapsedS < 0 ? 'warm-up' : isDraining ? 'drain' : 'load',
    elapsedS,
    started: total((report) => report.started),
    open: total((report) => report.open),
    waiting: total((report) => report.waiting),
    succeeded: total((report) => report.succeeded),
    failed: total((report) => report.failed),
    outputTokens: total((report) => report.outputTokens),
    recent: recordOf(RECENT_METRICS, (metric) =>
      reports.flatMap((report) => report.recent[metric]),
    ),
    lastError: reports.find((report) => report.lastError !== null)?.lastError ?? null,
  };
}
