import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { suspiciousLimits } from '../../src/options/suspicious-limits.js';
import { renderSummary } from '../../src/report/text.js';
import { exitCodeOf } from '../../src/results/metrics/exit-code.js';
import { cli, runJson } from '../support/cli.js';
import { DONE, mockServer, sendStream, token, usage } from '../support/mock-server.js';
import { compared, sideOf } from './modelled-pairs.js';
import { evenRun, FAILED, summarized } from './modelled-run.js';

const PARTIAL = { stop: { cause: 'broke', message: 'It broke.' } };
const ERROR_STOP = { stop: { cause: 'error-rate', message: 'Too many errors.' } };
const SHARD = { shard: { index: 0, count: 2 } };
const slowReads = () => ({ firstWaitUs: 15_000 });
const unstreamed = () => ({ firstUs: null, events: 0 });
const everyTenthFails = (index) => index % 10 === 0 && FAILED;
const outOfPorts = (index) =>
  index % 10 === 0 && { ...FAILED, failure: { kind: 'client-ports', message: 'none left' } };

describe("a run's gate", () => {
  test.each([
    ['enough requests', evenRun(400), 'ttft.p99=50ms', {}, 'pass', [0, 0]],
    ['few, for a median', evenRun(20), 'ttft.p50=50ms', {}, 'pass', [0, 0]],
    ['few, for a mean', evenRun(20), 'ttft.mean=50ms', {}, 'pass', [0, 0]],
    ['one, for a mean', evenRun(1), 'ttft.mean=50ms', {}, 'inconclusive', [0, 4]],
    ['few, for a p99', evenRun(50), 'ttft.p99=50ms', {}, 'inconclusive', [0, 4]],
    ['few, for errors', evenRun(50), 'errors=1%', {}, 'inconclusive', [0, 4]],
    ['few, for a maximum', evenRun(50), 'ttft.max=50ms', {}, 'inconclusive', [0, 4]],
    ['few that miss', evenRun(5), 'ttft.p99=10ms', {}, 'fail', [3, 3]],
    ['failures', evenRun(400, everyTenthFails), 'ttft.p99=50ms', {}, 'fail', [3, 3]],
    ['no figure', evenRun(400, unstreamed), 'tpot.p99=50ms', {}, 'inconclusive', [3, 4]],
    ['a partial run', evenRun(400), 'ttft.p99=50ms', PARTIAL, 'inconclusive', [1, 4]],
    ['a partial miss', evenRun(400), 'ttft.p99=10ms', PARTIAL, 'fail', [1, 3]],
    ['a stop for errors', evenRun(400, everyTenthFails), 'errors=1%', ERROR_STOP, 'fail', [1, 1]],
    ['one shard', evenRun(400), 'ttft.p99=50ms', SHARD, 'inconclusive', [0, 4]],
    ['a slow client', evenRun(400, slowReads), 'ttft.p99=50ms', {}, 'inconclusive', [0, 4]],
    ['its own miss', evenRun(400, slowReads), 'ttft.p99=10ms', {}, 'inconclusive', [3, 4]],
    ['a miss beyond it', evenRun(400, slowReads), 'ttft.p99=1ms', {}, 'fail', [3, 3]],
    ['throughput', evenRun(400), 'requests_per_s>=15', {}, 'pass', [0, 0]],
    ['throughput, barely', evenRun(40), 'requests_per_s>=19', {}, 'inconclusive', [0, 4]],
    ['too little of it', evenRun(400, everyTenthFails), 'requests_per_s>=19', {}, 'fail', [3, 3]],
    ['too few tokens', evenRun(400), 'output_tokens_per_s>=1M', {}, 'fail', [3, 3]],
    ["a shard's throughput", evenRun(400), 'requests_per_s>=30', SHARD, 'inconclusive', [3, 4]],
    ["the client's errors", evenRun(400, outOfPorts), 'errors=1%', {}, 'inconclusive', [3, 4]],
  ])('%s', async (_, run, slo, ending, outcome, codes) => {
    const { plan, summary } = await summarized(run, { slo }, ending);

    expect(summary.gate.outcome).toBe(outcome);
    expect(
      [undefined, true].map((strict) => exitCodeOf({ plan: { ...plan, strict }, summary })),
    ).toEqual(codes);
  });

  test.each([
    ['goodput>=99%', evenRun(400), 1, 'pass'],
    ['goodput>=100%', evenRun(400), 1, 'pass'],
    ['goodput>=99%', evenRun(40), 1, 'inconclusive'],
    ['goodput>=95%', evenRun(400, everyTenthFails), 0.9, 'fail'],
    ['goodput_rps>=19', evenRun(400, everyTenthFails), 360 / 20.05, 'fail'],
  ])('judges %s once the records are analysed', async (slo, run, value, outcome) => {
    const { summary } = await summarized(run, { slo, goodput: 'ttft=50ms' });

    expect(summary.slo).toMatchObject([{ at_least: true, value: expect.closeTo(value, 3) }]);
    expect(summary.gate.outcome).toBe(outcome);
  });

  test('says when a floor is above the load that was offered', async () => {
    const { summary } = await summarized(evenRun(400), { slo: 'requests_per_s>=30' });
    expect(summary.gate.reasons).toEqual([expect.stringContaining('above the load')]);
  });

  test('is strict without an SLO, says how many requests it needs, and exits with 4', async () => {
    const partial = await summarized(evenRun(400), { strict: true }, PARTIAL);
    expect(exitCodeOf(partial)).toBe(4);

    const server = await mockServer((_, response) =>
      sendStream(response, [token('a'), usage(1), DONE]),
    );
    const line =
      '--model m --no-preflight --requests 10 --max-concurrency 2 --slo ttft.p99=500 --strict --shard 0/2 --seed 1';
    const { code, summary, stderr, folder } = await runJson([
      '--url',
      server.url,
      ...line.split(' '),
    ]);
    expect([code, summary.slo[0].limit, summary.gate.outcome]).toEqual([
      4,
      500_000,
      'inconclusive',
    ]);
    expect(summary.slo[0].doubt).toMatch(/with 5 requests .* about 2[78]0 would show it/);
    expect(summary.verdict.findings).toContainEqual(
      expect.objectContaining({ code: 'one-shard', severity: 'warning' }),
    );
    expect(stderr.match(/Did you mean --slo ttft.p99=500ms\?/g)).toHaveLength(1);
    expect(readFileSync(join(folder, 'report.html'), 'utf8')).toMatch(
      /ONE SHARD.*Gate: INCONCLUSIVE/,
    );
    expect((await cli(['report', folder])).stdout).toMatch(/ONE SHARD[\s\S]*Gate +INCONCLUSIVE/);
  });
});

