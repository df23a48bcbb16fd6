import { spawnSync } from 'node:child_process';
import { mkdirSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { readRun, run, UserError } from '../../dist/src/index.js';
import { scratch } from '../support/cli.js';
import { ROOT, readJson, released } from './fixtures.js';

test("a program written against the release's types still passes strict tsc", () => {
  const cwd = released('library');
  mkdirSync(join(cwd, 'node_modules'));
  symlinkSync(ROOT, join(cwd, 'node_modules/loadgen'));
  symlinkSync(join(ROOT, 'node_modules/@types'), join(cwd, 'node_modules/@types'));
  const compilerOptions = {
    strict: true,
    noEmit: true,
    module: 'NodeNext',
    target: 'ES2023',
    lib: ['ES2023'],
    types: ['node'],
  };
  const project = { compilerOptions, files: ['program.ts'] };
  writeFileSync(join(cwd, 'tsconfig.json'), JSON.stringify(project));
  writeFileSync(join(cwd, 'package.json'), '{"type": "module"}');

  const tsc = join(ROOT, 'node_modules/.bin/tsc');
  const { status, stdout, stderr } = spawnSync(tsc, [], { cwd, encoding: 'utf8' });
  expect(stdout + stderr).toBe('');
  expect(status).toBe(0);
});

test("UserError takes a user's own code, and can be extended", () => {
  class QuotaError extends UserError {}
  const explanation = { problem: 'No quota.', evidence: '0 left', fix: 'Wait.' };
  const error = new QuotaError('own-code', explanation, 7);

  expect(error).toBeInstanceOf(Error);
  expect(error).toMatchObject({ ...explanation, name: 'UserError', code: 'own-code', exitCode: 7 });
  expect(error.message).toContain('No quota.');
  expect(new UserError('own-code', { problem: 'No quota.' }).exitCode).toBe(2);
});

test('run refuses an unknown option with a UserError, and readRun opens a stored run', async () => {
  const error = await run({ rat: 1, out: scratch() }).catch((thrown) => thrown);
  expect(error).toBeInstanceOf(UserError);
  expect(error).toMatchObject({ code: 'unknown-setting', exitCode: 2 });

  const folder = released('run');
  expect(await readRun(folder)).toMatchObject(readJson(folder, 'summary.json'));
});
