/** Each of vLLM's datasets as a workload of loadgen's. */

import { existsSync } from 'node:fs';
import { conflict, userError } from '../../core/errors.js';
import type { Notifier } from '../../core/finding.js';
import { printable } from '../../io/text.js';
import { readChoice, readPositive } from '../../io/values.js';
import type { RunOptions } from '../../options/parse.js';
import { resolveTokenizer } from '../../workload/tokenizer/reference.js';
import type { Tokenizer } from '../../workload/tokenizer/tokenizer.js';
import type { TypedLine } from '../typed-line.js';
import type { VllmDialect } from './dialect.js';
import { randomLengths } from './random-lengths.js';
import type { PromptSample } from './sample-file.js';
import type { Sampling } from './samplers.js';

export interface DatasetContext {
  readonly line: TypedLine;
  readonly dialect: VllmDialect;
  /** The translation so far, with its back end, tokenizer, seed and number of requests. */
  readonly options: RunOptions;
  readonly notifier: Notifier;
}

type Rule = (context: DatasetContext) => RunOptions | Promise<RunOptions>;
type Samplers = typeof import('./samplers.js');

const SHAREGPT_INPUT = ['input=4..1024', 'total=..2048'];
const NOT_BUILT_IN = /^(random-(mm|rerank)|custom_(audio|image)|speed_bench)$/;

function readPath({ line }: DatasetContext): string {
  const path = line.text('--dataset') ?? line.text('--dataset-path');
  if (path !== undefined) return path;
  throw conflict(
    'This dataset is read from a file, and none is named.',
    'Add --dataset-path FILE.',
  );
}

function outputLength({ line }: DatasetContext, flag: string, least = 1): number | undefined {
  return line.integer('--output-len') ?? line.integer(flag, least);
}

function fileOrder({ line }: DatasetContext): RunOptions {
  return line.has('--disable-shuffle') ? { datasetOrder: 'file' } : {};
}

export async function tokenizerOf({ tokenizer }: RunOptions): Promise<Tokenizer | null> {
  if (tokenizer === undefined) return null;
  const { loadTokenizer } = await import('../../workload/tokenizer/tokenizer.js');
  return loadTokenizer(resolveTokenizer(tokenizer));
}

async function sampled(
  context: DatasetContext,
  isTemplated: boolean,
  sample: (samplers: Samplers, sampling: Sampling) => Promise<PromptSample[]>,
): Promise<RunOptions> {
  const { options, notifier } = context;
  const sampling = {
    path: readPath(context),
    requests: Number(options.requests),
    seed: Number(options.seed),
    tokenizer: await tokenizerOf(options),
    isTemplated: isTemplated && options.backend === 'openai-completions',
    notifier,
  };
  const { saveSamples } = await import('./sample-file.js');
  return saveSamples(await sample(await import('./samplers.js'), sampling));
}

async function random(context: DatasetContext): Promise<RunOptions> {
  const { line, dialect, options } = context;
  const asked = line.integer('--input-len') ?? line.integer('--random-input-len') ?? 1024;
  const special = dialect === 'current' ? (await tokenizerOf(options))?.specialTokens : 0;
  const means = {
    input: Math.max(1, asked - (special ?? 0)),
    output: outputLength(context, '--random-output-len') ?? 128,
  };
  return {
    ...randomLengths(line, dialect, means),
    prefixTokens: line.integer('--random-prefix-len', 0) || undefined,
    ...(dialect === 'current' && { ignoreEos: true }),
  };
}

function firstTurns(context: DatasetContext, outputTokens: number | undefined): RunOptions {
  const datasetFilter = [...SHAREGPT_INPUT, ...(outputTokens === undefined ? ['output=4..'] : [])];
  return { dataset: readPath(context), outputTokens, datasetFilter, ...fileOrder(context) };
}

function sharegpt(context: DatasetContext): RunOptions | Promise<RunOptions> {
  const output = outputLength(context, '--sharegpt-output-len');
  if (context.dialect !== 'kubeai') return firstTurns(context, output);
  const mostPrompts = context.line.integer('--max-conversations') ?? 1000;
  return sampled(context, false, ({ sampleKubeAi }, sampling) =>
    sampleKubeAi(sampling, mostPrompts, output),
  );
}

