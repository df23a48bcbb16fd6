/** What a run does to a server before the load: find its models, its dialect and its limits. */
import { modelInRoute } from '../backends/catalog.js';
import type { Plan, Secrets } from '../core/plan.js';
import type { ServerFacts } from '../core/server-facts.js';
import { printable } from '../core/text.js';
import { leastLimit, lookUpContext, provokeLimit } from './context-limit.js';
import { concede } from './dialect.js';
import { explainConnection } from './explain-connection.js';
import { type Contact, type Greeting, greetAll } from './greet.js';
import { type Handshake, overran } from './handshake.js';
import { nameFinding, onlyModel } from './model-choice.js';
import {
  allListed,
  fetchListing,
  kindInHeaders,
  type Listing,
  SIMULATOR_KIND,
} from './model-list.js';
import { sendsModel } from './probe-turn.js';
import { type Replica, type Replicas, withReplicas } from './replica.js';
import type { PreflightSettings } from './settings.js';
import { measureSizing } from './sizing.js';
import { isTriton, listTritonModels, withTensors } from './tensors.js';
import { waitForServer } from './wait.js';

export type { PreflightSettings };

function listModels(replica: Replica): Promise<Listing> {
  return isTriton(replica.plan) ? listTritonModels(replica) : fetchListing(replica);
}

/** Lists a replica's models, and fails only if it cannot be reached. */
async function reach(replica: Replica): Promise<Contact> {
  const listing = await listModels(replica);
  const { reply } = listing;
  // A gateway may stall or drop a route that it does not know, and still serve the one that counts.
  const isUnclear = /^(timeout|connection-reset)$/.test(reply?.failure?.kind ?? '');
  if (reply?.failure && reply.status === null && !isUnclear) {
    throw explainConnection(
      replica.plan.target,
      replica.endpoint,
      reply.failure,
      `GET ${reply.url}`,
    );
  }
  return { replica, listing };
}

async function withModel(replicas: Replicas, listings: readonly Listing[]): Promise<Plan> {
  const { plan, secrets } = replicas[0];
  if (plan.target.models.length > 0) return plan;
  const isInRoute = modelInRoute(replicas[0].endpoint.route) !== null;
  if (!isInRoute && !(await sendsModel(plan.target, secrets))) return plan;
  const name = onlyModel(plan, listings);
  return name === null
    ? plan
    : { ...plan, target: { ...plan.target, models: [{ name, weight: null }] } };
}

function markSimulated(plan: Plan, kinds: readonly (string | null)[]): Plan {
  const simulated = plan.target.simulated || kinds.includes(SIMULATOR_KIND);
  return { ...plan, target: { ...plan.target, simulated } };
}

function isOverrun({ turn, result }: Handshake): boolean {
  return overran(result, turn.outputTokens);
}

async function findContext(
  plan: Plan,
  greeting: Greeting,
): Promise<Pick<ServerFacts, 'kind' | 'contextLimit'>> {
  const { replica, listing, handshakes } = greeting;
  const names = handshakes.map(({ turn }) => turn.model);
  const headers = handshakes[0]?.result.responseHeaders ?? {};
  const { kind, limit } = await lookUpContext(
    replica,
    { ...listing, kind: listing.kind ?? kindInHeaders(headers) },
    names,
  );

  // With prompts of one length, the probe of the workload finds out all that matters.
  const isVaried =
    plan.workload.multiTurn || plan.workload.parts.some((part) => part.input?.kind !== 'fixed');
  const isWanted = isVaried || replica.settings.thorough === true;
  const canBeCutOff = handshakes.every((each) => each.result.firstUs !== null && !isOverrun(each));
  if (limit !== null || !isWanted || !canBeCutOff) return { kind, contextLimit: limit };

  const limits = await Promise.all(names.map((name) => provokeLimit(replica, plan.target, name)));
  return { kind, contextLimit: leastLimit(limits) };
}

/** Warnings about names that worked and limits that did not, each said once. */
function warnOfDoubts(greetings: readonly Greeting[], { notifier }: PreflightSettings): void {
  const findings = greetings.flatMap(({ listing, handshakes }) =>
    handshakes.flatMap(({ turn }) => nameFinding(turn.model, listing) ?? []),
  );
  for (const finding of new Map(findings.map((each) => [each.message, each])).values()) {
    notifier.warn(finding);
  }

  const overrun = greetings.flatMap(({ handshakes }) => handshakes).find(isOverrun);
  if (overrun === undefined) return;
  const { outputTokens, events, outcome } = overrun.result;
  const sent = `${outcome === 'cancelled' ? 'at least ' : ''}${outputTokens ?? events}`;
  notifier.warn({
    code: 'output-limit-ignored',
    message: `The server ignores the output limit: asked for ${overrun.turn.outputTokens} tokens, it sent ${sent}. Replies will be as long as it chooses.`,
  });
}

async function examine(replicas: Replicas): Promise<Plan> {
  const { settings, plan: asked } = replicas[0];
  const contacts = await Promise.all(replicas.map(reach));
  const listings = contacts.map(({ listing }) => listing);
  const chosen = await withModel(replicas, listings);
  const named = isTriton(chosen) ? await withTensors(chosen, contacts) : chosen;
  const { greetings, concessions, short, long } = await greetAll(
    replicas[0],
    contacts,
    named.target,
  );

  const plan = { ...named, target: concede(named.target, concessions) };
  const contexts = await Promise.all(greetings.map((greeting) => findContext(plan, greeting)));
  const { finding, ...sizing } = await measureSizing(plan, short, long);

  const [model] =
    asked.target.models.length === 0 && !asked.target.simulated ? plan.target.models : [];
  if (model) settings.notifier.note(`No --model was given, so ${printable(model.name)} is used.`);
  for (const note of named.notes.slice(asked.notes.length)) settings.notifier.note(note);
  for (const { note } of concessions) settings.notifier.note(note);
  warnOfDoubts(greetings, settings);
  if (finding) settings.notifier.warn(finding);

  const kinds = contexts.map(({ kind }) => kind);
  const server: ServerFacts = {
    kind: kinds.find((kind) => kind !== null) ?? null,
    models: allListed(listings),
    contextLimit: leastLimit(contexts.map(({ contextLimit }) => contextLimit)),
    ...sizing,
  };
  return { ...markSimulated(plan, kinds), server, notes: asked.notes };
}

/** Proves that every replica serves every model, and gives the plan with what was learned. */
export function examineServer(
  plan: Plan,
  secrets: Secrets,
  settings: PreflightSettings,
): Promise<Plan> {
  return waitForServer(settings, () => withReplicas(plan, secrets, settings, examine));
}

/** Fills in the model and no more. A server that cannot be reached is left for the run to report. */
export function chooseModel(
  plan: Plan,
  secrets: Secrets,
  settings: PreflightSettings,
): Promise<Plan> {
  if (plan.target.models.length > 0) return Promise.resolve(plan);
  return withReplicas(plan, secrets, settings, async (replicas) => {
    const listings = await Promise.all(replicas.map(listModels));
    return markSimulated(
      await withModel(replicas, listings),
      listings.map(({ kind }) => kind),
    );
  });
}
