/**
 * Preloaded into the CLI, this writes two entries into the option table's source, as a contributor
 * would. It is its own loader hook, because the build puts a copy of the table in a bundle.
 */
import { register } from 'node:module';
import { isMainThread } from 'node:worker_threads';

const ENTRIES = `
  signingPhrase: { usage: '--signing-phrase <text>', help: 'new', parse: readText, secret: true },
  pin: { usage: '--pin <n>', help: 'new', parse: integerIn(0), secret: true },`;

if (isMainThread) register(import.meta.url);

export async function load(url, context, nextLoad) {
  const loaded = await nextLoad(url, context);
  if (!url.includes('/dist/') || loaded.format !== 'module') return loaded;
  const source = String(loaded.source).replace('const SERVER_OPTIONS = {', `$&${ENTRIES}`);
  return { ...loaded, source };
}
