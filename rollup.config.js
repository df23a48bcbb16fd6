/**
 * Node would spend most of a run's start-up on loading some 450 small modules. So after tsc, the
 * `run` and `sim` commands and the load worker are each replaced, in `dist/`, by a bundle. All other
 * files stay as tsc wrote them.
 */
import { rmSync } from 'node:fs';
import { dirname, posix, relative, resolve, sep } from 'node:path';

const ENTRIES = ['src/cli/commands/run.js', 'src/cli/commands/sim.js', 'workers/load.js'];
const CHUNKS = 'chunks';
/** These hold a class or state that unbundled code uses too, so there must be only one copy. */
const SHARED = ['src/core/errors.js', 'src/engine/runtime.js'];

const inDist = (file) => relative('dist', file).replaceAll(sep, '/');

const linkToDist = {
  name: 'link-to-dist',
  resolveId(source, importer) {
    if (importer === undefined) return null;
    if (!source.startsWith('.')) return false;
    const file = inDist(resolve(dirname(importer), source));
    return SHARED.includes(file) ? { id: `#dist/${file}`, external: true } : null;
  },
  /** `import.meta.url` keeps naming the original module, so that paths relative to it hold. */
  resolveImportMeta(property, { chunkId, moduleId }) {
    if (property !== 'url') return null;
    const path = posix.relative(posix.dirname(chunkId), inDist(moduleId));
    return `new URL(${JSON.stringify(path)}, import.meta.url).href`;
  },
};

rmSync(`dist/${CHUNKS}`, { recursive: true, force: true });

export default ENTRIES.map((entry) => ({
  input: `dist/${entry}`,
  treeshake: false,
  // Otherwise the entry would be a second file that only forwards to the first.
  preserveEntrySignatures: 'allow-extension',
  plugins: [linkToDist],
  output: {
    dir: 'dist',
    entryFileNames: entry,
    chunkFileNames: `${CHUNKS}/${posix.basename(entry, '.js')}/[name].js`,
    minifyInternalExports: false,
  },
}));
