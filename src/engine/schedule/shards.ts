/** Assigns conversations to hosts and workers by arithmetic, so no coordination is needed. */
import type { Shard } from '../../core/plan.js';

/** Maps warm-up conversations (-1, -2, ...) to 0, 1, ..., to be assigned like measured ones. */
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

/** Round robin, offset by one per round so that alternating models each reach every replica. */
export function replicaOf(conversation: number, replicas: number): number {
  const position = ordinal(conversation);
  return (position + Math.floor(position / replicas)) % replicas;
}

/** One shard's share of a limit. The shares sum to the limit exactly. */
export function shareOf(limit: number, shard: Shard): number {
  return Math.floor(limit / shard.count) + (shard.index < limit % shard.count ? 1 : 0);
}
