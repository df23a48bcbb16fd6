/** The charts of one run's report. */

import type { Load, Plan, Slo } from '../core/plan.js';
import type { Outcome } from '../core/record.js';
import type { GroupSummary, SloResult, Summary } from '../core/summary.js';
import { counted, printable } from '../io/text.js';
import type { ServerQuantity, ServerTimeline } from '../results/analysis/server-timeline.js';
import type { Bin, Timeline } from '../results/analysis/timeline.js';
import type { IntervalMetric } from '../results/analysis/window.js';
import { sloMetric, sloName } from '../results/metrics/slo.js';
import { type LatencyHistogram, toMs } from '../results/stats/histogram.js';
import {
  BLUE,
  type Chart,
  type ChartAxis,
  type ChartSeries,
  chart,
  GREEN,
  ORANGE,
  PURPLE,
  RED,
} from './html/chart.js';
import type { Content, Html } from './html/markup.js';
import { describePlannedSlo } from './slo-text.js';

/** With more, their lines would hide the data. */
const MAX_STAGE_MARKS = 40;
/** A limit this many times above every point would flatten the lines, so a note gives it. */
const FAR_ABOVE = 10;

type SeriesStyle = Pick<ChartSeries, 'colour' | 'style'>;

function stageMarks({ stages }: Load): Chart['marks'] {
  if (stages.length < 2 || stages.length > MAX_STAGE_MARKS) return undefined;
  let endMs = 0;
  const marks = stages.map(({ name, durationMs }) => {
    endMs += durationMs;
    const label = printable(/^\d/.test(name) ? `stage ${name}` : name, 30);
    return { x: (endMs - durationMs) / 1000, label };
  });
  return [...marks, { x: endMs / 1000, label: '' }];
}

/** A share is drawn as a percentage. */
function levelOf({ metric, limit }: Slo): number {
  return metric === 'errors' ? limit * 100 : limit;
}

/** The lines of the SLOs on a chart. */
function sloLines(
  slos: readonly Slo[],
  series: readonly ChartSeries[],
): Pick<Chart, 'levels' | 'note'> {
  const highest = Math.max(...series.flatMap(({ points }) => points.map(([, y]) => y ?? 0)));
  const lines = slos.map((slo) => ({
    y: levelOf(slo),
    label: `SLO: ${describePlannedSlo(slo)}`,
  }));
  const far = lines.filter(({ y }) => highest > 0 && y > highest * FAR_ABOVE);
  return {
    levels: lines.filter((line) => !far.includes(line)),
    note: far.map(({ label }) => `${label} is far above this chart.`).join(' ') || undefined,
  };
}

/** Makes charts that share one time axis. */
class TimeCharts {
  private readonly frame: Pick<Chart, 'x' | 'sync' | 'shade' | 'marks'>;

  constructor(
    private readonly summary: Summary,
    private readonly plan: Plan,
    private readonly timeline: Timeline,
    private readonly server: ServerTimeline,
  ) {
    const { steady_state: steady } = summary;
    this.frame = {
      x: { label: 'seconds', min: 0, max: (timeline.binUs * timeline.bins.length) / 1e6 },
      sync: 'time',
      shade: steady?.found ? [steady.from_s, steady.to_s] : undefined,
      marks: stageMarks(plan.load),
    };
  }

  slosOn(...metrics: readonly string[]): Slo[] {
    const { slos, floors = [] } = this.plan;
    return [...slos, ...floors].filter((slo) => metrics.includes(sloMetric(slo)));
  }

  draw(
    title: string,
    unit: string,
    series: readonly (ChartSeries | false)[],
    slos: readonly Slo[] = [],
  ): Html | null {
    const present = series.filter((one) => one !== false);
    return chart({
      ...this.frame,
      title,
      y: { label: unit },
      series: [...this.breachLines(slos), ...present],
      ...sloLines(slos, present),
    });
  }

  /** A band along an SLO's line, for as long as it was broken. */
  private breachLines(slos: readonly Slo[]): ChartSeries[] {
    const points = slos.flatMap((slo) => {
      const isSame = ({ metric, limit }: SloResult): boolean =>
        metric === sloName(slo) && limit === slo.limit;
      const { breaches = [] } = this.summary.slo.find(isSame) ?? {};
      const y = levelOf(slo);
      return breaches.flatMap(({ from_s, to_s }): ChartSeries['points'] => [
        [from_s, y],
        [to_s, y],
        [to_s, null],
      ]);
    });
    return [{ name: 'SLO broken', points, style: 'highlight', colour: RED }];
  }

  /**
   * `position` is the point's position in its bin, from 0 to 1. A gauge is sampled at the bin's end.
   */
  binned(
    name: string,
    read: (bin: Bin) => number | null,
    look: SeriesStyle,
    position = 0.5,
  ): ChartSeries {
    const { bins, binUs } = this.timeline;
    const points = bins.map((bin, at) => [((at + position) * binUs) / 1e6, read(bin)] as const);
    return { name, ...look, points };
  }

