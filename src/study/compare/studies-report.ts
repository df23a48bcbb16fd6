/** A comparison of studies as text, Markdown or a page. */
import { groupBy } from '../../core/json.js';
import { alignColumns, formatFigure, printable } from '../../io/text.js';
import { escaped, findingList, markdownList, markdownTable } from '../../report/ci/markdown.js';
import { callout, note, section, table } from '../../report/html/blocks.js';
import { renderPage } from '../../report/html/page.js';
import { setupTable } from '../../report/setup.js';
import { figure } from '../../report/tables.js';
import { joinSections, wrapped } from '../../report/text.js';
import { describeInterval, describeLoad } from '../capacity/report.js';
import type { CapacityInterval } from '../capacity/result.js';
import { isUsable, throughputFigure } from '../interactivity/points.js';
import {
  describeCost,
  interactivityColumns,
  interactivitySection,
  PARETO_LEGEND,
  THROUGHPUT_UNITS,
} from '../interactivity/report.js';
import type { ComparedCapacity, StudyComparison } from './studies.js';

type Point = StudyComparison['operating_points'][number];

/** Round speeds, in tokens/s per user, that a product might promise. */
const SPEEDS = [1, 10, 100, 1000].flatMap((scale) => [1, 2, 3, 5, 7.5].map((step) => step * scale));

const LEGEND =
  '"Per user" and "per GPU" are output tokens/s, and cost/M is the cost of a million of them. ' +
  `TTFT is in ms, from the due time. ${PARETO_LEGEND} Small differences between points may be noise.`;

const ITEMS_LEGEND =
  'Items are embedded inputs or ranked documents. e2e is in ms, from the due time. ' +
  'Small differences between points may be noise.';

interface StudyTable {
  readonly title: string;
  /** The header first. */
  readonly rows: readonly (readonly string[])[];
  readonly leftColumns: number;
}

const curveName = ({ side, curve }: Point): string => (curve === '' ? side : `${side}, ${curve}`);

/** Embeddings and rerank have no output tokens, and so no speed per user and no chart. */
function countsItems({ operating_points: points }: StudyComparison): boolean {
  const hasItems = points.some((point) => point.items_per_s !== undefined);
  return hasItems && points.every((point) => !point.output_tokens_per_s);
}

function legendOf(comparison: StudyComparison): string {
  return countsItems(comparison) ? ITEMS_LEGEND : LEGEND;
}

/** A unit in which capacities are compared. */
interface CapacityUnit {
  readonly name: string;
  readonly show: (load: number) => string;
  load(capacity: ComparedCapacity): number | null;
  interval(capacity: ComparedCapacity): CapacityInterval;
  perGpu(capacity: ComparedCapacity): number | null;
}

const RATE_UNIT: CapacityUnit = {
  name: 'requests/s',
  show: formatFigure,
  load: (capacity) => capacity.capacity_rps,
  interval: (capacity) => capacity.interval_rps,
  perGpu: (capacity) => capacity.capacity_rps_per_gpu,
};

const SESSIONS_UNIT: CapacityUnit = {
  name: 'sessions',
  show: String,
  load: (capacity) => capacity.capacity_sessions,
  interval: (capacity) => capacity.interval_sessions ?? [null, null],
  perGpu: (capacity) => capacity.capacity_sessions_per_gpu,
};

/** Every search has a rate, so that is the unit unless all of them searched sessions. */
function unitOf(sides: StudyComparison['sides']): CapacityUnit {
  const hasSessions = sides.every(
    ({ capacity }) => capacity === null || capacity.interval_sessions,
  );
  return hasSessions ? SESSIONS_UNIT : RATE_UNIT;
}

function describeIn(unit: CapacityUnit, capacity: ComparedCapacity): string {
  const load = unit.load(capacity);
  if (load === null) return 'no load passed';
  return describeLoad(load, unit.interval(capacity), capacity.limited_by !== 'server', unit.show);
}

function capacityTable(comparison: StudyComparison): StudyTable {
  const hasItems = countsItems(comparison);
  const unit = unitOf(comparison.sides);
  const rows = comparison.sides.flatMap(({ label, capacity }) => {
    if (capacity === null) return [];
    const row = [
      label,
      capacity.slos.join('; '),
      describeIn(unit, capacity),
      describeInterval(unit.interval(capacity), unit.show),
      figure(unit.perGpu(capacity)),
      hasItems
        ? figure(capacity.items_per_s ?? null)
        : describeCost(capacity.cost_per_million_output_tokens),
    ];
    return [row];
  });
  const header = [
    'configuration',
    'SLOs',
    unit.name,
    'interval',
    `${unit.name}/GPU`,
    hasItems ? 'items/s' : 'cost/M',
  ];
  return { title: 'Capacity', rows: [header, ...rows], leftColumns: 2 };
}

