/** Translates the prompt, session and body flags. `--extra-inputs` overrides length and streaming. */

import type { JsonObject } from '../../core/json.js';
import { readInteger, readNonNegative, readSwitch } from '../../io/values.js';
import type { RunOptions } from '../../options/parse.js';
import { NO_LIMIT, normalLength, readExtraInput } from '../common-settings.js';
import { unsupportedFlag } from '../flag-table.js';
import type { GenaiArgs } from './args.js';
import type { Service } from './config.js';
import { syntheticMediaOptions } from './media.js';

const PAYLOAD = 'payload:';
const TENSORRT_OUTPUT_TOKENS = 256;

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
  if (service.type === 'rankings') {
    // This one chooses the form of the request.
    const { rankings: _form, ...extraBody } = extra;
    return { extraBody };
  }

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

export function hasPayload({ main }: GenaiArgs): boolean {
  return main.peek('--input-file')?.startsWith(PAYLOAD) === true;
}

export function hasSessions({ main }: GenaiArgs): boolean {
  return main.isPresent('--num-sessions') || main.isPresent('--session-concurrency');
}

function rejectUnsupported(args: GenaiArgs): void {
  if ((args.main.text('--input-dataset') ?? 'synthetic') !== 'synthetic') {
    const fix = 'Save its prompts as a file, and give that as --input-file.';
    throw unsupportedFlag('--input-dataset', 'no dataset is downloaded', fix);
  }
  if (hasPayload(args) && hasSessions(args)) {
    throw unsupportedFlag(
      'Reading sessions from a payload file',
      "a row's delay cannot be applied",
      'Give each row a timestamp and leave the session flags out, or use `loadgen --dataset FILE --multi-turn`.',
    );
  }
}

function readSessions({ main, notifier }: GenaiArgs): RunOptions {
  const sessions = main.integer('--num-sessions') ?? main.integerOrDefault('--session-concurrency');
  const turns = main.integerOrDefault('--session-turns-mean');
  const deviation = main.integer('--session-turns-stddev', 0);
  if (deviation) {
    notifier.note(
      `The run ends after ${sessions * turns} requests, which is about ${sessions} sessions.`,
    );
  }
  const ratio = main.read('--session-delay-ratio', readNonNegative) ?? 1;
  const delayMs = main.integerOrDefault('--session-turn-delay-mean', 0) * ratio;
  const deviationMs = main.integerOrDefault('--session-turn-delay-stddev', 0) * ratio;
  return {
    turns: normalLength(turns, deviation),
    thinkTime: deviationMs ? `normal:${delayMs}ms:${deviationMs}ms` : `${delayMs}ms`,
    requests: sessions * turns,
  };
}

function readSource(args: GenaiArgs): RunOptions {
  const { main, native } = args;
  const file = main.text('--input-file');
  if (file?.startsWith(PAYLOAD)) {
    main.markUsed('--fixed-schedule');
    return { dataset: file.slice(PAYLOAD.length), traceUnit: 'ms' };
  }
  if (file !== undefined) return { dataset: file, datasetOrder: 'file' };
  if (native.dataset !== undefined) return {};

  const mean = main.integerOrDefault('--synthetic-input-tokens-mean');
  return {
    ...syntheticMediaOptions(args),
    inputTokens: normalLength(mean, main.integer('--synthetic-input-tokens-stddev', 0)),
    promptPool: hasSessions(args) ? undefined : main.integerOrDefault('--num-dataset-entries'),
  };
}

export function translatePrompts(args: GenaiArgs): RunOptions {
  const { main } = args;
  rejectUnsupported(args);
  const prefixCount = main.integer('--num-prefix-prompts', 0);
  return {
    ...readSource(args),
    ...(prefixCount && {
      prefixCount,
      prefixTokens: main.integerOrDefault('--prefix-prompt-length'),
    }),
    ...(hasSessions(args) && readSessions(args)),
    seed: main.integerOrDefault('--random-seed', 0),
  };
}
