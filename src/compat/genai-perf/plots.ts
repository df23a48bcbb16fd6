/** GenAI-Perf's five plots, under its file names. */
import { join } from 'node:path';
import { type Chart, chart } from '../../report/html/chart.js';
import { renderPage } from '../../report/html/page.js';
import { writePieces } from '../files.js';
import { statisticsOf } from '../sample-statistics.js';
import type { GenaiFigures, GenaiRequest } from './figures.js';

type Point = readonly [x: number | null, y: number | null];

const MOST_DOTS = 20_000;
const TTFT = 'Time to First Token (ms)';
const INPUT = 'Input Sequence Length';

function percentiles(title: string, samples: readonly (number | null)[]): Chart {
  const statistics = statisticsOf(samples);
  const points = Array.from(
    { length: 101 },
    (_, percent) => [percent, statistics?.percentile(percent) ?? null] as const,
  );
  const y = { label: `${title} (ms)` };
  return { title, x: { label: 'Percentile' }, y, series: [{ name: title, points }] };
}

function scatter(title: string, x: string, y: string, all: readonly Point[]): Chart {
  const stride = Math.ceil(all.length / MOST_DOTS);
  const points = all.flatMap(([across, up], at) =>
    across === null || at % stride !== 0 ? [] : [[across, up] as const],
  );
  const note = stride > 1 ? `One point in ${stride} is drawn.` : undefined;
  return {
    title,
    note,
    x: { label: x },
    y: { label: y },
    series: [{ name: y, points, style: 'dots' }],
  };
}

function charts(requests: readonly GenaiRequest[]): Chart[] {
  const each = <Value>(read: (request: GenaiRequest) => Value): Value[] => requests.map(read);
  const lengths = each((it): Point => [it.inputTokens, it.outputTokens]);
  const firstTokens = each((it): Point => [it.inputTokens, it.ttftMs]);
  const gaps = each((it) => it.gapsMs.map((gapMs, at): Point => [at + 1, gapMs])).flat();
  return [
    percentiles(
      'Time to First Token',
      each((it) => it.ttftMs),
    ),
    percentiles(
      'Request Latency',
      each((it) => it.latencyMs),
    ),
    scatter(
      'Distribution of Input Sequence Lengths to Output Sequence Lengths',
      INPUT,
      'Output Sequence Length',
      lengths,
    ),
    scatter('Time to First Token vs Input Sequence Lengths', INPUT, TTFT, firstTokens),
    scatter(
      'Token-to-Token Latency vs Output Token Position',
      'Output Token Position',
      'Token-to-Token Latency (ms)',
      gaps,
    ),
  ];
}

export async function writePlots(folder: string, { requests, run }: GenaiFigures): Promise<void> {
  for (const plot of charts(requests)) {
    const { title } = plot;
    const body = chart(plot) ?? 'This was not measured in this run.';
    const page = await renderPage({ title, simulated: run.summary.simulated, body });
    await writePieces(join(folder, `${title.toLowerCase().replaceAll(' ', '_')}.html`), [page]);
  }
}
