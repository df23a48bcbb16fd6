import { cpSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test, vi } from 'vitest';
import { startCli } from '../support/cli.js';
import { FIXTURES, readJson, readText, released, words } from './fixtures.js';

// No command has --out, so each must also find its study by the hash in the default folder's name.
const STUDIES = readJson(FIXTURES, 'unfinished/commands.json');

test.for(Object.keys(STUDIES))('%s of the release is resumed', async (title) => {
  const { name, command, finished } = STUDIES[title];
  const stored = join(FIXTURES, 'unfinished', name);
  const cwd = released('inputs');
  const folder = join(cwd, 'loadgen-runs', name);
  cpSync(stored, folder, { recursive: true });
  const before = readJson(stored, 'study.json');

  const { child, exited } = startCli([...words(command), '--json'], { cwd });
  // How long a capacity search goes on depends on the host, so it is stopped after one more trial.
  const isStopped = before.kind === 'capacity';
  if (isStopped) {
    const hasGrown = () => readJson(folder, 'study.json').digest !== before.digest;
    await vi.waitUntil(() => child.exitCode !== null || hasGrown(), { timeout: 50_000 });
    child.kill('SIGINT');
  }
  const { code, stdout, stderr } = await exited;

  expect(stderr).toMatch(new RegExp(`Resuming \\S*${name}, .* with ${finished} finished trial`));
  expect(stderr).not.toContain('other-study');
  expect(readdirSync(join(cwd, 'loadgen-runs'))).toEqual([name]);
  expect(JSON.parse(stdout)).toMatchObject({ study: before.kind, seed: before.seed });
  if (!isStopped) expect([code, JSON.parse(stdout).status], stderr).toEqual([0, 'complete']);

  const after = readJson(folder, 'study.json');
  expect(after.steps).toMatchObject(before.steps);
  expect(Object.keys(after.steps).length).toBeGreaterThan(Object.keys(before.steps).length);
  const trials = readdirSync(join(stored, 'trials'));
  expect(stdout).toContain(`trials/${trials.sort().at(-1)}`);
  for (const trial of trials) {
    const summary = join('trials', trial, 'summary.json');
    expect(readText(folder, summary)).toBe(readText(stored, summary));
  }
});
