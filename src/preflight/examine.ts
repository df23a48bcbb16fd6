/** What a run does to a server before the load: find its models, its dialect and its limits. */
import type { Finding } from '../core/finding.js';
import type { Plan, Secrets } from '../core/plan.js';
import type { ServerFacts } from '../core/server-facts.js';
import { printable } from '../io/text.js';
import { findContext, leastLimit } from './probes/context-limit.js';
import { concede, futileConcessions } from './probes/field-fallbacks.js';
import { isOverrun, outputLength } from './probes/handshake.js';
import { type InitialProbe, initialProbes } from './probes/initial-probes.js';
import { lacksModel, listModels, requireAnswer, withOnlyModel } from './probes/list-models.js';
import { nameFinding } from './probes/model-choice.js';
import { allListed, SIMULATOR_KIND } from './probes/model-list.js';
import { measureSizing } from './probes/sizing.js';
import { type Replicas, withReplicas } from './replica.js';
import type { PreflightSettings } from './settings.js';
import { isTriton, withTensors } from './triton/tensors.js';
import { waitForServer } from './wait.js';

export type { PreflightSettings };

function markSimulated(plan: Plan, kinds: readonly (string | null)[]): Plan {
  const simulated = plan.target.simulated || kinds.includes(SIMULATOR_KIND);
  return { ...plan, target: { ...plan.target, simulated } };
}

/** Names that worked but should not have, and limits that did not work. Each is said once. */
function doubts(greetings: readonly InitialProbe[]): Finding[] {
  const findings = greetings.flatMap(({ listing, handshakes }) =>
    handshakes.flatMap(({ turn }) => nameFinding(turn.model, listing) ?? []),
  );
  const overrun = greetings.flatMap(({ handshakes }) => handshakes).find(isOverrun);
  if (overrun) {
    findings.push({
      code: 'output-limit-ignored',
      message:
        `The server ignores the output limit: asked for ${overrun.turn.outputTokens}, it sent ` +
        `${outputLength(overrun.result)}. Replies will be as long as it chooses.`,
    });
  }
  return [...new Map(findings.map((finding) => [finding.message, finding])).values()];
}

function choiceNotes(asked: Plan, chosen: Plan): string[] {
  const [model] = chosen.target.models;
  if (model === undefined || asked.target.models.length > 0 || asked.target.simulated) return [];
  return [`No --model was given, so ${printable(model.name)} is used.`];
}

async function examine(replicas: Replicas): Promise<Plan> {
  const [first] = replicas;
  const { plan: asked, secrets, settings } = first;
  const needsModel = await lacksModel(first);
  const contacts = await Promise.all(replicas.map(listModels));
  for (const each of contacts) requireAnswer(each, needsModel);
  const chosen = needsModel ? withOnlyModel(asked, contacts) : asked;
  const named = isTriton(chosen) ? await withTensors(chosen, contacts) : chosen;

  const { greetings, concessions, short, long } = await initialProbes(
    first,
    contacts,
    named.target,
  );
  const agreed = concede(named.target, concessions);
  const contexts = await Promise.all(greetings.map((greeting) => findContext(greeting, agreed)));
  const { finding, ...sizing } = await measureSizing(asked, short, long);
  const kinds = contexts.map(({ kind }) => kind);
  const server: ServerFacts = {
    kind: kinds.find((kind) => kind !== null) ?? null,
    models: allListed(greetings.map(({ listing }) => listing)),
    contextLimit: leastLimit(contexts.map(({ limit }) => limit)),
    ...sizing,
  };
  const futile = await futileConcessions(agreed, secrets, kinds);

  // Nothing is said until here, as `--wait` may repeat all of the above.
  const notes = [
    ...choiceNotes(asked, chosen),
    ...named.notes.slice(asked.notes.length),
    ...[...concessions, ...futile].map(({ note }) => note),
  ];
  for (const note of notes) settings.notifier.note(note);
  for (const doubt of doubts(greetings)) settings.notifier.warn(doubt);
  if (finding) settings.notifier.warn(finding);
  return markSimulated({ ...asked, target: concede(agreed, futile), server }, kinds);
}

/** Proves that every replica serves every model, and gives the plan with what was learned. */
export function examineServer(
  plan: Plan,
  secrets: Secrets,
  settings: PreflightSettings,
): Promise<Plan> {
  return waitForServer(settings, () => withReplicas(plan, secrets, settings, examine));
}

async function choose(replicas: Replicas): Promise<Plan> {
  const { plan, settings } = replicas[0];
  const needsModel = await lacksModel(replicas[0]);
  const waits = settings.waitMs > 0;
  if (!needsModel && !waits) return plan;

  const contacts = await Promise.all(replicas.map(listModels));
  if (waits) for (const each of contacts) requireAnswer(each, true);
  const kinds = contacts.map(({ listing }) => listing.kind);
  return markSimulated(needsModel ? withOnlyModel(plan, contacts) : plan, kinds);
}

/**
 * Fills in the model, and sends no probe. Unless it is to be waited for, a server that cannot be
 * reached is left for the run to report.
 */
export function chooseModel(
  plan: Plan,
  secrets: Secrets,
  settings: PreflightSettings,
): Promise<Plan> {
  return waitForServer(settings, () => withReplicas(plan, secrets, settings, choose));
}
