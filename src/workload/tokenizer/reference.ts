import { existsSync, statSync } from 'node:fs';
import { basename, dirname, join, resolve } from 'node:path';
import { userError } from '../../core/errors.js';
import { printable } from '../../io/text.js';

/** `name`, `owner/name`, or either with `@revision`, such as `@refs/pr/1`. */
export const HUB_ID = /^((?:\w[\w.-]*\/)?\w[\w.-]*)(?:@(\w[\w.-]*(?:\/\w[\w.-]*)*))?$/;

export const TIKTOKEN_FILE = 'tiktoken.model';
/** The files that can define a tokenizer, the preferred one first. */
export const DEFINITION_FILES = ['tokenizer.json', TIKTOKEN_FILE] as const;

export function definitionIn(folder: string): string | undefined {
  return DEFINITION_FILES.map((name) => join(folder, name)).find((file) => existsSync(file));
}

/** The `tokenizer.json` or `tiktoken.model` that a path refers to. */
export function localTokenizerFile(path: string): string {
  const isFolder = existsSync(path) && statSync(path).isDirectory();
  const isSibling = /^tokenizer(_config\.json|\.model)$/.test(basename(path));
  const folder = isFolder ? path : dirname(path);
  const file =
    isFolder || isSibling ? (definitionIn(folder) ?? join(folder, DEFINITION_FILES[0])) : path;
  if (existsSync(file)) return file;
  throw userError('tokenizer-not-found', {
    problem: `There is no tokenizer at ${printable(file)}.`,
    fix: "Give a hub id, a tokenizer.json or tiktoken.model, or a folder that holds one. Python's AutoTokenizer writes one with save_pretrained.",
  });
}

/** Resolves `--tokenizer` to an absolute path or a hub id, without touching the network. */
export function resolveTokenizer(reference: string): string {
  if (existsSync(reference) || /^[./~]|\.(json|model)$|^[^@]*\/[^@]*\//.test(reference)) {
    localTokenizerFile(resolve(reference));
    return resolve(reference);
  }
  if (HUB_ID.test(reference)) return reference;
  throw userError('tokenizer-not-found', {
    problem: `--tokenizer "${printable(reference, 80)}" is neither a path nor a hub id.`,
    fix: `Give a hub id such as Qwen/Qwen3-8B, a folder or a tokenizer.json, or leave out --tokenizer to rely on the server's counts.`,
  });
}
