/** A server with fixed slots and service time, computed without a clock, so that a trial takes no time. */

import { drawGamma, keyedRandom } from '../../src/core/random.js';
import { readSlo } from '../../src/options/parsers/results.js';
import { sumOf } from '../../src/results/stats/statistics.js';
import { findBoundary } from '../../src/study/capacity/boundary.js';
import { estimateRate } from '../../src/study/capacity/estimate.js';
import { neededSamples } from '../../src/study/capacity/find.js';
import { judgeTrial } from '../../src/study/capacity/judge.js';
import { nextStep } from '../../src/study/capacity/search.js';
import { runOf } from '../results/modelled-run.js';

function queueRecords({ slots, serviceS, ttftS, isRandom }, rate, count, seed) {
  const random = keyedRandom(seed, 'gaps');
  const gaps = Array.from({ length: count }, () => (isRandom ? drawGamma(random, 1) : 1));
  const scale = count / sumOf(gaps) / rate;
  const freeS = Array(slots).fill(0);
  let dueS = 0;
  return gaps.map((gap, index) => {
    dueS += gap * scale;
    const startS = Math.max(dueS, freeS[index % slots]);
    freeS[index % slots] = startS + serviceS;
    const [dueUs, firstUs, endUs] = [dueS, startS + ttftS, startS + serviceS].map((s) =>
      Math.round(s * 1e6),
    );
    const times = {
      dueUs,
      clearedUs: dueUs,
      sentUs: dueUs,
      connectUs: 0,
      firstUs,
      lastUs: endUs,
      endUs,
    };
    return { outcome: 'succeeded', events: 2, outputTokens: 2, askedTokens: 2, ...times };
  });
}

export function judgeQueue(server, slos, rate, seconds, seed, trustworthy = true) {
  const records = queueRecords(server, rate, Math.max(5, Math.round(rate * seconds)), seed);
  const fixed = (s) => ({ min: s * 1000, p50: s * 1000 });
  const latency_ms = {
    ttft: fixed(server.ttftS),
    ttft_from_due: fixed(server.ttftS),
    e2e: fixed(server.serviceS),
  };
  const plan = {
    slos: slos.map((slo) => readSlo('--slo', slo)),
    load: { kind: 'open', arrival: server.isRandom ? 'poisson' : 'constant', burstiness: 1 },
  };
  return judgeTrial({
    run: runOf(records, { plan }),
    summary: { latency_ms, verdict: { trustworthy }, stop_cause: null },
    spanS: records.length / rate,
    earlyStop: null,
  });
}

/** A whole search. Above `clientLimit` the client is what falls behind. */
export async function searchQueue(server, slos, seed, { clientLimit = Infinity, ...changes } = {}) {
  const search = {
    ...{
      isConcurrency: false,
      start: 2 / server.serviceS,
      minLoad: 0.3,
      maxLoad: 10_000,
      precision: 0.03,
    },
    ...{ baseS: 10, idleS: server.serviceS, lastStage: 'settle' },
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
  const boundary = findBoundary(points, search.neededSamples);
  return { points, ...boundary, ...estimateRate(points, boundary) };
}
