import type { IntervalMetric } from '../../results/analysis/window.js';
import { LatencyHistogram } from '../../results/stats/histogram.js';
import { callout, note, section, type Tone, table, toned } from '../html/blocks.js';
import { chart, chartGrid } from '../html/chart.js';
import { type Content, html } from '../html/markup.js';
import { renderPage } from '../html/page.js';
import { PERCENTILE_AXIS, percentileCurve } from '../run-charts.js';
import { setupTable } from '../setup.js';
import type { ComparedGroup, Comparison, MeasuredSides } from './compare.js';
import { comparisonTables, conclusions, methodNote, sideLines, VERDICT_WORDS } from './text.js';

const TITLES: Partial<Record<IntervalMetric, string>> = {
  ttft: 'Time to first token',
  ttft_from_due: 'Time to first token, from due',
  tpot: 'Time per output token',
  e2e: 'End to end',
};

function colouredVerdict(cell: string): Content {
  if (cell === VERDICT_WORDS.worse) return toned('bad', cell);
  return cell === VERDICT_WORDS.better ? toned('good', cell) : cell;
}

function toneOf({ sides, figures, warnings, gate }: Comparison): Tone {
  if (gate?.outcome === 'fail' || sides.some((side) => side.missed_slos.length > 0)) return 'bad';
  if (figures.some(({ differences }) => differences.some(({ verdict }) => verdict === 'worse')))
    return 'bad';
  return warnings.length > 0 || gate?.outcome === 'inconclusive' ? 'warn' : 'good';
}

function curveCharts(names: readonly string[], measured: MeasuredSides): Content {
  return Object.entries(TITLES).map(([metric, title]) => {
    const series = measured.map((runs, side) => {
      const pooled = new LatencyHistogram();
      for (const { metrics } of runs)
        pooled.merge(metrics.group.series[metric as IntervalMetric].toData());
      return { name: names[side] ?? '', points: percentileCurve(pooled) };
    });
    return chart({ title, x: PERCENTILE_AXIS, y: { label: 'ms' }, series });
  });
}

function turnCharts(names: readonly string[], turns: readonly ComparedGroup[]): Content {
  const ticks = turns
    .map(({ name }) => [Number(name), name] as const)
    .filter((_, at) => turns.length <= 16 || at % 2 === 0);
  const draw = (title: string, field: 'values' | 'cached_share'): Content => {
    const [label, scale] = field === 'values' ? ['ms', 1] : ['%', 100];
    const series = names.map((name, side) => ({
      name,
      style: 'marked' as const,
      points: turns.map(
        (turn) => [Number(turn.name), (turn[field][side] ?? Number.NaN) * scale] as const,
      ),
    }));
    return chart({ title, x: { label: 'turn', ticks }, y: { label }, series });
  };
  return [
    draw('Median TTFT by turn', 'values'),
    draw('Input served from cache, by turn', 'cached_share'),
  ];
}

export function comparisonPage(comparison: Comparison, measured: MeasuredSides): Promise<string> {
  const names = comparison.sides.map(({ label }) => label);
  const warnings = comparison.warnings.map(({ code, message }) => html`<b>${code}:</b> ${message}`);
  const [overall, ...breakdowns] = comparisonTables(comparison).map(({ title, rows }) =>
    section(title, table(rows.map((row) => row.map(colouredVerdict)))),
  );
  const charts = [turnCharts(names, comparison.by.turn ?? []), curveCharts(names, measured)];
  return renderPage({
    title: names.join(' against '),
    subtitle: sideLines(comparison).join(' · '),
    simulated: comparison.simulated,
    body: [
      callout(toneOf(comparison), conclusions(comparison).join(' '), warnings),
      setupTable(comparison.sides),
      overall,
      note(methodNote(comparison)),
      section('Charts', chartGrid(charts)),
      breakdowns,
    ],
  });
}
