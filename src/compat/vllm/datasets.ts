/** Translates each of vLLM's datasets to workload options. */

import { existsSync } from 'node:fs';
import { generatesText } from '../../core/batch.js';
import { conflict } from '../../core/errors.js';
import type { Notifier } from '../../core/finding.js';
import { HUB_SCHEME, parseHubDataset } from '../../core/hub-dataset.js';
import { isJsonObject, tryParseJson } from '../../core/json.js';
import { printable } from '../../io/text.js';
import { amountOf, badValue, readChoice, readNonNegative, readPositive } from '../../io/values.js';
import type { RunOptions } from '../../options/parse.js';
import type { CommandLine } from '../command-line.js';
import { tokenizerOf, uniformLength } from '../common-settings.js';
import { unsupportedFlag } from '../flag-table.js';
import { inRandomBatches, rerankLengths } from './batches.js';
import type { VllmDialect } from './dialect.js';
import { randomImages } from './media.js';
import type { PromptSample, Sampling } from './samplers.js';

export interface PromptContext {
  readonly line: CommandLine;
  /** The options translated so far: back end, tokenizer, seed and number of requests. */
  readonly options: RunOptions;
  readonly notifier: Notifier;
  /** The file to read if the command line names none. */
  readonly defaultPath?: string;
}

type DatasetContext = PromptContext & { readonly dialect: VllmDialect };

type DatasetTranslator = (context: DatasetContext) => RunOptions | Promise<RunOptions>;
type Samplers = typeof import('./samplers.js');

const SHAREGPT_INPUT = ['input=4..1024', 'total=..2048'];
const RANGE_RATIO = '--random-range-ratio';
const NOT_BUILT_IN = /^(speed_bench)$/;

export function readPath({ line, defaultPath }: PromptContext): string {
  const path = line.text('--dataset') ?? line.text('--dataset-path') ?? defaultPath;
  if (path !== undefined) return path;
  throw conflict('This dataset needs a file.', 'Add --dataset-path FILE.');
}

/** `--input-len` and `--output-len` win over a dataset's own flag. */
function inputLength({ line }: DatasetContext, flag: string): number {
  return line.integer('--input-len') ?? line.integerOrDefault(flag);
}

function outputLength({ line }: DatasetContext, flag: string, min = 1): number {
  return line.integer('--output-len') ?? line.integerOrDefault(flag, min);
}

async function localPath(context: PromptContext): Promise<string> {
  const path = readPath(context);
  const dataset = parseHubDataset(path);
  if (dataset === null) return path;
  const { fetchHubDataset } = await import('../../workload/hub/dataset.js');
  return fetchHubDataset(dataset, context.notifier);
}

export async function sampled(
  context: PromptContext,
  isTemplated: boolean,
  sample: (samplers: Samplers, sampling: Sampling) => Promise<PromptSample[]>,
): Promise<RunOptions> {
  const { options, notifier } = context;
  const sampling = {
    path: await localPath(context),
    requests: amountOf(options.requests),
    seed: amountOf(options.seed),
    tokenizer: await tokenizerOf(options),
    isTemplated: isTemplated && options.backend === 'openai-completions',
    notifier,
  };
  const samplers = await import('./samplers.js');
  return samplers.saveSamples(await sample(samplers, sampling));
}

/** The current dialect draws from 1-r to 1+r times the length, and older ones from r to 1 times. */
function lengthRange(length: number, typed: unknown, isCurrent: boolean): number | string {
  const ratio = readNonNegative(RANGE_RATIO, typed);
  if (isCurrent ? ratio >= 1 : ratio > 1) {
    const wanted = isCurrent ? 'a ratio below 1 in the current dialect' : 'a ratio of at most 1';
    throw badValue(RANGE_RATIO, typed, wanted, `For fixed lengths, leave ${RANGE_RATIO} out.`);
  }
  return uniformLength(length, ratio, isCurrent);
}

async function random(context: DatasetContext): Promise<RunOptions> {
  const { line, dialect, options } = context;
  const isCurrent = dialect === 'current';
  const input = inputLength(context, '--random-input-len');
  const output = outputLength(context, '--random-output-len');
  const special = isCurrent ? ((await tokenizerOf(options))?.specialTokens ?? 0) : 0;

  const ratio = line.text(RANGE_RATIO) ?? (isCurrent ? '0' : '1');
  const parsed = tryParseJson(ratio);
  const ratios = isJsonObject(parsed) ? parsed : {};
  const prompts = {
    inputTokens: lengthRange(Math.max(1, input - special), ratios.input ?? ratio, isCurrent),
    prefixTokens: line.integer('--random-prefix-len', 0) || undefined,
    ...inRandomBatches(line, options),
  };
  if (!generatesText({ backend: String(options.backend) }))
    return { ...prompts, ignoreEos: undefined };
  const outputTokens = lengthRange(output, ratios.output ?? ratio, isCurrent);
  return { ...prompts, outputTokens, ...(isCurrent && { ignoreEos: true }) };
}

async function randomRerank(context: DatasetContext): Promise<RunOptions> {
  const { line, options } = context;
  const input = inputLength(context, '--random-input-len');
  const { query, document, batches } = rerankLengths(line, options, input);
  const special = (await tokenizerOf(options))?.specialTokens ?? 0;
  const ratio = line.text(RANGE_RATIO) ?? '0';
  const range = (length: number): number | string =>
    lengthRange(Math.max(1, length - special), ratio, true);
  return {
    ...batches,
    queryTokens: range(query),
    inputTokens: range(document),
    ignoreEos: undefined,
  };
}

