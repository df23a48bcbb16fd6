import { isBackendName } from '../backends/catalog.js';
import { loadBackend } from '../backends/load.js';
import { taskOf } from '../core/batch.js';
import type { Secrets, Target } from '../core/plan.js';
import type { DatasetSpec } from '../core/workload.js';

/** What a back end needs of the workload besides a prompt. */
export type BackendNeeds = Pick<DatasetSpec, 'task' | 'columns'>;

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
