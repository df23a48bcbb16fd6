/** Translates each of SGLang's datasets to workload options. */

import { generatesText } from '../../core/batch.js';
import { conflict } from '../../core/errors.js';
import { formatNumber } from '../../io/text.js';
import {
  amountOf,
  badValue,
  oneOf,
  readChoice,
  readNonNegative,
  readPositive,
  readText,
} from '../../io/values.js';
import type { RunOptions } from '../../options/parse.js';
import type { CommandLine } from '../command-line.js';
import { tokenizerOf, uniformLength } from '../common-settings.js';
import { unsupportedFlag } from '../flag-table.js';
import { type PromptContext, readPath, sampled } from '../vllm/datasets.js';

type DatasetTranslator = (context: PromptContext) => RunOptions | Promise<RunOptions>;

const SHAREGPT =
  'hf://anon8231489123/ShareGPT_Vicuna_unfiltered/ShareGPT_V3_unfiltered_cleaned_split.json';
const NOT_BUILT_IN = ['agentic-trace', 'mmmu', 'longbench_v2', 'speed-bench'];
const RESOLUTIONS = new Map([
  ['4k', '3840x2160'],
  ['1080p', '1920x1080'],
  ['720p', '1280x720'],
  ['360p', '640x360'],
]);

function readRatio(flag: string, value: unknown): number {
  const ratio = readNonNegative(flag, value);
  if (ratio <= 1) return ratio;
  throw badValue(flag, value, 'a ratio from 0 to 1');
}

/** Embeddings have no output, and their commands give its length as 0. */
function outputRange({ line, options }: PromptContext, flag: string, ratio: number): RunOptions {
  if (!generatesText({ backend: String(options.backend) })) return {};
  return { outputTokens: uniformLength(line.integerOrDefault(flag), ratio, false) };
}

async function random(context: PromptContext): Promise<RunOptions> {
  const { line, options, notifier } = context;
  const ratio = line.readOrDefault('--random-range-ratio', readRatio);
  if (!line.isPresent('--random-range-ratio')) {
    notifier.note(
      'As in SGLang, lengths are drawn from 1 to the given length, and average half of it. --random-range-ratio 1 fixes them.',
    );
  }

  const special = (await tokenizerOf(options))?.specialTokens ?? 0;
  const input = Math.max(1, line.integerOrDefault('--random-input-len') - special);
  return {
    inputTokens: uniformLength(input, ratio, false),
    ...outputRange(context, '--random-output-len', ratio),
  };
}

/** The tool gives the height first. */
function readResolution(flag: string, value: unknown): string {
  const text = readText(flag, value).toLowerCase();
  const size = RESOLUTIONS.get(text);
  if (size !== undefined) return size;
  if (!/^(\d+x\d+|random:\d+x\d+-\d+x\d+)$/.test(text)) {
    throw badValue(flag, value, '4k, 1080p, 720p, 360p, 512x768 or random:256x256-1024x1024');
  }
  return text
    .replace(/(\d+)x(\d+)/g, '$2x$1')
    .replace('random', 'uniform')
    .replace('-', ':');
}

async function image(context: PromptContext): Promise<RunOptions> {
  const { line, options } = context;
  if (options.backend === 'sglang' || options.backend === 'openai-completions') {
    const reason = "a route without roles needs the model's own markup for images";
    const fix = 'Add --backend sglang-oai-chat.';
    throw unsupportedFlag('--dataset-name image on this back end', reason, fix);
  }

  const count = line.integerOrDefault('--image-count');
  return {
    ...(await random(context)),
    images: line.has('--random-image-count') ? uniformLength(count, 0, false) : count,
    imageSize: [line.readOrDefault('--image-resolution', readResolution)],
    imageFormat: line.readOrDefault('--image-format', oneOf(['jpeg', 'png'])),
  };
}

function prefixChoice(line: CommandLine, perGroup: number): string {
  const rule = line.readOrDefault('--gsp-group-distribution', oneOf(['uniform', 'zipf']));
  if (rule === 'uniform')
    return `${line.has('--gsp-ordered') ? 'ordered' : 'shuffled'}:${perGroup}`;

  const exponent = line.read('--gsp-zipf-alpha', readPositive);
  if (exponent !== undefined) return `zipf:${exponent}`;
  throw conflict('--gsp-group-distribution zipf needs an exponent.', 'Add --gsp-zipf-alpha 1.');
}

