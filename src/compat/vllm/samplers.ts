/** Samples prompts by rules that no native flag expresses, and saves them as a dataset file. */

import { mkdir } from 'node:fs/promises';
import { join } from 'node:path';
import { errorMessage, userError } from '../../core/errors.js';
import type { Notifier } from '../../core/finding.js';
import { isJsonObject } from '../../core/json.js';
import { keyedRandom } from '../../core/random.js';
import { messageText, TOOLS_ROLE } from '../../core/tools.js';
import { counted, formatNumber, printable } from '../../io/text.js';
import { badValue } from '../../io/values.js';
import { writeAtomically } from '../../io/write-file.js';
import type { RunOptions } from '../../options/parse.js';
import { meanOf } from '../../results/stats/statistics.js';
import { cacheFolders, digestOf } from '../../workload/cache-file.js';
import { BadRows } from '../../workload/dataset/bad-rows.js';
import { openDatasetFile } from '../../workload/dataset/bytes.js';
import { detectContainer, openTable } from '../../workload/dataset/container.js';
import { warnOfReading } from '../../workload/dataset/describe.js';
import { textTable } from '../../workload/dataset/json-table.js';
import { asList } from '../../workload/dataset/messages.js';
import { rowReader } from '../../workload/dataset/row-reader.js';
import { shuffled } from '../../workload/dataset/shuffle.js';
import { BadRow, badDataset } from '../../workload/dataset/table.js';
import { estimateTokens } from '../../workload/sessions/script.js';
import type { Tokenizer } from '../../workload/tokenizer/tokenizer.js';

export interface PromptSample {
  readonly prompt: string;
  readonly output_tokens: number;
}

export interface Sampling {
  readonly path: string;
  readonly requests: number;
  readonly seed: number;
  readonly tokenizer: Tokenizer | null;
  /** Whether the client applies the chat template. */
  readonly isTemplated: boolean;
  readonly notifier: Notifier;
}

const MIN_TOKENS = 4;
const KUBEAI_MAX_TOKENS = 8192;
const SONNET_INSTRUCTION = 'Choose as many lines as you can from the poem below:\n';

/** Maps a file's rows through `read`, up to `max` items. `read` throws `BadRow` to skip a row. */
async function collectRows<Item>(
  { path, notifier }: Pick<Sampling, 'path' | 'notifier'>,
  max: number,
  read: (value: unknown) => readonly Item[],
): Promise<Item[]> {
  const file = await openDatasetFile(path);
  const container = await detectContainer(file, null);
  const bad = new BadRows(path, container);
  const items: Item[] = [];
  let good = 0;

  for await (const batch of (await openTable(file, container, null)).batches) {
    for (const { line, value } of batch) {
      if (items.length >= max) break;
      try {
        if (value instanceof BadRow) throw value;
        items.push(...read(value));
        good++;
      } catch (error) {
        bad.add(error, { line });
      }
    }
    if (items.length >= max) break;
  }

  if (good === 0 || bad.count > good) throw bad.refusal(good, file.encodingDoubt);
  if (bad.count > 0) {
    const message = `Left out ${counted(bad.count, 'bad row')}: ${bad.examples().join('; ')}`;
    notifier.warn({ code: 'bad-rows', message });
  }
  warnOfReading(path, { encodingDoubt: file.encodingDoubt }, notifier);
  return items.slice(0, max);
}

/** The tools' lengths include the tokenizer's special tokens. */
function lengthOf(text: string, { tokenizer }: Sampling): number {
  if (tokenizer === null) return Math.round(estimateTokens(text));
  return tokenizer.count(text) + tokenizer.specialTokens;
}

function renderChat(content: string, { tokenizer }: Sampling): string | null {
  return tokenizer?.renderChat([{ role: 'user', content }]) ?? null;
}

function templater(sampling: Sampling): (prompt: string) => string {
  if (!sampling.isTemplated) return (prompt) => prompt;
  if (renderChat('text', sampling) === null) {
    sampling.notifier.note('There is no chat template, so prompts are sent without one.');
  }
  return (prompt) => renderChat(prompt, sampling) ?? prompt;
}

function inSeededOrder<Item>(items: readonly Item[], seed: number): Item[] {
  const indexAt = shuffled(items.length, seed, 'sample order');
  return items.map((item, at) => items[indexAt(at)] ?? item);
}

/** KubeAI assigns roles by position and ignores the file's, so ShareGPT texts are read directly. */
function textsReader(): (value: unknown) => string[] {
  const readRow = rowReader({ column: null, decimalMark: '.' });
  return (value) => {
    const list = isJsonObject(value) ? asList(value.conversations) : null;
    const texts = list?.map((message) => (isJsonObject(message) ? message.value : null));
    if (texts?.every((text) => typeof text === 'string')) return texts;
    const { messages } = readRow(value);
    return messages.filter((message) => message.role !== TOOLS_ROLE).map(messageText);
  };
}

export function readAllTexts(path: string, notifier: Notifier): Promise<string[]> {
  return collectRows({ path, notifier }, Number.POSITIVE_INFINITY, textsReader());
}

