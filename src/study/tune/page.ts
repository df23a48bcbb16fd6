import { callout, note, section, table } from '../../report/html/blocks.js';
import { type ChartSeries, chart, chartGrid } from '../../report/html/chart.js';
import type { Content } from '../../report/html/markup.js';
import { link, runLink, withColumn } from '../page.js';
import type { Goal, Quantity } from './goal.js';
import type { RankedSetting, TuneResult } from './result.js';
import { describeEvaluation, describeTuning, labelOf, rankingRows, TUNE_LEGEND } from './text.js';

function frontChart({ ranking }: TuneResult, x: Quantity, y: Quantity): Content {
  const dots = (name: string, test: (one: RankedSetting) => boolean): ChartSeries => ({
    name,
    style: 'dots',
    points: ranking
      .filter(test)
      .map(({ figures }) => [figures[x.figure] ?? Number.NaN, figures[y.figure] ?? null]),
  });
  return chart({
    title: `${y.name} against ${x.name}`,
    x: { label: x.unit },
    y: { label: y.unit },
    series: [
      dots('meets the constraints', ({ feasible, pareto }) => feasible && !pareto),
      dots('baseline', ({ stage }) => stage === 'baseline'),
      dots('Pareto front', ({ pareto }) => pareto),
      dots('misses a constraint', ({ feasible, stage }) => !feasible && stage !== 'baseline'),
    ],
  });
}

export function tunePage(result: TuneResult, goal: Goal): Content {
  const [headline = '', ...details] = describeTuning(result);
  const [work, latency, cost] = goal.axes;
  const { winner, gain, trials, ranking } = result;
  const header = ['setting', 'stage', 'result'];
  const rows = trials.map((one) => [
    labelOf(one.settings),
    one.stage,
    describeEvaluation(one, goal.objective),
  ]);
  const links = trials.map(({ runs, log }) => [
    runs.map(runLink),
    log !== null && link(log, 'log'),
  ]);
  return [
    callout(winner === null ? 'bad' : gain?.confirmed ? 'good' : 'warn', headline, details),
    note(winner?.files.map((file) => link(file, file))),
    chartGrid([frontChart(result, work, latency), frontChart(result, work, cost)]),
    section('Ranking', table(rankingRows(ranking, goal), 2), note(TUNE_LEGEND)),
    section('Trials', table(withColumn([header, ...rows], 'runs', links), 4)),
  ];
}