function firstTurns(context: DatasetContext, outputTokens: number | undefined): RunOptions {
  const datasetFilter = [...SHAREGPT_INPUT, ...(outputTokens === undefined ? ['output=4..'] : [])];
  const datasetOrder = context.line.has('--disable-shuffle') ? 'file' : undefined;
  return { dataset: readPath(context), outputTokens, datasetFilter, datasetOrder };
}

function sharegpt(context: DatasetContext): RunOptions | Promise<RunOptions> {
  const { line } = context;
  const output = line.integer('--output-len') ?? line.integer('--sharegpt-output-len');
  if (context.dialect !== 'kubeai') return firstTurns(context, output);
  const maxPrompts = line.integerOrDefault('--max-conversations');
  return sampled(context, false, ({ sampleKubeAi }, sampling) =>
    sampleKubeAi(sampling, maxPrompts, output),
  );
}

function hf(context: DatasetContext): RunOptions {
  const path = readPath(context);
  const output = context.line.integer('--output-len') ?? context.line.integer('--hf-output-len');
  if (existsSync(path) || path.startsWith(HUB_SCHEME)) return firstTurns(context, output);

  const part = ['--hf-subset', '--hf-split'].find((flag) => context.line.isPresent(flag));
  if (part === undefined) return { ...firstTurns(context, output), dataset: HUB_SCHEME + path };
  const fix = `Name its files, as in --dataset-path '${HUB_SCHEME}${printable(path)}/data/test-*'`;
  throw unsupportedFlag(part, "a part of a hub's dataset is chosen by its path", fix);
}

function sonnet(context: DatasetContext): Promise<RunOptions> {
  const lengths = {
    input: inputLength(context, '--sonnet-input-len'),
    output: outputLength(context, '--sonnet-output-len'),
    prefix: context.line.integerOrDefault('--sonnet-prefix-len', 0),
  };
  return sampled(context, true, ({ sampleSonnet }, sampling) => sampleSonnet(sampling, lengths));
}

function prompts(context: DatasetContext, flag: string, category?: string): Promise<RunOptions> {
  const { line } = context;
  const output = outputLength(context, flag, -1);
  const isShuffled = !line.has('--disable-shuffle');
  const rule = { output: output < 1 ? null : output, category, isShuffled };
  return sampled(context, !line.has('--skip-chat-template'), ({ samplePrompts }, sampling) =>
    samplePrompts(sampling, rule),
  );
}

function customMedia(context: DatasetContext): RunOptions {
  const output = outputLength(context, '--custom-output-len', -1);
  return {
    dataset: readPath(context),
    outputTokens: output < 1 ? undefined : output,
    datasetOrder: context.line.has('--disable-shuffle') ? 'file' : undefined,
  };
}

function prefixRepetition(context: DatasetContext): RunOptions {
  const { line, options } = context;
  const prefixCount = line.integerOrDefault('--prefix-repetition-num-prefixes');
  const uses = Math.max(1, Math.floor(amountOf(options.requests) / prefixCount));
  return {
    prefixTokens: line.integerOrDefault('--prefix-repetition-prefix-len'),
    prefixCount,
    prefixChoice: `${line.has('--disable-shuffle') ? 'ordered' : 'shuffled'}:${uses}`,
    inputTokens: line.integerOrDefault('--prefix-repetition-suffix-len'),
    outputTokens: outputLength(context, '--prefix-repetition-output-len'),
  };
}

function burstgpt(context: DatasetContext): RunOptions {
  context.notifier.note("All rows with a reply are sampled, whereas vLLM keeps only GPT-4's.");
  return { dataset: readPath(context), traceTimes: false };
}

function timedTrace(context: DatasetContext): RunOptions {
  const { line } = context;
  const trace = {
    dataset: readPath(context),
    traceBlockTokens: line.integerOrDefault('--timed-trace-chunk-hash-size'),
    // vLLM sends each row on its own, whatever session it names.
    multiTurn: false,
    ignoreEos: true,
  };
  if (line.has('--no-self-timed')) return { ...trace, traceTimes: false, datasetOrder: 'file' };
  line.markUsed('--self-timed');
  const secondsPerUnit = line.readOrDefault('--timed-trace-sec-multiplier', readPositive);
  if (secondsPerUnit === 0.001) return { ...trace, traceUnit: 'ms' };
  return { ...trace, traceUnit: 's', traceSpeed: 1 / secondsPerUnit };
}

export const DATASETS = {
  random,
  'random-rerank': randomRerank,
  sharegpt,
  sonnet,
  hf,
  custom: (context) => prompts(context, '--custom-output-len'),
  custom_image: customMedia,
  custom_audio: customMedia,
  'random-mm': async (context) => ({ ...(await random(context)), ...randomImages(context.line) }),
  spec_bench: (context) =>
    prompts(context, '--spec-bench-output-len', context.line.text('--spec-bench-category')),
  prefix_repetition: prefixRepetition,
  burstgpt,
  timed_trace: timedTrace,
} satisfies Record<string, DatasetTranslator>;

export type DatasetName = keyof typeof DATASETS;

export function readDatasetName(line: CommandLine, dialect: VllmDialect): DatasetName {
  if (line.isPresent('--dataset')) return 'sharegpt';
  const typed = line.text('--dataset-name') ?? (dialect === 'current' ? 'random' : 'sharegpt');
  if (!NOT_BUILT_IN.test(typed)) {
    return readChoice('--dataset-name', typed, Object.keys(DATASETS) as DatasetName[]);
  }
  const fix = 'If its prompts are text, save them as JSONL for --dataset-name custom.';
  throw unsupportedFlag(`--dataset-name ${typed}`, 'it is not built in', fix);
}
