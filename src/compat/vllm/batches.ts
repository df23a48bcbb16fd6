/** vLLM's benchmarks of embeddings and rerank, in which `--num-prompts` counts texts. */
import { conflict } from '../../core/errors.js';
import { amountOf } from '../../io/values.js';
import type { RunOptions } from '../../options/parse.js';
import type { CommandLine } from '../command-line.js';

/** `--random-batch-size`, for a run whose `options` are translated so far. */
export function inRandomBatches(
  line: CommandLine,
  options: RunOptions,
  size = line.integer('--random-batch-size') ?? 1,
): RunOptions {
  if (size === 1 && options.backend !== 'rerank') return {};
  return { batchSize: size, requests: Math.ceil(amountOf(options.requests) / size) };
}

/** A query and a document share `inputTokens`, unless an embedding model reads them apart. */
export function rerankLengths(
  line: CommandLine,
  options: RunOptions,
  inputTokens: number,
): { query: number; document: number; batches: RunOptions } {
  const size = line.integer('--random-batch-size') ?? 1;
  if (!line.has('--no-reranker')) {
    const query = Math.max(1, Math.floor(inputTokens / 2) - 1);
    const document = Math.max(1, inputTokens - query - 1);
    return { query, document, batches: inRandomBatches(line, options, size) };
  }

  if (size === 1) {
    throw conflict(
      'With --no-reranker, the query counts towards the batch.',
      'Give a --random-batch-size of 2 or more.',
    );
  }
  const documents = { ...options, requests: Math.max(1, amountOf(options.requests) - 1) };
  return {
    query: inputTokens,
    document: inputTokens,
    batches: inRandomBatches(line, documents, size - 1),
  };
}
