import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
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
    ...['ttft.p90', 'tpot.p50', 'errors'].map((name) => `candidate: ${name} within 10%`),
  ]);
});
