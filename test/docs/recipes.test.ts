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
  const { code, stderr, readJson } = await runRecipe('Gate a deployment in CI', {
    'localhost:8000': sim.url,
    '--duration 2m': '--requests 10 --output-tokens 4 --workers 1',
    '500ms': '50s',
  });

  // Ten requests meet the limits, but cannot show that a p99 holds.
  expect(code, stderr).toBe(4);
  expect(readJson('gate', 'summary.json').gate.outcome).toBe('inconclusive');
});
