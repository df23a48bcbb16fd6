import { expect, test } from 'vitest';
import { LiveFigures } from '../../src/report/live.js';

test('shows rates and percentiles of the last few seconds, and the time left', () => {
  const load = {
    durationMs: 60_000,
    requests: 3000,
    rate: 100,
    rateCounts: 'requests',
    stages: [],
  };
  const figures = new LiveFigures({ target: { simulated: true }, load, slos: [] });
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