  rate(name: string, count: 'due' | 'sent' | Outcome, look: SeriesStyle): ChartSeries {
    return this.binned(name, (bin) => (bin[count] * 1e6) / this.timeline.binUs, look);
  }

  /** The median, the p99, and any other percentile that one of `slos` limits. */
  percentiles(
    metric: IntervalMetric,
    slos: readonly Slo[],
    suffix = '',
    style: SeriesStyle['style'] = 'line',
  ): ChartSeries[] {
    const limited = slos.map(({ statistic }) => statistic?.replace('max', 'p100') ?? '');
    const percents = new Set([50, 99, ...limited.flatMap((name) => Number(name.slice(1)) || [])]);
    return [...percents].map((percent, index) => {
      // Red is the colour of a limit.
      const colour = index < GREEN ? index : index + 2;
      const read = (bin: Bin) => bin.latency[metric].percentileMs(percent);
      return this.binned(`p${percent}${suffix}`, read, { colour, style });
    });
  }

  scraped(name: string, quantity: ServerQuantity, colour: number, scale = 1): ChartSeries {
    const samples = this.server.get(quantity) ?? [];
    const points = samples.map(
      ([atS, value]) => [atS, value === null ? null : value * scale] as const,
    );
    return { name, colour, points };
  }
}

function errorPercent({ succeeded, failed, cancelled }: Bin): number | null {
  const ended = succeeded + failed + cancelled;
  return ended === 0 ? null : (100 * (failed + cancelled)) / ended;
}

function clientCharts(time: TimeCharts, { latency_ms, requests, load }: Summary): Content[] {
  // If requests did not wait in the client, the "from due" lines would only cover the others.
  const { e2e, ttft, e2e_from_due } = latency_ms;
  const waitMs = (e2e_from_due?.mean ?? 0) - (e2e?.mean ?? 0);
  const hasClientWait = waitMs > 1 + ((ttft ?? e2e)?.mean ?? 0) * 0.05;
  const latency = (title: string, metric: 'ttft' | 'e2e'): Html | null => {
    const fromDue = `${metric}_from_due` as const;
    const slos = time.slosOn(metric, fromDue);
    const isDueShown = hasClientWait || time.slosOn(fromDue).length > 0;
    const due = isDueShown ? time.percentiles(fromDue, slos, ' from due', 'dashed') : [];
    return time.draw(title, 'ms', [...time.percentiles(metric, slos), ...due], slos);
  };
  const [tpotSlos, errorSlos] = [time.slosOn('tpot'), time.slosOn('errors')];
  return [
    time.draw(
      'Request rate',
      'requests/s',
      [
        time.rate('sent', 'sent', { colour: BLUE }),
        load.offered_rps !== null &&
          time.rate('offered', 'due', { colour: ORANGE, style: 'dashed' }),
        time.rate('succeeded', 'succeeded', { colour: GREEN }),
      ],
      time.slosOn('requests_per_s'),
    ),
    time.draw('Open and waiting requests', 'requests', [
      time.binned('open', (bin) => bin.open, { colour: BLUE }, 1),
      time.binned('waiting in the client', (bin) => bin.waiting, { colour: ORANGE }, 1),
    ]),
    latency('Time to first token', 'ttft'),
    latency('End to end', 'e2e'),
    time.draw('Time per output token', 'ms', time.percentiles('tpot', tpotSlos), tpotSlos),
    errorSlos.length > 0 &&
      time.draw(
        'Error rate',
        '%',
        [time.binned('of the requests that ended', errorPercent, { colour: PURPLE })],
        errorSlos,
      ),
    requests.failed + requests.cancelled > 0 &&
      time.draw('Errors', 'requests/s', [
        time.rate('failed', 'failed', { colour: RED }),
        requests.cancelled > 0 &&
          time.rate('cancelled by the client', 'cancelled', { colour: PURPLE }),
      ]),
  ];
}

function serverCharts(time: TimeCharts, { server_metrics: server }: Summary): Content[] {
  return [
    time.draw('Server: running and queued', 'requests', [
      time.scraped('running', 'running', BLUE),
      time.scraped('queued', 'waiting', ORANGE),
    ]),
    time.draw('Server: cache and GPU', '%', [
      time.scraped('KV cache in use', 'kvUsage', BLUE, 100),
      time.scraped('prefix hits', 'hitShare', GREEN, 100),
      time.scraped('prefix hits (server gauge)', 'prefixHitShare', ORANGE, 100),
      time.scraped('GPU use', 'gpuUse', PURPLE, 100),
    ]),
    time.draw('Server: its own TTFT', 'ms', [time.scraped('mean', 'ttftMs', BLUE)]),
    time.draw('Server: output', 'tokens/s', [
      time.scraped('output tokens', 'outputTokensPerS', GREEN),
    ]),
    time.draw('Server: power', 'W', [time.scraped('all GPUs', 'powerW', ORANGE)]),
    Boolean(server?.preemptions) &&
      time.draw('Server: preemptions', 'per second', [
        time.scraped('preemptions', 'preemptionsPerS', RED),
      ]),
  ];
}

