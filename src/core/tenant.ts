/** A tenant is a workload of a mix with its own load, identity or SLOs. */

import { mergeJson } from './json.js';
import type { Load, Pace, Plan, Secrets, Slo } from './plan.js';
import { arrivalsBetween } from './rate-curve.js';
import type { WorkloadEntry } from './workload.js';

/** A plan and secrets as they apply to some workloads, which are then the plan's only ones. */
export interface TenantView {
  /** Null for the workloads that are sent as the run itself says. */
  readonly name: string | null;
  readonly plan: Plan;
  readonly secrets: Secrets;
}

function secretsOf(secrets: Secrets, name: string | null): Secrets {
  const own = Object.entries(secrets.workloads ?? {}).find(([other]) => other === name)?.[1];
  if (own === undefined) return secrets;
  return {
    ...secrets,
    options: { ...secrets.options, ...own.options },
    headers: { ...secrets.headers, ...own.headers },
    body: mergeJson(secrets.body, own.body),
  };
}

function viewOf(plan: Plan, secrets: Secrets, parts: readonly WorkloadEntry[]): TenantView {
  const { target } = plan;
  const workload = { ...plan.workload, parts };
  const load = { ...plan.load, paces: undefined };
  const { identity, name = null } = parts[0] ?? {};
  if (identity === undefined) return { name: null, plan: { ...plan, workload, load }, secrets };

  const own = {
    models: identity.models.length > 0 ? identity.models : target.models,
    extraBody: mergeJson(target.extraBody, identity.extraBody),
    headerNames: [...new Set([...target.headerNames, ...identity.headerNames])],
  };
  return {
    name,
    plan: { ...plan, workload, load, target: { ...target, ...own } },
    secrets: secretsOf(secrets, name),
  };
}

/**
 * One view for each way in which the run appears to the server. The run's own comes first, and is
 * left out if no workload uses it: it may then lack a key or a model.
 */
export function tenantViews(plan: Plan, secrets: Secrets): [TenantView, ...TenantView[]] {
  const { parts } = plan.workload;
  const groups = [
    parts.filter((part) => part.identity === undefined),
    ...parts.flatMap((part) => (part.identity === undefined ? [] : [[part]])),
  ].filter((group) => group.length > 0);
  const [first, ...rest] = parts.some((part) => part.identity)
    ? groups.map((group) => viewOf(plan, secrets, group))
    : [];
  return [first ?? { name: null, plan, secrets }, ...rest];
}

/** The view that a workload's requests are sent under. */
export function asWorkload(plan: Plan, secrets: Secrets, name: string | null): TenantView {
  const views = tenantViews(plan, secrets);
  return views.find((view) => view.name === name) ?? views[0];
}

/** The names of the run's models and its workloads', each once. */
export function modelNamesOf({ target, workload }: Plan): string[] {
  const own = workload.parts.flatMap((part) => part.identity?.models ?? []);
  return [...new Set([...target.models, ...own].map(({ name }) => name))];
}

/** The arrival process that a workload's conversations come from, if the run has several. */
export function paceOf({ paces = [] }: Load, name: string | null): Pace | undefined {
  return (
    paces.find(({ workload }) => workload === name) ??
    paces.find(({ workload }) => workload === null)
  );
}

/** The workload's share of the conversations of its arrival process. */
export function shareOfPace(
  load: Load,
  parts: readonly WorkloadEntry[],
  part: WorkloadEntry,
): number {
  const pace = paceOf(load, part.name);
  const sharing = parts.filter((other) => paceOf(load, other.name) === pace);
  return part.weight / sharing.reduce((sum, other) => sum + other.weight, 0);
}

/** A workload's planned requests per second between two instants. 0 without paces. */
export function plannedRate(
  { load, workload }: Pick<Plan, 'load' | 'workload'>,
  part: WorkloadEntry,
  fromMs: number,
  toMs: number,
): number {
  const pace = paceOf(load, part.name);
  if (pace === undefined) return 0;
  const perS = (arrivalsBetween(pace, fromMs, toMs) * 1000) / (toMs - fromMs);
  return perS * shareOfPace(load, workload.parts, part);
}

/** The SLOs that workloads have of their own. */
export function workloadSlos({ workload }: Plan): { slo: Slo; workload: string }[] {
  return workload.parts.flatMap(({ name, slos = [] }) =>
    name === null ? [] : slos.map((slo) => ({ slo, workload: name })),
  );
}
