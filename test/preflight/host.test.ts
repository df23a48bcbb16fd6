import { expect, test } from 'vitest';
import { makePlan } from '../../src/options/make-plan.js';
import { checkHost } from '../../src/preflight/host.js';
import { closedUrl, recordingNotifier } from './harness.js';

const TIGHT = { descriptors: 1024, ports: 28_000 };

async function notesOf(options, limits) {
  const { notifier, notes } = recordingNotifier();
  checkHost((await makePlan({ url: await closedUrl(), ...options })).plan, 2, notifier, limits);
  return notes;
}

test('refuses a cap above the descriptor limit, and offers one that passes', async () => {
  const error = await notesOf({ rate: 200, maxConcurrency: 1600 }, TIGHT).catch((thrown) => thrown);
  expect(error).toMatchObject({
    code: 'descriptor-limit',
    exitCode: 1,
    fix: expect.stringContaining('ulimit -n 4096'),
  });

  const maxConcurrency = /--max-concurrency (\d+)/.exec(error.fix)[1];
  expect(await notesOf({ rate: 200, maxConcurrency }, TIGHT)).toEqual([]);
});

test('refuses a cap above the local ports', async () => {
  const limits = { descriptors: 1e6, ports: 28_000 };
  await expect(notesOf({ maxConcurrency: 30_000 }, limits)).rejects.toMatchObject({
    code: 'port-limit',
  });
});

test('passes a cap that too few requests cannot reach, and limits that are not known', async () => {
  expect(await notesOf({ maxConcurrency: 1600, requests: 500 }, TIGHT)).toEqual([]);
  expect(await notesOf({ maxConcurrency: 1e6 }, { descriptors: null, ports: null })).toEqual([]);
});

test('says when a rate without a cap could use up the descriptors', async () => {
  expect(await notesOf({ rate: 200 }, TIGHT)).toEqual([expect.stringContaining('4.84 s')]);
  expect(await notesOf({ rate: 2 }, TIGHT)).toEqual([]);
});
