import { writeFileSync } from 'node:fs';
import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { hostFacts } from '../../src/engine/host-facts.js';
import {
  calibratedHost,
  calibrationFile,
  saveCalibration,
} from '../../src/results/store/calibration-file.js';
import { calibrationFindings } from '../../src/run/calibration.js';
import { scratch } from '../support/cli.js';

const HOST = { ...hostFacts(2, { index: 0, count: 1 }), startedAt: '2020-02-01T00:00:00Z' };
const SAVED = {
  format: 1,
  measured_at: '2020-01-31T00:00:00Z',
  max_error_ms: 2,
  planned: { output_tokens: 128 },
  limit: { events_per_s_per_worker: 100, is_lower_bound: false },
};

const path = () => calibrationFile(calibratedHost(HOST), true);

beforeEach(() => void vi.stubEnv('LOADGEN_CACHE', scratch()));
afterEach(() => void vi.unstubAllEnvs());

/** The findings of a run of ten seconds on two workers. */
function findingsOf(events, host = {}, stream = true) {
  const metrics = { evidence: { events }, all: { series: { e2e: { count: 1 } } } };
  const part = { host: { ...HOST, ...host }, metrics, last: { atUs: 10e6 } };
  return calibrationFindings({ target: { stream } }, [part]);
}

test('cites the calibration, and warns once the rate of a worker passes it', async () => {
  expect(await findingsOf(2000)).toEqual([]);
  await saveCalibration(path(), SAVED);

  expect(await findingsOf(2000)).toMatchObject([{ code: 'within-calibration' }]);
  const [beyond] = await findingsOf(2020);
  expect(beyond.code).toBe('beyond-calibration');
  expect(beyond.message).toMatch(/101 events\/s, above the 100 .* of 2020-01-31/);
});

test('ignores a calibration for other conditions, or one made after the run', async () => {
  await saveCalibration(path(), SAVED);
  const others = [{ hostname: 'other' }, { node: '1.0.0' }, { cpus: 0.25 }, { loadgen: '0.0.0-0' }];
  for (const host of [...others, { startedAt: '2020-01-01T00:00:00Z' }]) {
    expect(await findingsOf(9000, host)).toEqual([]);
  }
  expect(await findingsOf(9000, {}, false)).toEqual([]);
});

test.each([
  '',
  '{"format": 1, "limit"',
  JSON.stringify({ ...SAVED, format: 2 }),
  JSON.stringify({ ...SAVED, limit: 7 }),
  JSON.stringify({ ...SAVED, measured_at: 'lately' }),
])('says that a file is unusable, and goes on: %s', async (text) => {
  await saveCalibration(path(), SAVED);
  writeFileSync(path(), text);
  expect(await findingsOf(9000)).toMatchObject([{ code: 'calibration-unreadable' }]);
});
