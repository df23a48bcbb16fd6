/** Translates the flags of synthetic prompts and conversations. */

import { conflict } from '../../core/errors.js';
import { isJsonObject, tryParseJson } from '../../core/json.js';
import { badValue, readNonNegative } from '../../io/values.js';
import type { RunOptions } from '../../options/parse.js';
import { sumBy } from '../../results/stats/statistics.js';
import type { CommandLine } from '../command-line.js';
import { normalLength, uniformLength } from '../common-settings.js';
import { type AiperfArgs, readName, withSpread } from './args.js';
import { translateBatch, translateMedia } from './media.js';

const DEFAULT_POOL = 100;
const LENGTH = String.raw`(\d+)(?:\|([\d.]+))?`;
const LENGTH_PAIR = new RegExp(String.raw`^${LENGTH},${LENGTH}:([\d.]+)$`);
const RANGE_RATIO = '--random-range-ratio';

function poolSize(line: CommandLine): number {
  return (
    line.integer('--num-dataset-entries') ??
    line.integer('--conversation-num') ??
    line.integer('--request-count') ??
    DEFAULT_POOL
  );
}

/** Each pair of lengths is a workload of a mix, with its share of the pool. */
function readLengthMix(line: CommandLine, text: string): RunOptions {
  const flag = line.typedName('--seq-dist');
  const workloads = text
    .replace(/\s+|;\s*$/g, '')
    .split(';')
    .map((pair, index) => {
      const match = LENGTH_PAIR.exec(pair);
      if (match === null) throw badValue(flag, text, 'pairs such as 256,128:40;1024|64,256:60');
      const [input = 0, inputSpread, output = 0, outputSpread, percent = 0] = match
        .slice(1)
        .map(Number);
      return {
        name: `${index + 1} (${input}/${output})`,
        weight: percent,
        inputTokens: normalLength(input, inputSpread),
        outputTokens: normalLength(output, outputSpread),
        promptPool: Math.ceil((poolSize(line) * percent) / 100),
      };
    });
  if (Math.abs(sumBy(workloads, ({ weight }) => weight) - 100) <= 0.01) {
    return { workloads: workloads.filter(({ weight }) => weight > 0) };
  }
  throw badValue(flag, text, 'percentages that add up to 100');
}

function readLengthRanges(line: CommandLine, text: string): RunOptions {
  const [input, output] = [line.integer('--isl'), line.integer('--osl')];
  if (input === undefined || output === undefined) {
    throw conflict(`${RANGE_RATIO} needs both --isl and --osl.`, 'Add them.');
  }
  const isSymmetric = readName(line, '--random-corpus-style', ['vllm', 'sglang']) !== 'sglang';
  const parsed = tryParseJson(text);
  const ratios = isJsonObject(parsed) ? parsed : { input: text, output: text };
  const range = (length: number, typed: unknown): number | string => {
    const ratio = readNonNegative(RANGE_RATIO, typed);
    if (isSymmetric ? ratio < 1 : ratio <= 1) return uniformLength(length, ratio, isSymmetric);
    throw badValue(RANGE_RATIO, typed, isSymmetric ? 'a ratio below 1' : 'a ratio of at most 1');
  };
  return { inputTokens: range(input, ratios.input), outputTokens: range(output, ratios.output) };
}

export function readOutputLength(line: CommandLine): number | string | undefined {
  const mean = line.integer('--osl');
  return mean && withSpread(line, mean, '--osl-stddev');
}

function readInputLength(line: CommandLine): number | string {
  return withSpread(line, line.integerOrDefault('--isl'), '--isl-stddev');
}

function readLengths(line: CommandLine): RunOptions {
  const mix = line.text('--seq-dist');
  if (mix !== undefined) return readLengthMix(line, mix);
  const ratio = line.text(RANGE_RATIO);
  const lengths =
    ratio === undefined
      ? { inputTokens: readInputLength(line), outputTokens: readOutputLength(line) }
      : readLengthRanges(line, ratio);
  return { ...lengths, promptPool: poolSize(line) };
}

/** A prefix needs both of its flags. */
export function readPrefixes(line: CommandLine): RunOptions {
  const flags = ['--num-prefix-prompts', '--prefix-prompt-length'];
  if (!flags.every((flag) => line.isPresent(flag))) return {};
  const [prefixCount, prefixTokens] = flags.map((flag) => line.integer(flag, 0));
  return prefixCount && prefixTokens ? { prefixCount, prefixTokens } : {};
}

function readTurns(line: CommandLine): RunOptions {
  const turns = withSpread(
    line,
    line.integerOrDefault('--session-turns-mean'),
    '--session-turns-stddev',
  );
  if (turns === 1) return {};
  const meanMs = line.read('--session-turn-delay-mean', readNonNegative);
  if (!meanMs) return { turns };

  const ratio = line.read('--session-delay-ratio', readNonNegative) ?? 1;
  const spreadMs = (line.read('--session-turn-delay-stddev', readNonNegative) ?? 0) * ratio;
  const delay = `${meanMs * ratio}ms`;
  return { turns, thinkTime: spreadMs ? `normal:${delay}:${spreadMs}ms` : delay };
}

export function translateSynthetic(args: AiperfArgs): RunOptions {
  const { line, type } = args;
  if (type.task === 'transcribe') return { ...translateMedia(args), promptPool: poolSize(line) };
  if (type.task !== 'generate') {
    const inputs = type.task === 'embed' && { inputTokens: readInputLength(line) };
    return { ...inputs, ...translateBatch(args), promptPool: poolSize(line) };
  }
  return {
    ...readLengths(line),
    ...readPrefixes(line),
    ...readTurns(line),
    ...translateMedia(args),
    systemTokens: line.integer('--shared-system-prompt-length'),
    userContextTokens: line.integer('--user-context-prompt-length'),
  };
}
