import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { expect, onTestFinished, test } from 'vitest';
import { startSimulator } from '../../src/sim/launch.js';
import { readSimSettings } from '../../src/sim/settings.js';
import { cli } from '../support/cli.js';
import { startSim } from '../support/sim.js';

const LAUNCH = new URL('../../dist/src/sim/launch.js', import.meta.url).href;

const isServing = (url) =>
  fetch(`${url}/health`).then(
    () => true,
    () => false,
  );

/** A process, in a group of its own, that starts a simulator and then runs `rest`. */
async function startParent(rest) {
  const script = `const { url } = await (await import('${LAUNCH}')).startSimulator(); ${rest}; console.log(url)`;
  const parent = spawn(process.execPath, ['--input-type=module', '-e', script], { detached: true });
  onTestFinished(() => void parent.kill('SIGKILL'));
  const [line] = await once(parent.stdout, 'data');
  return { parent, url: String(line).trim() };
}

test('outlives Ctrl-C, but not a parent that is killed', async () => {
  const stay = "process.stdin.resume(); process.on('SIGINT', () => console.log('draining'))";
  const { parent, url } = await startParent(stay);
  process.kill(-parent.pid, 'SIGINT');
  await once(parent.stdout, 'data');
  expect(await isServing(url)).toBe(true);

  parent.kill('SIGKILL');
  await expect.poll(() => isServing(url), { timeout: 20_000 }).toBe(false);
});

test('a parent that never stops it can still exit, and the simulator exits too', async () => {
  const { url } = await startParent('');
  await expect.poll(() => isServing(url), { timeout: 20_000 }).toBe(false);
});

test('listens on loopback, explains a busy port, and stops on request', async () => {
  const sim = await startSim();
  const { hostname, port } = new URL(sim.url);
  expect(hostname).toBe('127.0.0.1');

  const second = await cli(['sim', '--port', port]);
  expect(second).toMatchObject({ code: 1, stdout: '' });
  expect(second.stderr).toContain(`Port ${port} on 127.0.0.1 is already in use`);

  await sim.stop();
  expect(await isServing(sim.url)).toBe(false);
});

test('reports why it could not start', async () => {
  await expect(startSimulator(['--router', 'least-lod'])).rejects.toThrow('Try least-load');
});

test.each([
  [{ port: '70000' }, '--port needs'],
  [{ fault: ['cut=5'] }, '--fault cut needs a share'],
  [{ fault: ['hung'] }, 'Try hang'],
  [{ ttft: '1ms', maxBatch: '4' }, '--max-batch has no effect'],
  [{ kvTokens: '1000' }, 'lower --context'],
])('refuses %j', (options, message) => {
  expect(() => readSimSettings(options)).toThrow(message);
});
