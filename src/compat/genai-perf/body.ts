/** What GenAI-Perf puts in a request: `--extra-inputs` over the flags for length and streaming. */

import { userError } from '../../core/errors.js';
import { type JsonObject, tryParseJson } from '../../core/json.js';
import { readInteger, readJsonObject, readSwitch } from '../../io/values.js';
import type { RunOptions } from '../../options/parse.js';
import type { Service } from './config.js';
import type { Lines } from './lines.js';

const TENSORRT_OUTPUT_TOKENS = 256;
/** Preflight tries the second name when the first has no effect. */
const NO_LIMIT = { max_tokens: null, max_completion_tokens: null };

/** A length that GenAI-Perf draws from a normal distribution. */
export function normalLength(mean: number, deviation: number | undefined): number | string {
  return deviation ? `normal:${mean}:${deviation}` : mean;
}

function typedValue(text: string): unknown {
  if (/^(true|false)$/i.test(text)) return text.toLowerCase() === 'true';
  const parsed = tryParseJson(text);
  return parsed === undefined || parsed === null ? text : parsed;
}

function readExtraInput(typed: string): [string, unknown][] {
  if (typed.trimStart().startsWith('{')) {
    return Object.entries(readJsonObject('--extra-inputs', typed));
  }
  const [name, value] = typed.split(/:(.*)/s);
  if (name && value) return [[name, typedValue(value)]];
  throw userError('bad-value', {
    problem: '--extra-inputs needs a name, a colon and a value, or a JSON object.',
    fix: 'Write it as --extra-inputs max_tokens:100',
  });
}

function readOutput({ main, notifier }: Lines, limit: unknown): number | string | undefined {
  const mean = main.integer('--output-tokens-mean', -1) ?? -1;
  const drawn =
    mean < 1 ? undefined : normalLength(mean, main.integer('--output-tokens-stddev', 0));
  if (limit === undefined) return drawn;

  const tokens = readInteger('--extra-inputs max_tokens', limit);
  if (drawn !== undefined && drawn !== tokens) {
    notifier.note(
      `--extra-inputs max_tokens:${tokens} wins over ${main.spelling('--output-tokens-mean')} ${mean}, as in GenAI-Perf: every request asks for ${tokens} tokens.`,
    );
  }
  return tokens;
}

function readStream({ main, notifier }: Lines, given: unknown): boolean {
  const isAsked = main.has('--streaming');
  const stream = given === undefined ? isAsked : readSwitch('--extra-inputs stream', given);
  if (stream !== isAsked) {
    const loser = isAsked ? '--streaming' : 'the lack of --streaming';
    notifier.note(`--extra-inputs stream:${stream} wins over ${loser}.`);
  }
  return stream;
}

/** `options` is the translation so far, with its back end and tokenizer. */
export function translateBody(lines: Lines, service: Service, options: RunOptions): RunOptions {
  const { main, own, notifier } = lines;
  const extra: JsonObject = Object.fromEntries(main.all('--extra-inputs').flatMap(readExtraInput));
  if (service.type === 'embeddings') return { extraBody: extra };

  const { max_tokens: limit, stream: streamField, ignore_eos: ignoreEos, ...fields } = extra;
  const stream = readStream(lines, streamField);
  const unlessGiven = service.engine === 'tensorrtllm' ? TENSORRT_OUTPUT_TOKENS : undefined;
  const outputTokens = readOutput(lines, limit) ?? unlessGiven;
  const isForced = service.kind === 'triton' && main.has('--output-tokens-mean-deterministic');

  const hasLimit = [
    outputTokens,
    own.outputTokens,
    fields.max_completion_tokens,
    options.traceUnit,
  ];
  const isOwnFormat = service.engine === null && options.bodyStyle === undefined;
  const isUnlimited = !isOwnFormat && hasLimit.every((source) => source === undefined);
  if (isUnlimited) notifier.note('No output limit is sent. --output-tokens-mean sets one.');
  // GenAI-Perf asks for no token counts. Without a tokenizer they are the only ones there are.
  const isCounted = options.bodyStyle !== undefined && stream && options.tokenizer !== undefined;
  const extraBody = {
    ...(isUnlimited && NO_LIMIT),
    ...(isCounted && !('stream_options' in fields) && { stream_options: null }),
    ...fields,
  };
  return {
    stream,
    outputTokens,
    ignoreEos: isForced || readSwitch('--extra-inputs ignore_eos', ignoreEos ?? false),
    extraBody: Object.keys(extraBody).length === 0 ? undefined : extraBody,
  };
}
