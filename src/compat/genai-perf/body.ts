/** Translates the request body flags. `--extra-inputs` overrides those for length and streaming. */

import { userError } from '../../core/errors.js';
import { type JsonObject, tryParseJson } from '../../core/json.js';
import { readInteger, readJsonObject, readSwitch } from '../../io/values.js';
import type { RunOptions } from '../../options/parse.js';
import type { GenaiArgs } from './args.js';
import type { Service } from './config.js';

const TENSORRT_OUTPUT_TOKENS = 256;
/** Removes both fields, since preflight tries the second when the first has no effect. */
const NO_LIMIT = { max_tokens: null, max_completion_tokens: null };

/** A length that GenAI-Perf draws from a normal distribution. */
export function normalLength(mean: number, deviation: number | undefined): number | string {
  return deviation ? `normal:${mean}:${deviation}` : mean;
}

function parseValue(text: string): unknown {
  if (/^(true|false)$/i.test(text)) return text.toLowerCase() === 'true';
  return tryParseJson(text) ?? text;
}

function readExtraInput(typed: string): [string, unknown][] {
  if (typed.trimStart().startsWith('{')) {
    return Object.entries(readJsonObject('--extra-inputs', typed));
  }
  const [name, value] = typed.split(/:(.*)/s);
  if (name && value) return [[name, parseValue(value)]];
  throw userError('bad-value', {
    problem: '--extra-inputs needs a name, a colon and a value, or a JSON object.',
    fix: 'Write it as --extra-inputs max_tokens:100',
  });
}

function readOutput({ main, notifier }: GenaiArgs, limit: unknown): number | string | undefined {
  const mean = main.integer('--output-tokens-mean', -1) ?? -1;
  const drawn =
    mean < 1 ? undefined : normalLength(mean, main.integer('--output-tokens-stddev', 0));
  if (limit === undefined) return drawn;

  const tokens = readInteger('--extra-inputs max_tokens', limit);
  if (drawn !== undefined && drawn !== tokens) {
    notifier.note(
      `--extra-inputs max_tokens:${tokens} wins over ${main.typedName('--output-tokens-mean')} ${mean}, as in GenAI-Perf: every request asks for ${tokens} tokens.`,
    );
  }
  return tokens;
}

function readStream({ main, notifier }: GenaiArgs, given: unknown): boolean {
  const hasFlag = main.has('--streaming');
  const stream = given === undefined ? hasFlag : readSwitch('--extra-inputs stream', given);
  if (stream !== hasFlag) {
    const overridden = hasFlag ? '--streaming' : 'the lack of --streaming';
    notifier.note(`--extra-inputs stream:${stream} wins over ${overridden}.`);
  }
  return stream;
}

/** `options` holds what is translated so far, including the back end and tokenizer. */
export function translateBody(args: GenaiArgs, service: Service, options: RunOptions): RunOptions {
  const { main, native, notifier } = args;
  const extra: JsonObject = Object.fromEntries(main.all('--extra-inputs').flatMap(readExtraInput));
  if (service.type === 'embeddings') return { extraBody: extra };

  const { max_tokens: limit, stream: streamField, ignore_eos: ignoreEos, ...fields } = extra;
  const stream = readStream(args, streamField);
  const defaultTokens = service.engine === 'tensorrtllm' ? TENSORRT_OUTPUT_TOKENS : undefined;
  const outputTokens = readOutput(args, limit) ?? defaultTokens;
  const isDeterministic =
    service.kind === 'triton' && main.has('--output-tokens-mean-deterministic');

  const limitSource =
    outputTokens ?? native.outputTokens ?? options.traceUnit ?? fields.max_completion_tokens;
  const isNativeFormat = service.engine === null && options.bodyStyle === undefined;
  const isUnlimited = !isNativeFormat && limitSource === undefined;
  if (isUnlimited) notifier.note('No output limit is sent. --output-tokens-mean sets one.');
  // GenAI-Perf does not request usage, but without a tokenizer it is the only source of counts.
  const omitsUsage = options.bodyStyle !== undefined && stream && options.tokenizer !== undefined;
  const extraBody = {
    ...(isUnlimited && NO_LIMIT),
    ...(omitsUsage && !('stream_options' in fields) && { stream_options: null }),
    ...fields,
  };
  return {
    stream,
    outputTokens,
    ignoreEos: isDeterministic || readSwitch('--extra-inputs ignore_eos', ignoreEos ?? false),
    extraBody: Object.keys(extraBody).length === 0 ? undefined : extraBody,
  };
}
