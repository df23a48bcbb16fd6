/** A first-come queue before fixed slots, computed without a clock, so that a trial takes no time. */

import { drawGamma, keyedRandom } from '../../src/core/random.js';
import { readSlo } from '../../src/options/parsers/results.js';
import { allowedShare } from '../../src/results/metrics/slo.js';
import { percentileOf, sumOf } from '../../src/results/stats/statistics.js';
import { findBoundary } from '../../src/study/capacity/boundary.js';
import { estimateRate } from '../../src/study/capacity/estimate.js';
import { neededSamples } from '../../src/study/capacity/find.js';
import { judgeTrial } from '../../src/study/capacity/judge.js';
import { nextStep } from '../../src/study/capacity/search.js';
import { record, runOf } from '../results/modelled-run.js';

const TOKEN_GAPS = 10;

/** Gamma values with a mean of 1 and this coefficient of variation. */
function draws(count, variation, seed, purpose) {
  const values = new Float64Array(count).fill(1);
  if (variation === 0) return values;
  const [random, shape] = [keyedRandom(seed, purpose), variation ** -2];
  return values.map(() => drawGamma(random, shape) / shape);
}

function trafficOf({ burstiness, spread = 0 }, count, seed) {
  return {
    gaps: draws(count, burstiness ? burstiness ** -0.5 : 0, seed, 'gaps'),
    lengths: draws(count, spread, seed, 'lengths'),
  };
}

/**
 * Visits each request's due, first-token and last-token time; the last two are infinite if it is
 * refused, as it is after a wait of `maxWaitS`. Each busy slot lengthens a reply by `slowdown`.
 */
function serve(server, { gaps, lengths }, rate, visit) {
  const { slots, serviceS, ttftS, slowdown = 0, maxWaitS = Infinity } = server;
  const scale = gaps.length / sumOf(gaps) / rate;
  const freeS = new Float64Array(slots);
  let dueS = 0;
  for (let index = 0; index < gaps.length; index++) {
    dueS += gaps[index] * scale;
    let [earliest, busy] = [0, 0];
    for (let slot = 0; slot < slots; slot++) {
      if (freeS[slot] < freeS[earliest]) earliest = slot;
      if (freeS[slot] > dueS) busy++;
    }

    const firstS = Math.max(dueS, freeS[earliest]) + ttftS;
    if (freeS[earliest] - dueS > maxWaitS) {
      visit(dueS, Infinity, Infinity);
      continue;
    }
    freeS[earliest] = firstS + (serviceS - ttftS) * lengths[index] * (1 + slowdown * busy);
    visit(dueS, firstS, freeS[earliest]);
  }
}

const LATENCY_S = {
  ttft_from_due: (dueS, firstS) => firstS - dueS,
  e2e_from_due: (dueS, _, endS) => endS - dueS,
  tpot: (_, firstS, endS) => (endS - firstS) / TOKEN_GAPS,
};

/** The highest rate that meets the SLO over one long run, found without the code under test. */
export function trueCapacity(server, text, requests) {
  const slo = readSlo('--slo', text);
  const traffic = trafficOf(server, requests, 0);
  const latencyS = LATENCY_S[slo.metric];
  const isMet = (rate) => {
    let [late, sumMs] = [0, 0];
    serve(server, traffic, rate, (dueS, firstS, endS) => {
      const ms = latencyS ? latencyS(dueS, firstS, endS) * 1000 : 0;
      sumMs += ms;
      if (endS === Infinity || ms > slo.limit) late++;
    });
    if (slo.statistic === 'mean') return sumMs / requests <= slo.limit;
    return late / requests <= allowedShare(slo);
  };

  let [low, high] = [0, server.slots / server.serviceS];
  while (high - low > high * 0.001) {
    const rate = (low + high) / 2;
    if (isMet(rate)) low = rate;
    else high = rate;
  }
  return low;
}

function statisticsOf(records, field) {
  const sorted = Float64Array.from(records, (one) => (one[field] - one.dueUs) / 1000).sort();
  return { min: sorted[0], p50: percentileOf(sorted, 50) };
}

