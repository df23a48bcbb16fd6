import { createHash } from 'node:crypto';
import { basename } from 'node:path';
import type { Plan } from '../core/plan.js';
import { workloadIdentity } from '../workload/portable.js';

/**
 * What decides the requests and their times, by name, so that a difference can be shown. Addresses,
 * paths, and counts of workers and hosts are left out: they may differ between hosts of one run.
 */
export function planIdentity(plan: Plan): Readonly<Record<string, unknown>> {
  const { backend, models, stream, dialect, extraBody, endpoints } = plan.target;
  return {
    seed: plan.seed,
    backend: basename(backend),
    models,
    replicas: endpoints.length,
    stream,
    dialect,
    extraBody,
    ...(plan.target.connectionReuse === 'never' && { connectionReuse: 'never' }),
    ...(plan.answers && { checkShare: plan.answers.share }),
    load: plan.load,
    workload: workloadIdentity(plan.workload),
  };
}

export function planHash(plan: Plan): string {
  return createHash('sha256')
    .update(JSON.stringify(planIdentity(plan)))
    .digest('hex');
}
