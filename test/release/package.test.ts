import { execFileSync } from 'node:child_process';
import { cpSync, existsSync, mkdirSync, readdirSync, symlinkSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, test } from 'vitest';
import { scratch } from '../support/cli.js';
import { ROOT, readJson, readText, words } from './fixtures.js';

const PROGRAM = `
  import { readRun, run } from 'loadgen';
  const { folder } = await run({ requests: 2, outputTokens: 2, workers: 1, out: 'from-library' });
  console.log(JSON.stringify(await readRun(folder)));
`;

function execute(cwd, program, args) {
  const { LOADGEN_URL, OPENAI_API_KEY, NODE_PATH, ...inherited } = process.env;
  const env = { ...inherited, LOADGEN_CACHE: join(cwd, '.cache') };
  return execFileSync(program, args, {
    cwd,
    env,
    encoding: 'utf8',
    stdio: 'pipe',
    timeout: 50_000,
  });
}

/** Packs a copy without scripts: npm 10 runs `prepare` despite --ignore-scripts, and dist is in use. */
function pack() {
  const copy = scratch();
  const { scripts, ...manifest } = readJson(ROOT, 'package.json');
  const folders = manifest.files.filter((path) => !path.startsWith('!'));
  const files = readdirSync(ROOT, { withFileTypes: true }).filter((entry) => entry.isFile());
  const names = [...folders.map((path) => path.split('/')[0]), ...files.map(({ name }) => name)];
  for (const name of new Set(names))
    cpSync(join(ROOT, name), join(copy, name), { recursive: true });
  writeFileSync(join(copy, 'package.json'), JSON.stringify(manifest));

  const args = words('pack --ignore-scripts --offline --no-update-notifier --silent --cache .npm');
  return join(copy, execute(copy, 'npm', args).trim());
}

/** Unpacks the tarball beside links to the production dependencies that it declares, and no others. */
function install(tarball, project) {
  const home = join(project, 'node_modules/loadgen');
  mkdirSync(home, { recursive: true });
  execute(home, 'tar', ['-xzf', tarball, '--strip-components=1']);

  const { dependencies, optionalDependencies } = readJson(home, 'package.json');
  for (const name of Object.keys({ ...dependencies, ...optionalDependencies })) {
    const link = join(project, 'node_modules', name);
    mkdirSync(dirname(link), { recursive: true });
    symlinkSync(join(ROOT, 'node_modules', name), link);
  }
  return home;
}

/** The packages that the code imports, also where a short run does not go. */
function importedPackages(folder) {
  const scripts = readdirSync(folder, { recursive: true }).filter((name) => name.endsWith('.js'));
  const imports = scripts.flatMap((name) => [
    ...readText(folder, name).matchAll(
      /(?:\bfrom |\bimport\()'((?:@[\w-]+\/)?[\w-]+)(?:\/\S*)?'[;)]/g,
    ),
  ]);
  return [...new Set(imports.map(([, name]) => name))];
}

test('the packed project runs as a command and as a library', () => {
  const project = scratch();
  const home = install(pack(), project);
  const { bin, exports } = readJson(home, 'package.json');
  const node = (...args) => JSON.parse(execute(project, process.execPath, args));

  const flags = words('--requests 3 --output-tokens 2 --workers 1 --json --out run');
  expect(readText(home, bin.loadgen)).toMatch(/^#!\/usr\/bin\/env node\n/);
  expect(node(join(home, bin.loadgen), ...flags)).toMatchObject({
    simulated: true,
    requests: { succeeded: 3 },
  });
  expect(readText(project, 'run/report.html')).toContain('uPlot');

  writeFileSync(join(project, 'program.mjs'), PROGRAM);
  expect(node('program.mjs').requests.succeeded).toBe(2);
  expect(existsSync(join(home, exports['.'].types))).toBe(true);

  const packages = importedPackages(join(home, 'dist'));
  expect(packages).toContain('commander');
  expect(packages.filter((name) => !existsSync(join(project, 'node_modules', name)))).toEqual([]);
});
