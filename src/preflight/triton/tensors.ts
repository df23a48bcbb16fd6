/** Triton's part in preflight. Its code is loaded only for its own back ends. */
import type { Plan } from '../../core/plan.js';
import { endpointUrl } from '../../core/url.js';
import { modelsNotListed } from '../diagnose/explain-model.js';
import type { ReplicaListing } from '../probes/list-models.js';
import { listNames } from '../probes/model-choice.js';
import { findListed, type Listing } from '../probes/model-list.js';
import { type Replica, sideTimeoutMs } from '../replica.js';

export function isTriton(plan: Plan): boolean {
  return plan.target.backend === 'triton' || plan.target.backend === 'triton-grpc';
}

export async function listTritonModels({ plan, prober }: Replica): Promise<Listing> {
  const { examineTriton } = await import('./examine.js');
  const found = await examineTriton(plan, prober, sideTimeoutMs(plan));
  return found.kind === 'found'
    ? { models: found.models, kind: 'triton', reply: null }
    : { models: null, kind: null, reply: found.reply };
}

/** Adds the models' tensors to the plan. Without Triton's answer, the probe will say what is there. */
export async function withTensors(plan: Plan, contacts: readonly ReplicaListing[]): Promise<Plan> {
  const names = plan.target.models.map((model) => model.name);
  for (const { replica, listing } of contacts) {
    const { models } = listing;
    if (models === null || (models.length > 0 && names.every((name) => findListed(models, name))))
      continue;
    const evidence = `Ready at ${endpointUrl(replica.endpoint)}: ${listNames(models)}`;
    throw modelsNotListed(names, models, evidence);
  }

  const found = contacts.find(({ listing }) => listing.kind === 'triton');
  if (found === undefined) return plan;
  const { learnTritonTensors } = await import('./examine.js');
  return learnTritonTensors(plan, found.replica.prober, sideTimeoutMs(plan));
}
