/** Which host and worker own a conversation. It is arithmetic, so nothing has to be agreed. */
import type { Shard } from '../../core/plan.js';

/** Warm-up conversations count down from -1, and are dealt like those that count up from 0. */
export function ordinal(conversation: number): number {
  return conversation < 0 ? -conversation - 1 : conversation;
}

export function isOnShard(conversation: number, shard: Shard): boolean {
  return ordinal(conversation) % shard.count === shard.index;
}

/** Dividing first keeps every worker busy when the two counts share a factor. */
export function workerOf(conversation: number, shard: Shard, workers: number): number {
  return Math.floor(ordinal(conversation) / shard.count) % workers;
}

/** Each round of replicas starts one further on, so models dealt in turn meet every replica. */
export function replicaOf(conversation: number, replicas: number): number {
  const place = ordinal(conversation);
  return (place + Math.floor(place / replicas)) % replicas;
}

/** One stripe's part of a limit. The parts add up to it exactly. */
export function shareOf(limit: number, stripe: Shard): number {
  return Math.floor(limit / stripe.count) + (stripe.index < limit % stripe.count ? 1 : 0);
}