/** The tool's rate and cap count conversations, each of which holds its place until its last turn. */
function asConversations(options: RunOptions, count: number, turns: number): RunOptions {
  const { rate, maxConcurrency } = options;
  const pacing =
    rate === undefined
      ? { sessions: maxConcurrency }
      : { conversationRate: rate, maxConversations: maxConcurrency };
  const replaced = { requests: undefined, rate: undefined, maxConcurrency: undefined };
  return { ...replaced, ...pacing, sessionCount: count, turns };
}

export function sharedPrefixPrompts(line: CommandLine): number {
  return (
    line.integerOrDefault('--gsp-num-groups') * line.integerOrDefault('--gsp-prompts-per-group')
  );
}

function sharedPrefix(context: PromptContext): RunOptions {
  const { line, options, notifier } = context;
  const count = amountOf(options.requests);
  if ((line.integer('--num-prompts') ?? count) !== count) {
    notifier.note(`--num-prompts has no effect: the groups hold ${formatNumber(count)} prompts.`);
  }

  const ratio = line.readOrDefault('--gsp-range-ratio', readRatio);
  const longest = line.integerOrDefault('--gsp-system-prompt-len', 0);
  const prefixTokens = Math.round((longest * (1 + ratio)) / 2);
  if (prefixTokens !== longest) {
    notifier.note(
      `--gsp-range-ratio: every system prompt has the range's mean of ${formatNumber(prefixTokens)} tokens.`,
    );
  }

  const turns = line.integerOrDefault('--gsp-num-turns');
  return {
    prefixTokens,
    prefixCount: line.integerOrDefault('--gsp-num-groups'),
    prefixChoice: prefixChoice(line, line.integerOrDefault('--gsp-prompts-per-group')),
    inputTokens: uniformLength(line.integerOrDefault('--gsp-question-len'), ratio, false),
    ...outputRange(context, '--gsp-output-len', ratio),
    ...(turns > 1 && asConversations(options, count, turns)),
  };
}

async function firstTurns(context: PromptContext): Promise<RunOptions> {
  const { line, options } = context;
  const output = line.integer('--sharegpt-output-len');
  const maxTokens = line.integer('--sharegpt-context-len');
  const suffix = line.text('--prompt-suffix');
  // A chat route applies the template itself.
  const isTemplated = options.backend !== 'openai-chat' && line.has('--apply-chat-template');
  if (isTemplated || suffix !== undefined) {
    return sampled(context, isTemplated, ({ sampleFirstTurns }, sampling) =>
      sampleFirstTurns({ ...sampling, isTemplated }, { output, maxTokens, suffix }),
    );
  }

  const datasetFilter = [
    'input=2..',
    ...(output === undefined ? ['output=2..'] : []),
    ...(maxTokens === undefined ? [] : [`total=..${maxTokens}`]),
  ];
  return { dataset: readPath(context), outputTokens: output, datasetFilter };
}

function openAiRequests(context: PromptContext): RunOptions {
  const outputTokens = context.line.integer('--sharegpt-output-len');
  return { dataset: readPath(context), datasetOrder: 'file', outputTokens };
}

function mooncake(context: PromptContext): RunOptions {
  const { line, notifier } = context;
  if ((line.integer('--mooncake-num-rounds') ?? 1) > 1) {
    const fix = 'Leave it out, or replay recorded sessions with `loadgen --dataset`.';
    throw unsupportedFlag('--mooncake-num-rounds above 1', 'each row is sent once', fix);
  }

  line.markUsed('--use-trace-timestamps');
  notifier.note(
    "Prompts have the trace's input_length, where SGLang's have 128 words for each hash id.",
  );
  return {
    dataset: readPath(context),
    multiTurn: false,
    traceUnit: 'ms',
    traceSpeed: 1 / line.readOrDefault('--mooncake-slowdown-factor', readPositive),
  };
}

export const DATASETS = {
  sharegpt: (context) => firstTurns({ ...context, defaultPath: SHAREGPT }),
  custom: firstTurns,
  openai: openAiRequests,
  random,
  'random-ids': random,
  'generated-shared-prefix': sharedPrefix,
  image,
  mooncake,
} satisfies Record<string, DatasetTranslator>;

export type SglangDataset = keyof typeof DATASETS;

export function readDatasetName(line: CommandLine): SglangDataset {
  const typed = line.readOrDefault('--dataset-name', readText);
  if (!NOT_BUILT_IN.includes(typed)) {
    return readChoice('--dataset-name', typed, Object.keys(DATASETS) as SglangDataset[]);
  }
  const fix = 'Save its requests as JSONL for --dataset-name openai.';
  throw unsupportedFlag(`--dataset-name ${typed}`, 'it is not built in', fix);
}
