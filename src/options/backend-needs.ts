import { isBackendName } from '../backends/catalog.js';
import { loadBackend } from '../backends/load.js';
import { taskOf } from '../core/batch.js';
import { conflict } from '../core/errors.js';
import type { Secrets, Target } from '../core/plan.js';
import type { BatchSpec, DatasetSpec } from '../core/workload.js';
import { printable } from '../io/text.js';

/** What a back end needs of the workload besides a prompt, and how a study has it read. */
export type BackendNeeds = Pick<DatasetSpec, 'task' | 'columns' | 'isTextOnly'>;

/** Adds to the target what a template or module says of itself. */
export async function describeBackend(
  given: Target,
  secrets: Secrets,
): Promise<{ target: Target; needs: BackendNeeds }> {
  if (isBackendName(given.backend)) {
    const task = taskOf(given);
    return { target: given, needs: { ...(task && { task }) } };
  }

  const { task, generates, columns = [] } = await loadBackend(given, secrets);
  return {
    target: { ...given, ...(task && { task }), ...(generates === false && { generates }) },
    needs: { ...(task && { task }), ...(columns.length > 0 && { columns }) },
  };
}

/** Columns are those of one row, so each request must be one row of a table. */
export function requireColumns(
  { columns }: BackendNeeds,
  dataset: DatasetSpec | null,
  batch: BatchSpec | undefined,
): void {
  if (columns === undefined) return;
  const problem = `The back end sends columns of a dataset (${printable(columns.join(', '))})`;
  if (dataset === null) throw conflict(`${problem}, but there is none.`, 'Add --dataset FILE.');
  if (batch === undefined) return;
  throw conflict(
    `${problem}, but a batch is made of several rows.`,
    'Give a dataset in which each row is a whole batch.',
  );
}
