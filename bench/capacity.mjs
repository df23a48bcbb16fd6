/**
 * The accuracy and the cost of `loadgen capacity` on simulators whose true capacity is known.
 * Usage: npm run bench:capacity [-- --seeds 5 --parallel 5 --only poisson]
 */
import { parseArgs } from 'node:util';
import { drawGamma, keyedRandom } from '../dist/src/core/random.js';
import { startSimulator } from '../dist/src/sim/launch.js';
import { formatNumber, markdownTable } from './support/markdown.mjs';
import { mean } from './support/statistics.mjs';
import { mapConcurrently, studyResult } from './support/study.mjs';

const PRECISION = 0.03;
const MODEL_REQUESTS = 4_000_000;

/** Two tokens a request keep the client's work small. */
const SERVERS = [
  {
    name: 'constant, tight',
    slots: 4,
    ttftMs: 100,
    itlMs: 100,
    arrival: 'constant',
    percent: 99,
    limitMs: 500,
  },
  {
    name: 'constant, loose',
    slots: 12,
    ttftMs: 200,
    itlMs: 250,
    arrival: 'constant',
    percent: 99,
    limitMs: 30_000,
  },
  {
    name: 'poisson, p99',
    slots: 8,
    ttftMs: 100,
    itlMs: 100,
    arrival: 'poisson',
    percent: 99,
    limitMs: 500,
  },
  {
    name: 'poisson, p90',
    slots: 8,
    ttftMs: 100,
    itlMs: 200,
    arrival: 'poisson',
    percent: 90,
    limitMs: 600,
  },
];

/** The share of Poisson arrivals that are over the limit, in a model of the queue. */
function lateShare({ slots, ttftMs, itlMs, limitMs }, rate) {
  const random = keyedRandom(1, 'truth');
  const freeMs = new Float64Array(slots);
  let dueMs = 0;
  let late = 0;
  for (let request = 0; request < MODEL_REQUESTS; request++) {
    dueMs += (drawGamma(random, 1) * 1000) / rate;
    const startMs = Math.max(dueMs, freeMs[request % slots]);
    freeMs[request % slots] = startMs + ttftMs + itlMs;
    if (startMs + ttftMs - dueMs > limitMs) late++;
  }
  return late / MODEL_REQUESTS;
}

function trueCapacity(server) {
  let high = (server.slots * 1000) / (server.ttftMs + server.itlMs);
  let low = server.arrival === 'constant' ? high : 0;
  while (high - low > high * 0.001) {
    const rate = (low + high) / 2;
    if (lateShare(server, rate) > 1 - server.percent / 100) high = rate;
    else low = rate;
  }
  return low;
}

async function search({ server, truth, seed }) {
  const { slots, ttftMs, itlMs, arrival, percent, limitMs } = server;
  const simulator = await startSimulator([
    `--slots=${slots}`,
    `--ttft=${ttftMs}ms`,
    `--itl=${itlMs}ms`,
  ]);
  const result = await studyResult([
    ...['capacity', '--url', simulator.url, '--slo', `ttft.p${percent}=${limitMs}ms`],
    ...['--arrival', arrival, '--seed', seed, '--workers', 1],
    ...['--input-tokens', 8, '--output-tokens', 2],
  ]).finally(() => simulator.stop());

  const [low, high] = result.interval_rps;
  const lengths = result.trials.map((trial) => trial.load_s);
  const gridSteps = Math.ceil(1 / PRECISION) + 1;
  const outcome = {
    server,
    error: result.capacity_rps / truth - 1,
    isCovered: low !== null && high !== null && low <= truth && truth <= high,
    width: low === null || high === null ? Number.NaN : high / low - 1,
    isDistorted: result.trials.some((trial) => trial.client_limited && !trial.met),
    trials: lengths.length,
    loadS: result.load_s,
    gridS: gridSteps * Math.max(...lengths),
  };
  console.error(
    `${server.name}, seed ${seed}: ${result.capacity_rps} [${low}, ${high}], truth ${formatNumber(truth)}, ${result.load_s} s`,
  );
  return outcome;
}

const text = (fallback) => ({ type: 'string', default: fallback });
const { values } = parseArgs({
  options: { seeds: text('5'), parallel: text('5'), only: text('') },
});
const chosen = SERVERS.filter(({ name }) => name.includes(values.only)).map((server) => ({
  server,
  truth: trueCapacity(server),
}));
const jobs = chosen.flatMap((one) =>
  Array.from({ length: Number(values.seeds) }, (_, index) => ({ ...one, seed: index + 1 })),
);
const outcomes = await mapConcurrently(jobs, Number(values.parallel), search);

const percent = (share) => `${formatNumber(share * 100)}%`;
const rows = chosen.map(({ server, truth }) => {
  const own = outcomes.filter((outcome) => outcome.server === server);
  const count = (test) => `${own.filter(test).length} of ${own.length}`;
  const average = (name) => mean(own.map((outcome) => outcome[name]));
  return [
    server.name,
    formatNumber(truth),
    percent(Math.max(...own.map(({ error }) => Math.abs(error)))),
    count(({ error }) => Math.abs(error) <= 0.05),
    count(({ isCovered }) => isCovered),
    percent(average('width')),
    formatNumber(average('trials')),
    formatNumber(average('loadS')),
    percent(Math.max(...own.map(({ loadS, gridS }) => loadS / gridS))),
  ];
});
const headings = [
  'Arrivals, SLO',
  'Truth (requests/s)',
  'Worst error',
  'Within 5%',
  'Interval holds truth',
  'Mean width',
  'Trials',
  'Load (s)',
  "Worst share of the grid's load",
];
console.log(markdownTable(headings, rows));
const distorted = outcomes.filter(({ isDistorted }) => isDistorted).length;
if (distorted > 0)
  console.log(
    `\nThe client distorted a miss in ${distorted} searches. Run this on a quieter machine.`,
  );
console.log(
  `\nThe grid is computed, not run: steps of ${percent(PRECISION)} of the truth from 0 to its first miss, each as long as the search's longest trial.`,
);
