import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { readConfigFile } from '../../src/options/config-file.js';
import { makePlan } from '../../src/options/make-plan.js';
import { RUN_FLAGS, RUN_TABLE } from '../../src/options/parse.js';
import { PRESET_NAMES } from '../../src/options/parsers/workload.js';
import { presetPath } from '../../src/options/presets.js';
import { cli, runJson, scratch } from '../support/cli.js';

const partsOf = async (options) => (await makePlan(options)).plan.workload.parts;

test.for(PRESET_NAMES)('%s is a config file of only workload settings', async (preset) => {
  const settings = await readConfigFile(presetPath(preset), RUN_FLAGS);

  expect(Object.keys(settings).filter((key) => !RUN_TABLE[key].perWorkload)).toEqual([]);
  expect(await partsOf({ preset })).toEqual(await partsOf(settings));
});

test('other flags override a preset, in a mix too', async () => {
  const workloads = [
    { name: 'agents', preset: 'coding-agent', tools: 3 },
    { name: 'questions', prefixTokens: 50 },
  ];
  const [agents, questions] = await partsOf({ preset: 'rag', outputTokens: 7, workloads });

  expect(agents).toMatchObject({ agent: { tools: 3 }, output: { mean: 7 }, systemTokens: 4000 });
  expect(questions).toMatchObject({ input: { least: 2000 }, prefix: { tokens: 50 } });
  expect([questions.systemTokens, questions.agent]).toEqual([undefined, undefined]);
});

test.for([
  [{ preset: 'coding' }, 'coding-agent'],
  [{ preset: 'rag', dataset: 'a.jsonl' }, '--preset and --dataset each say what is sent'],
  [{ preset: 'rag', backend: 'openai-embeddings' }, 'this back end is for embeddings'],
])('refuses %j', async ([options, message]) => {
  await expect(makePlan(options)).rejects.toThrow(message);
});

test('a printed preset runs on the built-in simulator, at its full context', async () => {
  const config = join(scratch(), 'agent.yaml');
  writeFileSync(config, (await cli(['preset', 'coding-agent'])).stdout);
  const { summary } = await runJson([
    ...['--config', config, '--session-count', 1, '--turns', 1, '--tool-rounds', 2, '--workers', 1],
    ...['--subagents', 0, '--tool-result-tokens', 20_000, '--output-tokens', 2, '--max-pause', 0],
  ]);

  expect(summary.requests).toMatchObject({ due: 3, succeeded: 3 });
  expect(summary.sessions.completed).toBe(1);
});