export function timelineCharts(
  summary: Summary,
  plan: Plan,
  timeline: Timeline,
  server: ServerTimeline,
): Content[] {
  const time = new TimeCharts(summary, plan, timeline, server);
  return [...clientCharts(time, summary), ...serverCharts(time, summary)];
}

function workloadLatencies(
  time: TimeCharts,
  name: string,
  { latency_ms, requests }: GroupSummary,
): Content[] {
  const latency = (title: string, metric: 'ttft' | 'e2e' | 'tpot'): Html | null => {
    const fromDue = metric === 'tpot' ? metric : (`${metric}_from_due` as const);
    const slos = time.slosOn(metric, fromDue);
    const isFirstOutput = metric === (latency_ms.ttft === null ? 'e2e' : 'ttft');
    if (slos.length === 0 && !isFirstOutput) return null;
    const isDue = fromDue !== metric && time.slosOn(fromDue).length > 0;
    const series = isDue
      ? time.percentiles(fromDue, slos, ' from due')
      : time.percentiles(metric, slos);
    return time.draw(`${name}: ${title}`, 'ms', series, slos);
  };
  const errors = time.binned('of the requests that ended', errorPercent, { colour: PURPLE });
  return [
    latency('time to first token', 'ttft'),
    latency('end to end', 'e2e'),
    latency('time per output token', 'tpot'),
    requests.succeeded < requests.due &&
      time.draw(`${name}: error rate`, '%', [errors], time.slosOn('errors')),
  ];
}

/** The workloads' rates together, and then each one's latency against its own SLOs. */
export function workloadCharts(summary: Summary, plan: Plan, timeline: Timeline): Content[] {
  const workloads = plan.workload.parts.flatMap(({ name, slos = [] }) => {
    const own = timeline.workloads.get(name);
    const group = name === null ? undefined : summary.by_workload?.[name];
    if (name === null || own === undefined || group === undefined) return [];
    const ownPlan = { ...plan, slos, floors: [] };
    const time = new TimeCharts({ ...summary, slo: group.slo ?? [] }, ownPlan, own, new Map());
    return { name, group, time };
  });
  const rates = workloads.map(({ name, time }, colour) => time.rate(name, 'sent', { colour }));
  return [
    workloads[0]?.time.draw('Requests sent, by workload', 'requests/s', rates),
    ...workloads.flatMap(({ name, group, time }) => workloadLatencies(time, name, group)),
  ];
}

/** Each unit is one more nine (90, 99, 99.9), which spreads out the tail. */
export const PERCENTILE_AXIS: ChartAxis = {
  label: 'percentile',
  ticks: [0, 50, 90, 99, 99.9, 99.99, 99.999].map((percent) => [
    -Math.log10(1 - percent / 100),
    `${percent}`,
  ]),
};

const CURVE_STEPS = 40;

/** Percentiles, as far into the tail as the sample count supports. */
export function percentileCurve(series: LatencyHistogram): ChartSeries['points'] {
  if (series.count === 0) return [];
  const mostNines = Math.min(5, Math.log10(Math.max(2, series.count)));
  return Array.from({ length: CURVE_STEPS + 1 }, (_, step) => {
    const nines = (mostNines * step) / CURVE_STEPS;
    return [nines, toMs(series.percentileUs(100 * (1 - 10 ** -nines)) as number)];
  });
}

export function distributionCharts({ whole, dots }: Timeline): Content[] {
  const curves = (title: string, series: readonly ChartSeries[]): Html | null =>
    chart({ title, x: PERCENTILE_AXIS, y: { label: 'ms' }, series });
  const sentAndDue = (metric: 'ttft' | 'e2e'): ChartSeries[] => [
    { name: 'from sent', points: percentileCurve(whole[metric]) },
    { name: 'from due', points: percentileCurve(whole[`${metric}_from_due`]), style: 'dashed' },
  ];
  const tpot = { name: 'tpot', points: percentileCurve(whole.tpot) };
  const sampled = dots.length < whole.ttft.count ? 'a sample of ' : '';
  const name = sampled + counted(dots.length, 'request');
  const hasOneLength = new Set(dots.map(([tokens]) => tokens)).size === 1;
  return [
    curves('Time to first token, by percentile', sentAndDue('ttft')),
    curves('End to end, by percentile', sentAndDue('e2e')),
    curves('Time per output token, by percentile', [tpot]),
    chart({
      title: 'Time to first token, by prompt length',
      note: hasOneLength ? 'Every prompt had the same length.' : undefined,
      x: { label: 'input tokens' },
      y: { label: 'ms from sent' },
      series: [{ name, points: dots, style: 'dots' }],
    }),
  ];
}
