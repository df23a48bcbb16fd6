/** Runs the `sh` blocks of a section of docs/recipes.md, as a reader would paste them. */
import { spawn } from 'node:child_process';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { expect, onTestFinished } from 'vitest';
import { scratch } from '../support/cli.js';

const CLI = fileURLToPath(new URL('../../dist/src/cli/main.js', import.meta.url));
const PAGE = readFileSync(new URL('../../docs/recipes.md', import.meta.url), 'utf8');
const PRELUDE = 'set -e\nloadgen() { "$NODE" "$CLI" "$@"; }\n';

export const RECIPES = new Map(
  PAGE.split(/^## /m)
    .slice(1)
    .map((section) => [section.slice(0, section.indexOf('\n')), section]),
);

function runScript(script, cwd) {
  const { LOADGEN_URL, OPENAI_API_KEY, ...inherited } = process.env;
  const env = { ...inherited, LOADGEN_CACHE: join(cwd, '.cache'), NODE: process.execPath, CLI };
  const child = spawn('sh', ['-c', PRELUDE + script], { cwd, env, detached: true });
  onTestFinished(() => {
    if (child.exitCode === null && child.signalCode === null) process.kill(-child.pid, 'SIGKILL');
  });

  const output = { stdout: '', stderr: '' };
  for (const name of ['stdout', 'stderr']) {
    child[name].setEncoding('utf8').on('data', (text) => {
      output[name] += text;
    });
  }
  return new Promise((resolve) => child.on('close', (code) => resolve({ code, ...output })));
}

/** The cluster starts `prefix` with its kubectl on the PATH, and passes it Node and the CLI. */
function runScriptWithCluster(script, cwd, cluster) {
  const prefix = ['sh', '-c', `NODE=$1 CLI=$2\n${PRELUDE}${script}`, 'sh'];
  return cluster.cli([], { cwd, prefix }).exited;
}

/**
 * `replace` maps the recipe's text to the test's: every address to a simulator's, and long
 * durations to short ones. A block that starts with `# name.ext` is saved as that file. The script
 * stops at the first command that fails, and `code` is that command's.
 */
export async function runRecipe(title, replace, { cwd = scratch(), cluster = null } = {}) {
  let section = RECIPES.get(title);
  expect(section, `a section named "${title}"`).toBeDefined();
  for (const [written, tested] of Object.entries(replace)) {
    expect(section).toContain(written);
    section = section.replaceAll(written, () => String(tested));
  }

  const commands = [];
  for (const [, language, text] of section.matchAll(/^```(\w*)\n(.*?)^```$/gms)) {
    const file = /^# ([\w-]+\.\w+)\n/.exec(text)?.[1];
    if (language === 'sh') commands.push(text);
    else if (file !== undefined) writeFileSync(join(cwd, file), text);
  }

  const read = (...path) => readFileSync(join(cwd, ...path), 'utf8');
  const readJson = (...path) => JSON.parse(read(...path));
  const script = commands.join('');
  const ended = cluster ? runScriptWithCluster(script, cwd, cluster) : runScript(script, cwd);
  return { ...(await ended), cwd, read, readJson };
}
