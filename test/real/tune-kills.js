/** Kills each kind of study with SIGKILL at random moments, until the same command sees it through. */
import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { startSimulator } from '../../dist/src/sim/launch.js';
import { PROJECT } from './setup.js';

const CLI = join(PROJECT, 'dist/src/cli/main.js');
const KILLS = 8;
const LONGEST_LIFE_MS = Number(process.env.LONGEST_LIFE_MS ?? 4000);

const cwd = mkdtempSync(join(tmpdir(), 'loadgen-kills-'));
process.on('exit', () => rmSync(cwd, { recursive: true, force: true }));
const readJson = (...path) => JSON.parse(readFileSync(join(cwd, ...path), 'utf8'));
const stepsOf = (name) =>
  existsSync(join(cwd, name, 'study.json')) ? readJson(name, 'study.json').steps : {};

async function check(name, args) {
  let kept = {};
  let kills = 0;
  for (;;) {
    const env = { ...process.env, LOADGEN_CACHE: join(cwd, 'cache') };
    const child = spawn(process.execPath, [CLI, name, ...args, '--out', name], {
      cwd,
      env,
      stdio: 'ignore',
    });
    const timer =
      kills < KILLS && setTimeout(() => child.kill('SIGKILL'), Math.random() * LONGEST_LIFE_MS);
    const [code] = await once(child, 'exit');
    clearTimeout(timer);

    const steps = stepsOf(name);
    for (const [key, step] of Object.entries(kept))
      assert.deepEqual(steps[key], step, `${key} was repeated`);
    kept = steps;
    if (code !== null) {
      assert.equal(code, 0);
      break;
    }
    kills++;
  }

  const trials = Object.keys(kept).filter((key) => key.startsWith('trial ')).length;
  const aside = existsSync(join(cwd, name, 'unfinished'))
    ? readdirSync(join(cwd, name, 'unfinished'))
    : [];
  assert.equal(readJson(name, 'result.json').status, 'complete');
  assert.equal(readdirSync(join(cwd, name, 'trials')).length, trials);
  assert.ok(existsSync(join(cwd, name, 'report.html')));
  console.log(
    `ok: ${name}, killed ${kills} times; ${trials} trials counted, ${aside.length} set aside`,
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
  join(cwd, 'tune.json'),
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
