import { readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { fillArgv } from '../../src/study/tune/placeholders.js';
import { tuneOutcome } from '../../src/study/tune/result.js';
import {
  configText,
  tunedConfig,
  tunedEngine,
} from '../../src/study/tune/servers/triton-config.js';
import { numberOf, settingAt } from '../../src/study/tune/space.js';
import { checkRuns } from '../../src/study/tune/trial-options.js';
import { readTuneFile } from '../../src/study/tune/tune-file.js';
import { scratch } from '../support/cli.js';

const GOOD = {
  server: { start: ['serve', '--batch={batch}'] },
  space: { batch: '1..4' },
  run: { url: '127.0.0.1:1', 'max-concurrency': 2 },
  objective: 'throughput',
};

async function check(changes) {
  const path = join(scratch(), 'tune.json');
  writeFileSync(path, JSON.stringify({ ...GOOD, ...changes }));
  return checkRuns(await readTuneFile(path));
}

test.each(readdirSync('examples').filter((name) => name.startsWith('tune-')))(
  '%s is valid',
  async (name) => {
    const file = await readTuneFile(join('examples', name));
    await expect(checkRuns({ ...file, run: { url: '127.0.0.1:1', ...file.run } })).resolves.toEqual(
      file.goal,
    );
  },
);

test.each([
  [{ format: 2 }, 'reads formats up to 1'],
  [{ objectve: 1 }, 'Try objective'],
  [{ Objective: 'cost' }, 'gives "Objective" twice'],
  [{ server: { start: 'serve --batch {batch}' } }, 'needs a list of words'],
  [{ server: { start: ['bash', '-lc', 'serve {batch}'] } }, "inside a shell's script"],
  [{ server: { start: ['serve', '{bach}'] } }, 'Try {batch}'],
  [{ server: { start: ['serve'] } }, 'Nothing passes batch'],
  [{ server: { apply: ['set', '{batch}'] } }, 'needs both apply and restore'],
  [{ space: { batch: [] } }, 'at least one value'],
  [{ space: { batch: [1], 'run.rate': [1, 'fast'] } }, '--rate needs'],
  [{ baseline: { slots: 1 } }, 'not in the space'],
  [{ objective: 'capacity' }, 'needs a latency'],
  [{ objective: 'cost' }, 'needs a price'],
  [{ constraints: ['throughput<=5'] }, 'throughput>=10'],
  [{ run: { url: '127.0.0.1:1' } }, 'under a load'],
  [{ search: 'grid', budget: { trials: 5 } }, 'takes 6 trials'],
])('refuses %j', async (changes, message) => {
  await expect(check(changes)).rejects.toThrow(message);
});

test.each([
  [{ objective: null }, 'bad-tune-file', 'objective is missing'],
  [{ server: { strat: [] } }, 'bad-tune-file', 'server.strat is not a known key.\nTry start'],
  [{ server: { triton: true, start: ['a'] } }, 'bad-tune-file', 'exactly one way'],
  [{ server: { ...GOOD.server, env: { A: {} } } }, 'bad-tune-file', 'server.env.A holds'],
  [{ server: { ...GOOD.server, startTimeout: 'soon' } }, 'bad-value', 'server.start-timeout needs'],
  [{ budget: [] }, 'bad-tune-file', 'budget needs "name: value" lines'],
  [{ space: {} }, 'bad-tune-file', 'space is empty'],
  [{ space: { batch: null } }, 'bad-value', 'batch needs a list or a range'],
  [{ space: { 'a b': 1 } }, 'bad-value', 'a b needs a name of letters'],
])('names the setting at fault in %j', async (changes, code, message) => {
  const error = { code, message: expect.stringContaining(message) };
  await expect(check(changes)).rejects.toMatchObject(error);
});

test('a value stays one argument, unless it is a list or null', () => {
  const values = { name: 'a b; $(c)', flags: ['--x', 1], none: null };
  expect(fillArgv(['--n={name}', '{flags}', '{none}', '{"a":1}'], values)).toEqual([
    '--n=a b; $(c)',
    '--x',
    '1',
    '{"a":1}',
  ]);
});

const CONFIG = {
  max_batch_size: 8,
  dynamic_batching: { preferred_batch_size: [8] },
  instance_group: [{ kind: 'KIND_GPU', count: 1 }],
};

test("applies a setting to Triton's config", () => {
  const setting = {
    max_batch_size: 2,
    'instance_group.count': '3',
    'parameters.beams': 4,
    'model_json.seqs': 9,
  };
  expect(tunedConfig(CONFIG, setting)).toEqual({
    max_batch_size: 2,
    dynamic_batching: {},
    instance_group: [{ kind: 'KIND_GPU', count: 3 }],
    parameters: { beams: { string_value: '4' } },
  });
  expect(tunedEngine({ model: 'm', seqs: 1 }, setting)).toEqual({ model: 'm', seqs: 9 });
  const off = { 'dynamic_batching.max_queue_delay_microseconds': 5, dynamic_batching: false };
  expect(tunedConfig(CONFIG, off)).not.toHaveProperty('dynamic_batching');
});

test('writes enums bare and maps as entries', () => {
  const text = configText({ ...CONFIG, name: 'm', parameters: { a: { string_value: 'b' } } });
  expect(text.replace(/\s+/g, ' ')).toBe(
    'max_batch_size: 8 dynamic_batching { preferred_batch_size: [8] } instance_group { kind: KIND_GPU count: 1 } ' +
      'name: "m" parameters { key: "a" value { string_value: "b" } } ',
  );
});

test('passes words, variables and values as typed, under the identity of their numbers', async () => {
  const path = join(scratch(), 'tune.yaml');
  writeFileSync(
    path,
    `server: {start: [serve, 1.10, '{tag}', '{share}'], env: {DEVICE: 01, DEBUG: True}}
space: {tag: [3.1, 3.10], share: [0.80, 0.90], run.model: [7.0]}
baseline: {tag: 3.10, share: 0.9}
run: {url: '127.0.0.1:1', max-concurrency: 2, tokenizer: 2.0}
objective: throughput`,
  );
  const file = await readTuneFile(path);
  const { server, space, baseline, run, identity } = file;

  expect(fillArgv(server.start, baseline)).toEqual(['serve', '1.10', '3.10', '0.9']);
  expect(server.env).toEqual({ DEVICE: '01', DEBUG: 'True' });
  expect([baseline['run.model'], run.tokenizer]).toEqual(['7.0', '2.0']);
  expect(numberOf(space, baseline)).toBe(3);
  expect(identity.space[1].values).toEqual([0.8, 0.9]);

  const trial = {
    number: 3,
    stage: 'screen',
    settings: settingAt(space, 3),
    misses: [],
    value: null,
  };
  expect(tuneOutcome(file, [trial], []).trials[0].settings).toMatchObject({
    tag: '3.10',
    share: 0.9,
  });
});

test('throughput is in items where there are no output tokens, and cost is refused', async () => {
  const run = { ...GOOD.run, backend: 'rerank', gpus: 1, 'gpu-price': 1 };
  const { objective, bounds, axes } = await check({ run, constraints: ['throughput>=5'] });
  const figures = [objective, bounds[0].quantity, axes[0]].map(({ figure }) => figure);
  expect(figures).toEqual(Array(3).fill('items_per_s'));
  await expect(check({ run, objective: 'cost' })).rejects.toThrow('this back end has none');
});
