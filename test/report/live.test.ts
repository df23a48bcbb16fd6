import { expect, test } from 'vitest';
import { combineProgress, mergeProgress } from '../../src/cluster/progress.js';
import { COMPLETION, OUTCOMES } from '../../src/core/worker-messages.js';
import { LiveCounters } from '../../src/engine/live-counters.js';
import { makePlan } from '../../src/options/make-plan.js';
import { LiveFigures } from '../../src/report/live.js';

test('shows rates and percentiles of the last few seconds, and the time left', () => {
  const load = {
    durationMs: 60_000,
    requests: 3000,
    rate: 100,
    rateCounts: 'requests',
    stages: [],
  };
  const figures = new LiveFigures({
    target: { simulated: true },
    load,
    slos: [],
    workload: { parts: [] },
  });
  for (let second = 1; second <= 20; second++) {
    const ttft = second < 10 ? [9000] : [10, 10, 20];
    figures.add({
      ...{ phase: 'load', elapsedS: second, open: 7, waiting: 0, failed: 2 },
      ...{ started: second * 100, succeeded: second * 90, outputTokens: second * 1000 },
      recent: { ttft, tpot: [], e2e: [] },
      lastError: 'http-500 \x1b[31mboom',
    });
  }
  expect(figures.lines()).toEqual([
    'SIMULATED load 20 s: 1,800 ok, 2 failed, 7 open, 10 s left',
    '100 sent/s, 90.0 ok/s, 1,000 output tokens/s',
    'p50/p99 ttft 10.0 ms/20.0 ms',
    'last error http-500 boom',
  ]);
});

test('shows the stage, and whether each SLO holds so far', async () => {
  const slo = ['ttft.p90=100ms', 'e2e.mean=1s', 'errors=5%', 'itl.p99=1s', 'requests_per_s>=8'];
  const { plan } = await makePlan({ url: 'h', stage: ['10s:10', '10s:40'], slo });
  const figures = new LiveFigures(plan);
  const report = (elapsedS, succeeded, failed, ttft_from_due) => {
    const recent = { ttft: [], tpot: [], e2e: [], ttft_from_due, e2e_from_due: ttft_from_due };
    const counts = { started: 0, open: 0, waiting: 0, outputTokens: 0, succeeded, failed };
    figures.add({ phase: 'load', elapsedS, ...counts, recent, lastError: null });
    return [/stage [^:]*/.exec(figures.lines()[0])[0], figures.lines().at(-1)];
  };

  // One slow request in ten is all that a p90 allows, so a failure then breaks it.
  expect(report(1, 10, 0, [...Array(9).fill(50), 900])).toEqual([
    'stage 1 (10)',
    'SLOs so far: ttft_from_due.p90 met, e2e_from_due.mean met, errors met, itl.p99 not yet known, requests_per_s met',
  ]);
  expect(report(12, 10, 1, [])).toEqual([
    'stage 2 (40)',
    'SLOs so far: ttft_from_due.p90 MISSED, e2e_from_due.mean MISSED, errors MISSED, itl.p99 not yet known, requests_per_s MISSED',
  ]);
});

test("shows a workload's own SLO, from the completions of several pods", async () => {
  const workloads = [{ name: 'big' }, { name: 'small', slo: ['ttft.max=100ms', 'errors=0'] }];
  const { plan } = await makePlan({ url: 'h', workloads });
  const pod = (workload, outcome, ttftUs) => {
    const counters = new LiveCounters(plan.workload.parts);
    const fields = { workload, outcome: OUTCOMES.indexOf(outcome), ttftUs };
    const batch = Array(COMPLETION.size).fill(0);
    for (const [name, value] of Object.entries(fields)) batch[COMPLETION[name]] = value;
    counters.add(batch, 0);
    const report = { elapsedS: 1, recent: counters.takeRecent(), lastError: null };
    return mergeProgress(null, { ...report, ...counters.takeWorkloads() });
  };

  const figures = new LiveFigures(plan);
  figures.add(combineProgress([pod(0, 'failed', 0), pod(1, 'succeeded', 200_000)]));
  expect(figures.lines().at(-1)).toBe(
    'SLOs so far: small: ttft_from_due.max MISSED, small: errors met',
  );
});
