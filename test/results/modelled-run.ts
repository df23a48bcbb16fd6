import { drawGamma, keyedRandom } from '../../src/core/random.js';
import { makePlan } from '../../src/options/make-plan.js';
import { analyze } from '../../src/results/analysis/analyze.js';
import { RunMetrics } from '../../src/results/metrics/run-metrics.js';
import { summarize } from '../../src/results/metrics/summarize.js';
import { withVerdict } from '../../src/results/metrics/verdict.js';
import { SparseHistogram } from '../../src/results/stats/histogram.js';

const NO_SERIES = new SparseHistogram().toData();

export const FAILED = { outcome: 'failed', failure: { kind: 'http-500', message: 'down' } };

export function record(dueUs, startUs, serviceUs, more = {}) {
  const endUs = Math.round(startUs + serviceUs);
  const usual = {
    conversation: 0,
    turn: 0,
    model: 'm',
    replica: 0,
    workload: null,
    stage: null,
    outcome: 'succeeded',
    failure: null,
    status: 200,
    finishReason: 'length',
    dueUs,
    clearedUs: dueUs,
    sentUs: dueUs,
    connectUs: 0,
    firstWaitUs: 0,
    firstUs: Math.round(startUs + serviceUs / 5),
    lastUs: endUs,
    endUs,
    events: 11,
    reads: 11,
    inputTokens: 100,
    outputTokens: 11,
    cachedTokens: null,
    inputSource: 'server',
    outputSource: 'server',
    promptTokens: 100,
    askedTokens: 11,
    bodyChecksum: 0,
    eventsUs: null,
    text: null,
  };
  return Object.assign(usual, more);
}

/** Records as an opened run folder would give them. */
export function runOf(records, { load = {}, plan = {}, journals = [] } = {}) {
  const block = { atUs: 0, records, gaps: [], loopDelay: NO_SERIES, connectionsOpened: 0 };
  return {
    plan: { load: { kind: 'open', stages: [], onOff: null, warmupMs: 0, ...load }, ...plan },
    journals,
    lastDueUs: records.reduce((last, { dueUs }) => Math.max(last, dueUs), 0),
    endUs: records.reduce((last, { endUs }) => Math.max(last, endUs), 0),
    blocks: () => [block],
  };
}

/** The plan and whole summary that a modelled run would have had with these options. */
export async function summarized(
  modelled,
  options = {},
  { stop = null, shard = { index: 0, count: 1 } } = {},
) {
  const load = modelled.plan.load.kind === 'open' ? { rate: 10 } : { maxConcurrency: 16 };
  const { plan } = await makePlan({ url: 'h', ...load, ...options });
  const run = { ...modelled, plan };
  const metrics = new RunMetrics(plan);
  for (const block of run.blocks()) metrics.addBlock(block);

  const { endUs: atUs, lastDueUs } = run;
  const last = {
    atUs,
    lastDueUs,
    started: metrics.all.recorded,
    unsent: 0,
    waiting: 0,
    end: { stop },
  };
  const summary = summarize(plan, [{ host: { workers: 1, shard }, last, metrics }]);
  return { run, plan, summary: withVerdict(await analyze(run, summary)) };
}

/**
 * A first-come queue before `slots` servers, computed without a clock. Arrivals are Poisson at
 * `rate`, or a closed loop of `clients`. Service times are gamma, with a spread of a quarter.
 * The first `outageShare` of the requests fail.
 */
export function queueRun({
  seed = 1,
  rate = 0,
  clients = 0,
  requests,
  slots,
  serviceMs,
  outageShare = 0,
}) {
  const random = keyedRandom(seed, 'queue');
  const freeUs = new Array(slots).fill(0);
  const readyUs = new Array(clients).fill(0);
  const earliest = (times) => times.indexOf(Math.min(...times));
  const records = [];
  let dueUs = 0;
  for (let index = 0; index < requests; index++) {
    const [slot, client] = [earliest(freeUs), earliest(readyUs)];
    dueUs = rate ? dueUs + Math.round((drawGamma(random, 1) * 1e6) / rate) : readyUs[client];
    const serviceUs = (drawGamma(random, 16) / 16) * serviceMs * 1000;
    records.push(
      record(
        dueUs,
        Math.max(dueUs, freeUs[slot]),
        serviceUs,
        index < requests * outageShare && FAILED,
      ),
    );
    freeUs[slot] = records[index].endUs;
    if (clients) readyUs[client] = records[index].endUs;
  }
  return runOf(records, { load: { kind: rate ? 'open' : 'closed' } });
}

/** Poisson arrivals at a server whose steps of one token slow down as its batch grows. */
export function batchingRun({ seed, rate, seconds }) {
  const random = keyedRandom(seed, 'batching');
  const records = [];
  for (let dueUs = 0; dueUs < seconds * 1e6; dueUs += (drawGamma(random, 1) * 1e6) / rate) {
    records.push(record(dueUs, dueUs, 0));
  }
  const admitted = [];
  for (let nowUs = 0, next = 0, ended = 0; ended < records.length; ) {
    const joining = [];
    while (records[next]?.dueUs <= nowUs && next - ended < 2048) joining.push(records[next++]);
    nowUs += 1750 + 4000 * Math.cbrt(next - ended) + 1030 * joining.length;
    for (const one of joining) one.firstUs = nowUs;
    admitted.push(joining);
    for (const one of admitted.at(-128) ?? []) {
      one.endUs = nowUs;
      ended++;
    }
  }
  return runOf(records);
}

/** 20 requests a second that each take 100 ms, with a TTFT of 20 ms. */
export function evenRun(count, change = () => ({})) {
  return runOf(
    Array.from({ length: count }, (_, index) => {
      const dueUs = index * 50_000;
      return record(dueUs, dueUs, 100_000, change(index, dueUs) || {});
    }),
  );
}