test.each([
  [{ slo: 'ttft.p99=500' }, '500 seconds. Did you mean --slo ttft.p99=500ms?'],
  [{ slo: ['ttft.p99=1s', 'errors=1'] }, '100%. Did you mean --slo errors=1%?'],
  [{ slo: 'tpot.p50 <= 30' }, '--slo tpot.p50<=30ms?'],
  [{ goodput: 'ttft=1s,tpot=50' }, '--goodput tpot=50ms?'],
  [{ maxErrorRate: 0.5 }, '50%. Did you mean --max-error-rate 0.5%?'],
  [{ slo: ['ttft.p99=2', 'e2e.p99=60', 'ttft.p99=500s', 'errors=0.01', 'errors=100%'] }, null],
])('warns of a limit that lacks its unit: %j', (options, expected) => {
  const messages = suspiciousLimits(options).map(({ message }) => message);
  expect(messages).toEqual(expected === null ? [] : [expect.stringContaining(expected)]);
});

describe('a request that hangs', () => {
  const hardware = { gpus: 1, gpuPrice: 3.6 };

  test('is a finding, and the text leads with the steady rate and cost', async () => {
    const run = evenRun(200, (index, dueUs) => index === 140 && { ...FAILED, endUs: dueUs + 30e6 });
    const { plan, summary } = await summarized(run, hardware);

    expect(summary.verdict.findings).toMatchObject([
      {
        code: 'stragglers',
        message: expect.stringMatching(/^1 request .* from 10.1 s to 37.0 s.* 5.38 .* 19.8 /),
      },
    ]);
    // 0.001 a second buys 20 requests.
    expect(summary.steady_state.cost.per_thousand_requests).toBeCloseTo(0.05, 2);
    expect(renderSummary(summary, plan)).toMatch(
      /Throughput {2}(19\.9|20\.0) requests\/s.*steady state \(whole run: 5.38[\s\S]*0\.050\d per\s+1,000/,
    );
  });

  test('is not confused with an ordinary long drain', async () => {
    const run = evenRun(200, (_, dueUs) => ({ lastUs: dueUs + 8e6, endUs: dueUs + 8e6 }));
    expect((await summarized(run)).summary.verdict.findings).toEqual([]);
  });
});

describe("a comparison's gate", () => {
  const outage = (index) => index < 80 && FAILED;
  const slowStart = (index, dueUs) =>
    index < 120 && { firstUs: dueUs + 900_000, lastUs: dueUs + 1e6, endUs: dueUs + 1e6 };
  const good = () => evenRun(400);
  const gateOf = async (baseline, ...other) =>
    (await compared([await sideOf(baseline), await sideOf(...other)])).gate;

  test('judges errors over the whole run, so an outage is not cut off as a ramp', async () => {
    const { figures, gate } = await compared([
      await sideOf([good()]),
      await sideOf([evenRun(400, outage)]),
    ]);

    expect(figures.at(-1)).toMatchObject({ name: 'errors', values: [0, 0.2] });
    expect(gate).toMatchObject({ outcome: 'fail', regressions: ['B: errors'] });
  });

  test("fails an outage in one repeat, unless the baseline's repeats had one too", async () => {
    const flaky = [good(), evenRun(400, outage), good()];

    expect((await gateOf([good(), good(), good()], flaky)).regressions).toEqual(['B: errors']);
    expect((await gateOf(flaky, flaky)).outcome).toBe('inconclusive');
  });

  test('judges only the chosen figures, but never passes on less data', async () => {
    const slowEnd = (_, dueUs) => ({ lastUs: dueUs + 200_000, endUs: dueUs + 200_000 });
    const gateOn = async (names, run, base = good()) =>
      (await compared([await sideOf([base]), await sideOf([run])], 0.05, names)).gate;
    const chosen = await gateOn(['ttft.p50'], evenRun(400, slowEnd));
    const unmeasured = evenRun(400, unstreamed);

    expect([chosen.outcome, chosen.outcomes]).toEqual(['pass', { 'B: ttft.p50': 'pass' }]);
    expect((await gateOn(['e2e.p50'], evenRun(400, slowEnd))).regressions).toEqual(['B: e2e.p50']);
    expect((await gateOn(['ttft.p50'], unmeasured, unmeasured)).outcome).toBe('inconclusive');
    expect(await gateOn(['ttft.p50'], evenRun(400, everyTenthFails))).toMatchObject({
      outcome: 'inconclusive',
      reasons: ['B: errors rose, and latencies cover only the successes.'],
    });
  });

  test('passes when the data rule a regression out', async () => {
    expect(await gateOf([good()], [good()])).toMatchObject({ outcome: 'pass', reasons: [] });
  });

  test.each([
    ['a partial run', [[good()], {}, PARTIAL], 'B: The run is partial'],
    ['one shard', [[good()], {}, SHARD], 'B: This is one shard'],
    ['a slow client', [[evenRun(400, slowReads)]], 'B: The client distorted'],
    ['a lighter load', [[good()], { rate: 5 }], 'B: Its load or workload differs'],
    ['a lost figure', [[evenRun(400, unstreamed)]], 'B: tpot.p50 was not measured'],
    ['few requests that agree', [[evenRun(40), evenRun(40)]], 'B: a p99 needs 100'],
    ['a lone run too short for a p99', [[evenRun(200)]], 'Too few samples to bound'],
    ['a slow start', [[evenRun(400, slowStart)]], 'B: It took longer than the baseline to settle'],
  ])('does not pass %s', async (_, other, reason) => {
    expect(await gateOf([good()], ...other)).toMatchObject({
      outcome: 'inconclusive',
      reasons: expect.arrayContaining([expect.stringContaining(reason)]),
    });
  });

  test('says how much more data would decide', async () => {
    const runs = [96, 100, 104].map((percent) =>
      evenRun(400, (_, dueUs) => ({ firstUs: dueUs + 200 * percent })),
    );

    // The margin is 2.132 × 0.04 × √(2/3) = 0.0697, and must shrink to ln 1.05 = 0.0488.
    expect((await gateOf(runs, runs)).undecided).toContainEqual({
      name: 'B: ttft.p50',
      data_factor: 3,
    });
  });
});