function hf(context: DatasetContext): RunOptions {
  const path = readPath(context);
  if (existsSync(path)) return firstTurns(context, outputLength(context, '--hf-output-len'));
  throw userError('unsupported-flag', {
    problem: `--dataset-name hf cannot download ${printable(path)}: datasets are local files here.`,
    fix: "Download the split's Parquet or JSON file, and give that as --dataset-path.",
  });
}

function sonnet(context: DatasetContext): Promise<RunOptions> {
  const { line } = context;
  const lengths = {
    input: line.integer('--input-len') ?? line.integer('--sonnet-input-len') ?? 550,
    output: outputLength(context, '--sonnet-output-len') ?? 150,
    prefix: line.integer('--sonnet-prefix-len', 0) ?? 200,
  };
  return sampled(context, true, ({ sampleSonnet }, sampling) => sampleSonnet(sampling, lengths));
}

function prompts(context: DatasetContext, flag: string, category?: string): Promise<RunOptions> {
  const { line } = context;
  const output = outputLength(context, flag, -1) ?? 256;
  const isShuffled = !line.has('--disable-shuffle');
  const rule = { output: output < 1 ? null : output, category, isShuffled };
  return sampled(context, !line.has('--skip-chat-template'), ({ samplePrompts }, sampling) =>
    samplePrompts(sampling, rule),
  );
}

function prefixRepetition(context: DatasetContext): RunOptions {
  const { line } = context;
  return {
    prefixTokens: line.integer('--prefix-repetition-prefix-len') ?? 256,
    prefixCount: line.integer('--prefix-repetition-num-prefixes') ?? 10,
    inputTokens: line.integer('--prefix-repetition-suffix-len') ?? 256,
    outputTokens: outputLength(context, '--prefix-repetition-output-len') ?? 128,
  };
}

function burstgpt(context: DatasetContext): RunOptions {
  context.notifier.note("Every row with a reply is drawn from, where vLLM keeps only GPT-4's.");
  return { dataset: readPath(context), traceTimes: false };
}

function timedTrace(context: DatasetContext): RunOptions {
  const { line } = context;
  const trace = {
    dataset: readPath(context),
    traceBlockTokens: line.integer('--timed-trace-chunk-hash-size') ?? 16,
    ignoreEos: true,
  };
  if (line.has('--no-self-timed')) return { ...trace, traceTimes: false, datasetOrder: 'file' };
  line.accept('--self-timed');
  const secondsPerUnit = line.read('--timed-trace-sec-multiplier', readPositive) ?? 1;
  if (secondsPerUnit === 0.001) return { ...trace, traceUnit: 'ms' };
  return { ...trace, traceUnit: 's', traceSpeed: 1 / secondsPerUnit };
}

const RULES = {
  random,
  sharegpt,
  sonnet,
  hf,
  custom: (context) => prompts(context, '--custom-output-len'),
  spec_bench: (context) =>
    prompts(context, '--spec-bench-output-len', context.line.text('--spec-bench-category')),
  prefix_repetition: prefixRepetition,
  burstgpt,
  timed_trace: timedTrace,
} satisfies Record<string, Rule>;

export type DatasetName = keyof typeof RULES;

export function readDatasetName(line: TypedLine, dialect: VllmDialect): DatasetName {
  if (line.holds('--dataset')) return 'sharegpt';
  const typed = line.text('--dataset-name') ?? (dialect === 'current' ? 'random' : 'sharegpt');
  if (!NOT_BUILT_IN.test(typed)) {
    return readChoice('--dataset-name', typed, Object.keys(RULES) as DatasetName[]);
  }
  throw userError('unsupported-flag', {
    problem: `--dataset-name ${typed} cannot be honoured: it is not built in.`,
    fix: 'If its prompts are text, save them as JSONL for --dataset-name custom.',
  });
}

export async function translateDataset(
  name: DatasetName,
  context: DatasetContext,
): Promise<RunOptions> {
  return RULES[name](context);
}
