import { readdirSync, readFileSync } from 'node:fs';
import { dirname, join, relative, resolve, sep } from 'node:path';
import { expect, test } from 'vitest';

const ROOT = resolve(import.meta.dirname, '..');
const LAYERS = [
  ['core'],
  ['io'],
  ['results'],
  ['workload', 'backends', 'transport', 'sim'],
  ['options', 'engine'],
  ['workers', 'preflight', 'report'],
  ['run'],
  ['study', 'cluster'],
  ['terminal'],
  ['compat'],
  ['cli', 'index'],
];

function folderOf(path) {
  const [top, name] = relative(ROOT, path).split(sep);
  return top === 'src' ? name.replace(/\.[jt]s$/, '') : top;
}

const layerOf = (folder) => LAYERS.findIndex((layer) => layer.includes(folder));

const SOURCES = ['src', 'workers'].flatMap((top) =>
  readdirSync(join(ROOT, top), { recursive: true })
    .filter((name) => name.endsWith('.ts'))
    .map((name) => join(ROOT, top, name)),
);

test('a folder imports only from lower layers', () => {
  const breaches = SOURCES.flatMap((file) => {
    const imports = readFileSync(file, 'utf8').matchAll(/(?:from |import\()'(\.[^']+)'/g);
    const own = folderOf(file);
    return [...imports]
      .map(([, path]) => folderOf(resolve(dirname(file), path)))
      .filter((other) => other !== own && !(layerOf(other) >= 0 && layerOf(other) < layerOf(own)))
      .map((other) => `${relative(ROOT, file)} imports ${other}`);
  });

  expect(SOURCES.length).toBeGreaterThan(100);
  expect(breaches).toEqual([]);
});

test('no exported type name has two meanings', () => {
  const names = SOURCES.flatMap((file) => {
    const source = readFileSync(file, 'utf8');
    return [...source.matchAll(/^export (?:type|interface|class) (\w+)/gm)].map(([, name]) => name);
  });

  expect(names.length).toBeGreaterThan(100);
  expect(names.filter((name, index) => names.indexOf(name) !== index)).toEqual([]);
});
