/** Translates GenAI-Perf's prompt and session flags to workload options. */

import { existsSync } from 'node:fs';
import { readInteger, readNonNegative } from '../../io/values.js';
import type { RunOptions } from '../../options/parse.js';
import { tokenizerOfModel } from '../common-settings.js';
import { unsupportedFlag } from '../flag-table.js';
import { type GenaiArgs, readEither } from './args.js';
import { normalLength } from './body.js';

const PAYLOAD = 'payload:';

export async function readTokenizer({ main, notifier }: GenaiArgs): Promise<string | undefined> {
  const tokenizer = main.text('--tokenizer');
  if (tokenizer === undefined) return tokenizerOfModel(main.all('--model')[0], notifier);
  const revision = existsSync(tokenizer) ? undefined : main.text('--tokenizer-revision');
  return revision === undefined ? tokenizer : `${tokenizer}@${revision}`;
}

export function hasPayload({ main }: GenaiArgs): boolean {
  return main.peek('--input-file')?.startsWith(PAYLOAD) === true;
}

export function hasSessions({ main }: GenaiArgs): boolean {
  return main.isPresent('--num-sessions') || main.isPresent('--session-concurrency');
}

function rejectUnsupported(args: GenaiArgs): void {
  if ((readEither(args, readInteger, '--batch-size', '-b') ?? 1) !== 1) {
    const fix = 'Raise the concurrency instead.';
    throw unsupportedFlag('A batch size above 1', 'a request holds one prompt', fix);
  }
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
