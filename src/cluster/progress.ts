import type { Progress, RecentLatencies } from '../core/runner.js';

/** Of each metric in one heartbeat, which is written on the thread that schedules arrivals. */
const MOST_SAMPLES = 1000;

function eachMetric(values: (metric: keyof RecentLatencies) => readonly number[]): RecentLatencies {
  return {
    ttft: values('ttft'),
    ttft_from_due: values('ttft_from_due'),
    e2e: values('e2e'),
    e2e_from_due: values('e2e_from_due'),
    tpot: values('tpot'),
  };
}

function thinned(values: readonly number[]): readonly number[] {
  if (values.length <= MOST_SAMPLES) return values;
  const step = values.length / MOST_SAMPLES;
  return Array.from({ length: MOST_SAMPLES }, (_, place) => values[Math.floor(place * step)] ?? 0);
}

/** One pod's newer report, with the latencies of an older one that was not passed on. */
export function superseding(older: Progress | null, newer: Progress): Progress {
  const recent = eachMetric((metric) =>
    thinned([...(older?.recent[metric] ?? []), ...newer.recent[metric]]),
  );
  return { ...newer, recent };
}

export function withoutRecent(progress: Progress): Progress {
  return { ...progress, recent: eachMetric(() => []) };
}

/** The whole run's progress, from that of one pod or more. */
export function combined(reports: readonly Progress[]): Progress {
  const total = (pick: (report: Progress) => number): number =>
    reports.reduce((sum, report) => sum + pick(report), 0);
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
    recent: eachMetric((metric) => reports.flatMap((report) => report.recent[metric])),
    lastError: reports.find((report) => report.lastError !== null)?.lastError ?? null,
  };
}
