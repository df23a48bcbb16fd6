/** Installs and starts what the checks against real servers need. Installs are cached. */
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, mkdirSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { join, resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import { waitUntil } from '../../dist/src/io/wait.js';

export const PROJECT = fileURLToPath(new URL('../..', import.meta.url));
export const CACHE = resolve(process.env.LOADGEN_CHECK_CACHE || join(PROJECT, '.cache'));

const KEPT_LOG_CHARACTERS = 200_000;
const running = new Set();
process.on('exit', () => {
  for (const child of running) child.kill();
});
for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => process.exit(1));

/** Starts a program that ends with this one. `ended` resolves to its exit code, or null. */
function launch(program, args, env) {
  const child = spawn(program, args.map(String), {
    env: { ...process.env, ...env },
    stdio: ['ignore', 'pipe', 'pipe'],
  });
  running.add(child);

  let log = '';
  const keep = (text) => {
    log = (log + text).slice(-KEPT_LOG_CHARACTERS);
  };
  for (const stream of [child.stdout, child.stderr]) stream.setEncoding('utf8').on('data', keep);
  const ended = new Promise((done) => {
    child.on('exit', done);
    child.on('error', (error) => {
      keep(
        error.code === 'ENOENT' ? `${program} is not installed, or not on PATH.` : error.message,
      );
      done(null);
    });
  }).finally(() => running.delete(child));
  return { child, ended, log: () => log };
}

/** Runs a program to its end, and throws the end of its output if it fails. */
export async function runProgram(program, args, env = {}) {
  const { ended, log } = launch(program, args, env);
  if ((await ended) === 0) return;
  throw new Error(`${program} ${args.join(' ')} failed:\n${log().slice(-2000)}`);
}

/** The cache folder `name`, filled by `make(folder)` unless that has already been done in full. */
export async function cached(name, make) {
  const folder = join(CACHE, name);
  const mark = `${folder}.ready`;
  if (existsSync(mark) && existsSync(folder)) return folder;

  console.error(`Setting up ${name} in ${CACHE}`);
  mkdirSync(CACHE, { recursive: true });
  await make(folder);
  writeFileSync(mark, '');
  return folder;
}

/** The `bin` folder of an environment that holds these conda-forge packages. */
export async function condaPrograms(name, packages) {
  const install = (folder) =>
    runProgram('micromamba', ['create', '-y', '-p', folder, '-c', 'conda-forge', ...packages]);
  return join(await cached(name, install), 'bin');
}

/** The interpreter of a virtual environment that holds these PyPI packages. */
export async function pythonWith(name, packages) {
  const interpreter = (folder) => join(folder, 'bin', 'python');
  const install = async (folder) => {
    await runProgram('python3', ['-m', 'venv', folder]);
    await runProgram(interpreter(folder), ['-m', 'pip', 'install', '--quiet', ...packages]);
  };
  return interpreter(await cached(name, install));
}

export async function freePort() {
  const server = createServer().listen(0, '127.0.0.1');
  await once(server, 'listening');
  const { port } = server.address();
  await once(server.close(), 'close');
  return port;
}

async function answers(url) {
  const response = await fetch(url, { signal: AbortSignal.timeout(5000) }).catch(() => null);
  await response?.body?.cancel();
  return response?.ok === true;
}

/**
 * Starts a server on a loopback `port` and waits until `readyRoute` answers, unless that is null.
 * Returns `{ url, port, pid, log(), stop() }`.
 */
export async function startServer(program, args, { port, readyRoute, env = {}, waitMs = 180_000 }) {
  const { child, ended, log } = launch(program, args, env);
  const url = `http://127.0.0.1:${port}`;
  const stop = async () => {
    child.kill();
    const force = setTimeout(() => child.kill('SIGKILL'), 10_000);
    await ended;
    clearTimeout(force);
  };

  const isReady = () => readyRoute === null || answers(url + readyRoute);
  const outcome = async () => ((await isReady()) ? 'ready' : !running.has(child) && 'exited');
  if ((await waitUntil(outcome, { intervalMs: 100, timeoutMs: waitMs })) !== 'ready') {
    await stop();
    throw new Error(`${program} did not start:\n${log().slice(-2000)}`);
  }
  return { url, port, pid: child.pid, log, stop };
}
