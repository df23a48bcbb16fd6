import { callout, note, section, table } from '../../report/html/blocks.js';
import { type ChartSeries, chart, chartGrid } from '../../report/html/chart.js';
import type { Content } from '../../report/html/markup.js';
import { runLink, withColumn } from '../page.js';
import type { CapacityResult } from './result.js';
import { capacityRows, describeCapacity } from './text.js';

const GREEN = 2;
const RED = 3;

function sloCharts(result: CapacityResult): Content[] {
  const { trials, search } = result;
  const [low, high] = result.interval_concurrency ?? result.interval_rps;
  return (trials[0]?.slo ?? []).map(({ metric, limit }, index) => {
    const dots = (met: boolean): ChartSeries => ({
      name: met ? 'pass' : 'miss',
      style: 'dots',
      colour: met ? GREEN : RED,
      points: trials
        .filter((trial) => trial.met === met)
        .map(({ load, slo }) => [load, slo[index]?.value ?? null]),
    });
    return chart({
      title: metric,
      note: 'The shaded range is the interval of the capacity. A trial whose figure is infinite has no dot.',
      x: { label: search === 'rate' ? 'requests/s' : search },
      y: metric === 'errors' ? { label: 'share' } : { label: 'ms', log: true },
      series: [dots(true), dots(false)],
      levels: [{ y: limit, label: 'SLO' }],
      shade: low !== null && high !== null ? [low, high] : undefined,
    });
  });
}

export function capacityPage(result: CapacityResult): Content {
  const [headline = '', ...details] = describeCapacity(result);
  const tone =
    result.capacity_rps === null ? 'bad' : result.limited_by === 'server' ? 'good' : 'warn';
  const links = result.trials.map(({ folder }) => runLink(folder));
  return [
    callout(tone, headline, details),
    chartGrid(sloCharts(result)),
    section(
      'Trials',
      table(withColumn(capacityRows(result), 'run', links), 4),
      note('A near pass or near miss is one that a repeat might reverse.'),
    ),
  ];
}
