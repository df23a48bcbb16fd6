/** The runs on each side of a comparison, and what makes comparing them doubtful. */

import type { Finding } from '../../core/finding.js';
import { findingsIn } from '../../core/finding.js';
import { isJsonObject } from '../../core/json.js';
import type { Plan } from '../../core/plan.js';
import type { Summary } from '../../core/summary.js';
import { printable } from '../../io/text.js';
import { planIdentity } from '../../options/identity.js';

export interface SideRun {
  readonly folder: string;
  readonly plan: Plan;
  readonly summary: Summary;
}

/** One run, or a group of repeats. */
export interface Side {
  readonly name: string;
  readonly runs: readonly SideRun[];
}

const MOST_DIFFERENCES = 5;

/** A, B, C and so on. */
export const letterOf = (side: number): string => String.fromCharCode(65 + side);

function differences(first: unknown, second: unknown, path: string): string[] {
  const [one, other] = [first, second].map((value) => JSON.stringify(value ?? null));
  if (one === other) return [];
  if (Array.isArray(first) && Array.isArray(second) && first.length === second.length) {
    return first.flatMap((item, at) => differences(item, second[at], path));
  }
  if (!isJsonObject(first) || !isJsonObject(second)) {
    return [`${path} is ${printable(other ?? '', 60)} against ${printable(one ?? '', 60)}`];
  }
  return Object.keys({ ...first, ...second }).flatMap((key) =>
    differences(
      first[key],
      second[key],
      path === '' || key === 'parts' ? path || key : `${path}.${key}`,
    ),
  );
}

/** The seed should differ, and the server is what is being compared. */
function asked(plan: Plan): unknown {
  const { seed, replicas, ...rest } = planIdentity(plan);
  return rest;
}

function unlike(base: SideRun, run: SideRun): string | false {
  const found = differences(asked(base.plan), asked(run.plan), '');
  const shown = found.slice(0, MOST_DIFFERENCES).join('; ');
  const rest =
    found.length > MOST_DIFFERENCES ? `; and ${found.length - MOST_DIFFERENCES} more` : '';
  return found.length > 0 && `was not asked for the same work as ${base.folder}: ${shown}${rest}.`;
}

function sharesCache(base: SideRun, { plan, folder }: SideRun): boolean {
  const [one, other] = [base.plan, plan].map(({ target }) => JSON.stringify(target.endpoints));
  return folder !== base.folder && plan.seed === base.plan.seed && one === other;
}

export function hasGrowingQueue({ summary: { steady_state: steady } }: SideRun): boolean {
  return steady?.found === false && steady.reason === 'queue-grew';
}

function doubtsOf(base: SideRun, run: SideRun): Finding[] {
  const { verdict, status, simulated, requests } = run.summary;
  return findingsIn({
    'workloads-differ': unlike(base, run),
    'client-limited':
      !verdict.trustworthy &&
      "was distorted by the client, so a difference may not be the server's.",
    'queue-grew':
      hasGrowingQueue(run) &&
      "had a queue that kept growing, so its latencies depend on the run's length.",
    'partial-run': status === 'partial' && 'ended early.',
    'no-successes': requests.succeeded === 0 && 'has no successful request.',
    'simulated-and-real':
      simulated !== base.summary.simulated &&
      `is ${simulated ? 'simulated' : 'real'}, and ${base.folder} is not.`,
    'same-seed':
      sharesCache(base, run) &&
      `sent the prompts of ${base.folder} to the same address, so the later run may have been served from a prefix cache.`,
  });
}

/** One warning of each kind for each side, at most. */
export function warningsOf(sides: readonly Side[]): Finding[] {
  const base = sides[0]?.runs[0];
  if (base === undefined) return [];
  return sides.flatMap((side) => {
    const found = side.runs.flatMap((run) =>
      doubtsOf(base, run).map(({ code, message }) => ({
        code,
        message: printable(`${run.folder} ${message}`, 1000),
      })),
    );
    return found.filter(({ code }, at) => found.findIndex((other) => other.code === code) === at);
  });
}
