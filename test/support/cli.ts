import { spawn } from 'node:child_process';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { inject, onTestFinished } from 'vitest';

const CLI = fileURLToPath(new URL('../../dist/src/cli/main.js', import.meta.url));

/** A folder that is removed when the test ends. */
export function scratch() {
  const folder = mkdtempSync(join(tmpdir(), 'loadgen-test-'));
  onTestFinished(() => rmSync(folder, { recursive: true, force: true, maxRetries: 3 }));
  return folder;
}

/**
 * Starts the built CLI in a scratch folder with its own cache. `prefix` is a command to run it
 * under, such as `taskset`. The process is killed when the test ends.
 */
export function startCli(args, { env = {}, cwd = scratch(), prefix = [] } = {}) {
  const { LOADGEN_URL, OPENAI_API_KEY, ...inherited } = process.env;
  const [program, ...rest] = [...prefix, process.execPath, CLI, ...args.map(String)];
  const child = spawn(program, rest, {
    cwd,
    env: { ...inherited, LOADGEN_CACHE: join(cwd, '.cache'), ...env },
    stdio: ['ignore', 'pipe', 'pipe'],
  });
  onTestFinished(() => void child.kill('SIGKILL'));

  const output = { stdout: '', stderr: '' };
  for (const name of ['stdout', 'stderr']) {
    child[name].setEncoding('utf8').on('data', (text) => {
      output[name] += text;
    });
  }
  const exited = new Promise((resolve) => {
    child.on('close', (code, signal) => resolve({ code, signal, cwd, ...output }));
  });
  return { child, cwd, output, exited };
}

/** Runs the built CLI to its end: `{ code, signal, stdout, stderr, cwd }`. */
export function cli(args, options = {}) {
  return startCli(args, options).exited;
}

/** Runs load with `--json`, adding the parsed `summary` and the run's `folder` to the result. */
export async function runJson(args, options = {}) {
  const source = inject('timestamps') === 'user' ? ['--timestamps', 'user'] : [];
  const result = await cli([...args, ...source, '--json', '--out', 'run'], options);
  if (result.stdout === '') throw new Error(`No summary (exit ${result.code}):\n${result.stderr}`);
  return { ...result, summary: JSON.parse(result.stdout), folder: join(result.cwd, 'run') };
}

/** The rows of `loadgen export`. */
export async function exportedRows(folder) {
  const { stdout } = await cli(['export', folder, '--format', 'jsonl']);
  return stdout
    .split('\n')
    .filter(Boolean)
    .map((line) => JSON.parse(line));
}
