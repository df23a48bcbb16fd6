/** Preflight: finds a server's models, dialect and limits before any load is sent. */

import { nowUs } from '../core/clock.js';
import { UserError } from '../core/errors.js';
import type { Finding } from '../core/finding.js';
import type { Plan, Secrets } from '../core/plan.js';
import type { ServerFacts } from '../core/server-facts.js';
import { formatMs, printable } from '../io/text.js';
import { waitUntil } from '../io/wait.js';
import { findContext, smallestLimits } from './probes/context-limit.js';
import { ignoredFieldFallbacks, withFallbacks } from './probes/field-fallbacks.js';
import { isOverrun, outputLength } from './probes/handshake.js';
import { initialProbes, type ProbedReplica } from './probes/initial-probes.js';
import { listModels, requireAnswer, withTritonTensors } from './probes/list-models.js';
import { lacksModel, nameFinding, withOnlyModel } from './probes/model-choice.js';
import { allListed, SIMULATOR_KIND } from './probes/model-list.js';
import { measureSizing } from './probes/sizing.js';
import { type Replicas, withReplicas } from './replica.js';
import { type PreflightSettings, preflightError } from './settings.js';

const FIRST_PAUSE_MS = 100;
const LONGEST_PAUSE_MS = 2000;
const STATUS_EVERY_US = 15e6;

/** The errors of a server that is starting: no address or port yet, or no model loaded. */
const STARTING_CODES = ['server-unreachable', 'server-not-ready', 'no-models'] as const;

/** Repeats `attempt` while it fails as it would on a server that is starting, up to `--wait`. */
async function waitForServer<Result>(
  settings: PreflightSettings,
  attempt: () => Promise<Result>,
): Promise<Result> {
  const { waitMs, notifier, signal } = settings;
  const deadlineUs = nowUs() + waitMs * 1000;
  const leftMs = (): number => (deadlineUs - nowUs()) / 1000;
  let quietUntilUs = 0;

  const onFailure = (error: unknown): null => {
    if (!(error instanceof UserError)) throw error;
    const code = STARTING_CODES.find((starting) => starting === error.code);
    if (code === undefined) throw error;

    const { problem, evidence, fix } = error;
    if (leftMs() <= 0) {
      const advice =
        waitMs > 0
          ? `This did not change during the ${formatMs(waitMs)} of --wait.`
          : 'If the server is still starting, add --wait 5m.';
      throw preflightError(code, { problem, evidence, fix: [fix, advice].join('\n').trim() });
    }
    if (nowUs() >= quietUntilUs) {
      quietUntilUs = nowUs() + STATUS_EVERY_US;
      notifier.status(`${problem} Waiting for up to ${formatMs(leftMs())} more.`);
    }
    return null;
  };
  const check = () => attempt().then((result) => ({ result }), onFailure);
  const intervalMs = (count: number): number =>
    Math.min(FIRST_PAUSE_MS * 2 ** count, LONGEST_PAUSE_MS, Math.max(0, leftMs()));
  return (await waitUntil(check, { intervalMs, signal })).result;
}

function markSimulated(plan: Plan, kinds: readonly (string | null)[]): Plan {
  const simulated = plan.target.simulated || kinds.includes(SIMULATOR_KIND);
  return { ...plan, target: { ...plan.target, simulated } };
}

/** Warnings about unlisted model names and ignored output limits, without duplicates. */
function probeFindings(probed: readonly ProbedReplica[]): Finding[] {
  const findings = probed.flatMap(({ listing, handshakes }) =>
    handshakes.flatMap(({ turn }) => nameFinding(turn.model, listing) ?? []),
  );
  const overrun = probed.flatMap(({ handshakes }) => handshakes).find(isOverrun);
  if (overrun) {
    findings.push({
      code: 'output-limit-ignored',
      message:
        `The server ignores the output limit: asked for ${overrun.turn.outputTokens}, it sent ` +
        `${outputLength(overrun.result)}. Reply lengths will not follow --output-tokens.`,
    });
  }
  return [...new Map(findings.map((finding) => [finding.message, finding])).values()];
}

function choiceNotes(asked: Plan, chosen: Plan): string[] {
  const [model] = chosen.target.models;
  if (model === undefined || asked.target.models.length > 0 || asked.target.simulated) return [];
  return [`No --model was given, so ${printable(model.name)} is used.`];
}

async function probeReplicas(replicas: Replicas): Promise<Plan> {
  const [first] = replicas;
  const { plan: asked, secrets, settings } = first;
  const needsModel = await lacksModel(first);
  const listed = await Promise.all(replicas.map(listModels));
  for (const each of listed) requireAnswer(each, needsModel);
  const listings = listed.map(({ listing }) => listing);
  const chosen = needsModel ? withOnlyModel(asked, listings) : asked;
  const described = await withTritonTensors(chosen, listed);

  const { probed, fallbacks, short, long, probeOutputTokens } = await initialProbes(
    first,
    listed,
    described.target,
  );
  const target = withFallbacks(described.target, fallbacks);
  const contexts = await Promise.all(probed.map((each) => findContext(each, target)));
  const { finding, ...sizing } = await measureSizing(asked, short, long);
  const kinds = contexts.map(({ kind }) => kind);
  const server: ServerFacts = {
    kind: kinds.find((kind) => kind !== null) ?? null,
    models: allListed(probed.map(({ listing }) => listing)),
    ...smallestLimits(contexts),
    probeOutputTokens,
    ...sizing,
  };
  const ignored = await ignoredFieldFallbacks(target, secrets, kinds);

  // Notify only now, because `--wait` may repeat all of the above.
  const notes = [
    ...choiceNotes(asked, chosen),
    ...described.notes.slice(asked.notes.length),
    ...[...fallbacks, ...ignored].map(({ note }) => note),
  ];
  for (const note of notes) settings.notifier.note(note);
  for (const each of probeFindings(probed)) settings.notifier.warn(each);
  if (finding) settings.notifier.warn(finding);
  return markSimulated({ ...asked, target: withFallbacks(target, ignored), server }, kinds);
}

/** Verifies that every replica serves every model. Returns the plan with the server's facts. */
export function runPreflight(
  plan: Plan,
  secrets: Secrets,
  settings: PreflightSettings,
): Promise<Plan> {
  return waitForServer(settings, () => withReplicas(plan, secrets, settings, probeReplicas));
}

async function choose(replicas: Replicas): Promise<Plan> {
  const { plan, settings } = replicas[0];
  const needsModel = await lacksModel(replicas[0]);
  const waits = settings.waitMs > 0;
  if (!needsModel && !waits) return plan;

  const listed = await Promise.all(replicas.map(listModels));
  if (waits) for (const each of listed) requireAnswer(each, true);
  const listings = listed.map(({ listing }) => listing);
  const kinds = listings.map(({ kind }) => kind);
  return markSimulated(needsModel ? withOnlyModel(plan, listings) : plan, kinds);
}

/**
 * Fills in the model without sending a probe. Without `--wait`, an unreachable server is left for
 * the run to report.
 */
export function chooseModel(
  plan: Plan,
  secrets: Secrets,
  settings: PreflightSettings,
): Promise<Plan> {
  return waitForServer(settings, () => withReplicas(plan, secrets, settings, choose));
}
