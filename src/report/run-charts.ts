/** The charts of one run's report. */

import type { Outcome } from '../core/record.js';
import type { Summary } from '../core/summary.js';
import { counted } from '../io/text.js';
import type { ServerQuantity, ServerTimeline } from '../results/analysis/server-timeline.js';
import type { Bin, Timeline } from '../results/analysis/timeline.js';
import type { IntervalMetric } from '../results/analysis/window.js';
import { type LatencyHistogram, toMs } from '../results/stats/histogram.js';
import { type Chart, type ChartAxis, type ChartSeries, chart } from './html/chart.js';
import type { Html } from './html/markup.js';

const [BLUE, ORANGE, GREEN, RED, PURPLE] = [0, 1, 2, 3, 4];

type Look = Pick<ChartSeries, 'colour' | 'style'>;

/** Makes charts that share one axis of time. */
class TimeCharts {
  private readonly timeline: Timeline;
  private readonly server: ServerTimeline;
  private readonly frame: Pick<Chart, 'x' | 'sync' | 'shade'>;

  constructor({ steady_state: steady }: Summary, timeline: Timeline, server: ServerTimeline) {
    this.timeline = timeline;
    this.server = server;
    this.frame = {
      x: { label: 'seconds', min: 0, max: (timeline.binUs * timeline.bins.length) / 1e6 },
      sync: 'time',
      shade: steady?.found ? [steady.from_s, steady.to_s] : undefined,
    };
  }

  draw(title: string, unit: string, series: readonly (ChartSeries | false)[]): Html | null {
    return chart({
      ...this.frame,
      title,
      y: { label: unit },
      series: series.filter((one) => one !== false),
    });
  }

  /** `place` is where in its bin a value belongs: a level is that of the bin's end. */
  binned(name: string, read: (bin: Bin) => number | null, look: Look, place = 0.5): ChartSeries {
    const { bins, binUs } = this.timeline;
    return {
      name,
      ...look,
      points: bins.map((bin, at) => [((at + place) * binUs) / 1e6, read(bin)]),
    };
  }

  rate(name: string, count: 'due' | 'sent' | Outcome, look: Look): ChartSeries {
    return this.binned(name, (bin) => (bin[count] * 1e6) / this.timeline.binUs, look);
  }

  percentiles(metric: IntervalMetric, suffix = '', style: Look['style'] = 'line'): ChartSeries[] {
    return [50, 99].map((percent, colour) =>
      this.binned(`p${percent}${suffix}`, (bin) => bin.latency[metric].percentileMs(percent), {
        colour,
        style,
      }),
    );
  }

  scraped(name: string, quantity: ServerQuantity, colour: number, scale = 1): ChartSeries {
    const points = this.server.get(quantity) ?? [];
    return {
      name,
      colour,
      points: points.map(([atS, value]) => [atS, value === null ? null : value * scale]),
    };
  }
}

function clientCharts(
  time: TimeCharts,
  { latency_ms, requests, load }: Summary,
): (Html | false | null)[] {
  // Without a wait in the client, the lines from due would only hide those from sent.
  const { e2e, ttft, e2e_from_due } = latency_ms;
  const waitMs = (e2e_from_due?.mean ?? 0) - (e2e?.mean ?? 0);
  const hasWaited = waitMs > 1 + ((ttft ?? e2e)?.mean ?? 0) * 0.05;
  const latency = (title: string, metric: 'ttft' | 'e2e'): Html | null =>
    time.draw(title, 'ms', [
      ...time.percentiles(metric),
      ...(hasWaited ? time.percentiles(`${metric}_from_due`, ' from due', 'dashed') : []),
    ]);
  return [
    time.draw('Request rate', 'requests/s', [
      time.rate('sent', 'sent', { colour: BLUE }),
      load.offered_rps !== null && time.rate('offered', 'due', { colour: ORANGE, style: 'dashed' }),
      time.rate('succeeded', 'succeeded', { colour: GREEN }),
    ]),
    time.draw('Open and waiting requests', 'requests', [
      time.binned('open', (bin) => bin.open, { colour: BLUE }, 1),
      time.binned('waiting in the client', (bin) => bin.waiting, { colour: ORANGE }, 1),
    ]),
    latency('Time to first token', 'ttft'),
    latency('End to end', 'e2e'),
    time.draw('Time per output token', 'ms', time.percentiles('tpot')),
    requests.failed + requests.cancelled > 0 &&
      time.draw('Errors', 'requests/s', [
        time.rate('failed', 'failed', { colour: RED }),
        requests.cancelled > 0 &&
          time.rate('cancelled by the client', 'cancelled', { colour: PURPLE }),
      ]),
  ];
}

function serverCharts(
  time: TimeCharts,
  { server_metrics: server }: Summary,
): (Html | false | null)[] {
  return [
    time.draw('Server: running and queued', 'requests', [
      time.scraped('running', 'running', BLUE),
      time.scraped('queued', 'waiting', ORANGE),
    ]),
    time.draw('Server: cache and GPU', '%', [
      time.scraped('KV cache in use', 'kvUsage', BLUE, 100),
      time.scraped('prefix hits', 'hitShare', GREEN, 100),
      time.scraped('prefix hits, by its gauge', 'prefixHitShare', ORANGE, 100),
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
  timeline: Timeline,
  server: ServerTimeline,
): (Html | false | null)[] {
  const time = new TimeCharts(summary, timeline, server);
  return [...clientCharts(time, summary), ...serverCharts(time, summary)];
}

/** Each step along this axis is one more nine, which gives the tail its room. */
export const PERCENTILE_AXIS: ChartAxis = {
  label: 'percentile',
  ticks: [0, 50, 90, 99, 99.9, 99.99, 99.999].map((percent) => [
    -Math.log10(1 - percent / 100),
    `${percent}`,
  ]),
};

const CURVE_STEPS = 40;

/** As far into the tail as there are samples. */
export function percentileCurve(series: LatencyHistogram): ChartSeries['points'] {
  if (series.count === 0) return [];
  const mostNines = Math.min(5, Math.log10(Math.max(2, series.count)));
  return Array.from({ length: CURVE_STEPS + 1 }, (_, step) => {
    const nines = (mostNines * step) / CURVE_STEPS;
    return [nines, toMs(series.percentileUs(100 * (1 - 10 ** -nines)) as number)];
  });
}

export function distributionCharts({ whole, dots }: Timeline): (Html | null)[] {
  const frame = { x: PERCENTILE_AXIS, y: { label: 'ms' } };
  const curves = (title: string, metric: 'ttft' | 'e2e'): Html | null =>
    chart({
      ...frame,
      title,
      series: [
        { name: 'from sent', points: percentileCurve(whole[metric]) },
        { name: 'from due', points: percentileCurve(whole[`${metric}_from_due`]), style: 'dashed' },
      ],
    });
  const isSample = dots.length < whole.ttft.count;
  return [
    curves('Time to first token, by percentile', 'ttft'),
    curves('End to end, by percentile', 'e2e'),
    chart({
      ...frame,
      title: 'Time per output token, by percentile',
      series: [{ name: 'tpot', points: percentileCurve(whole.tpot) }],
    }),
    chart({
      title: 'Time to first token, by prompt length',
      note:
        new Set(dots.map(([tokens]) => tokens)).size === 1
          ? 'Every prompt had the same length.'
          : undefined,
      x: { label: 'input tokens' },
      y: { label: 'ms from sent' },
      series: [
        {
          name: `${isSample ? 'a sample of ' : ''}${counted(dots.length, 'request')}`,
          points: dots,
          style: 'dots',
        },
      ],
    }),
  ];
}
