import { errorMessage } from '../../core/errors.js';
import { isJsonObject, type JsonObject, tryParseJson } from '../../core/json.js';
import type { Message } from '../../core/turn.js';
import {
  type ChatTemplate,
  notATokenizer,
  readTokenizerFiles,
  type TokenizerFiles,
} from './files.js';
import { mergeTableOf } from './merge-table.js';
import { tiktokenDefinition } from './tiktoken.js';

export type TokenCounter = (text: string) => number;

/** The part of the library that is used. Its own types do not resolve under Node's module rules. */
interface Encoder {
  readonly tokenizer: { readonly model: JsonObject };
  readonly normalizer: ((text: string) => string) | null;
  readonly pre_tokenizer: ((text: string, place: { section_index: number }) => string[]) | null;
  readonly model: { readonly tokens_to_ids: ReadonlyMap<string, number> };
  readonly added_tokens: readonly { readonly content: string }[];
  tokenize(text: string, options?: { add_special_tokens: boolean }): readonly string[];
}

function readDefinition(files: TokenizerFiles): JsonObject {
  const text = new TextDecoder().decode(files.bytes);
  if (text.startsWith('version https://git-lfs')) {
    throw notATokenizer(files.path, 'It is a Git LFS pointer: run git lfs pull.');
  }
  if (files.isTiktoken) return tiktokenDefinition(files, text);

  const definition = tryParseJson(text);
  if (isJsonObject(definition) && isJsonObject(definition.model)) return definition;
  const fault = definition === undefined ? 'It is not valid JSON.' : 'It has no "model".';
  throw notATokenizer(files.path, fault);
}

async function buildEncoder(files: TokenizerFiles): Promise<Encoder> {
  const { path } = files;
  const definition = readDefinition(files);
  const library = await import('@huggingface/tokenizers');
  const absent = { normalizer: null, pre_tokenizer: null, post_processor: null, decoder: null };
  try {
    // No config is passed, so that a count depends on this one file, as it does in Rust.
    const encoder: Encoder = new library.Tokenizer(
      { ...absent, added_tokens: [], ...definition },
      {},
    );
    if (encoder.tokenize('one word').length > 0) return encoder;
  } catch (error) {
    throw notATokenizer(path, errorMessage(error));
  }
  throw notATokenizer(path, 'It gives no tokens for plain text.');
}

/** Matches wherever an added token could start. */
function addedTokenPattern({ added_tokens: added }: Encoder): RegExp {
  const escaped = (letter: string): string => `\\u{${letter.codePointAt(0)?.toString(16)}}`;
  const starts = added.map(({ content }) => [...content].slice(0, 3).map(escaped).join(''));
  return new RegExp([...new Set(starts), '(?!)'].join('|'), 'u');
}

/** Counts short texts with the library's splitting but a faster merge, or else by `slowCount`. */
function quickCounter(encoder: Encoder, slowCount: TokenCounter): TokenCounter {
  const table = mergeTableOf(encoder.tokenizer.model, encoder.model.tokens_to_ids);
  if (table === null) return slowCount;

  const added = addedTokenPattern(encoder);
  const split = (text: string): readonly string[] => {
    const normal = encoder.normalizer?.(text) ?? text;
    return encoder.pre_tokenizer?.(normal, { section_index: 0 }) ?? [normal];
  };
  // Most cache misses are plain words, which a byte-level pre-tokenizer does not split.
  const keepsWords = [' word', ' Word'].every((it) => split(it).join('|') === it.replace(' ', 'Ġ'));

  return (text) => {
    if (added.test(text)) return slowCount(text);
    const pieces =
      keepsWords && /^ [A-Za-z][a-z]*$/.test(text) ? [`Ġ${text.slice(1)}`] : split(text);
    let tokens = 0;
    for (const piece of pieces) tokens += table.count(piece);
    return Number.isNaN(tokens) ? slowCount(text) : tokens;
  };
}

/** Slow and synchronous: never use it on a timing thread while load is on. */
export interface Tokenizer {
  /** The tokens of the text alone, without special ones. */
  count(text: string): number;
  /** The tokens of a chat request, with its template. Null if there is none or it rejects the chat. */
  countChat(messages: readonly Message[]): number | null;
  /** The text that `countChat` counts. */
  renderChat: Render;
  /** How many special tokens it adds to a lone text, such as Llama's one at the start. */
  readonly specialTokens: number;
  /** The vocabulary's entries as they are stored, such as `Ġthe`. */
  entries(): Iterable<string>;
  /** Builds a faster counter for single words. The caller must check it against `count`. */
  quickCounter(): TokenCounter;
}

/** Templates take messages and tools in the form of OpenAI's chat API. */
type Render = (messages: readonly object[], tools?: readonly object[]) => string | null;

async function compileTemplate(template: ChatTemplate | null): Promise<Render> {
  if (template === null) return () => null;
  const { Template } = await import('@huggingface/jinja');
  let compiled: InstanceType<typeof Template> | null = null;
  return (messages, tools) => {
    try {
      compiled ??= new Template(template.source);
      return compiled.render({
        ...template.specialTokens,
        messages,
        tools,
        add_generation_prompt: true,
      });
    } catch {
      // Templates raise errors on purpose, for an order of roles that they do not support.
      return null;
    }
  };
}

/** Weak references: the steps before a run share one instance, which is freed afterwards. */
const loaded = new Map<string, WeakRef<Tokenizer>>();

export async function buildTokenizer(files: TokenizerFiles): Promise<Tokenizer> {
  const tokenizer = loaded.get(files.identity)?.deref() ?? (await assemble(files));
  loaded.set(files.identity, new WeakRef(tokenizer));
  return tokenizer;
}

async function assemble(files: TokenizerFiles): Promise<Tokenizer> {
  const encoder = await buildEncoder(files);
  const render = await compileTemplate(files.template);
  const count = (text: string): number => encoder.tokenize(text).length;
  return {
    count,
    countChat(messages) {
      const text = render(messages);
      return text === null ? null : count(text);
    },
    renderChat: render,
    specialTokens: encoder.tokenize('a', { add_special_tokens: true }).length - count('a'),
    entries: () => encoder.model.tokens_to_ids.keys(),
    quickCounter: () => quickCounter(encoder, count),
  };
}

/** Loads a tokenizer from a hub id, a folder or a `tokenizer.json`. */
export async function loadTokenizer(reference: string): Promise<Tokenizer> {
  return buildTokenizer(await readTokenizerFiles(reference));
}
