import { errorMessage } from '../../core/errors.js';
import { isJsonObject, type JsonObject, tryParseJson } from '../../core/json.js';
import { notATokenizer, type TokenizerFiles } from './files.js';
import { mergeTableOf } from './merge-table.js';

export type Count = (text: string) => number;

/** The part of the library that is used. Its own types do not resolve under Node's module rules. */
export interface Encoder {
  readonly tokenizer: { readonly model: JsonObject };
  readonly normalizer: ((text: string) => string) | null;
  readonly pre_tokenizer: ((text: string, place: { section_index: number }) => string[]) | null;
  readonly model: { readonly tokens_to_ids: ReadonlyMap<string, number> };
  readonly added_tokens: readonly { readonly content: string }[];
  tokenize(text: string, options?: { add_special_tokens: boolean }): readonly string[];
}

export async function buildEncoder({ path, bytes }: TokenizerFiles): Promise<Encoder> {
  const text = new TextDecoder().decode(bytes);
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

/** Matches wherever an added token could start. */
function addedTokenPattern({ added_tokens: added }: Encoder): RegExp {
  const escaped = (letter: string): string => `\\u{${letter.codePointAt(0)?.toString(16)}}`;
  const starts = added.map(({ content }) => [...content].slice(0, 3).map(escaped).join(''));
  return new RegExp([...new Set(starts), '(?!)'].join('|'), 'u');
}

/** Counts short texts with the library's splitting but a faster merge, or else by `slowCount`. */
export function quickCounter(encoder: Encoder, slowCount: Count): Count {
  const table = mergeTableOf(encoder.tokenizer.model, encoder.model.tokens_to_ids);
  if (table === null) return slowCount;

  const added = addedTokenPattern(encoder);
  const split = (text: string): readonly string[] => {
    const normal = encoder.normalizer?.(text) ?? text;
    return encoder.pre_tokenizer?.(normal, { section_index: 0 }) ?? [normal];
  };
  // Most misses are plain words, which a byte-level tokenizer leaves whole behind its space.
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
