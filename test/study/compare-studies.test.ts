import { cpSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { SILENT } from '../../src/run/run.js';
import { compareFolders } from '../../src/study/compare/folders.js';
import { renderComparison } from '../../src/study/compare/output.js';
import { FIXTURES, readJson, released } from '../release/fixtures.js';
import { chartsIn } from '../support/charts.js';

const SWEEP = join(FIXTURES, 'sweep');
const CAPACITY = join(FIXTURES, 'unfinished/capacity-e2eca484');
const MARKUP = '<img src=x>|*a*';

const compare = (folders, options = {}) => compareFolders(folders, options, SILENT);

test("a release's sweep and capacity search share a page, under labels that stay text", async () => {
  const compared = await compare([SWEEP, CAPACITY], { label: [MARKUP, 'H100'] });
  const { sides, warnings } = compared.comparison;
  expect(sides[1].capacity).toMatchObject({
    capacity_rps: 20,
    capacity_rps_per_gpu: 10,
    cost_per_million_output_tokens: 20.83,
  });
  expect(compared.comparison.operating_points.at(-1).cost_per_million_output_tokens).toBe(20.83);
  expect(Object.fromEntries(sides[1].setup)).toMatchObject({
    Model: 'sim-model',
    Workload: 'synthetic, 4 tokens in, 2 tokens out',
    Hardware: '2 GPUs, at 1.50 per GPU-hour',
    SLOs: 'ttft_from_due.p50 <= 20.0 s; errors <= 1%',
    Date: expect.stringContaining(readJson(CAPACITY, 'study.json').started_at.slice(0, 10)),
  });
  expect(warnings.map(({ code }) => code)).toEqual(
    expect.arrayContaining(['gpus-unknown', 'workloads-differ', 'slos-differ', 'partial-run']),
  );

  const page = await renderComparison(compared, 'html');
  const [chart] = chartsIn(page);
  expect(chart.y.label).toBe('output tokens/s');
  expect(chart.series.slice(0, 2).map(({ name }) => name)).toEqual([MARKUP, 'H100']);
  expect(page).not.toContain('<img');
  expect(await renderComparison(compared, 'markdown')).not.toMatch(/<img|\*a\*/);
  expect(await renderComparison(compared, 'text')).toContain('at least 20.0');
});

test('GPUs and prices can be given afterwards, and sides get distinct names', async () => {
  const { comparison } = await compare([SWEEP, released('sweep')], { gpus: [1, 4] });
  const [first, , third] = comparison.operating_points;

  expect(new Set(comparison.sides.map(({ label }) => label)).size).toBe(2);
  expect(third.output_tokens_per_s_per_gpu).toBeCloseTo(first.output_tokens_per_s / 4, 4);
  expect(comparison.operating_points.slice(2).map(({ pareto }) => pareto)).toEqual([false, false]);
});

function changedSweep(change) {
  const folder = released('sweep');
  change(folder);
  return folder;
}

test.for([
  ['is a study, and', () => [SWEEP, join(FIXTURES, 'run')]],
  ['There is no folder', () => [SWEEP, 'nowhere']],
  ['is a tune study', () => [SWEEP, join(FIXTURES, 'unfinished/tune-83e6268f')]],
  ['gates runs, not studies', () => [SWEEP, SWEEP], { maxRegression: '5%' }],
  ['2 folders, and 1 of --label', () => [SWEEP, SWEEP], { label: 'a' }],
  ['no result.json', () => [SWEEP, changedSweep((at) => rmSync(join(at, 'result.json')))]],
  [
    'is damaged',
    () => [SWEEP, changedSweep((at) => writeFileSync(join(at, 'result.json'), '{"format":1}'))],
  ],
])('refuses with "%s"', async ([message, folders, options]) => {
  await expect(compare(folders(), options)).rejects.toThrow(message);
});

test('studies without output tokens are compared by items', async () => {
  const folder = changedSweep((path) => {
    const result = readJson(path, 'result.json');
    for (const [at, { mean }] of result.points.entries()) {
      Object.assign(mean, { output_tokens_per_s: null, tpot_p50_ms: null, items_per_s: 320 + at });
    }
    writeFileSync(join(path, 'result.json'), JSON.stringify(result));
  });
  const compared = await compare(
    [folder, changedSweep((path) => cpSync(folder, path, { recursive: true }))],
    { label: ['a', 'b'] },
  );
  const text = await renderComparison(compared, 'text');

  expect(text).toMatch(/items\/s +e2e p99/);
  expect(text).toContain('The best usable point of b is 321 items/s');
  expect(text).not.toMatch(/tokens\/s|ttft p99|n\/a/);
});
