import { expect, test } from 'vitest';
import { readSlo } from '../../src/options/parsers/results.js';
import { coldStartS, sessionTiming } from '../../src/study/capacity/sessions.js';
import { readCapacitySettings } from '../../src/study/capacity/settings.js';
import { earlyStopWatch } from '../../src/study/capacity/watch.js';

const SEARCH = { simulate: true, slo: 'ttft.p90=1s', preset: 'coding-agent' };

test('--sessions bounds a search of sessions, whose trials are longer', async () => {
  const settings = await readCapacitySettings({ ...SEARCH, sessions: 300 }, { search: 'sessions' });
  expect(settings).toMatchObject({ maxLoad: 300, baseS: 60 });
});

test.for([
  [{ sessions: 8 }, {}, 'bounds a search of sessions'],
  [{ sessionCount: 8 }, { search: 'sessions' }, 'takes no --session-count'],
  [{ userRate: 8 }, { search: 'sessions' }, 'takes no --user-rate'],
  [{ warmup: '5s' }, { search: 'sessions' }, 'takes no --warmup'],
  [{}, { search: 'sessions', maxRate: 5 }, 'bound a search of rates'],
])('refuses %j with %j', async ([options, own, message]) => {
  await expect(readCapacitySettings({ ...SEARCH, ...options }, own)).rejects.toThrow(message);
});

test('a trial is lengthened by the time that its cold contexts take', () => {
  const trials = [{ cold_start_s: 9 }, { cold_start_s: null }, { cold_start_s: 2 }];
  const coldS = coldStartS({ cold_start_s: 0.5 }, trials);

  expect(sessionTiming({ load: 8, planned_s: 60 }, coldS, 4)).toEqual({ rampS: 12, durationS: 60 });
  expect(sessionTiming({ load: 200, planned_s: 60 }, coldS, 4)).toEqual({
    rampS: 100,
    durationS: 236,
  });
});

test('slow requests stop a trial only once its sessions have settled', () => {
  const slos = [readSlo('--slo', 'ttft.p90=1s')];
  const watch = earlyStopWatch({ slos, load: { rate: null, sessionRampMs: 10_000 } });
  let succeeded = 0;
  const report = (elapsedS, count) => {
    succeeded += count;
    const recent = { ttft_from_due: new Array(count).fill(5000) };
    return watch({ phase: 'load', elapsedS, succeeded, failed: 0, open: 0, recent });
  };

  expect([report(19, 100), report(21, 2), report(22, 8)]).toEqual([
    null,
    null,
    'ttft_from_due.p90',
  ]);
});