export function judgeQueue(server, slos, rate, seconds, seed, trustworthy = true) {
  const records = [];
  const traffic = trafficOf(server, Math.max(5, Math.round(rate * seconds)), seed);
  serve(server, traffic, rate, (dueS, firstS, endS) => {
    const dueUs = Math.round(dueS * 1e6);
    const refusal = { outcome: 'failed', firstUs: null, lastUs: null, status: 429 };
    const reply = { firstUs: Math.round(firstS * 1e6) };
    const isRefused = endS === Infinity;
    records.push(record(dueUs, isRefused ? dueUs : endS * 1e6, 0, isRefused ? refusal : reply));
  });

  const served = records.filter(({ outcome }) => outcome === 'succeeded');
  const ttft = statisticsOf(served, 'firstUs');
  const latency_ms = { ttft, ttft_from_due: ttft, e2e: statisticsOf(served, 'endUs') };
  const { burstiness } = server;
  const plan = {
    slos: slos.map((slo) => readSlo('--slo', slo)),
    load: { kind: 'open', arrival: burstiness ? 'gamma' : 'constant', burstiness },
  };
  return judgeTrial({
    run: runOf(records, { plan }),
    summary: {
      latency_ms,
      verdict: { trustworthy, findings: server.findings ?? [] },
      stop_cause: null,
    },
    spanS: records.length / rate,
    earlyStop: null,
  });
}

/** What a search reports if it ends after these trials. */
export function answerAfter(points, slos) {
  const boundary = findBoundary(points, neededSamples(slos.map((slo) => readSlo('--slo', slo))));
  return { points, ...boundary, ...estimateRate(points, boundary) };
}

/** A whole search. Above `clientLimit` the client is what falls behind. */
export async function searchQueue(server, slos, seed, { clientLimit = Infinity, ...changes } = {}) {
  const search = {
    isConcurrency: false,
    start: Math.min(20, 2 / server.serviceS),
    minLoad: 0.03,
    maxLoad: 10_000,
    precision: 0.03,
    baseS: 10,
    idleS: server.serviceS,
    lastStage: 'settle',
    neededSamples: neededSamples(slos.map((slo) => readSlo('--slo', slo))),
    ...changes,
  };
  const points = [];
  for (let step = nextStep(search, points); step !== null; step = nextStep(search, points)) {
    const isValid = step.load <= clientLimit;
    const seen = isValid ? server : { ...server, slots: 1 };
    const trialSeed = seed * 1000 + points.length;
    points.push({
      ...step,
      ...(await judgeQueue(seen, slos, step.load, step.planned_s, trialSeed, isValid)),
    });
  }
  return answerAfter(points, slos);
}

const EVEN = { slots: 8, serviceS: 0.2, ttftS: 0.1 };
const VARIED = { slots: 8, serviceS: 0.5, ttftS: 0.05, spread: 0.7 };

/** `burstiness` is that of the arrivals, which are constant without it. `spread` is of lengths. */
export const QUEUES = [
  ['Poisson', 'ttft.p99=500ms', { ...EVEN, burstiness: 1 }],
  ['Poisson', 'ttft.p90=300ms', { ...EVEN, burstiness: 1 }],
  ['Poisson', 'ttft.p99=30s', { ...EVEN, slots: 4, burstiness: 1 }],
  ['Poisson, 2 s requests', 'ttft.p99=2s', { ...EVEN, serviceS: 2, burstiness: 1 }],
  ['Bursty', 'ttft.p99=1s', { ...EVEN, slots: 4, burstiness: 0.25 }],
  ['Poisson, varied lengths', 'ttft.mean=300ms', { ...VARIED, burstiness: 1 }],
  ['Poisson, varied lengths', 'e2e.p95=1.5s', { ...VARIED, burstiness: 1 }],
  ['Constant, varied lengths', 'ttft.p99=500ms', VARIED],
  ['Poisson, refusing', 'errors=1%', { ...VARIED, burstiness: 1, maxWaitS: 0.5 }],
  [
    'Poisson, batching',
    'tpot.p90=60ms',
    { slots: 32, serviceS: 0.45, ttftS: 0.05, slowdown: 0.04, burstiness: 1 },
  ],
];
