import { mkdirSync, readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { digestOf } from '../../src/study/identity.js';
import { cli, scratch } from '../support/cli.js';

test('the same command resumes a study that stored text which is now withheld', async () => {
  const plan = {
    simulate: 'true',
    'extra-body': { pool: 'east' },
    requests: '1',
    'max-concurrency': '1',
  };
  const [cwd, name] = [scratch(), `sweep-${digestOf([plan, null]).slice(0, 8)}`];
  const study = {
    format: 1,
    kind: 'sweep',
    seed: 7,
    started_at: '2026-01-01T00:00:00.000Z',
    finished: false,
    plan,
    steps: {},
    digest: digestOf({}),
  };
  mkdirSync(join(cwd, 'loadgen-runs', name), { recursive: true });
  writeFileSync(join(cwd, 'loadgen-runs', name, 'study.json'), JSON.stringify(study));

  const flags = ['--simulate', '--extra-body', '{"pool":"east"}', '--requests', 1];
  const { code, stderr } = await cli(['sweep', ...flags, '--vary', 'max-concurrency=1'], { cwd });
  expect(code, stderr).toBe(0);
  expect(stderr).toContain('seed 7');
  expect(readdirSync(join(cwd, 'loadgen-runs'))).toEqual([name]);
});
