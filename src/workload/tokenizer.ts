import { decodeText } from '../core/encoding.js';
import { errorMessage } from '../core/errors.js';
import { isJsonObject, tryParseJson } from '../core/json.js';
import type { Message } from '../core/turn.js';
import {
  type ChatTemplate,
  notATokenizer,
  readTokenizerFiles,
  type TokenizerFiles,
} from './tokenizer/files.js';

/** Slow and synchronous: never use it on a timing thread while load is on. */
export interface Tokenizer {
  /** The tokens of the text alone, without special ones. */
  count(text: string): number;
  /** The tokens of a chat request, with its template. Null without a template that takes it. */
  countChat(messages: readonly Message[]): number | null;
  /** The vocabulary's entries as they are stored, such as `Ġthe`. */
  entries(): Iterable<string>;
}

/** The part of the library that is used. Its own types do not resolve under Node's module rules. */
interface Encoder {
  tokenize(text: string): readonly string[];
  get_vocab(withAddedTokens: boolean): Map<string, number>;
}

type Render = (messages: readonly Message[]) => string | null;

async function compileTemplate(template: ChatTemplate | null): Promise<Render> {
  if (template === null) return () => null;
  const { Template } = await import('@huggingface/jinja');
  let compiled: InstanceType<typeof Template> | null = null;
  return (messages) => {
    try {
      compiled ??= new Template(template.source);
      return compiled.render({ ...template.specialTokens, messages, add_generation_prompt: true });
    } catch {
      // Templates raise errors on purpose, for an order of roles that they do not take.
      return null;
    }
  };
}

async function buildEncoder({ path, bytes }: TokenizerFiles): Promise<Encoder> {
  const text = decodeText(bytes);
  const definition = tryParseJson(text);
  if (!isJsonObject(definition) || !isJsonObject(definition.model)) {
    const isPointer = text.startsWith('version https://git-lfs');
    const fault = definition === undefined ? 'It is not valid JSON.' : 'It has no "model".';
    throw notATokenizer(path, isPointer ? 'It is a Git LFS pointer: run git lfs pull.' : fault);
  }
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

/** Held weakly: the steps before a run share one load, and its memory is free again after them. */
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
    entries: () => encoder.get_vocab(false).keys(),
  };
}

/** Loads a tokenizer from a hub id, a folder or a `tokenizer.json`. */
export async function loadTokenizer(reference: string): Promise<Tokenizer> {
  return buildTokenizer(await readTokenizerFiles(reference));
}
