/** The links in a row of AIPerf's DAG files: the sessions that it starts, and when it waits for them. */
import { isJsonObject, type JsonObject } from '../../core/json.js';
import { BadRow } from '../dataset/table.js';
import { SESSION_LIMITS } from '../sessions/validate.js';
import { amountIn, countIn, listIn, nameIn, objectsIn, required } from './fields.js';
import type { RoundPause } from './recorded.js';

export interface Branch {
  readonly child: string;
  /** A fork inherits the history, and a spawn starts without one. */
  readonly isFork: boolean;
  /** Whether a fork leaves its parent running. */
  readonly isBackground?: boolean;
  /** The turn that waits for a spawn, counted from 0; absent for the next. */
  readonly joinAt?: number;
}

export interface Round {
  readonly children: readonly string[];
  readonly pause: RoundPause;
}

export function idsIn(row: JsonObject, name: string): string[] {
  return listIn(row, name).map((id) => required(name, nameIn({ [name]: id }, name)));
}

export function branchesOf(turn: JsonObject): Branch[] {
  const forks = listIn(turn, 'forks').map((given) => {
    const fork = isJsonObject(given) ? given : { child: given };
    const child = required('child', nameIn(fork, 'child'));
    return { child, isFork: true, isBackground: fork.background === true };
  });
  const spawns = listIn(turn, 'spawns').flatMap((given) => {
    const spawn = isJsonObject(given) ? given : { children: [given] };
    const joinAt = countIn(spawn, 'join_at');
    const children = idsIn(spawn, 'children');
    if (children.length === 0) throw new BadRow('a spawn has no "children"');
    return children.map((child) => ({ child, isFork: false, joinAt }));
  });
  return [...forks, ...spawns];
}

/** The rounds of an orchestrator, which sends nothing itself. Each waits for all of the last. */
export function roundsOf(row: JsonObject): Round[] {
  if (row.orchestrator !== true) return [];
  // One round past the limit is enough to have the session refused.
  const count = Array.isArray(row.rounds) ? 0 : (countIn(row, 'rounds') ?? 1);
  const repeated = Array.from({ length: Math.min(count, SESSION_LIMITS.steps + 1) }, () => row);

  return (count > 0 ? repeated : objectsIn(row, 'rounds')).map((given, round) => ({
    children: idsIn(given, 'spawns'),
    pause: {
      round,
      medianMs: amountIn(given, 'think_time_ms') ?? amountIn(row, 'think_time_ms') ?? 0,
      sigma: amountIn(row, 'think_time_sigma') ?? 0,
      leastMs: amountIn(row, 'think_time_min_ms') ?? 0,
      mostMs: amountIn(row, 'think_time_max_ms') ?? null,
    },
  }));
}

export function childrenOf(row: JsonObject): string[] {
  const branches = objectsIn(row, 'turns').flatMap(branchesOf);
  const children = [
    ...idsIn(row, 'pre_session_spawns'),
    ...branches.map(({ child }) => child),
    ...roundsOf(row).flatMap((round) => round.children),
  ];
  return [...new Set(children)];
}
