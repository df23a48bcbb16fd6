/** Prompts of a given length, built from excerpts of a plain text such as a book or vLLM's sonnets. */
import { basename } from 'node:path';
import type { Notifier } from '../../core/finding.js';
import { keyedRandom } from '../../core/random.js';
import type { DatasetSpec } from '../../core/workload.js';
import { formatNumber, printable } from '../../io/text.js';
import { cacheName, digestOf, readCached, writeCached } from '../cache-file.js';
import type { TextSegment } from '../sessions/script.js';
import { estimateTokens } from '../sessions/script.js';
import { HEAD_WORDS, type TextWriter } from '../synthetic/text-writer.js';
import type { Sizer } from '../tokenizer/sizer.js';
import { openDatasetFile } from './bytes.js';
import { warnOfReading } from './describe.js';
import { textTable } from './json-table.js';
import { badDataset } from './table.js';

const MAX_CHARACTERS = 1_000_000;
const RUN_TOKENS = 256;
const MAX_CHARACTERS_PER_WORD = 100;

export interface Corpus {
  readonly text: string;
  /** Where each word starts, with its leading space, and then where the text ends. */
  readonly starts: Uint32Array;
  /** The cumulative token count at each of those offsets. */
  readonly tokensBefore: Float64Array;
}

interface CorpusText {
  readonly text: string;
  /** Whether the file has more than is used. */
  readonly isCut: boolean;
  readonly encodingDoubt: string | null;
}

async function readCorpusText({ path, encoding }: DatasetSpec): Promise<CorpusText> {
  const file = await openDatasetFile(path, encoding);
  let text = '';
  for await (const batch of textTable(file).batches) {
    for (const { value } of batch) text += `${text === '' ? ' ' : '\n'}${value}`;
    if (text.length >= MAX_CHARACTERS) break;
  }

  const isCut = text.length >= MAX_CHARACTERS;
  if (isCut) text = text.slice(0, text.lastIndexOf(' ', MAX_CHARACTERS)).trimEnd();
  return { text, isCut, encodingDoubt: file.encodingDoubt };
}

export async function describeCorpus(dataset: DatasetSpec, notifier: Notifier): Promise<void> {
  const { isCut, encodingDoubt } = await readCorpusText(dataset);
  const name = printable(basename(dataset.path));
  const extent = isCut
    ? ` Only its first ${formatNumber(MAX_CHARACTERS)} characters are used.`
    : '';
  notifier.note(`Dataset ${name}: text, cut to the length of --input-tokens.${extent}`);
  warnOfReading(dataset.path, { encodingDoubt }, notifier);
}

async function countWords(
  text: string,
  starts: Uint32Array,
  sizer: Sizer | null,
): Promise<Float64Array> {
  const tokensBefore = new Float64Array(starts.length);
  const name = cacheName('corpus', [digestOf(text), sizer?.digest]);
  const saved = sizer === null ? null : readCached(name);
  if (saved?.payload.length === tokensBefore.byteLength) {
    new Uint8Array(tokensBefore.buffer).set(saved.payload);
    return tokensBefore;
  }

  const count = (await sizer?.counter()) ?? estimateTokens;
  const lead = count('a');
  for (let word = 1; word < starts.length; word++) {
    const tokens = count(`a${text.slice(starts[word - 1], starts[word])}`) - lead;
    tokensBefore[word] = (tokensBefore[word - 1] ?? 0) + tokens;
  }
  if (sizer !== null) writeCached(name, {}, new Uint8Array(tokensBefore.buffer));
  return tokensBefore;
}

export async function openCorpus(dataset: DatasetSpec, sizer: Sizer | null): Promise<Corpus> {
  const { text } = await readCorpusText(dataset);
  const gaps = [...text.matchAll(/(?<=\S) (?=\S)/g)].map((gap) => gap.index);
  if (gaps.length === 0 || text.length / gaps.length > MAX_CHARACTERS_PER_WORD) {
    throw badDataset(dataset.path, {
      problem: 'has too few spaces to be cut into prompts of a set length',
      fix: 'Leave out --input-tokens, to send each line as a prompt.',
    });
  }
  const starts = Uint32Array.from([0, ...gaps, text.length]);
  return { text, starts, tokensBefore: await countWords(text, starts, sizer) };
}

/** `filler` gives each prompt a unique start, which also pads it to the exact length. */
export function corpusWriter(corpus: Corpus, seed: number, filler: TextWriter): TextWriter {
  const { text, starts, tokensBefore } = corpus;
  const words = starts.length - 1;
  const between = (from: number, to: number): number =>
    (tokensBefore[to] ?? 0) - (tokensBefore[from] ?? 0);

  const write = ({ key, tokens }: TextSegment): string => {
    const random = keyedRandom(seed, 'corpus', key);
    const runs: string[] = [];
    let left = tokens - HEAD_WORDS;
    for (let misses = 0; left >= 1 && misses < 8; ) {
      const from = Math.floor(random() * words);
      let to = from;
      while (to < words && between(from, to + 1) <= Math.min(left, RUN_TOKENS)) to++;
      if (between(from, to) === 0) misses++;
      runs.push(text.slice(starts[from], starts[to]));
      left -= between(from, to);
    }
    return [filler([{ key, tokens: Math.round(left) + HEAD_WORDS }]), ...runs].join('');
  };
  return (segments) => segments.map(write).join(' ');
}
