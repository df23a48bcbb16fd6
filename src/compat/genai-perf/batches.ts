/** Translates GenAI-Perf's embeddings and rankings. */
import { statSync } from 'node:fs';
import { readInteger } from '../../io/values.js';
import type { RunOptions } from '../../options/parse.js';
import { unsupportedFlag } from '../flag-table.js';
import { type GenaiArgs, readEither } from './args.js';

export function isBatchType(type: string): boolean {
  return type === 'embeddings' || type === 'rankings';
}

export function readBatchSize(args: GenaiArgs, type: string): RunOptions {
  const size = readEither(args, readInteger, '--batch-size', '-b');
  if (size === undefined || (size === 1 && type !== 'rankings')) return {};
  if (isBatchType(type)) return { batchSize: size };
  const fix = 'Raise the concurrency instead.';
  throw unsupportedFlag('A batch size above 1', 'a request to generate text holds one prompt', fix);
}

/** Empty unless `--input-file` is a folder of queries and passages. */
export async function readRankingFolder(
  { main, notifier }: GenaiArgs,
  type: string,
): Promise<RunOptions> {
  const path = type === 'rankings' ? main.peek('--input-file') : undefined;
  if (path === undefined || !statSync(path, { throwIfNoEntry: false })?.isDirectory()) return {};
  return (await import('./ranking-files.js')).rankingDataset(path, notifier);
}
