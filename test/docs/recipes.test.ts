import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { chartsIn } from '../support/charts.js';
import { INSTANT, startSim } from '../support/sim.js';
import { RECIPES, runRecipe } from './run-recipe.js';

test('every recipe has a test', () => {
  const tests = readFileSync(new URL(import.meta.url), 'utf8');
  expect([...RECIPES.keys()].filter((title) => !tests.includes(title))).toEqual([]);
});

test('a deployment is gated in CI', async () => {
  const sim = await startSim(INSTANT);
  const title = 'Gate a deployment in CI';
  const shorter = {
    'localhost:8000': sim.url,
    '--rate 20 --duration 2m': '--requests 10 --output-tokens 4 --workers 1',
    '500ms': '50s',
    '>=2000': '>=0.01',
  };

  // Ten requests meet the limits, but cannot show that a p99 holds.
  const strict = await runRecipe(title, shorter);
  expect(strict.code, strict.stderr).toBe(4);
  expect(strict.read('slo.xml')).toMatch(/tests="4" failures="0" errors="[34]" skipped="0"/);
  expect(strict.read('slo.md')).toContain('**INCONCLUSIVE.**');

  const lenient = await runRecipe(title, { ...shorter, ' --strict': '', baseline: 'candidate' });
  expect(lenient.code, lenient.stderr).toBe(0);
  expect(lenient.read('slo.xml')).toContain('failures="0" errors="0"');
  expect(lenient.read('regression.xml').match(/(?<=<testcase name=")[^"]*/g)).toEqual([
    'gate',
    ...['ttft.p90', 'tpot.p50', 'errors'].map((name) => `candidate (2): ${name} within 10%`),
  ]);
});

test('two configurations are put on one chart', async () => {
  const [slow, fast] = await Promise.all([startSim(['--itl', '60ms']), startSim(['--itl', '2ms'])]);
  const { code, stderr, readJson, read } = await runRecipe('Put two configurations on one chart', {
    'l40s:8000': slow.url,
    'h100:8000': fast.url,
    '1..256 --duration 1m': '1,2 --requests 4 --workers 1',
    '--input-tokens 1024 --output-tokens 256': '--input-tokens 8 --output-tokens 4',
  });
  expect(code, stderr).toBe(0);

  const [throughput, cost] = chartsIn(read('chart.html'));
  const [l40s, h100] = throughput.series;
  const { label, points } = readJson('l40s', 'result.json');
  const { output_tokens_per_s: tokens, tpot_p50_ms: tpot } = points[1].mean;
  expect([label, l40s.name, h100.name]).toEqual(['4× L40S', '4× L40S', '1× H100']);
  expect(l40s.points[1]).toMatchObject([
    expect.closeTo(1000 / tpot, 1),
    expect.closeTo(tokens / 4, 2),
    { label: '2 concurrent' },
  ]);
  expect(cost.series[0].points[1][1] * tokens).toBeCloseTo((4 * 0.9 * 1e6) / 3600, -1);
});
