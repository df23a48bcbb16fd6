import fc from 'fast-check';
import { expect, test } from 'vitest';
import { judge, limitOf, nextScale } from '../../../src/study/calibrate/search.js';

const SHARED = { maxErrorMs: 2, judgesLag: true, sharedCpus: 2 };
const APART = { ...SHARED, sharedCpus: null };
const RANGE = { least: 0.01, most: 1000 };

const times = (mean, min = 0.1) => ({ count: 100, mean, min });

function measured(changes = {}) {
  return {
    scale: 1,
    events_per_s: 1000,
    ttft_error_ms: times(0.5),
    e2e_error_ms: times(0.5),
    send_lag_ms: times(0.2),
    simulator_wait_ms: times(0.1),
    client_cpus: 0.1,
    simulator_cpus: 0.1,
    simulator_busy_share: 0.1,
    ...changes,
  };
}

const slow = { ttft_error_ms: times(9) };

test.each([
  ['a small error', {}, SHARED, true, null],
  ['a slow first token', slow, SHARED, false, 'client'],
  ['a slow last token', { e2e_error_ms: times(9) }, SHARED, false, 'client'],
  ['late sends', { send_lag_ms: times(9) }, SHARED, false, 'client'],
  [
    'late sends in a closed loop',
    { send_lag_ms: times(9) },
    { ...SHARED, judgesLag: false },
    true,
    null,
  ],
  ['a simulator out of CPU', { ...slow, simulator_busy_share: 0.97 }, APART, false, 'simulator'],
  ['a client out of CPU', { ...slow, client_cpus: 1.1 }, APART, false, 'client'],
  [
    'a simulator that reads late',
    { ...slow, simulator_wait_ms: times(8) },
    APART,
    false,
    'simulator',
  ],
  [
    'full shared cores',
    { ...slow, client_cpus: 1.1, simulator_cpus: 0.8 },
    SHARED,
    false,
    'shared-cores',
  ],
  [
    'a long round trip',
    { ttft_error_ms: times(9, 8), e2e_error_ms: times(9, 8) },
    APART,
    false,
    'network',
  ],
  ['nothing to compare', { ttft_error_ms: null, e2e_error_ms: null }, SHARED, false, 'simulator'],
  ['a pass that fills the simulator', { simulator_busy_share: 0.95 }, APART, true, 'simulator'],
])('judges %s', (_, changes, rules, passed, limited_by) => {
  expect(judge(measured(changes), null, rules)).toMatchObject({ passed, limited_by });
});

test('blames a failed request on the side that failed it', () => {
  const blame = (kind) => judge(measured(), { kind, message: '' }, SHARED).limited_by;
  expect([blame('client-ports'), blame('http-500')]).toEqual(['client', 'simulator']);
});

function search(behave, most = 20) {
  const trials = [];
  for (let scale = 1; scale !== null && trials.length < most; scale = nextScale(trials, 1, RANGE)) {
    const changes = { scale, events_per_s: scale * 1000, ...behave(scale) };
    trials.push(judge(measured(changes), null, APART));
  }
  return { trials, limit: limitOf(trials, 1) };
}

test("ends by itself just under a client's limit, above or below the planned load", () => {
  const property = fc.property(fc.double({ min: 0.02, max: 800, noNaN: true }), (edge) => {
    const { trials, limit } = search((scale) => (scale > edge ? slow : {}));
    expect(trials.length).toBeLessThan(12);
    expect(limit).toMatchObject({ is_lower_bound: false, limited_by: 'client' });
    expect(limit.events_per_s_per_worker).toBeLessThanOrEqual(edge * 1000);
    expect(limit.events_per_s_per_worker).toBeGreaterThan((edge * 1000) / 1.16);
  });
  fc.assert(property, { seed: 1 });
});

test.each([
  ['the highest load passes', () => ({}), 20, 1_000_000, 'search'],
  ['the trials run out', () => ({}), 2, 10_000, 'search'],
  [
    'the simulator fills its core',
    (scale) => ({ simulator_busy_share: scale / 10 }),
    20,
    10_000,
    'simulator',
  ],
  ['the simulator queues what is added', () => ({ events_per_s: 1000 }), 20, 1000, 'simulator'],
])('gives a lower bound when %s', (_, behave, most, events_per_s_per_worker, limited_by) => {
  const { limit } = search(behave, most);
  expect(limit).toEqual({ events_per_s_per_worker, is_lower_bound: true, limited_by });
});

test('gives no limit when even the least load misses', () => {
  const { trials, limit } = search(() => slow);
  expect(trials.map((trial) => trial.scale)).toEqual([1, 1 / 4, 1 / 16, 1 / 64, 0.01]);
  expect(limit).toBeNull();
});
