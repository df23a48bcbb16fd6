/** Runs the built CLI for the `check-<name>.js` files, which the `check:*` npm scripts run. */
import assert from 'node:assert/strict';
import { execFile } from 'node:child_process';
import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { PROJECT } from './setup.js';

export const CLI = join(PROJECT, 'dist/src/cli/main.js');

/** The working directory of every command. It is removed at exit. */
export const WORK = mkdtempSync(join(tmpdir(), 'loadgen-check-'));

const { LOADGEN_URL, OPENAI_API_KEY, ...inherited } = process.env;
export const ENV = { ...inherited, LOADGEN_CACHE: join(WORK, 'cache') };

const children = [];
let runs = 0;

process.on('exit', () => {
  for (const child of children) child.kill('SIGKILL');
  rmSync(WORK, { recursive: true, force: true, maxRetries: 3 });
});

/**
 * Starts a command in `WORK`, with `input` on its stdin and any further options of `execFile`.
 * `exited` resolves to `{ code, stdout, stderr }`, where `code` is null after a signal.
 */
export function startCommand(command, { input = '', ...options } = {}) {
  const [program, ...args] = command.map(String);
  const defaults = { cwd: WORK, env: ENV, maxBuffer: 2 ** 28, killSignal: 'SIGKILL' };
  let child;
  const exited = new Promise((resolve) => {
    child = execFile(program, args, { ...defaults, ...options }, (_, stdout, stderr) =>
      resolve({ code: child.exitCode, stdout, stderr }),
    );
  });
  children.push(child);
  child.stdin.end(input);
  return { child, exited };
}

/** `node` is the command line that runs the CLI's script. */
export function startLoadgen(args, { node = [process.execPath], ...options } = {}) {
  return startCommand([...node, CLI, ...args], options);
}

export function loadgen(args, options) {
  return startLoadgen(args, options).exited;
}

/** The stdout of a started command, which must exit with 0. */
export async function succeeded({ exited }) {
  const { code, stdout, stderr } = await exited;
  assert.equal(code, 0, stderr);
  return stdout;
}

export function readJson(...path) {
  return JSON.parse(readFileSync(join(WORK, ...path), 'utf8'));
}

/** The JSON that a command prints with `--json`. It must exit with 0. */
export async function loadgenJson(args, options) {
  return JSON.parse(await succeeded(startLoadgen([...args, '--json'], options)));
}

/** Sends load, and returns its `summary`, the `rows` of its export and its `folder`. */
export async function measure(args, options) {
  const folder = `run-${++runs}`;
  const summary = await loadgenJson([...args, '--out', folder], options);
  const { stdout } = await loadgen(['export', folder, '--format', 'jsonl']);
  const rows = stdout
    .trim()
    .split('\n')
    .map((line) => JSON.parse(line));
  return { summary, rows, folder };
}

/** Runs the command that an error message suggests, and returns its summary. */
export function followAdvice(stderr) {
  const command = /^\s+loadgen (.*)$/m.exec(stderr)?.[1];
  assert.ok(command, `No command was suggested:\n${stderr}`);
  const words = command.match(/'[^']*'|\S+/g).map((word) => word.replace(/^'|'$/g, ''));
  return loadgenJson([...words, '--out', `run-${++runs}`]);
}
