import type { Plan } from '../../core/plan.js';
import type { Progress } from '../../core/runner.js';
import { planHash } from '../../options/identity.js';
import { createRunFolder } from '../../results/store/new-folder.js';
import { readPlan } from '../../results/store/run-folder.js';
import type { FinishedRun } from '../../run/run.js';
import { collectRun } from '../collect.js';
import { clusterError } from '../protocol.js';
import { readRecord } from '../record.js';
import type { KubernetesJob } from './job.js';

export interface FetchHooks {
  readonly signal: AbortSignal;
  onPlan(plan: Plan): void;
  onProgress(progress: Progress): void;
}

/** The folder that the dead terminal was filling may be given again. */
async function isCopyOf(folder: string, job: KubernetesJob, plan: Plan): Promise<boolean> {
  if ((await readRecord(folder))?.job !== job.name) return false;
  return planHash(await readPlan(folder)) === planHash(plan);
}

/** Follows the latest run of a Job to its end, brings it back, and then removes the Job. */
export async function fetchRun(
  job: KubernetesJob,
  folder: string,
  hooks: FetchHooks,
): Promise<FinishedRun> {
  try {
    const { remote } = await job.attach(hooks.signal);
    const plan = await remote.latestPlan();
    if (plan === null) {
      throw clusterError('nothing-to-fetch', {
        problem: `The Job ${job.name} holds no run: its terminal left before the load.`,
        fix: `Remove it with: ${job.deleteCommand}`,
      });
    }

    if (!(await isCopyOf(folder, job, plan))) await createRunFolder(folder, plan);
    hooks.onPlan(plan);
    const { summary, isAll } = await collectRun(remote, { ...hooks, folder });
    if (isAll) await job.remove();
    return { plan, summary, folder };
  } finally {
    job.leave();
  }
}
