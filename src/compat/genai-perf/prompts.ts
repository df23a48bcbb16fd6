/** GenAI-Perf's prompts and sessions as a workload of loadgen's. */

import { existsSync } from 'node:fs';
import { type UserError, userError } from '../../core/errors.js';
import { readInteger, readNonNegative } from '../../io/values.js';
import type { RunOptions } from '../../options/parse.js';
import { tokenizerOfModel } from '../default-tokenizer.js';
import { normalLength } from './body.js';
import { type Lines, readEither } from './lines.js';

const PAYLOAD = 'payload:';

function unsupported(problem: string, fix: string): UserError {
  return userError('unsupported-flag', { problem, fix });
}

export async function readTokenizer({ main, notifier }: Lines): Promise<string | undefined> {
  const tokenizer = main.text('--tokenizer');
  if (tokenizer === undefined) return tokenizerOfModel(main.all('--model')[0], notifier);
  const revision = existsSync(tokenizer) ? undefined : main.text('--tokenizer-revision');
  return revision === undefined ? tokenizer : `${tokenizer}@${revision}`;
}

export function hasPayload({ main }: Lines): boolean {
  return main.peek('--input-file')?.startsWith(PAYLOAD) === true;
}

export function hasSessions({ main }: Lines): boolean {
  return main.holds('--num-sessions') || main.holds('--session-concurrency');
}

function refuseUnsupported(lines: Lines): void {
  if ((readEither(lines, readInteger, '--batch-size', '-b') ?? 1) !== 1) {
    throw unsupported(
      'A batch size above 1 cannot be honoured: a request holds one prompt.',
      'Raise the concurrency instead.',
    );
  }
  if ((lines.main.text('--input-dataset') ?? 'synthetic') !== 'synthetic') {
    throw unsupported(
      '--input-dataset cannot be honoured: no dataset is downloaded.',
      'Save its prompts as a file, and give that as --input-file.',
    );
  }
  if (hasPayload(lines) && hasSessions(lines)) {
    throw unsupported(
      "Sessions cannot be read from a payload file: a row's delay is not honoured.",
      'Give each row a timestamp and leave the session flags out, or use `loadgen --dataset FILE --multi-turn`.',
    );
  }
}

function readSessions({ main, notifier }: Lines): RunOptions {
  const sessions = main.integer('--num-sessions') ?? main.integer('--session-concurrency') ?? 1;
  const turns = main.integer('--session-turns-mean') ?? 1;
  const deviation = main.integer('--session-turns-stddev', 0);
  if (deviation) {
    notifier.note(
      `The run ends after ${sessions * turns} requests, which is about ${sessions} sessions.`,
    );
  }
  const ratio = main.read('--session-delay-ratio', readNonNegative) ?? 1;
  const delayMs = (main.integer('--session-turn-delay-mean', 0) ?? 0) * ratio;
  const spreadMs = (main.integer('--session-turn-delay-stddev', 0) ?? 0) * ratio;
  return {
    turns: normalLength(turns, deviation),
    thinkTime: spreadMs ? `normal:${delayMs}ms:${spreadMs}ms` : `${delayMs}ms`,
    requests: sessions * turns,
  };
}

function readSource(lines: Lines): RunOptions {
  const { main, own } = lines;
  const file = main.text('--input-file');
  if (file?.startsWith(PAYLOAD)) {
    main.accept('--fixed-schedule');
    return { dataset: file.slice(PAYLOAD.length), traceUnit: 'ms' };
  }
  if (file !== undefined) return { dataset: file, datasetOrder: 'file' };
  if (own.dataset !== undefined) return {};

  const mean = main.integer('--synthetic-input-tokens-mean') ?? 550;
  return {
    inputTokens: normalLength(mean, main.integer('--synthetic-input-tokens-stddev', 0)),
    promptPool: hasSessions(lines) ? undefined : (main.integer('--num-dataset-entries') ?? 100),
  };
}

export function translatePrompts(lines: Lines): RunOptions {
  const { main } = lines;
  refuseUnsupported(lines);
  const prefixCount = main.integer('--num-prefix-prompts', 0);
  return {
    ...readSource(lines),
    ...(prefixCount && {
      prefixCount,
      prefixTokens: main.integer('--prefix-prompt-length') ?? 100,
    }),
    ...(hasSessions(lines) && readSessions(lines)),
    seed: main.integer('--random-seed', 0) ?? 0,
  };
}
