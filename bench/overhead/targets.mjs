/** The performance targets. Each is a value that must be at most a limit, or is not measured. */
import { formatNumber, markdownTable } from '../support/markdown.mjs';
import { CLIENTS } from './clients/catalog.mjs';
import { LOADS } from './loads.mjs';

const PYTHON_PEERS = CLIENTS.filter((client) => client.python).map((client) => client.name);
const STREAM_LOADS = ['even', 'stepped', 'fast-even', 'fast-stepped'];
/** Between these, the verdict may go either way. */
const NEGLIGIBLE_MS = 2;
const MATERIAL_MS = 20;

/** Looks up figures, from loads at their full size only. A missing one is NaN, which propagates. */
function reader(cells) {
  const isFull = ({ load }) =>
    load.requests === LOADS.find(({ name }) => name === load.name)?.requests;
  const find = (load, client = 'loadgen') =>
    cells.findLast((cell) => cell.load.name === load && cell.client === client && isFull(cell));
  const median = (load, figure, client) => find(load, client)?.median(figure) ?? Number.NaN;

  function bestPython(load, figure) {
    const [best] = PYTHON_PEERS.map((name) => ({ name, value: median(load, figure, name) }))
      .filter(({ value }) => Number.isFinite(value))
      .sort((left, right) => left.value - right.value);
    return best ?? { name: 'none ran', value: Number.NaN };
  }
  return { median, bestPython, runs: (load) => find(load)?.measured ?? [] };
}

function streamTargets({ median }, load) {
  const ratio = (figure) => median(load, figure) / median(load, figure, 'vllm-bench');
  const errorMs = median(load, 'ttftErrorMeanMs');
  return [
    [
      `${load}: mean TTFT error above the floor's, ms`,
      errorMs - median(load, 'ttftErrorMeanMs', 'floor'),
      0.5,
    ],
    [`${load}: mean TTFT error ÷ vllm-bench's`, ratio('ttftErrorMeanMs'), 0.2],
    [`${load}: p99 TTFT error ÷ vllm-bench's`, ratio('ttftErrorP99Ms'), 0.25],
    [
      `${load}: CPU per event ÷ vllm-bench's`,
      ratio('cpuPerEventUs'),
      load.startsWith('fast') ? 1 : 1.25,
    ],
    ...['tls', 'grpc'].map((way) => [
      `${way}-${load}: mean TTFT error above plain HTTP's, ms`,
      median(`${way}-${load}`, 'ttftErrorMeanMs') - errorMs,
      1,
    ]),
  ];
}

function headlineTargets({ median }, load) {
  return [
    [`${load}: p99 send lag, ms`, median(load, 'sendLagP99Ms'), 5],
    [
      `${load}: gap variation off the schedule's, %`,
      Math.abs(median(load, 'variationErrorPercent')),
      5,
    ],
    [`${load}: peak memory, MB`, median(load, 'peakMemoryMb'), 200],
  ];
}

/** The worst of a load's runs, for targets that must hold every time. */
function worst(runs, measure) {
  return runs.length === 0 ? Number.NaN : Math.max(...runs.map(measure));
}

function arrivalTargets({ median, runs }) {
  const rates = ['even', 'constant-200', 'short-5000'].map((load) => [
    `${load}: arrived rate off the schedule's, %`,
    Math.abs(median(load, 'rateErrorPercent')),
    1,
  ]);
  // Gamma gaps of shape k vary by 1/√k. The limit leaves room for the noise of a thousand draws.
  const gaps = [0.25, 1, 4].map((shape) => [
    `burstiness-${shape}: gap variation off ${1 / Math.sqrt(shape)}, %`,
    Math.abs(median(`burstiness-${shape}`, 'gapVariation') * Math.sqrt(shape) - 1) * 100,
    15,
  ]);
  const offCap = worst(runs('cap-1600'), (run) => Math.abs(run.peakStreams - 1600));
  return [...rates, ...gaps, ['cap-1600: peak of open streams off 1,600, worst run', offCap, 0]];
}

function scaleTargets({ median, bestPython }) {
  const ratio = (figure, load, other) => median(load, figure) / median(other, figure);
  const quickest = bestPython('tokenizer', 'firstRequestSeconds');
  const addedMs =
    median('multi-turn', 'ttftErrorMeanMs') - median('single-turn', 'ttftErrorMeanMs');
  return [
    ...['streams-16k', 'streams-16k-long'].map((load) => [
      `${load}: CPU per event ÷ the headline's`,
      ratio('cpuPerEventUs', load, 'even'),
      1.5,
    ]),
    [
      `tokenizer: time to the first request ÷ the best Python peer's (${quickest.name})`,
      median('tokenizer', 'firstRequestSeconds') / quickest.value,
      1,
    ],
    ["memory-10x: peak memory ÷ the headline's", ratio('peakMemoryMb', 'memory-10x', 'even'), 1.2],
    ["multi-turn: mean TTFT error above single-turn's, ms", addedMs, 0.1],
  ];
}

function auditTargets({ runs }) {
  const audits = LOADS.filter(({ group }) => group === 'audit').flatMap(({ name }) => runs(name));
  const harmMs = (run) => Math.max(run.ttftErrorP99Ms, run.sendLagP99Ms);
  const harmed = audits.filter((run) => harmMs(run) >= MATERIAL_MS);
  const unharmed = audits.filter((run) => harmMs(run) < NEGLIGIBLE_MS);
  const count = (among, test) => (among.length === 0 ? Number.NaN : among.filter(test).length);
  return [
    [
      'audit: requests outside their own bound, worst run, %',
      worst(audits, (run) => 100 - run.withinBoundPercent),
      1,
    ],
    [
      `audit: runs not called client-limited, of ${harmed.length} with p99 error or lag from ${MATERIAL_MS} ms`,
      count(harmed, (run) => !run.clientLimited),
      0,
    ],
    [
      `audit: runs called client-limited, of ${unharmed.length} with both under ${NEGLIGIBLE_MS} ms`,
      count(unharmed, (run) => run.clientLimited),
      0,
    ],
  ];
}

export function targetsTable(cells) {
  const figures = reader(cells);
  const targets = [
    ...STREAM_LOADS.flatMap((load) => streamTargets(figures, load)),
    ...headlineTargets(figures, 'even'),
    ...headlineTargets(figures, 'stepped'),
    ...arrivalTargets(figures),
    ...scaleTargets(figures),
    ...auditTargets(figures),
  ];
  const rows = targets
    .filter(([, value]) => Number.isFinite(value))
    .map(([label, value, limit]) => [
      label,
      formatNumber(value),
      formatNumber(limit),
      value <= limit ? 'met' : '**missed**',
    ]);

  const unmeasured = targets.length - rows.length;
  const note = `${unmeasured} of ${targets.length} targets are not measured: each needs its loads at full size, and its peers.`;
  const table = markdownTable(['Target', 'Measured', 'At most', 'Result'], rows);
  return [rows.length > 0 && table, unmeasured > 0 && note].filter(Boolean).join('\n\n');
}
