import { formatNumber, markdownTable } from '../support/markdown.mjs';
import { percentile } from '../support/statistics.mjs';
import { describeLoad, GROUP_NAMES } from './loads.mjs';
import { targetsTable } from './targets.mjs';

const HEADINGS = {
  cpuPerEventUs: 'CPU per event, µs',
  ttftErrorMeanMs: 'TTFT error mean, ms',
  ttftErrorP99Ms: 'TTFT error p99, ms',
  tpotErrorMeanMs: 'TPOT error mean, ms',
  itlP99ErrorMs: 'ITL p99 error, ms',
  arrivedRps: 'Arrived, /s',
  rateErrorPercent: 'Off schedule, %',
  gapVariation: 'Gap variation',
  variationErrorPercent: 'Variation off schedule, %',
  sampledPercent: 'Gaps timed, %',
  sendLagP99Ms: 'Send lag p99, ms',
  peakStreams: 'Peak streams',
  peakMemoryMb: 'Peak memory, MB',
  firstRequestSeconds: 'First request, s',
  boundMeanMs: 'Own bound mean, ms',
  boundP99Ms: 'Own bound p99, ms',
  withinBoundPercent: 'Within bound, %',
  stolenPercent: 'Stolen, %',
};

const ERRORS = ['ttftErrorMeanMs', 'ttftErrorP99Ms'];
const COMPARISON = [
  ...[
    'cpuPerEventUs',
    'overFloor',
    ...ERRORS,
    'tpotErrorMeanMs',
    'itlP99ErrorMs',
    'sampledPercent',
  ],
  ...['arrivedRps', 'sendLagP99Ms', 'peakStreams', 'peakMemoryMb', 'firstRequestSeconds'],
  'stolenPercent',
];
const COLUMNS = {
  startup: ['firstRequestSeconds', 'arrivedRps', 'peakMemoryMb'],
  arrivals: [
    'arrivedRps',
    'rateErrorPercent',
    'gapVariation',
    'variationErrorPercent',
    'peakStreams',
    'sendLagP99Ms',
  ],
  limits: [
    ...ERRORS,
    'tpotErrorMeanMs',
    'rateErrorPercent',
    'sendLagP99Ms',
    'sampledPercent',
    'verdict',
  ],
  memory: ['peakMemoryMb', 'arrivedRps'],
  audit: [...ERRORS, 'boundMeanMs', 'boundP99Ms', 'withinBoundPercent', 'sendLagP99Ms', 'verdict'],
  conversations: [...ERRORS, 'sendLagP99Ms', 'cpuPerEventUs', 'arrivedRps'],
};

const unique = (values) => [...new Set(values)];

function withSpread(cell, figure) {
  const values = cell.values(figure);
  const median = formatNumber(cell.median(figure));
  const [least, most] = [Math.min(...values), Math.max(...values)].map(formatNumber);
  return least === most ? median : `${median} (${least} to ${most})`;
}

function overFloor(cell, cells) {
  const sameLoad = (other) => describeLoad(other.load) === describeLoad(cell.load);
  const floor = cells.find((other) => other.client === 'floor' && sameLoad(other));
  const floorUs = floor?.median('cpuPerEventUs');
  return formatNumber((cell.median('cpuPerEventUs') ?? Number.NaN) / floorUs);
}

function verdict({ measured }) {
  return `${measured.filter((run) => run.clientLimited).length} of ${measured.length}`;
}

function columnOf(name) {
  if (name === 'overFloor') return { heading: '÷ floor', fill: overFloor };
  if (name === 'verdict') return { heading: 'Called client-limited', fill: verdict };
  return { heading: HEADINGS[name], fill: (cell) => withSpread(cell, name) };
}

function groupSection(group, cells) {
  const columns = (COLUMNS[group] ?? COMPARISON).map(columnOf);
  const label = ({ load }) => `- \`${load.name}\`: ${describeLoad(load)}`;
  const loads = unique(cells.map(label));
  const rows = loads
    .flatMap((load) => cells.filter((cell) => label(cell) === load && cell.measured.length > 0))
    .map((cell) => [
      cell.load.name,
      cell.client,
      cell.measured.length,
      ...columns.map(({ fill }) => fill(cell, cells)),
    ]);
  const headings = ['Load', 'Client', 'Runs', ...columns.map(({ heading }) => heading)];
  return [`### ${group}`, loads.join('\n'), markdownTable(headings, rows)];
}

function problemOf({ load, failure, figures }) {
  if (failure) return failure;
  if (figures.succeeded < load.requests)
    return `only ${figures.succeeded} of ${load.requests} requests succeeded`;
  if (figures.kernelStampedPercent < 100) return 'some arrivals had no kernel timestamp';
  return undefined;
}

/** The repeats of one client on one load. */
function makeCell(runs) {
  const measured = runs.filter((run) => run.figures).map((run) => run.figures);
  const values = (figure) => measured.map((figures) => figures[figure]).filter(Number.isFinite);
  return {
    load: runs[0].load,
    client: runs[0].client,
    runs,
    measured,
    values,
    median: (figure) => percentile(values(figure), 50),
  };
}

/** Runs of one name but of different sizes or settings are never pooled. */
function groupIntoCells(runs) {
  const groups = new Map();
  for (const run of runs) {
    const key = JSON.stringify([run.client, run.load]);
    groups.set(key, [...(groups.get(key) ?? []), run]);
  }
  return [...groups.values()].map(makeCell);
}

/** All the tables for a set of runs, as Markdown. */
export function renderTables(runs) {
  const cells = groupIntoCells(runs);
  const versions = unique(
    runs.filter((run) => run.version).map((run) => `${run.client} ${run.version}`),
  );
  const problems = runs
    .filter(problemOf)
    .map((run) => `- ${run.client}, \`${run.load.name}\`: ${problemOf(run)}`);
  const sections = GROUP_NAMES.flatMap((group) => {
    const members = cells.filter((cell) => cell.load.group === group);
    return members.length === 0 ? [] : groupSection(group, members);
  });

  return [
    `Machine: ${unique(runs.map((run) => run.machine)).join('; ')}.`,
    `Clients: ${versions.join(', ')}.`,
    'Each figure is the median of the runs, with their range. A dash means not measured.',
    ...sections,
    ...(problems.length > 0 ? ['### Runs with problems', unique(problems).join('\n')] : []),
    '### Targets',
    targetsTable(cells),
  ].join('\n\n');
}
