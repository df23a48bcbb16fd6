import { readFile, stat } from 'node:fs/promises';
import { dirname, isAbsolute, join } from 'node:path';
import { type UserError, userError } from '../../core/errors.js';
import { isJsonObject, type JsonObject, tryParseJson } from '../../core/json.js';
import { unreadableFile } from '../../io/read-file.js';
import { printable } from '../../io/text.js';
import { cacheName, digestOf } from '../cache-file.js';
import { localTokenizerFile, resolveTokenizer, TIKTOKEN_FILE } from './reference.js';

const MAX_TOKENIZER_BYTES = 256 * 1024 * 1024;

export interface ChatTemplate {
  readonly source: string;
  /** Such as `bos_token`. */
  readonly specialTokens: Readonly<Record<string, string>>;
}

export interface TokenizerFiles {
  /** The path of `tokenizer.json` or `tiktoken.model`. */
  readonly path: string;
  readonly isTiktoken: boolean;
  /** The special tokens of a `tiktoken.model`, which has only the ordinary ones itself. */
  readonly addedTokens: readonly { readonly id: number; readonly content: string }[];
  readonly bytes: Buffer;
  readonly digest: string;
  /** A cache key for the tokenizer and its template together. */
  readonly identity: string;
  readonly template: ChatTemplate | null;
}

export function notATokenizer(path: string, evidence: string): UserError {
  return userError('bad-tokenizer', {
    problem: `${printable(path)} is not a ${path.endsWith(TIKTOKEN_FILE) ? TIKTOKEN_FILE : 'tokenizer.json'} that loadgen can use.`,
    evidence: printable(evidence, 200),
    fix: "Download it again, or leave out --tokenizer to rely on the server's counts.",
  });
}

function readSibling(path: string, name: string): Promise<string | null> {
  return readFile(join(dirname(path), name)).then(
    (bytes) => new TextDecoder().decode(bytes),
    () => null,
  );
}

/** A model may name several templates; the default is the one for plain chat. */
function defaultTemplate(templates: unknown): unknown {
  if (!Array.isArray(templates)) return templates;
  return templates.filter(isJsonObject).find((entry) => entry.name === 'default')?.template;
}

function addedTokensOf({ added_tokens_decoder: byId }: JsonObject): TokenizerFiles['addedTokens'] {
  return Object.entries(isJsonObject(byId) ? byId : {}).flatMap(([id, token]) =>
    isJsonObject(token) && typeof token.content === 'string'
      ? [{ id: Number(id), content: token.content }]
      : [],
  );
}

async function readChatTemplate(path: string, config: JsonObject): Promise<ChatTemplate | null> {
  const source =
    (await readSibling(path, 'chat_template.jinja')) ?? defaultTemplate(config.chat_template);
  if (typeof source !== 'string') return null;

  const specialTokens: Record<string, string> = {};
  for (const [name, token] of Object.entries(config)) {
    const content = isJsonObject(token) ? token.content : token;
    if (name.endsWith('_token') && typeof content === 'string') specialTokens[name] = content;
  }
  return { source: source.replaceAll('\r\n', '\n'), specialTokens };
}

/** Finds a tokenizer's files, fetching them if it is a hub id that no cache holds. */
export async function readTokenizerFiles(given: string): Promise<TokenizerFiles> {
  const reference = resolveTokenizer(given);
  const path = localTokenizerFile(
    isAbsolute(reference) ? reference : await (await import('./hub.js')).hubFolder(reference),
  );
  if ((await stat(path)).size > MAX_TOKENIZER_BYTES) {
    throw notATokenizer(path, 'It is larger than 256 MiB.');
  }
  const bytes = await readFile(path).catch((error: unknown) => {
    throw unreadableFile(path, 'tokenizer', error);
  });

  const parsed = tryParseJson((await readSibling(path, 'tokenizer_config.json')) ?? '');
  const config = isJsonObject(parsed) ? parsed : {};
  const isTiktoken = path.endsWith(TIKTOKEN_FILE);
  const addedTokens = isTiktoken ? addedTokensOf(config) : [];
  const template = await readChatTemplate(path, config);
  const digest = digestOf(bytes);
  const identity = cacheName('tokenizer', [digest, template, ...addedTokens]);
  return { path, isTiktoken, addedTokens, bytes, digest, template, identity };
}
