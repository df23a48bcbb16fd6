import { execFileSync } from 'node:child_process';
import { readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { scratch } from '../support/cli.js';
import { ROOT } from './fixtures.js';

const LINKER = [
  '--no-warnings',
  '--experimental-vm-modules',
  '--experimental-import-meta-resolve',
  join(import.meta.dirname, 'link-modules.js'),
];

function faultsOf(cwd, scripts) {
  const options = { cwd, encoding: 'utf8', timeout: 50_000 };
  return JSON.parse(execFileSync(process.execPath, [...LINKER, ...scripts], options));
}

test('every script under bench/ parses, and finds all that it imports', () => {
  const bench = join(ROOT, 'bench');
  const scripts = readdirSync(bench, { recursive: true }).filter((name) => /\.[cm]?js$/.test(name));

  expect(scripts).toContain('run.mjs');
  expect(faultsOf(bench, scripts)).toEqual([]);
});

test('that check sees each kind of fault, and runs nothing', () => {
  const sound = {
    'lib.mjs': "export const here = 1; throw new Error('It ran.');",
    'sound.mjs': "import './lib.mjs'; const { here: one } = await import('./lib.mjs');",
  };
  const faulty = {
    'syntax.mjs': 'const = 1;',
    'syntax.cjs': 'const = 1;',
    'path.mjs': "import './gone.mjs';",
    'name.mjs': "import { gone } from './lib.mjs';",
    'package.mjs': "import 'gone';",
    'built-in.mjs': "import { gone } from 'node:fs';",
    'namespace.mjs': "import * as lib from './lib.mjs'; lib.gone();",
    'dynamic-path.mjs': "await import('./gone.mjs');",
    'dynamic-name.mjs': "const { here, gone } = await import('./lib.mjs');",
    'dynamic-member.mjs': "(await import('./lib.mjs')).gone();",
  };
  const cwd = scratch();
  const files = { ...sound, ...faulty };
  for (const [name, source] of Object.entries(files)) writeFileSync(join(cwd, name), source);

  const faults = faultsOf(cwd, Object.keys(files));
  expect(faults.map((fault) => fault.split(':')[0])).toEqual(Object.keys(faulty));
});
