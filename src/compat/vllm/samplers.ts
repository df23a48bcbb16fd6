/** The sampling rules that no flag of loadgen's expresses. */
import type { Notifier } from '../../core/finding.js';
import { isJsonObject } from '../../core/json.js';
import { keyedRandom } from '../../core/random.js';
import { counted, formatNumber } from '../../io/text.js';
import { badValue } from '../../io/values.js';
import { openDatasetFile } from '../../workload/dataset/bytes.js';
import { estimateTokens } from '../../workload/dataset/entry.js';
import { textTable } from '../../workload/dataset/json-table.js';
import { asList } from '../../workload/dataset/messages.js';
import { rowReader } from '../../workload/dataset/row.js';
import { shuffled } from '../../workload/dataset/shuffle.js';
import { BadRow, badDataset } from '../../workload/dataset/table.js';
import type { Tokenizer } from '../../workload/tokenizer/tokenizer.js';
import { gatherRows, type PromptSample } from './sample-file.js';

export interface Sampling {
  readonly path: string;
  readonly requests: number;
  readonly seed: number;
  readonly tokenizer: Tokenizer | null;
  /** Whether the client must put the chat template around a prompt. */
  readonly isTemplated: boolean;
  readonly notifier: Notifier;
}

const LEAST_TOKENS = 4;
const KUBEAI_MOST_TOKENS = 8192;
const VERSE_REQUEST = 'Choose as many lines as you can from the poem below:\n';

/** The tools' lengths include the tokenizer's special tokens. */
function lengthOf(text: string, { tokenizer }: Sampling): number {
  if (tokenizer === null) return Math.round(estimateTokens(text));
  return tokenizer.count(text) + tokenizer.specialTokens;
}

function inTemplate(content: string, { tokenizer }: Sampling): string | null {
  return tokenizer?.renderChat([{ role: 'user', content }]) ?? null;
}

function templater(sampling: Sampling): (prompt: string) => string {
  if (!sampling.isTemplated) return (prompt) => prompt;
  if (inTemplate('text', sampling) === null) {
    sampling.notifier.note('There is no chat template, so prompts are sent without one.');
  }
  return (prompt) => inTemplate(prompt, sampling) ?? prompt;
}

function inSeededOrder<Item>(items: readonly Item[], seed: number): Item[] {
  const placeOf = shuffled(items.length, seed, 'sample order');
  return items.map((item, at) => items[placeOf(at)] ?? item);
}

/** KubeAI gives roles by position, whatever the file says, so ShareGPT's texts are taken raw. */
function textsReader(): (value: unknown) => string[] {
  const readRow = rowReader({ column: null, decimalMark: '.' });
  return (value) => {
    const list = isJsonObject(value) ? asList(value.conversations) : null;
    const texts = list?.map((message) => (isJsonObject(message) ? message.value : null));
    if (texts?.every((text) => typeof text === 'string')) return texts;
    return readRow(value).messages.map((message) => message.content);
  };
}

/** One prompt for each odd-length start of a conversation, with the message that follows it. */
function expand(texts: readonly string[]): { prompt: string; reply: string }[] {
  if (texts.length < 2) return [];
  let prompt = '';
  return texts.flatMap((text, at) => {
    prompt += `${at % 2 === 0 ? 'User' : 'Assistant'}: ${text}\n`;
    return at % 2 === 0 ? [{ prompt, reply: texts[at + 1] ?? '' }] : [];
  });
}

