/** GenAI-Perf's five plots, under its file names. */

import { join } from 'node:path';
import { writeChunks } from '../../io/result-file.js';
import { type Chart, chart } from '../../report/html/chart.js';
import { renderPage } from '../../report/html/page.js';
import { statisticsOf } from '../numpy-statistics.js';
import type { CountedRequest } from '../requests.js';
import type { GenaiResults } from './results.js';

type Point = readonly [x: number | null, y: number | null];

const MAX_POINTS = 20_000;
const TTFT = 'Time to First Token (ms)';
const INPUT = 'Input Sequence Length';
const OUTPUT = 'Output Sequence Length';
const POSITION = 'Output Token Position';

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
  const stride = Math.ceil(all.length / MAX_POINTS);
  const points = all.flatMap(([across, up], at) =>
    across === null || at % stride !== 0 ? [] : [[across, up] as const],
  );
  const note = stride > 1 ? `One point in ${stride} is drawn.` : undefined;
  const series = [{ name: y, points, style: 'dots' as const }];
  return { title, note, x: { label: x }, y: { label: y }, series };
}

function charts(requests: readonly CountedRequest[]): Chart[] {
  const ttfts = requests.map((request) => request.ttftMs);
  const latencies = requests.map((request) => request.latencyMs);
  const lengths = requests.map((request): Point => [request.inputTokens, request.outputTokens]);
  const firstTokens = requests.map((request): Point => [request.inputTokens, request.ttftMs]);
  const gaps = requests.flatMap(({ gapsMs }) => gapsMs.map((gapMs, at): Point => [at + 1, gapMs]));
  return [
    percentiles('Time to First Token', ttfts),
    percentiles('Request Latency', latencies),
    scatter(`Distribution of ${INPUT}s to ${OUTPUT}s`, INPUT, OUTPUT, lengths),
    scatter(`Time to First Token vs ${INPUT}s`, INPUT, TTFT, firstTokens),
    scatter(`Token-to-Token Latency vs ${POSITION}`, POSITION, 'Token-to-Token Latency (ms)', gaps),
  ];
}

export async function writePlots(folder: string, { requests, run }: GenaiResults): Promise<void> {
  for (const plot of charts(requests)) {
    const { title } = plot;
    const body = chart(plot) ?? 'This was not measured in this run.';
    const page = await renderPage({ title, simulated: run.summary.simulated, body });
    await writeChunks(join(folder, `${title.toLowerCase().replaceAll(' ', '_')}.html`), [page]);
  }
}
