// Parses and links the scripts named as arguments without running them, and prints their faults as
// JSON. Only Node's modules and packages are really imported, to learn their exports.
// It needs --experimental-vm-modules and --experimental-import-meta-resolve.
import { readFileSync } from 'node:fs';
import { pathToFileURL } from 'node:url';
import { compileFunction, SourceTextModule, SyntheticModule } from 'node:vm';

const DYNAMIC_IMPORT = /(?:\{([^{}]*)\}\s*=\s*await\s+)?import\(\s*'([^']+)'\s*\)(?:\)\.(\w+))?/g;
const NAMESPACE = /(?:\* as (\w+) from |const (\w+) = await import\()'(\.[^']+)'/g;

const read = (url) => readFileSync(new URL(url), 'utf8');

/** Static imports of what a script takes from dynamic imports and from namespaces. */
function impliedImports(source) {
  const dynamic = [...source.matchAll(DYNAMIC_IMPORT)].map(([, list, path, member]) => {
    const names = list?.split(',').map((part) => /^\s*(\w+)/.exec(part)?.[1]);
    return [path, names ?? [member]];
  });
  const members = [...source.matchAll(NAMESPACE)].map(([, starred, awaited, path]) => {
    const uses = source.matchAll(new RegExp(`(?<![\\w/.-])${starred ?? awaited}\\.(\\w+)`, 'g'));
    return [path, [...uses].map(([, name]) => name)];
  });
  return [...dynamic, ...members].map(([path, names], index) => {
    const bindings = names.filter(Boolean).map((name, at) => `${name} as $${index}_${at}`);
    return `import { ${bindings.join(', ')} } from '${path}';`;
  });
}

async function moduleAt(url) {
  const isOwn = url.startsWith('file:') && !url.includes('/node_modules/');
  if (isOwn) return new SourceTextModule(read(url), { identifier: url });
  return new SyntheticModule(Object.keys(await import(url)), () => {}, { identifier: url });
}

async function link(url) {
  const source = read(url);
  if (url.endsWith('.cjs')) return compileFunction(source);

  const modules = new Map();
  const script = [source, ...impliedImports(source)].join('\n');
  await new SourceTextModule(script, { identifier: url }).link((specifier, { identifier }) => {
    const target = import.meta.resolve(specifier, identifier);
    if (!modules.has(target)) modules.set(target, moduleAt(target));
    return modules.get(target);
  });
}

const faults = [];
for (const path of process.argv.slice(2)) {
  await link(pathToFileURL(path).href).catch((error) => faults.push(`${path}: ${error.message}`));
}
console.log(JSON.stringify(faults));
