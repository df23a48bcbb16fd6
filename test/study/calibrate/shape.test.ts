import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import { prepareRun } from '../../../src/run/prepare.js';
import { SILENT } from '../../../src/run/run.js';
import { readCalibrateSettings } from '../../../src/study/calibrate/settings.js';
import { readShape, scaledOptions } from '../../../src/study/calibrate/shape.js';
import { scratch } from '../../support/cli.js';

const settings = readCalibrateSettings({ itl: '10ms', trialDuration: 1 });
const shapeOf = (options) => readShape(options, settings, SILENT, new AbortController().signal);

test.each([
  ['a rate', { rate: 50 }, 5000, 50],
  ['no load', {}, 20_000, 200],
  ['a closed loop', { maxConcurrency: 8 }, 800, 8],
  ['a rate that its cap holds back', { rate: 50, maxConcurrency: 10 }, 1000, 10],
  ['the peak of stages', { stage: ['5s:10', '5s:10..80'] }, 8000, 80],
  ['closed stages', { stage: ['5s:concurrency=2', '5s:concurrency=6'] }, 600, 6],
  ['conversations', { conversationRate: 5, turns: 3 }, 1500, 15],
  ['whole replies', { rate: 50, stream: false }, 50, 50],
])('works out the events and streams of %s', async (_, options, eventsPerS, concurrency) => {
  const shape = await shapeOf({ outputTokens: 100, ...options });
  expect(shape).toMatchObject({ eventsPerS, concurrency });
});

test("scales the rate and the cap together, within the host's connection limit", async () => {
  const shape = await shapeOf({ rate: 50, maxConcurrency: 10, burstiness: 0.5, requests: 9 });
  expect(scaledOptions(shape, 3, 100)).toEqual({
    ...{ rate: 150, maxConcurrency: 30, burstiness: 0.5, workers: 1 },
  });
  expect(scaledOptions(shape, 30, 100).maxConcurrency).toBe(100);
});

test("turns a trace's busiest stretch into a rate", async () => {
  const folder = scratch();
  vi.stubEnv('LOADGEN_CACHE', folder);
  onTestFinished(() => vi.unstubAllEnvs());
  const dataset = join(folder, 'trace.jsonl');
  const rows = [0, 10_000, 10_400, 10_800, 11_200, 30_000].map((timestamp) =>
    JSON.stringify({ timestamp, input_length: 20, output_length: 10 }),
  );
  writeFileSync(dataset, rows.join('\n'));

  const shape = await shapeOf({ dataset, traceSpeed: 2, traceUnit: 'ms' });
  expect(shape).toMatchObject({ rate: 4, eventsPerS: 40 });
  const { plan } = await prepareRun(scaledOptions(shape, 2, 100), {
    notifier: SILENT,
    offline: true,
  });
  expect(plan.load).toMatchObject({ kind: 'open', rate: 8 });
});
