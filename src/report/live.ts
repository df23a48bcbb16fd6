/** The live progress lines. They are computed on the scheduling thread, so the work is bounded. */

import { generatesText } from '../core/batch.js';
import type { Plan } from '../core/plan.js';
import type { Progress } from '../core/runner.js';
import { formatFigure, formatMs, formatNumber, printable } from '../io/text.js';
import { percentileOf } from '../results/stats/statistics.js';
import { LiveSlos } from './live-slos.js';

const ROLLING_S = 5;
const MOST_PER_REPORT = 200;
const SHOWN = ['ttft', 'tpot', 'e2e'] as const;

function downsampled(values: readonly number[]): readonly number[] {
  const stride = Math.ceil(values.length / MOST_PER_REPORT);
  return stride <= 1 ? values : values.filter((_, at) => at % stride === 0);
}

function formatSeconds(seconds: number): string {
  const whole = Math.round(seconds);
  return whole < 120 ? `${whole} s` : `${Math.floor(whole / 60)} min ${whole % 60} s`;
}

export class LiveFigures {
  /** The reports of the last few seconds, oldest first. */
  private reports: Progress[] = [];

  private readonly slos: LiveSlos;

  constructor(private readonly plan: Plan) {
    this.slos = new LiveSlos(plan);
  }

  add(progress: Progress): void {
    this.slos.add(progress);
    const recent = { ...progress.recent };
    for (const metric of SHOWN) recent[metric] = downsampled(recent[metric]);
    const kept = this.reports.filter(({ elapsedS }) => progress.elapsedS - elapsedS <= ROLLING_S);
    this.reports = [...kept, { ...progress, recent }];
  }

  /** Counts, rates, percentiles, SLOs and the last error, each omitted until it has a value. */
  lines(): string[] {
    const now = this.reports.at(-1);
    if (now === undefined) return [];
    const { phase, elapsedS, succeeded, failed, open, waiting, lastError } = now;
    const leftS = this.secondsLeft(now);
    const counts = [
      `${formatNumber(succeeded)} ok`,
      `${formatNumber(failed)} failed`,
      `${formatNumber(open)} open`,
      waiting > 0 && `${formatNumber(waiting)} waiting`,
      leftS !== null && `${formatSeconds(leftS)} left`,
    ];
    const mark = this.plan.target.simulated ? 'SIMULATED ' : '';
    const time = phase === 'warm-up' ? '' : ` ${formatSeconds(elapsedS)}`;
    return [
      `${mark}${phase}${time}${this.stage(now)}: ${counts.filter(Boolean).join(', ')}`,
      this.rates(),
      this.percentiles(),
      this.slos.line(now),
      lastError === null ? '' : `last error ${printable(lastError, 120)}`,
    ].filter(Boolean);
  }

  private stage({ phase, elapsedS }: Progress): string {
    if (phase !== 'load') return '';
    let endMs = 0;
    for (const { name, durationMs } of this.plan.load.stages) {
      endMs += durationMs;
      if (elapsedS * 1000 < endMs) return `, stage ${printable(name, 40)}`;
    }
    return '';
  }

  private perSecond(count: 'started' | 'succeeded' | 'outputTokens'): number | null {
    const first = this.reports.find(({ elapsedS }) => elapsedS >= 0);
    const last = this.reports.at(-1);
    if (first === undefined || last === undefined || first === last) return null;
    return (last[count] - first[count]) / (last.elapsedS - first.elapsedS);
  }

  private rates(): string {
    const units = { started: 'sent/s', succeeded: 'ok/s', outputTokens: 'output tokens/s' };
    return Object.entries(units)
      .filter(([count]) => count !== 'outputTokens' || generatesText(this.plan.target))
      .flatMap(([count, unit]) => {
        const rate = this.perSecond(count as keyof typeof units);
        return rate === null ? [] : `${formatFigure(rate)} ${unit}`;
      })
      .join(', ');
  }

  private percentiles(): string {
    const parts = SHOWN.flatMap((metric) => {
      const sorted = new Float64Array(this.reports.flatMap(({ recent }) => recent[metric])).sort();
      const shown = [50, 99].flatMap((percent) => percentileOf(sorted, percent) ?? []);
      return shown.length === 0 ? [] : `${metric} ${shown.map((ms) => formatMs(ms)).join('/')}`;
    });
    return parts.length === 0 ? '' : `p50/p99 ${parts.join(', ')}`;
  }

  /** Until the warm-up or the arrivals end. A drain's length is unknown. */
  private secondsLeft({ phase, elapsedS, started, waiting }: Progress): number | null {
    if (phase !== 'load') return phase === 'warm-up' ? -elapsedS : null;
    const { durationMs, requests, rate, rateCounts } = this.plan.load;
    const ratePerS = (rateCounts === 'requests' ? rate : null) ?? this.perSecond('started');
    const ends = [
      ...(durationMs === null ? [] : [durationMs / 1000 - elapsedS]),
      ...(requests === null || !ratePerS ? [] : [(requests - started - waiting) / ratePerS]),
    ];
    return ends.length === 0 ? null : Math.max(0, Math.min(...ends));
  }
}
