/** The settings of embedding and rerank workloads, and those that such a workload cannot use. */
import type { BatchTask } from '../core/batch.js';
import { conflict } from '../core/errors.js';
import type { BatchSpec, DatasetSpec } from '../core/workload.js';
import { fixed } from '../workload/distribution.js';
import { type ParsedOptions, refuseUnused } from './parse.js';

/** Undefined when each request holds one prompt, or one row's own inputs. */
export function batchOf(
  options: ParsedOptions,
  task: BatchTask | undefined,
  dataset: DatasetSpec | null,
): BatchSpec | undefined {
  const { batchSize: size, queryTokens } = options;
  if (task !== 'rerank') refuseUnused(options, ['queryTokens'], '--backend rerank');
  if (task === undefined) {
    refuseUnused(options, ['batchSize'], 'an embeddings or rerank back end');
    return undefined;
  }
  if (dataset?.hasBatches && (size ?? queryTokens) !== null) {
    throw conflict(
      `${size === null ? '--query-tokens' : '--batch-size'} cannot change this dataset, in which each row is a whole request.`,
      'Leave it out, or give a file with one text in each row.',
    );
  }
  if (task === 'embeddings' && size === null) return undefined;

  if (options.multiTurn || options.turns !== null) {
    throw conflict('A batch has no later turns.', 'Leave out --multi-turn and --turns.');
  }
  if (dataset?.hasBatches) return undefined;
  if (dataset?.replay && size !== null) {
    throw conflict(
      '--batch-size cannot join the rows of a trace, each of which has its own time.',
      'Leave it out, or add --no-trace-times.',
    );
  }
  return { task, size: dataset?.replay ? fixed(1) : size, queryTokens };
}
