import type { Statistics } from '../../core/summary.js';
import {
  alignColumns,
  counted,
  formatFigure,
  formatMs,
  formatNumber,
  formatShare,
} from '../../io/text.js';
import type {
  Bottleneck,
  Calibration,
  CalibrationLimit,
  CalibrationTrial,
} from '../../results/store/calibration-file.js';

const IDLE_SHARE = 0.5;
const SEPARATE_HOST_FIX = 'Run `loadgen sim` on another host and give its --url.';

const CAUSES: Readonly<Record<Bottleneck, string>> = {
  client: 'the client fell behind',
  simulator: 'the simulator fell behind',
  'shared-cores': 'the shared cores were full',
  network: 'the network alone adds more',
};

const LIMIT_EXPLANATIONS: Readonly<Record<CalibrationLimit['limited_by'], string>> = {
  client: 'At the next higher load the client fell behind.',
  simulator: 'This is a lower bound: the simulator reached its limit before the client did.',
  'shared-cores': `This is a lower bound: client and simulator filled the cores that they share. ${SEPARATE_HOST_FIX}`,
  network: 'This is a lower bound: the network reached its limit before the client did.',
  search: 'This is a lower bound: the search ended before it reached a limit.',
};

function outcomeOf({ passed, limited_by }: CalibrationTrial): string {
  if (limited_by === null) return 'passed';
  return passed ? 'passed, with no CPU to spare' : `missed: ${CAUSES[limited_by]}`;
}

function meanAndTail(statistics: Statistics | null): string {
  return statistics ? `${formatFigure(statistics.mean)} / ${formatFigure(statistics.p99)}` : '-';
}

export function describeTrial(trial: CalibrationTrial): string {
  const error = trial.ttft_error_ms ?? trial.e2e_error_ms;
  const found = error === null ? 'no request to compare' : `mean error ${formatMs(error.mean)}`;
  return `${formatFigure(trial.events_per_s)} events/s, ${found}, ${outcomeOf(trial)}`;
}

const HEADINGS = [
  'Load',
  'Events/s',
  'Open',
  'TTFT error',
  'Own bound',
  'E2E error',
  'Send lag',
  'Gaps',
  'CPUs',
];

function table(trials: readonly CalibrationTrial[]): string[] {
  const rising = trials.toSorted((first, second) => first.scale - second.scale);
  const rows = rising.map((trial) => [
    `${formatFigure(trial.scale)}x`,
    formatFigure(trial.events_per_s),
    formatNumber(trial.peak_concurrency),
    meanAndTail(trial.ttft_error_ms),
    meanAndTail(trial.ttft_error_bound_ms),
    meanAndTail(trial.e2e_error_ms),
    meanAndTail(trial.send_lag_ms),
    formatShare(trial.itl_sampled_share ?? 1),
    `${formatFigure(trial.client_cpus)} + ${formatFigure(trial.simulator_cpus)}`,
  ]);
  const outcomes = ['', ...rising.map(outcomeOf)];
  return [
    ...alignColumns([HEADINGS, ...rows], 0).map((line, at) => `${line}  ${outcomes[at]}`.trimEnd()),
    'Times are mean / p99 in ms. Gaps is the share of streams whose gaps were timed. CPUs are client + simulator.',
  ];
}

function setupRows({ planned, host, simulator_url, workers, timestamps }: Calibration): string[][] {
  const load =
    `${formatFigure(planned.requests_per_s)} requests/s of ${formatNumber(planned.input_tokens)} + ` +
    `${formatNumber(planned.output_tokens)} tokens, ${formatMs(planned.itl_ms)} apart: ` +
    `${formatFigure(planned.events_per_s)} events/s, about ${formatNumber(planned.concurrency)} open`;
  const cpus = `${Number(host.cpus.toFixed(2))} CPU${host.cpus === 1 ? '' : 's'}`;
  const simulator =
    simulator_url === null
      ? `on this host, sharing its ${cpus} with the client`
      : `${simulator_url}, at its own pace; the round trip is part of the error`;
  const clock = timestamps === 'kernel' ? 'kernel' : 'user-space';
  const client = `${counted(workers, 'worker')} on ${host.hostname} (${cpus}, Node ${host.node})`;
  return [
    ['Planned', load],
    ['Client', `${client}, ${clock} timestamps`],
    ['Simulator', simulator],
  ];
}

function errorLine([first]: readonly CalibrationTrial[]): string[][] {
  const error = first?.ttft_error_ms ?? first?.e2e_error_ms;
  if (!first || !error) return [];
  const load = `${first.scale === 1 ? '' : `${formatFigure(first.scale)} times `}the planned load`;
  const name = first.ttft_error_ms ? 'TTFT' : 'latency';
  const bound = first.ttft_error_bound_ms;
  const tail = `p99 ${formatMs(error.p99)}, ${counted(error.count, 'request')}`;
  return [
    ['Error', `At ${load}, ${name} read ${formatMs(error.mean)} too long (${tail}).`],
    ...(bound ? [['', `The run's own bound on its share was ${formatMs(bound.mean)}.`]] : []),
  ];
}

/** A client that fails with CPU to spare was descheduled, or met too large a burst. */
function idleMissLine({ trials, workers }: Calibration): string[][] {
  const misses = trials.filter((trial) => trial.limited_by === 'client');
  if (!misses.some((trial) => trial.client_cpus / workers < IDLE_SHARE)) return [];
  return [['', 'The client missed while mostly idle: suspect other work on this host, or bursts.']];
}

function conclusion(result: Calibration): string[][] {
  const { limit, needs, max_error_ms } = result;
  const within = `the mean error within ${formatMs(max_error_ms)}`;
  if (limit === null || needs === null) {
    return [
      ['Limit', `No trial kept ${within}. Stop other work on this host, or raise --max-error.`],
    ];
  }
  const rate = `${formatFigure(limit.events_per_s_per_worker)} events/s per worker`;
  const size = `${counted(needs.workers, 'worker')} on ${counted(needs.hosts, 'host')} like this one`;
  const isCeiling = limit.is_lower_bound && needs.workers > 1;
  return [
    ['Limit', `${limit.is_lower_bound ? 'At least ' : ''}${rate} with ${within}.`],
    ['', LIMIT_EXPLANATIONS[limit.limited_by]],
    ...idleMissLine(result),
    ['Needs', `${isCeiling ? 'At most ' : ''}${size} (extrapolated).`],
  ];
}

export function renderCalibration(result: Calibration): string {
  return [
    ...(result.status === 'partial' ? ['PARTIAL: the search was cut short.', ''] : []),
    ...alignColumns(setupRows(result), 2),
    '',
    ...table(result.trials),
    '',
    ...alignColumns([...errorLine(result.trials), ...conclusion(result)], 2),
  ].join('\n');
}
