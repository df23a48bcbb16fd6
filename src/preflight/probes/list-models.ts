/** The first word with each replica: whether it is there, and what it serves. */
import { modelInRoute } from '../../backends/catalog.js';
import type { Plan } from '../../core/plan.js';
import { explainConnection } from '../diagnose/explain-connection.js';
import type { Replica } from '../replica.js';
import { preflightError } from '../settings.js';
import { isTriton, listTritonModels } from '../triton/tensors.js';
import { onlyModel } from './model-choice.js';
import { fetchListing, type Listing } from './model-list.js';
import { sendsModel } from './probe-turn.js';
import { isNotReady } from './refusal.js';

export interface ReplicaListing {
  readonly replica: Replica;
  readonly listing: Listing;
}

export async function listModels(replica: Replica): Promise<ReplicaListing> {
  const listing = await (isTriton(replica.plan)
    ? listTritonModels(replica)
    : fetchListing(replica));
  return { replica, listing };
}

/** Whether the list may be missing only for now. A gateway may also do so to a route it lacks. */
function isUnclear({ reply }: Listing): boolean {
  const failure = reply?.failure;
  return !!failure && (isNotReady(failure) || /^(timeout|connection-reset)$/.test(failure.kind));
}

/**
 * Fails if the replica cannot be reached. An unclear answer is left for the probes to judge, unless
 * `isDecisive`: nothing can be done without it.
 */
export function requireAnswer({ replica, listing }: ReplicaListing, isDecisive: boolean): void {
  const { reply } = listing;
  if (!reply?.failure) return;
  const request = `${replica.plan.target.backend === 'triton-grpc' ? 'POST' : 'GET'} ${reply.url}`;

  if (isDecisive && isNotReady(reply.failure)) {
    throw preflightError('server-not-ready', {
      problem: 'The server is not ready.',
      evidence: `${request}: ${reply.failure.message}`,
      fix: 'Check its log. If it never lists its models, give --model.',
    });
  }
  if (reply.status === null && !isUnclear(listing)) {
    throw explainConnection(replica.plan.target, replica.endpoint, reply.failure, request);
  }
}

/** A server that has come up between the list and the probes has a list by now. */
export async function latestListing({ replica, listing }: ReplicaListing): Promise<Listing> {
  const isWorthAsking = isUnclear(listing) && listing.reply?.failure?.kind !== 'timeout';
  return isWorthAsking ? (await listModels(replica)).listing : listing;
}

/** Whether the run has to learn a model's name from the server or the route. */
export async function lacksModel({ plan, secrets, endpoint }: Replica): Promise<boolean> {
  if (plan.target.models.length > 0) return false;
  return modelInRoute(endpoint.route) !== null || sendsModel(plan.target, secrets);
}

export function withOnlyModel(plan: Plan, contacts: readonly ReplicaListing[]): Plan {
  const name = onlyModel(
    plan,
    contacts.map(({ listing }) => listing),
  );
  const models = name === null ? [] : [{ name, weight: null }];
  return { ...plan, target: { ...plan.target, models } };
}
