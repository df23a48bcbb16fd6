import { readFileSync, writeFileSync } from 'node:fs';
import { hostname } from 'node:os';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { openCheckpoint } from '../../src/study/checkpoint.js';
import { lockFolder } from '../../src/study/lock.js';
import { scratch } from '../support/cli.js';
import { namesIn } from './harness.js';

test("of several resumes at once, exactly one takes a dead study's lock", async () => {
  const folder = scratch();
  const dead = { format: 1, host: hostname(), pid: process.pid, birth: '1' };
  for (const left of [JSON.stringify(dead), '', '{"format":']) {
    writeFileSync(join(folder, 'study.lock'), left);
    writeFileSync(join(folder, `study.lock.claim-${process.pid}-1-killed`), '');
    const attempts = await Promise.allSettled([1, 2, 3, 4].map(() => lockFolder(folder)));

    const outcomes = attempts.map(({ reason }) => reason?.code ?? 'locked').sort();
    expect(outcomes).toEqual(['locked', ...Array(3).fill('study-running')]);
    await attempts.find(({ value }) => value).value();
    expect(namesIn(folder)).toEqual([]);
  }
});

test('a damaged checkpoint is refused and left as it is', async () => {
  const out = join(scratch(), 'study');
  const checkpoint = await openCheckpoint('sweep', {}, { out });
  await checkpoint.add('trial 1', { load_s: 1 });
  await checkpoint.close();
  const path = join(out, 'study.json');
  const whole = readFileSync(path, 'utf8');
  const changes = [{ seed: 'x' }, { steps: [] }, { steps: {} }, { plan: 1 }, { started_at: '?' }];
  const edited = changes.map((change) => JSON.stringify({ ...JSON.parse(whole), ...change }));

  for (const text of ['', whole.slice(0, 90), '\0'.repeat(99), ...edited]) {
    writeFileSync(path, text);
    await expect(openCheckpoint('sweep', {}, { out })).rejects.toMatchObject({
      code: 'damaged-file',
    });
    expect([readFileSync(path, 'utf8'), namesIn(out)]).toEqual([text, ['study.json']]);
  }
});
