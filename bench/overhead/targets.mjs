/** The project's promises. Each is a value that must be at most a limit, or is not measured. */
import { formatNumber, markdownTable } from '../support/markdown.mjs';
import { CLIENTS } from './clients/catalog.mjs';
import { LOADS } from './loads.mjs';

const PYTHON_PEERS = CLIENTS.filter((client) => client.python).map((client) => client.name);
const MEAN_ERROR_LIMIT_MS = { even: 0.5, stepped: 2 };
/** Between these, the verdict may go either way. */
const NEGLIGIBLE_MS = 2;
const MATERIAL_MS = 20;

/** Looks up figures, from loads at their full size only. What is missing is NaN, and spreads. */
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

function headlineTargets({ median, bestPython }, load) {
  function beside(label, figure, pythonLimit) {
    const ours = median(load, figure);
    const best = bestPython(load, figure);
    return [
      [`${load}: ${label} ÷ the best Python peer's (${best.name})`, ours / best.value, pythonLimit],
      [`${load}: ${label} ÷ vllm-bench's`, ours / median(load, figure, 'vllm-bench'), 1],
    ];
  }

  const overFloor = median(load, 'cpuPerEventUs') / median(load, 'cpuPerEventUs', 'floor');
  return [
    [`${load}: CPU per event ÷ the floor's`, overFloor, 1.6],
    ...beside('CPU per event', 'cpuPerEventUs', 1 / 3),
    ...beside('mean TTFT error', 'ttftErrorMeanMs', 1 / 20),
    ...beside('p99 TTFT error', 'ttftErrorP99Ms', 1 / 20),
    [`${load}: mean TTFT error, ms`, median(load, 'ttftErrorMeanMs'), MEAN_ERROR_LIMIT_MS[load]],
    [`${load}: peak memory, MB`, median(load, 'peakMemoryMb'), 200],
    [`${load}: time to the first request, s`, median(load, 'firstRequestSeconds'), 1],
  ];
}

/** The worst of a load's runs, for promises that must hold every time. */
function worst(runs, measure) {
  return runs.length === 0 ? Number.NaN : Math.max(...runs.map(measure));
}

function arrivalTargets({ median, runs }) {
  const rates = ['even', 'constant-200', 'short-3000', 'short-5000'].map((load) => [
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
    [
      "memory-10x: peak memory ÷ memory-1x's",
      ratio('peakMemoryMb', 'memory-10x', 'memory-1x'),
      1.2,
    ],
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
