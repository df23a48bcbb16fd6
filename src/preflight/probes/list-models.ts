/** The first request to each replica: checks that it is reachable, and lists its models. */
import type { Plan } from '../../core/plan.js';
import { endpointUrl } from '../../core/url.js';
import { explainConnection } from '../diagnose/explain-connection.js';
import { modelsNotListed } from '../diagnose/explain-model.js';
import type { Replica } from '../replica.js';
import { preflightError } from '../settings.js';
import { isNotReady } from './failure.js';
import { listNames } from './model-choice.js';
import { fetchListing, findListed, type Listing } from './model-list.js';

export interface ReplicaListing {
  readonly replica: Replica;
  readonly listing: Listing;
}

/** Triton's modules are imported on demand, so that other back ends do not load them. */
function isTriton(plan: Plan): boolean {
  return plan.target.backend === 'triton' || plan.target.backend === 'triton-grpc';
}

export async function listModels(replica: Replica): Promise<ReplicaListing> {
  const fetch = isTriton(replica.plan)
    ? (await import('../triton/api.js')).fetchTritonListing
    : fetchListing;
  return { replica, listing: await fetch(replica) };
}

/**
 * Whether the failure may be temporary. A gateway can also fail like this on a route that it lacks.
 */
function isInconclusive({ reply }: Listing): boolean {
  const failure = reply?.failure;
  return !!failure && (isNotReady(failure) || /^(timeout|connection-reset)$/.test(failure.kind));
}

/**
 * Throws if the replica is unreachable. An inconclusive failure is left for the probes to diagnose,
 * unless `isRequired` says that preflight cannot continue without the list.
 */
export function requireAnswer({ replica, listing }: ReplicaListing, isRequired: boolean): void {
  const { reply } = listing;
  if (!reply?.failure) return;
  const request = `${replica.plan.target.backend === 'triton-grpc' ? 'POST' : 'GET'} ${reply.url}`;

  if (isRequired && isNotReady(reply.failure)) {
    throw preflightError('server-not-ready', {
      problem: 'The server is not ready.',
      evidence: `${request}: ${reply.failure.message}`,
      fix: 'Check its log. If it never lists its models, give --model.',
    });
  }
  if (reply.status === null && !isInconclusive(listing)) {
    throw explainConnection(replica.plan.target, replica.endpoint, reply.failure, request);
  }
}

/** Lists the models again, in case the server became ready between the listing and the probes. */
export async function latestListing({ replica, listing }: ReplicaListing): Promise<Listing> {
  const shouldRetry = isInconclusive(listing) && listing.reply?.failure?.kind !== 'timeout';
  return shouldRetry ? (await listModels(replica)).listing : listing;
}

/** Adds Triton's tensors to the plan. If Triton did not answer, the probes diagnose the server. */
export async function withTritonTensors(
  plan: Plan,
  listed: readonly ReplicaListing[],
): Promise<Plan> {
  if (!isTriton(plan)) return plan;
  const names = plan.target.models.map((model) => model.name);
  for (const { replica, listing } of listed) {
    const { models } = listing;
    if (models === null || (models.length > 0 && names.every((name) => findListed(models, name))))
      continue;
    const evidence = `Ready at ${endpointUrl(replica.endpoint)}: ${listNames(models)}`;
    throw modelsNotListed(names, models, evidence);
  }

  const found = listed.find(({ listing }) => listing.kind === 'triton');
  if (found === undefined) return plan;
  const { readTritonTensors } = await import('../triton/model.js');
  return readTritonTensors(plan, found.replica);
}