/** For each speed, each curve's measured point with the most throughput. Nothing is interpolated. */
function speedTable({ operating_points: points }: StudyComparison): StudyTable {
  const axis = throughputFigure(points);
  const curves = groupBy(points, curveName);
  const bestAt = (speed: number, members: readonly Point[]): string => {
    const [best] = members
      .filter((point) => isUsable(point) && (point.output_tokens_per_s_per_user ?? 0) >= speed)
      .sort((one, other) => (other[axis] ?? 0) - (one[axis] ?? 0));
    if (best === undefined) return 'not reached';
    const cost = best.cost_per_million_output_tokens;
    return `${figure(best[axis])} at ${best.load}${cost ? `, cost/M ${describeCost(cost)}` : ''}`;
  };

  const cells = SPEEDS.map((speed) => [...curves.values()].map((curve) => bestAt(speed, curve)));
  // Of the speeds that give one answer, the highest says the most.
  const rows = cells.flatMap((row, at) => {
    const isNew = `${row}` !== `${cells[at + 1]}` && row.some((cell) => cell !== 'not reached');
    return isNew ? [[`${SPEEDS[at]} or more`, ...row]] : [];
  });
  return {
    title: `The most ${THROUGHPUT_UNITS[axis]} measured at each speed`,
    rows: [['tokens/s per user', ...curves.keys()], ...rows],
    leftColumns: curves.size + 1,
  };
}

function pointTable({ operating_points: points }: StudyComparison): StudyTable {
  const [headings = [], ...cells] = interactivityColumns(points);
  const rows = points.map((point, at) => [
    curveName(point),
    point.load,
    point.ruled_out ?? (point.pareto ? 'Pareto' : ''),
    figure(point.output_tokens_per_s),
    ...(cells[at] ?? []),
    figure(point.ttft_from_due_p99_ms),
  ]);
  const header = ['configuration', 'load', '', 'tokens/s', ...headings, 'ttft p99'];
  return { title: 'Points', rows: [header, ...rows], leftColumns: 3 };
}

function itemTable({ operating_points: points }: StudyComparison): StudyTable {
  const rows = points.map((point) => [
    curveName(point),
    point.load,
    point.ruled_out ?? '',
    figure(point.items_per_s ?? null),
    figure(point.e2e_from_due_p99_ms ?? null),
  ]);
  const header = ['configuration', 'load', '', 'items/s', 'e2e p99'];
  return { title: 'Points', rows: [header, ...rows], leftColumns: 3 };
}

function tablesOf(comparison: StudyComparison): StudyTable[] {
  const ofPoints = countsItems(comparison) ? [itemTable] : [speedTable, pointTable];
  return [capacityTable, ...ofPoints]
    .map((build) => build(comparison))
    .filter(({ rows }) => rows.length > 1)
    .map((one) => ({ ...one, rows: one.rows.map((row) => row.map((cell) => printable(cell))) }));
}

/** One capacity is called higher only if the two intervals do not overlap. */
function capacityConclusions({ sides }: StudyComparison): string[] {
  const unit = unitOf(sides);
  const searches = sides.flatMap(({ label, capacity }) => (capacity ? { label, ...capacity } : []));
  const [base, ...others] = searches.filter(({ capacity_rps }) => capacity_rps !== null);
  const isAbove = (one: ComparedCapacity, other: ComparedCapacity): boolean =>
    (unit.interval(one)[0] ?? 0) > (unit.interval(other)[1] ?? Number.POSITIVE_INFINITY);

  const failures = searches
    .filter(({ capacity_rps }) => capacity_rps === null)
    .map(({ label }) => `${label} met its SLOs at no load that was tried.`);
  if (base === undefined) return failures;
  const comparisons = others.map((side) => {
    const figures = `${describeIn(unit, side)} against ${describeIn(unit, base)} ${unit.name}`;
    if (!isAbove(side, base) && !isAbove(base, side)) {
      return `The capacities of ${side.label} and ${base.label} cannot be told apart: ${figures}, and the intervals overlap.`;
    }
    const direction = isAbove(side, base) ? 'more' : 'less';
    return `${side.label} has ${direction} total capacity than ${base.label}: ${figures}.`;
  });
  return [...failures, ...comparisons];
}

