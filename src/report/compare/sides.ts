/** The runs on each side of a comparison, and the warnings about comparing them. */

import { basename, resolve } from 'node:path';
import { type Finding, findingsIn, hasFinding } from '../../core/finding.js';
import { isJsonObject } from '../../core/json.js';
import type { Plan } from '../../core/plan.js';
import { printable } from '../../io/text.js';
import { planIdentity } from '../../options/identity.js';
import { runDoubts } from '../../results/metrics/verdict.js';
import type { FinishedRun } from '../../results/store/run-folder.js';

/** One run, or a group of repeats. */
export interface Side {
  /** Its folder, as given. */
  readonly name: string;
  /** What to call it; no other side has the same. */
  readonly label: string;
  readonly runs: readonly FinishedRun[];
}

const MAX_DIFFERENCES = 5;

/** A, B, C and so on: how `gate.regressions` refers to a side. */
export const letterOf = (side: number): string => String.fromCharCode(65 + side);

/** A side is called by its `--label`, else by its folder, with the path only if that is needed. */
export function withLabels<Named extends { readonly name: string; readonly label?: string }>(
  sides: readonly Named[],
): (Named & { readonly label: string })[] {
  const isShared = (names: readonly string[], at: number): boolean =>
    names.some((name, other) => other !== at && name === names[at]);
  const short = sides.map(({ name, label }) => printable(label ?? basename(resolve(name))));
  const long = sides.map(({ name, label }, at) => {
    if (!isShared(short, at)) return short[at] ?? name;
    return printable(label === undefined ? name : `${label} (${name})`);
  });
  return sides.map((side, at) => ({
    ...side,
    label: isShared(long, at) ? `${long[at]} (${at + 1})` : (long[at] ?? side.name),
  }));
}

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

function describeDifferences(found: readonly string[]): string | null {
  const shown = found.slice(0, MAX_DIFFERENCES).join('; ');
  const rest = found.length > MAX_DIFFERENCES ? `; and ${found.length - MAX_DIFFERENCES} more` : '';
  return found.length > 0 ? shown + rest : null;
}

type BaselineRun = FinishedRun & Pick<Side, 'label'>;

function workloadMismatch(base: BaselineRun, run: FinishedRun): string | false {
  const found = describeDifferences(differences(workloadOf(base.plan), workloadOf(run.plan), ''));
  return found !== null && `had a different workload from ${base.label}: ${found}.`;
}

/** How a workload of one study differs from all of another's, if one does. Loads may differ. */
export function differenceOfWork(base: readonly Plan[], other: readonly Plan[]): string | null {
  const [known = [], asked = []] = [base, other].map((plans) => {
    const works = plans.map((plan) => {
      const { stream, extraBody, workload } = planIdentity(plan);
      return JSON.stringify({ stream, extraBody, workload });
    });
    return [...new Set(works)];
  });
  const unknown = asked.find((work) => !known.includes(work));
  if (unknown === undefined || known[0] === undefined) return null;
  return describeDifferences(differences(JSON.parse(known[0]), JSON.parse(unknown), ''));
}

function mayShareCache(base: FinishedRun, { plan, folder }: FinishedRun): boolean {
  const [one, other] = [base.plan, plan].map(({ target }) => JSON.stringify(target.endpoints));
  return folder !== base.folder && plan.seed === base.plan.seed && one === other;
}

export function hasGrowingQueue({ summary: { steady_state: steady } }: FinishedRun): boolean {
  return steady?.found === false && steady.reason === 'queue-grew';
}

function runWarnings(base: BaselineRun, run: FinishedRun): Finding[] {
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
    'one-shard': hasFinding(run.summary, 'one-shard') && 'is one shard of a larger load.',
    stragglers:
      hasFinding(run.summary, 'stragglers') &&
      'was stretched by a few late requests, which lowers its whole-run throughput.',
    'no-successes': requests.succeeded === 0 && 'has no successful request.',
    'simulated-and-real':
      simulated !== base.summary.simulated &&
      `is ${simulated ? 'simulated' : 'real'}, and ${base.label} is not.`,
    'same-seed':
      mayShareCache(base, run) &&
      `sent the prompts of ${base.label} to the same address, so the later run may have been served from a prefix cache.`,
  });
}

/** At most one warning per code for each side. */
export function warningsOf(sides: readonly Side[]): Finding[] {
  const [baseline] = sides;
  if (baseline?.runs[0] === undefined) return [];
  const base = { ...baseline.runs[0], label: baseline.label };
  return sides.flatMap((side) => {
    const nameOf = ({ folder }: FinishedRun): string =>
      side.runs.length > 1 ? `${side.label} (${basename(folder)})` : side.label;
    const found = side.runs.flatMap((run) =>
      runWarnings(base, run).map(({ code, message }) => ({
        code,
        message: printable(`${nameOf(run)} ${message}`, 1000),
      })),
    );
    return found.filter(({ code }, at) => found.findIndex((other) => other.code === code) === at);
  });
}

/** What makes a run's latencies and rates what they are, apart from the server and its length. */
function demandOf({ plan }: FinishedRun): string {
  const { requests, durationMs, warmupMs, timeoutMs, drainMs, maxErrorRate, ...load } = plan.load;
  return JSON.stringify([load, planIdentity(plan).workload]);
}

/** The share of a run's requests that its steady state leaves out. */
function unsteadyShare({ summary: { steady_state: steady, requests } }: FinishedRun): number {
  return steady?.found ? 1 - steady.requests.due / requests.due : 0;
}

/** A side whose steady state leaves out this much more than the baseline's may hide a slow start. */
const MAX_EXTRA_UNSTEADY_SHARE = 0.15;

/** Why no pass can be claimed from these runs, whatever their figures are. */
export function sideDoubts(sides: readonly Side[], isTpotJudged: boolean): string[] {
  const baseline = sides[0]?.runs ?? [];
  const [base] = baseline;
  if (base === undefined) return [];
  const isSteady = sides.every(({ runs }) => runs.every((run) => run.summary.steady_state?.found));
  const mostUnsteady = Math.max(...baseline.map(unsteadyShare)) + MAX_EXTRA_UNSTEADY_SHARE;

  const doubtsOf = (run: FinishedRun): (string | false)[] => [
    ...runDoubts(run.summary),
    isTpotJudged &&
      hasFinding(run.summary, 'tpot-unmeasured') &&
      'tpot could not be measured for some streams.',
    demandOf(run) !== demandOf(base) && "Its load or workload differs from the baseline's.",
    run.summary.simulated !== base.summary.simulated && 'Only one side is simulated.',
    isSteady &&
      unsteadyShare(run) > mostUnsteady &&
      'It took longer than the baseline to settle, and its latencies until then are not compared.',
  ];
  return sides.flatMap(({ runs, label }) =>
    [...new Set(runs.flatMap(doubtsOf))].flatMap((doubt) => (doubt ? [`${label}: ${doubt}`] : [])),
  );
}
