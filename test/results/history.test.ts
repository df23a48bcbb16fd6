import { expect, test } from 'vitest';
import { keyedRandom } from '../../src/core/random.js';
import { stageAt } from '../../src/core/rate-curve.js';
import { makePlan } from '../../src/options/make-plan.js';
import { describeBreaches } from '../../src/report/recovery.js';
import { withHistory } from '../../src/results/analysis/history.js';
import { RunMetrics } from '../../src/results/metrics/run-metrics.js';
import { summarize } from '../../src/results/metrics/summarize.js';

const STAGES = ['20s:10,name=low', '20s:10,name=high', '20s:10,name=after'];

/** A minute of ten requests a second. `ttftMs(atS)` is null for a failure. */
async function analysed(options, ttftMs, { workload = null, last = {} } = {}) {
  const { plan } = await makePlan({ url: 'h', ...options });
  const records = Array.from({ length: 600 }, (_, conversation) => {
    const [dueUs, ms] = [conversation * 100_000, ttftMs(conversation / 10)];
    const endUs = dueUs + (ms ?? 1) * 1000;
    return {
      ...{ conversation, turn: 0, model: 'm', replica: 0, workload, failure: null, events: 1 },
      ...{ dueUs, clearedUs: dueUs, sentUs: dueUs, connectUs: 0, firstWaitUs: 0 },
      ...{ firstUs: endUs, lastUs: endUs, endUs, askedTokens: 1, bodyChecksum: 0 },
      outcome: ms === null ? 'failed' : 'succeeded',
      stage: stageAt(plan.load.stages, dueUs)?.name ?? null,
    };
  });
  const metrics = new RunMetrics(plan);
  for (const record of records) metrics.addRecord(record);
  const host = { shard: { index: 0, count: 1 }, workers: 1 };
  const summary = summarize(plan, [{ host, metrics, last: { end: { stop: null }, ...last } }]);
  const blocks = () => [{ records, gaps: [] }];
  return withHistory({ plan, journals: [], lastDueUs: 59_900_000, endUs: 60e6, blocks }, summary);
}

const slowIn =
  (...periods) =>
  (atS) =>
    periods.some(([from, to]) => atS >= from && atS <= to) ? 900 : 50;
const periodsOf = ({ breaches }) => breaches.map((one) => [one.from_s, one.to_s, one.recovered]);

test('a breach has its start, its end and its place in a stage, and each stage is judged', async () => {
  const options = { stage: STAGES, slo: ['ttft.p99=100ms', 'ttft.p50=100ms'] };
  const { slo, by_stage } = await analysed(options, slowIn([22, 33.9]));

  expect(describeBreaches(slo[0])).toEqual([
    'Broken for 11.9 s, from 22.0 s to 33.9 s; it recovered 13.9 s into stage "high".',
  ]);
  expect(slo[1]).toMatchObject({ met: true, breaches: [{ duration_s: 11.9 }] });
  expect(Object.values(by_stage).map((stage) => stage.slo[1].met)).toEqual([true, false, true]);
});

test.each([
  [
    'a short lull is no recovery',
    'ttft.p90=100ms',
    slowIn([10, 14.9], [17.5, 19.9]),
    [[10, 19.9, true]],
  ],
  [
    'a long one is',
    'ttft.p90=100ms',
    slowIn([10, 14.9], [30, 34.9]),
    [
      [10, 14.9, true],
      [30, 34.9, true],
    ],
  ],
  ['a breach may outlast the run', 'ttft.p90=100ms', slowIn([50, 60]), [[50, 59.9, false]]],
  ['one slow request is within a p99', 'ttft.p99=100ms', slowIn([7, 7]), []],
  ['but not within a maximum', 'ttft.max=100ms', slowIn([7, 7]), [[7, 7, true]]],
  ['a mean', 'ttft.mean=200ms', slowIn([7, 7], [20, 24.9]), [[20, 24.9, true]]],
  ['failures break a latency', 'e2e.p90=1s', (atS) => (atS < 5 ? null : 50), [[0, 4.9, true]]],
  ['errors', 'errors=1%', (atS) => (atS < 5 ? null : 50), [[0, 4.9, true]]],
])('%s', async (_, slo, ttftMs, expected) => {
  expect(periodsOf((await analysed({ rate: 10, slo }, ttftMs)).slo[0])).toEqual(expected);
});

test('a server that just meets a percentile throughout is seldom shown a breach', async () => {
  let alarms = 0;
  for (let seed = 0; seed < 40; seed++) {
    const random = keyedRandom(seed, 'tail');
    const { slo } = await analysed({ slo: 'ttft.p90=100ms' }, () => (random() < 0.1 ? 900 : 50));
    alarms += Math.sign(slo[0].breaches.length);
  }
  expect(alarms).toBeLessThanOrEqual(2);
});

const TENANTS = [
  { name: 'small', rate: 10, slo: 'errors=1%' },
  { name: 'big', turns: 2, stage: ['20s:5,name=calm', '20s:80,name=burst', '20s:5,name=after'] },
];

test("a slowdown compares the others' highest load with their first lowest", async () => {
  const { by_workload, not_measured } = await analysed({ workloads: TENANTS }, slowIn([20, 55]), {
    workload: 'small',
  });

  expect(by_workload.small.slowdown).toMatchObject({
    baseline_stage: 'calm',
    burst_stage: 'burst',
    others_rps: [5, 80],
    ttft_p50: 18,
    tpot_p50: null,
  });
  expect(by_workload.big.slowdown).toBeNull();
  expect(not_measured['by_workload.big.slowdown']).toContain('did not change');
});

test('requests without a record count against a workload only if they may be its own', async () => {
  const judged = async (last) => {
    const summary = await analysed({ workloads: TENANTS }, () => 50, { workload: 'small', last });
    return summary.by_workload.small.slo[0];
  };

  expect(await judged({ unsent: 100 })).toMatchObject({ met: true, value: 0 });
  expect(await judged({ waiting: 3 })).toMatchObject({ met: true, value: 3 / 603 });
  expect(await judged({ waiting: 100 })).toMatchObject({ met: false, value: null });
});
