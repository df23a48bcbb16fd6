import { modelInRoute } from '../../backends/catalog.js';
import { userError } from '../../core/errors.js';
import type { Finding } from '../../core/finding.js';
import type { Plan } from '../../core/plan.js';
import type { ServedModel } from '../../core/server-facts.js';
import { closest, formatNumber, printable } from '../../io/text.js';
import { shellWord } from '../diagnose/command-hint.js';
import type { Replica } from '../replica.js';
import { allListed, findListed, type Listing } from './model-list.js';
import { sendsModel } from './probe-turn.js';

const MAX_NAMES_SHOWN = 20;

export function listNames(models: readonly ServedModel[]): string {
  const names = models.slice(0, MAX_NAMES_SHOWN).map((model) => printable(model.name, 200));
  const rest = models.length - names.length;
  if (rest > 0) names.push(`and ${formatNumber(rest)} more`);
  return names.join(', ') || 'no models';
}

function baseModels(models: readonly ServedModel[]): readonly ServedModel[] {
  const bases = models.filter((model) => model.parent === null);
  return bases.length > 0 ? bases : models;
}

/** Whether the run has to learn a model's name from the server or the route. */
export async function lacksModel({ plan, secrets, endpoint }: Replica): Promise<boolean> {
  if (plan.target.models.length > 0) return false;
  return modelInRoute(endpoint.route) !== null || sendsModel(plan.target, secrets);
}

/** The model for a run that names none: the one in the route, or the server's only base model. */
function onlyModel(plan: Plan, listings: readonly Listing[]): string | null {
  const routed = modelInRoute(plan.target.endpoints[0]?.route ?? null);
  if (routed !== null) return routed;

  const models = allListed(listings);
  const [first, second] = baseModels(models);
  if (first === undefined || second === undefined) return first?.name ?? null;
  throw userError('model-not-chosen', {
    problem: 'The server has several models, and --model does not say which to measure.',
    evidence: `It lists: ${listNames(models)}`,
    fix: `Add --model ${shellWord(first.name)}, or another of them. Repeat --model for a mix.`,
  });
}

export function withOnlyModel(plan: Plan, listings: readonly Listing[]): Plan {
  const name = onlyModel(plan, listings);
  const models = name === null ? [] : [{ name, weight: null }];
  return { ...plan, target: { ...plan.target, models } };
}

/** The listed name that was most likely meant, or the only one there is. */
export function likelyModel(asked: string, models: readonly ServedModel[]): string | null {
  const names = models.map((model) => model.name);
  const bases = baseModels(models);
  const lastPart = (name: string) => name.slice(name.lastIndexOf('/') + 1).toLowerCase();
  return (
    closest(asked, names) ??
    names.find((name) => lastPart(name).startsWith(lastPart(asked))) ??
    (bases.length === 1 ? (bases[0]?.name ?? null) : null)
  );
}

/** A warning if the server accepted a model name but may be running another model. */
export function nameFinding(name: string, listing: Listing): Finding | null {
  const { models, kind } = listing;
  if (name === '' || models === null || models.length === 0) return null;

  const listed = findListed(models, name);
  if (listed === undefined) {
    return {
      code: 'model-not-listed',
      message:
        `The server accepts the model "${printable(name)}" but does not list it, so it may be running ` +
        `another model. It lists: ${listNames(models)}.`,
    };
  }
  if (kind !== 'sglang' || listed.parent === null || listed.name !== name) return null;
  return {
    code: 'adapter-not-selected',
    message:
      `SGLang may run the base model when it gets only an adapter's name. To be sure of the ` +
      `adapter, use --model ${shellWord(`${listed.parent}:${name}`)}.`,
  };
}
