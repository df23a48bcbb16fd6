import { cpSync, readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { cli, exportedRows, scratch } from './support/cli.js';

// These files are what released versions wrote. They are never regenerated: a new format adds its own.
function released(name) {
  const folder = join(scratch(), name);
  cpSync(join(import.meta.dirname, 'fixtures/format-1', name), folder, { recursive: true });
  return folder;
}

const report = async (folder) => JSON.parse((await cli(['report', folder, '--json'])).stdout);

test('a run folder of format 1 opens, exports, and is rebuilt from its records', async () => {
  const folder = released('run');
  const saved = JSON.parse(readFileSync(join(folder, 'summary.json'), 'utf8'));
  const { requests, tokens, latency_ms, errors, by_turn } = saved;

  expect(await report(folder)).toMatchObject(saved);
  expect(await exportedRows(folder)).toHaveLength(requests.due - requests.unsent);
  for (const file of ['summary.json', 'parts/0/histograms.json']) {
    rmSync(join(folder, file));
    rmSync(join(folder, 'summary.json'), { force: true });
    expect(await report(folder)).toMatchObject({ requests, tokens, latency_ms, errors, by_turn });
  }
});

test('a finished sweep of format 1 gives its result again, and sends nothing', async () => {
  const folder = released('sweep');
  const saved = JSON.parse(readFileSync(join(folder, 'result.json'), 'utf8'));

  const settings = ['--max-concurrency', '1,2', '--requests', 3, '--output-tokens', 2];
  const { stdout } = await cli(['sweep', ...settings, '--out', folder, '--json']);
  expect(JSON.parse(stdout).points).toMatchObject(saved.points);
});
