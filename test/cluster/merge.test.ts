import { cpSync, existsSync, readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { mergeRuns } from '../../src/cluster/merge.js';
import { openSummary } from '../../src/run/finish.js';
import { released } from '../release/fixtures.js';
import { cli, runJson, scratch } from '../support/cli.js';
import { startSim } from '../support/sim.js';
import { findingOf, readJson } from './cluster.js';

function edit(folder, name, change) {
  writeFileSync(join(folder, name), JSON.stringify(change(readJson(folder, name))));
}

function editedCopy(folder, name, change) {
  const copy = join(scratch(), 'copy');
  cpSync(folder, copy, { recursive: true });
  edit(copy, name, change);
  return copy;
}

test('merge joins the shards of one plan, and only those', async () => {
  const sim = await startSim(['--ttft', '0', '--itl', '40ms']);
  const flags = [
    '--url',
    sim.url,
    '--no-preflight',
    '--seed',
    3,
    '--rate',
    500,
    '--requests',
    41,
    '--output-tokens',
    8,
  ];
  const [first, second] = await Promise.all(
    ['0/2', '1/2'].map((shard) => runJson([...flags, '--shard', shard])),
  );
  const served = await sim.stats();
  const startingAt = (startedAt) => (host) => ({ ...host, startedAt });
  edit(first.folder, 'parts/0/host.json', startingAt('2030-01-31T12:00:00.000Z'));
  edit(second.folder, 'parts/1/host.json', startingAt('2030-01-31T12:00:00.001Z'));

  const { code, stdout } = await cli([
    'merge',
    second.folder,
    first.folder,
    '--out',
    'all',
    '--json',
  ]);
  const whole = JSON.parse(stdout);
  expect([code, whole.status, whole.requests.succeeded]).toEqual([0, 'complete', 41]);
  expect(whole.tokens).toMatchObject({ input: served.input_tokens, output: served.output_tokens });
  const [one, other] = [first, second].map(({ summary }) => summary.latency_ms.itl);
  expect(whole.latency_ms.itl).toMatchObject({
    count: one.count + other.count,
    max: Math.max(one.max, other.max),
  });
  expect(findingOf(whole, 'shards-not-together')).toBeUndefined();

  const merge = (...folders) => mergeRuns(folders, join(scratch(), 'out'));
  const { summary: partial } = await merge(second.folder);
  expect([partial.status, partial.stop_cause]).toEqual(['partial', 'missing-shards']);
  expect(findingOf(partial, 'partial-run')).toContain('missing: 0');

  const late = editedCopy(second.folder, 'parts/1/host.json', startingAt('2030-01-31T12:01:00Z'));
  const { summary: apart } = await merge(first.folder, late);
  expect(apart.verdict.trustworthy).toBe(false);
  expect(findingOf(apart, 'shards-not-together')).toContain('60.0 s apart');

  const apartFolder = join(scratch(), 'out');
  await mergeRuns([first.folder, late], apartFolder);
  writeFileSync(join(apartFolder, 'summary.json'), '{"form');
  expect((await openSummary(apartFolder)).verdict.trustworthy).toBe(false);

  const faster = editedCopy(second.folder, 'plan.json', (plan) => ({
    ...plan,
    load: { ...plan.load, rate: 9 },
  }));
  const ofThree = editedCopy(second.folder, 'parts/1/host.json', (host) => ({
    ...host,
    shard: { index: 1, count: 3 },
  }));
  const newer = editedCopy(second.folder, 'parts/1/histograms.json', () => ({ format: 99 }));
  await expect(merge(first.folder, faster)).rejects.toThrow('load.rate is 500 in the first and 9');
  await expect(merge(first.folder, ofThree)).rejects.toThrow('is one of 2 shards');
  await expect(merge(first.folder, first.folder)).rejects.toThrow('Shard 0/2 is in both');
  await expect(mergeRuns([first.folder], second.folder)).rejects.toThrow('is not empty');

  const out = join(scratch(), 'out');
  await expect(mergeRuns([first.folder, newer], out)).rejects.toThrow('format 99');
  expect(existsSync(join(out, 'plan.json'))).toBe(false);
});

test('a merge that is killed leaves no run, and can be made again', async () => {
  const source = released('run');
  const out = join(scratch(), 'out');
  const killer = join(import.meta.dirname, '../support/kill-before-plan.cjs');
  const env = { NODE_OPTIONS: `--require ${killer}` };

  expect((await cli(['merge', source, '--out', out], { env })).signal).toBe('SIGKILL');
  await expect(openSummary(out)).rejects.toThrow('not a run folder');

  const { summary } = await mergeRuns([source], out);
  expect(summary.requests).toEqual(readJson(source, 'summary.json').requests);
  expect(readdirSync(out).sort()).toEqual(['parts', 'plan.json', 'summary.json']);
});

test("a merge leaves a running merge's folder alone, and one with other files", async () => {
  for (const names of [[`.unfinished-${process.ppid}`], [`.unfinished-${process.pid}`, 'notes']]) {
    const out = scratch();
    for (const name of names) writeFileSync(join(out, name), '');

    await expect(mergeRuns([released('run')], out)).rejects.toThrow('is not empty');
    expect(readdirSync(out).sort()).toEqual(names);
  }
});
