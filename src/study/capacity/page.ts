/** A capacity search's `report.html`. */
import type { SloResult } from '../../core/summary.js';
import { formatFigure } from '../../io/text.js';
import {
  callout,
  note,
  runLink,
  section,
  type Tone,
  table,
  withColumn,
} from '../../report/html/blocks.js';
import {
  type Chart,
  type ChartSeries,
  chart,
  chartGrid,
  GREEN,
  GREY,
  PURPLE,
  RED,
} from '../../report/html/chart.js';
import type { Content } from '../../report/html/markup.js';
import { describeLimit } from '../../report/slo-text.js';
import { isShareMetric } from '../../results/metrics/slo.js';
import { describeLoadLevel } from '../interactivity/points.js';
import type { StudyPage } from '../study.js';
import type { TrialPlans } from '../trial-plans.js';
import { capacityRows, describeCapacity } from './report.js';
import { type CapacityResult, pricedPlans, searchedAnswer } from './result.js';

type TrialResult = CapacityResult['trials'][number];

/** A dot is red only on the chart of a limit that it is past. */
const DOT_COLOURS = {
  passed: GREEN,
  'missed this SLO': RED,
  'met this SLO, but missed for another reason': GREY,
  'client-limited': PURPLE,
};

function dotKind({ met, client_limited }: TrialResult, own: SloResult): keyof typeof DOT_COLOURS {
  if (met) return 'passed';
  if (client_limited) return 'client-limited';
  return own.met ? 'met this SLO, but missed for another reason' : 'missed this SLO';
}

function answerMarks(result: CapacityResult): Pick<Chart, 'marks' | 'uncertain'> {
  const { load: capacity, interval } = searchedAnswer(result);
  if (capacity === null) return {};

  const isLowerBound = result.limited_by !== 'server';
  const load = isLowerBound ? (interval[0] ?? capacity) : capacity;
  const hedge = interval[0] === null ? 'perhaps ' : 'at least ';
  const amount = describeLoadLevel(
    result.search,
    Number.isInteger(load) ? load : formatFigure(load),
  );
  const label = `capacity: ${isLowerBound ? hedge : ''}${amount}`;
  return { marks: [{ x: load, label }], uncertain: interval };
}

export function sloCharts(result: CapacityResult): Content[] {
  const { trials, search } = result;
  return (trials[0]?.slo ?? []).map((slo, index) => {
    const scale = isShareMetric(slo.metric) ? 100 : 1;
    const dots = trials.map((trial) => {
      const own = trial.slo[index] as SloResult;
      return { load: trial.load, value: own.value, kind: dotKind(trial, own) };
    });
    const series = Object.entries(DOT_COLOURS).map(
      ([name, colour]): ChartSeries => ({
        name,
        colour,
        style: 'dots',
        points: dots
          .filter(({ kind }) => kind === name)
          .map(({ load, value }) => [load, value === null ? null : value * scale]),
      }),
    );
    const undrawn = [
      ...new Set(dots.filter(({ value }) => value === null).map(({ load }) => load)),
    ];
    return chart({
      title: `${describeLimit(slo)}${slo.metric === result.binding ? ' (the limiting SLO)' : ''}`,
      note:
        undrawn.length > 0 ? `Missed with no figure to draw, at ${undrawn.join(', ')}.` : undefined,
      isTall: true,
      x: { label: search === 'rate' ? 'requests/s' : search, min: 0 },
      y: scale === 1 ? { label: 'ms', log: true } : { label: '%' },
      series,
      levels: [{ y: slo.limit * scale, label: 'SLO' }],
      ...answerMarks(result),
    });
  });
}

function toneOf({ capacity_rps, limited_by, gate }: CapacityResult): Tone {
  if (capacity_rps === null) return 'bad';
  return limited_by === 'server' && gate.outcome === 'pass' ? 'good' : 'warn';
}

export function capacityPage(result: CapacityResult, plans: TrialPlans): StudyPage {
  const [headline = '', ...details] = describeCapacity(result);
  const links = result.trials.map(({ folder }) => runLink(folder));
  const legend =
    result.capacity_rps !== null &&
    'The vertical line is the capacity. The hatched range is its interval: a load there may or may not meet the SLOs, so plan for one to its left.';
  return {
    plans: pricedPlans(result, plans),
    answer: callout(toneOf(result), headline, details),
    details: result.trials.length > 0 && [
      section(
        'Each SLO against load',
        note(['Each dot is a trial. ', legend]),
        chartGrid(sloCharts(result)),
      ),
      section(
        'Trials',
        table(withColumn(capacityRows(result), 'run', links), 4),
        note('A narrow pass or miss is one that a repeat might reverse.'),
      ),
    ],
  };
}
