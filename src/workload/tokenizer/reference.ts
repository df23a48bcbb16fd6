import { existsSync, statSync } from 'node:fs';
import { basename, dirname, join, resolve } from 'node:path';
import { userError } from '../../core/errors.js';
import { printable } from '../../io/text.js';

/** `name`, `owner/name`, or either with `@revision`. */
export const HUB_ID = /^((?:\w[\w.-]*\/)?\w[\w.-]*)(?:@(\w[\w.-]*))?$/;

/** The `tokenizer.json` that a path refers to. */
export function localTokenizerFile(path: string): string {
  const isFolder = existsSync(path) && statSync(path).isDirectory();
  const isSibling = /^tokenizer(_config\.json|\.model)$/.test(basename(path));
  const file =
    isFolder || isSibling ? join(isFolder ? path : dirname(path), 'tokenizer.json') : path;
  if (existsSync(file)) return file;
  throw userError('tokenizer-not-found', {
    problem: `There is no tokenizer at ${printable(file)}.`,
    fix: "Give a hub id, a tokenizer.json, or a folder that holds one. Python's AutoTokenizer writes one with save_pretrained.",
  });
}

/** Resolves `--tokenizer` to an absolute path or a hub id, without touching the network. */
export function resolveTokenizer(reference: string): string {
  if (existsSync(reference) || /^[./~]|\.json$|\/.*\//.test(reference)) {
    localTokenizerFile(resolve(reference));
    return resolve(reference);
  }
  if (HUB_ID.test(reference)) return reference;
  throw userError('tokenizer-not-found', {
    problem: `--tokenizer "${printable(reference, 80)}" is neither a path nor a hub id.`,
    fix: `Give a hub id such as Qwen/Qwen3-8B, a folder or a tokenizer.json, or leave out --tokenizer to rely on the server's counts.`,
  });
}
