import { expect, test } from 'vitest';
import { drawFaults } from '../../src/sim/faults.js';
import { INSTANT, startSim } from '../support/sim.js';
import { post, STREAMED, stream } from './client.js';

const startFaulty = (fault) => startSim([...INSTANT, '--fault', fault]);

test.each([
  ['http-429', 0, { status: 429 }],
  ['stream-error', 4, { status: 200, error: { code: 500 }, isDone: true }],
  ['empty', 0, { reason: 'stop', usage: { completion_tokens: 0 } }],
  ['early-stop', 4, { reason: 'stop', usage: { completion_tokens: 4 } }],
  ['no-usage', 8, { usage: undefined, isDone: true }],
  ['multi-token', 2, { usage: { completion_tokens: 8 } }],
])('%s gives %i token events', async (fault, events, expected) => {
  const sim = await startFaulty(fault);
  const reply = await stream(sim, {});
  expect(reply).toMatchObject(expected);
  expect(reply.pieces).toHaveLength(events);
  expect(await sim.stats()).toMatchObject({ open: 0, faults: { [fault]: 1 } });
});

test('cut closes the connection, streamed or not', async () => {
  const sim = await startFaulty('cut');
  await expect(stream(sim, {})).rejects.toThrow('terminated');
  await expect(post(sim, {})).rejects.toThrow('fetch failed');
  expect(await sim.stats()).toMatchObject({ failed: 2, open: 0 });
});

test('hang stays open until the client disconnects', async () => {
  const sim = await startFaulty('hang');
  const response = await post(sim, { ...STREAMED, max_tokens: 2 });
  expect(await sim.stats()).toMatchObject({ open: 1 });
  await response.body.cancel();
  await expect.poll(sim.stats, { timeout: 20_000 }).toMatchObject({ open: 0, cancelled: 1 });
});

test('buffered holds every token until the last', async () => {
  const sim = await startSim(['--itl', '10ms', '--fault', 'buffered']);
  await sim.record();
  expect((await stream(sim, {})).pieces).toHaveLength(8);
  const [row] = await sim.requests();
  expect(row.first_token_us - row.arrival_us).toBeGreaterThanOrEqual(70_000);
});

test('answers 503 until its start-up time has passed', async () => {
  const [slow, quick] = await Promise.all(
    ['1h', '200ms'].map((time) => startSim(['--startup', time])),
  );
  const health = async (sim) => (await fetch(`${sim.url}/health`)).status;
  expect([await health(slow), (await post(slow, {})).status]).toEqual([503, 503]);
  await expect.poll(() => health(quick), { timeout: 20_000 }).toBe(200);
});

test('a share of requests is hit, the same ones for a seed', () => {
  const shares = new Map([
    ['cut', 0.1],
    ['no-usage', 1],
  ]);
  const draw = (seed) =>
    Array.from({ length: 5000 }, (_, index) => drawFaults(shares, seed, index));
  expect(draw(1)).toEqual(draw(1));
  expect(draw(1)).not.toEqual(draw(2));
  expect(draw(1).filter((faults) => faults.includes('cut')).length / 5000).toBeCloseTo(0.1, 1);
  expect(draw(1).every((faults) => faults.includes('no-usage'))).toBe(true);
});
