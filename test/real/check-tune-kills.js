/** Kills each kind of study with SIGKILL at random moments, and resumes it until it completes. */
import assert from 'node:assert/strict';
import { existsSync, readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { startSimulator } from '../../dist/src/sim/launch.js';
import { CLI, readJson, startLoadgen, WORK } from './loadgen.js';

const KILLS = 8;
const LONGEST_LIFE_MS = Number(process.env.LONGEST_LIFE_MS ?? 4000);

const stepsOf = (name) =>
  existsSync(join(WORK, name, 'study.json')) ? readJson(name, 'study.json').steps : {};

async function check(name, args) {
  let kept = {};
  let kills = 0;
  for (;;) {
    const { child, exited } = startLoadgen([name, ...args, '--out', name]);
    const timer =
      kills < KILLS && setTimeout(() => child.kill('SIGKILL'), Math.random() * LONGEST_LIFE_MS);
    const { code, stderr } = await exited;
    clearTimeout(timer);

    const steps = stepsOf(name);
    for (const [key, step] of Object.entries(kept))
      assert.deepEqual(steps[key], step, `${key} was repeated`);
    kept = steps;
    if (code !== null) {
      assert.equal(code, 0, stderr);
      break;
    }
    kills++;
  }

  const trials = Object.keys(kept).filter((key) => key.startsWith('trial ')).length;
  const unfinished = existsSync(join(WORK, name, 'unfinished'))
    ? readdirSync(join(WORK, name, 'unfinished'))
    : [];
  assert.equal(readJson(name, 'result.json').status, 'complete');
  assert.equal(readdirSync(join(WORK, name, 'trials')).length, trials);
  assert.ok(existsSync(join(WORK, name, 'report.html')));
  console.log(
    `ok: ${name}, killed ${kills} times; ${trials} trials counted, ${unfinished.length} unfinished`,
  );
}

const simulator = await startSimulator(['--slots=4', '--ttft=100ms']);
const run = { 'input-tokens': 4, 'output-tokens': 2, workers: 1, duration: 1 };
const flags = [
  '--url',
  simulator.url,
  ...Object.entries(run).map(([name, value]) => `--${name}=${value}`),
];
writeFileSync(
  join(WORK, 'tune.json'),
  JSON.stringify({
    server: {
      start: [process.execPath, CLI, 'sim', '--port={port}', '--ttft=100ms', '--slots={slots}'],
    },
    space: { slots: [1, 2, 4] },
    run: { ...run, 'max-concurrency': 4 },
    objective: 'throughput',
  }),
);
await check('sweep', [...flags, '--max-concurrency', '1..6:1']);
await check('tune', ['tune.json']);
await check('capacity', [
  ...flags,
  '--slo',
  'ttft.p90=2s',
  '--arrival',
  'constant',
  '--max-rate',
  '30',
]);
await simulator.stop();
