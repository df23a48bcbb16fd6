import type { Message } from '../../core/turn.js';
import { buildEncoder, type Count, quickCounter } from './encoder.js';
import { type ChatTemplate, readTokenizerFiles, type TokenizerFiles } from './files.js';

/** Slow and synchronous: never use it on a timing thread while load is on. */
export interface Tokenizer {
  /** The tokens of the text alone, without special ones. */
  count(text: string): number;
  /** The tokens of a chat request, with its template. Null without a template that takes it. */
  countChat(messages: readonly Message[]): number | null;
  /** The text that `countChat` counts. */
  renderChat(messages: readonly Message[]): string | null;
  /** How many special tokens it adds to a lone text, such as Llama's one at the start. */
  readonly specialTokens: number;
  /** The vocabulary's entries as they are stored, such as `Ġthe`. */
  entries(): Iterable<string>;
  /** Sets up a quicker way to count single words, to be checked against `count`. */
  quickCounter(): Count;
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