function frontConclusions({ sides, operating_points: points }: StudyComparison): string[] {
  if (points.every((point) => point.output_tokens_per_s_per_user === null)) return [];
  const workloadsOf = (label: string): string[] =>
    points.filter(({ side }) => side === label).map(({ workload }) => workload);

  const frontSize = (label: string): number =>
    points.filter(({ side, pareto }) => pareto && side === label).length;
  const leadersFirst = sides.toSorted(
    (one, other) => frontSize(other.label) - frontSize(one.label),
  );

  return leadersFirst.map(({ label }) => {
    const own = points.filter(({ side }) => side === label);
    if (!own.some(isUsable)) return `${label} has no usable point.`;
    const others = new Set(
      sides.flatMap((one) => (one.label === label ? [] : workloadsOf(one.label))),
    );
    if (!own.some(({ workload }) => others.has(workload))) {
      return `${label} shares no workload with another side, so it is not ranked.`;
    }

    const speeds = own.flatMap(
      (point) => (point.pareto && point.output_tokens_per_s_per_user) || [],
    );
    if (speeds.length === 0)
      return `${label} is beaten on both ${THROUGHPUT_UNITS[throughputFigure(points)]} and speed per user at every usable point.`;
    const ends = new Set([Math.min(...speeds), Math.max(...speeds)].map(formatFigure));
    return `${label} is unbeaten (on the Pareto front) at ${[...ends].join(' to ')} tokens/s per user.`;
  });
}

function itemConclusions(comparison: StudyComparison): string[] {
  if (!countsItems(comparison)) return [];
  return comparison.sides.map(({ label }) => {
    const [best] = comparison.operating_points
      .filter((point) => point.side === label && point.items_per_s && point.ruled_out === null)
      .sort((one, other) => (other.items_per_s ?? 0) - (one.items_per_s ?? 0));
    if (best === undefined) return `${label} has no usable point.`;
    return `The best usable point of ${curveName(best)} is ${figure(best.items_per_s ?? null)} items/s, at ${best.load}.`;
  });
}

/** The front ignores prices, so a side that it leaves out can still be the cheapest. */
function costConclusions({ operating_points: points }: StudyComparison): string[] {
  const usable = points.filter(isUsable);
  const costOf = (point: Point): number => point.cost_per_million_output_tokens ?? Number.NaN;
  const isComparable = (point: Point): boolean =>
    costOf(point) > 0 && point.workload === usable[0]?.workload;
  const [best] = usable.toSorted((one, other) => costOf(one) - costOf(other));
  if (best === undefined || !usable.every(isComparable)) return [];
  return [
    `The cheapest usable point is ${curveName(best)} at ${best.load}: ${describeCost(costOf(best))} per million output tokens.`,
  ];
}

export function studyConclusions(comparison: StudyComparison): string[] {
  return [
    ...capacityConclusions(comparison),
    ...frontConclusions(comparison),
    ...itemConclusions(comparison),
    ...costConclusions(comparison),
  ];
}

function setupLines({ sides }: StudyComparison): string[] {
  return sides.map(({ label, study, name, setup }) => {
    const facts = setup.map(([, text]) => text).join('; ');
    return `${label}: ${study} in ${printable(name)}; ${facts}`;
  });
}

export function studiesText(comparison: StudyComparison): string {
  const warnings = comparison.warnings.map(({ code, message }) => `${message} [${code}]`);
  return joinSections([
    comparison.simulated ? ['SIMULATED'] : [],
    setupLines(comparison).flatMap((line) => wrapped('- ', line)),
    ...tablesOf(comparison).map((one) => [one.title, ...alignColumns(one.rows, one.leftColumns)]),
    wrapped(
      '',
      countsItems(comparison) ? ITEMS_LEGEND : `${LEGEND} --format html draws the chart.`,
    ),
    warnings.flatMap((warning) => wrapped('warning: ', printable(warning, 1000))),
    studyConclusions(comparison).flatMap((line) => wrapped('', line)),
  ]);
}

export function studiesMarkdown(comparison: StudyComparison): string {
  const blocks = [
    `## ${comparison.simulated ? 'SIMULATED comparison' : 'Comparison'}`,
    markdownList(setupLines(comparison)),
    ...studyConclusions(comparison).map((line) => `**${escaped(line)}**`),
    ...tablesOf(comparison).map(
      ({ title, rows, leftColumns }) => `### ${title}\n\n${markdownTable(rows, leftColumns)}`,
    ),
    escaped(legendOf(comparison)),
    findingList(comparison.warnings),
  ];
  return blocks.filter(Boolean).join('\n\n');
}

export function studiesPage(comparison: StudyComparison): Promise<string> {
  const { sides, warnings, simulated, operating_points: points } = comparison;
  const [headline = 'There is no figure to rank by.', ...details] = studyConclusions(comparison);
  const caveats = warnings.map(({ message }) => message);
  return renderPage({
    title: sides.map(({ label }) => label).join(' against '),
    simulated,
    body: [
      callout('neutral', headline, details),
      caveats.length > 0 && callout('warn', 'Caveats', caveats),
      setupTable(sides),
      interactivitySection(points.map((point) => ({ ...point, curve: curveName(point) }))),
      tablesOf(comparison).map(({ title, rows, leftColumns }) =>
        section(title, table(rows, leftColumns)),
      ),
      note(legendOf(comparison)),
    ],
  });
}
