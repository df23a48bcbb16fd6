/** Runs the built CLI for a check. Checks are `node:test` files, run by their npm scripts. */
import assert from 'node:assert/strict';
import { execFile } from 'node:child_process';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { PROJECT } from './setup.js';

/** Where commands run. It is removed at exit. */
export const WORK = mkdtempSync(join(tmpdir(), 'loadgen-check-'));
process.on('exit', () => rmSync(WORK, { recursive: true, force: true }));

const CLI = join(PROJECT, 'dist/src/cli/main.js');
let runs = 0;

function execute(program, args) {
  const { LOADGEN_URL, OPENAI_API_KEY, ...inherited } = process.env;
  const env = { ...inherited, LOADGEN_CACHE: join(WORK, 'cache') };
  return new Promise((resolve) => {
    execFile(program, args, { cwd: WORK, env, maxBuffer: 2 ** 28 }, (error, stdout, stderr) => {
      resolve({ code: error === null ? 0 : error.code, stdout, stderr });
    });
  });
}

/** Gives `{ code, stdout, stderr }`. */
export function loadgen(args) {
  return execute(process.execPath, [CLI, ...args.map(String)]);
}

/** The JSON that a command prints with `--json`. It must exit with 0. */
export async function loadgenJson(args) {
  const { code, stdout, stderr } = await loadgen([...args, '--json']);
  assert.equal(code, 0, stderr);
  return JSON.parse(stdout);
}

/** Sends load, and gives its `summary` and the `rows` of its export. */
export async function measure(args) {
  const folder = `run-${++runs}`;
  const summary = await loadgenJson([...args, '--out', folder]);
  const { stdout } = await loadgen(['export', folder, '--format', 'jsonl']);
  const rows = stdout
    .trim()
    .split('\n')
    .map((line) => JSON.parse(line));
  return { summary, rows };
}

/** Runs the command that an error message suggests, and gives its summary. */
export function followAdvice(stderr) {
  const command = /^\s+loadgen (.*)$/m.exec(stderr)?.[1];
  assert.ok(command, `No command was suggested:\n${stderr}`);
  const words = command.match(/'[^']*'|\S+/g).map((word) => word.replace(/^'|'$/g, ''));
  return loadgenJson([...words, '--out', `run-${++runs}`]);
}
