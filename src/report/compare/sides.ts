/** The runs on each side of a comparison, and the warnings about comparing them. */

import { type Finding, findingsIn } from '../../core/finding.js';
import { isJsonObject } from '../../core/json.js';
import type { Plan } from '../../core/plan.js';
import { printable } from '../../io/text.js';
import { planIdentity } from '../../options/identity.js';
import type { FinishedRun } from '../../results/store/run-folder.js';

/** One run, or a group of repeats. */
export interface Side {
  readonly name: string;
  readonly runs: readonly FinishedRun[];
}

const MAX_DIFFERENCES = 5;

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
  const pathTo = (key: string): string =>
    path === '' || key === 'parts' ? path || key : `${path}.${key}`;
  const keys = Object.keys({ ...first, ...second });
  return keys.flatMap((key) => differences(first[key], second[key], pathTo(key)));
}

/** Without the seed, which should differ, and the server, which is what is being compared. */
function workloadOf(plan: Plan): unknown {
  const { seed, replicas, ...rest } = planIdentity(plan);
  return rest;
}

function workloadMismatch(base: FinishedRun, run: FinishedRun): string | false {
  const found = differences(workloadOf(base.plan), workloadOf(run.plan), '');
  const shown = found.slice(0, MAX_DIFFERENCES).join('; ');
  const rest = found.length > MAX_DIFFERENCES ? `; and ${found.length - MAX_DIFFERENCES} more` : '';
  return found.length > 0 && `had a different workload from ${base.folder}: ${shown}${rest}.`;
}

function mayShareCache(base: FinishedRun, { plan, folder }: FinishedRun): boolean {
  const [one, other] = [base.plan, plan].map(({ target }) => JSON.stringify(target.endpoints));
  return folder !== base.folder && plan.seed === base.plan.seed && one === other;
}

export function hasGrowingQueue({ summary: { steady_state: steady } }: FinishedRun): boolean {
  return steady?.found === false && steady.reason === 'queue-grew';
}

function runWarnings(base: FinishedRun, run: FinishedRun): Finding[] {
  const { verdict, status, simulated, requests } = run.summary;
  return findingsIn({
    'workloads-differ': workloadMismatch(base, run),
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
      mayShareCache(base, run) &&
      `sent the prompts of ${base.folder} to the same address, so the later run may have been served from a prefix cache.`,
  });
}

/** At most one warning per code for each side. */
export function warningsOf(sides: readonly Side[]): Finding[] {
  const base = sides[0]?.runs[0];
  if (base === undefined) return [];
  return sides.flatMap((side) => {
    const found = side.runs.flatMap((run) =>
      runWarnings(base, run).map(({ code, message }) => ({
        code,
        message: printable(`${run.folder} ${message}`, 1000),
      })),
    );
    return found.filter(({ code }, at) => found.findIndex((other) => other.code === code) === at);
  });
}