/** One prompt for each odd-length prefix of a conversation, with the next message as its reply. */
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
  maxPrompts: number,
  fixedOutput: number | undefined,
): Promise<PromptSample[]> {
  const { path, requests, seed, notifier } = sampling;
  const readTexts = textsReader();
  const expanded = await collectRows(sampling, maxPrompts, (row) => expand(readTexts(row)));

  const samples: PromptSample[] = [];
  for (const { prompt, reply } of inSeededOrder(expanded, seed)) {
    if (samples.length === requests) return samples;
    const input = lengthOf(prompt, sampling);
    const output = fixedOutput ?? lengthOf(reply, sampling);
    const isShort = input < MIN_TOKENS || (fixedOutput === undefined && output < MIN_TOKENS);
    if (!isShort && input <= KUBEAI_MAX_TOKENS) samples.push({ prompt, output_tokens: output });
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
  const perVerse = meanOf(verses.map((verse) => lengthOf(verse, sampling)));
  const rendered = renderChat(SONNET_INSTRUCTION, sampling) ?? SONNET_INSTRUCTION;
  const instruction = lengthOf(rendered, sampling);
  if (lengths.input <= Math.max(instruction, lengths.prefix)) {
    const wanted = `more than the prefix (${lengths.prefix}) and the instruction (${instruction})`;
    throw badValue('--sonnet-input-len', lengths.input, wanted);
  }

  const versesIn = (tokens: number): number =>
    Math.max(0, Math.round((tokens - instruction) / perVerse));
  const shared = verses.slice(0, versesIn(lengths.prefix));
  const wrap = templater(sampling);
  return Array.from({ length: sampling.requests }, (_, request) => {
    const random = keyedRandom(sampling.seed, 'verses', request);
    const drawn = Array.from(
      { length: versesIn(lengths.input) - shared.length },
      () => verses[Math.floor(random() * verses.length)],
    );
    const prompt = wrap([SONNET_INSTRUCTION, ...shared, ...drawn].join(''));
    return { prompt, output_tokens: lengths.output };
  });
}

interface PromptRule {
  /** Null uses each row's `output_tokens`. */
  readonly output: number | null;
  readonly category: string | undefined;
  readonly isShuffled: boolean;
}

/** Reads rows with a `prompt`, or Spec-Bench rows with `turns` and `category`. */
export async function samplePrompts(sampling: Sampling, rule: PromptRule): Promise<PromptSample[]> {
  const { requests, seed } = sampling;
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

  const max = rule.isShuffled ? Number.POSITIVE_INFINITY : requests;
  const rows = await collectRows(sampling, max, read);
  if (rows.length === 0) {
    throw badValue('--spec-bench-category', rule.category, 'a category that the file has');
  }
  const wrap = templater(sampling);
  const taken = (rule.isShuffled ? inSeededOrder(rows, seed) : rows).slice(0, requests);
  return taken.map((sample) => ({ ...sample, prompt: wrap(sample.prompt) }));
}

interface FirstTurnRule {
  /** Undefined uses the reply's length. */
  readonly output: number | undefined;
  readonly maxTokens: number | undefined;
  readonly suffix: string | undefined;
}

/** SGLang's rule: a conversation's first message, of 2 tokens or more, as is its reply. */
export async function sampleFirstTurns(
  sampling: Sampling,
  { output, maxTokens = Number.POSITIVE_INFINITY, suffix }: FirstTurnRule,
): Promise<PromptSample[]> {
  const readTexts = textsReader();
  const rows = await collectRows(sampling, Number.POSITIVE_INFINITY, (row) => [
    readTexts(row).slice(0, 2),
  ]);
  const wrap = templater(sampling);

  const samples: PromptSample[] = [];
  for (const [first = '', reply] of inSeededOrder(rows, sampling.seed)) {
    if (samples.length === sampling.requests) break;
    if (reply === undefined) continue;
    const prompt = wrap(suffix ? `${first.replace(/Assistant:$/, '')}${suffix}Assistant:` : first);
    const input = lengthOf(prompt, sampling);
    const length = output ?? lengthOf(reply, sampling);
    if (Math.min(input, length) >= 2 && input + length <= maxTokens) {
      samples.push({ prompt, output_tokens: length });
    }
  }
  if (samples.length > 0) return samples;
  throw badDataset(sampling.path, {
    problem: "has no prompt that passes SGLang's limits",
    fix: 'Give conversations with two or more messages, or raise --sharegpt-context-len.',
  });
}

/** The file is named by its content hash, so a printed command always means the same prompts. */
export async function saveSamples(samples: readonly object[]): Promise<RunOptions> {
  const content = samples.map((sample) => `${JSON.stringify(sample)}\n`).join('');
  let failure: unknown;
  for (const folder of cacheFolders()) {
    try {
      const dataset = join(folder, `sample-${digestOf(content).slice(0, 16)}.jsonl`);
      await mkdir(folder, { recursive: true, mode: 0o700 });
      await writeAtomically(dataset, content);
      return { dataset, datasetOrder: 'file' };
    } catch (error) {
      failure ??= error;
    }
  }
  throw userError('cache-unwritable', {
    problem: 'The sampled prompts cannot be saved in any cache folder.',
    evidence: printable(errorMessage(failure)),
    fix: 'Set LOADGEN_CACHE to a folder that can be written.',
  });
}