export async function sampleKubeAi(
  sampling: Sampling,
  mostPrompts: number,
  fixedOutput: number | undefined,
): Promise<PromptSample[]> {
  const { path, requests, seed, notifier } = sampling;
  const readTexts = textsReader();
  const expanded = await gatherRows(path, mostPrompts, (row) => expand(readTexts(row)), notifier);

  const samples: PromptSample[] = [];
  for (const { prompt, reply } of inSeededOrder(expanded, seed)) {
    if (samples.length === requests) return samples;
    const input = lengthOf(prompt, sampling);
    const output = fixedOutput ?? lengthOf(reply, sampling);
    const isShort = input < LEAST_TOKENS || (fixedOutput === undefined && output < LEAST_TOKENS);
    if (!isShort && input <= KUBEAI_MOST_TOKENS) samples.push({ prompt, output_tokens: output });
  }
  if (samples.length === 0) {
    throw badDataset(path, {
      problem: "has no prompt that passes KubeAI's limits",
      evidence: `It gave ${counted(expanded.length, 'prompt')}. One needs 4 to 8,192 tokens, and a reply of 4 or more.`,
      fix: 'Give a file of conversations with two or more messages, or raise --max-conversations.',
    });
  }
  if (samples.length < requests) {
    notifier.note(
      `--max-conversations counts prompts, not conversations: ${formatNumber(samples.length)} of the first ${formatNumber(expanded.length)} pass KubeAI's limits, so each is sent about ${counted(Math.round(requests / samples.length), 'time')}.`,
    );
  }
  return samples;
}

async function readVerses(path: string): Promise<string[]> {
  const verses: string[] = [];
  for await (const batch of textTable(await openDatasetFile(path)).batches) {
    for (const { value } of batch) verses.push(`${value}\n`);
  }
  if (verses.length > 0) return verses;
  throw badDataset(path, { problem: 'has no lines', fix: 'Give a text with one verse a line.' });
}

/** An instruction, the file's first lines, and then lines drawn at random. */
export async function sampleSonnet(
  sampling: Sampling,
  lengths: { readonly input: number; readonly output: number; readonly prefix: number },
): Promise<PromptSample[]> {
  const verses = await readVerses(sampling.path);
  const perVerse =
    verses.reduce((sum, verse) => sum + lengthOf(verse, sampling), 0) / verses.length;
  const opening = lengthOf(inTemplate(VERSE_REQUEST, sampling) ?? VERSE_REQUEST, sampling);
  if (lengths.input <= Math.max(opening, lengths.prefix)) {
    const wanted = `more than the prefix (${lengths.prefix}) and the instruction (${opening})`;
    throw badValue('--sonnet-input-len', lengths.input, wanted);
  }

  const versesIn = (tokens: number): number =>
    Math.max(0, Math.round((tokens - opening) / perVerse));
  const shared = verses.slice(0, versesIn(lengths.prefix));
  const wrap = templater(sampling);
  return Array.from({ length: sampling.requests }, (_, request) => {
    const random = keyedRandom(sampling.seed, 'verses', request);
    const drawn = Array.from(
      { length: versesIn(lengths.input) - shared.length },
      () => verses[Math.floor(random() * verses.length)],
    );
    const prompt = wrap([VERSE_REQUEST, ...shared, ...drawn].join(''));
    return { prompt, output_tokens: lengths.output };
  });
}

export interface PromptRule {
  /** Null takes each row's own. */
  readonly output: number | null;
  readonly category: string | undefined;
  readonly isShuffled: boolean;
}

/** Rows of `prompt`, or Spec-Bench's of `turns` and `category`. */
export async function samplePrompts(sampling: Sampling, rule: PromptRule): Promise<PromptSample[]> {
  const { path, requests, seed, notifier } = sampling;
  const readRow = rowReader({ column: null, decimalMark: '.' });
  const read = (value: unknown): PromptSample[] => {
    const fields = isJsonObject(value) ? value : {};
    if (rule.category !== undefined && fields.category !== rule.category) return [];
    const row = readRow(Array.isArray(fields.turns) ? fields.turns[0] : value);
    const prompt = row.messages.find((message) => message.role === 'user')?.content;
    const output = rule.output ?? row.outputTokens;
    if (prompt === undefined) throw new BadRow('it has no "prompt"');
    if (output === null) throw new BadRow('it has no "output_tokens"');
    return [{ prompt, output_tokens: output }];
  };

  const most = rule.isShuffled ? Number.POSITIVE_INFINITY : requests;
  const rows = await gatherRows(path, most, read, notifier);
  if (rows.length === 0) {
    throw badValue('--spec-bench-category', rule.category, 'a category that the file has');
  }
  const wrap = templater(sampling);
  const taken = (rule.isShuffled ? inSeededOrder(rows, seed) : rows).slice(0, requests);
  return taken.map((sample) => ({ ...sample, prompt: wrap(sample.prompt) }));
}
