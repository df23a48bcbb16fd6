import { asObject } from '../../backends/frame.js';
import { isJsonObject, type JsonObject } from '../../core/json.js';
import { userOutputLimit } from '../../core/output-limit.js';
import type { Target } from '../../core/plan.js';
import { type Replica, replyJson, serverRoot } from '../replica.js';
import { statedContextLimit } from './failure.js';
import { type Handshake, isOverrun } from './handshake.js';
import type { ProbedReplica } from './initial-probes.js';
import { findListed, kindInHeaders, tokenCount } from './model-list.js';
import { probeTurn, uniquePrompt } from './probe-turn.js';

/** Larger than most context limits. An even larger limit rarely rejects a prompt. */
const OVERSIZED_TOKENS = 262_144;
const OVERSIZED_TIMEOUT_MS = 3000;

/** The server kind and context limit, from the model list or from server-specific routes. */
export interface ContextFacts {
  readonly kind: string | null;
  readonly limit: number | null;
}

export function smallestLimit(limits: readonly (number | null | undefined)[]): number | null {
  const known = limits.filter((limit) => typeof limit === 'number');
  return known.length === 0 ? null : known.reduce((least, limit) => Math.min(least, limit));
}

async function getObject(replica: Replica, route: string): Promise<JsonObject> {
  return asObject(replyJson(await replica.get(serverRoot(replica.endpoint) + route)));
}

async function fetchLlamaLimit(replica: Replica): Promise<number | null> {
  const { default_generation_settings: slot } = await getObject(replica, '/props');
  return tokenCount(asObject(slot).n_ctx);
}

/** Ollama sets the context size when it loads a model. `/api/show` gives only the maximum. */
async function fetchOllamaContext(replica: Replica, names: string[]): Promise<ContextFacts | null> {
  const { models } = await getObject(replica, '/api/ps');
  if (!Array.isArray(models)) return null;

  const loaded = models.filter(isJsonObject).map((model) => ({
    name: String(model.name),
    parent: null,
    contextLimit: tokenCount(model.context_length),
  }));
  const limits = names.map((name) => findListed(loaded, name)?.contextLimit);
  return { kind: 'ollama', limit: smallestLimit(limits) };
}

async function fetchTgiContext(replica: Replica): Promise<ContextFacts | null> {
  const limit = tokenCount((await getObject(replica, '/info')).max_total_tokens);
  return limit === null ? null : { kind: 'tgi', limit };
}

/** The smallest context limit of these models, which the earlier probes have loaded. */
async function lookUpContext(probed: ProbedReplica): Promise<ContextFacts> {
  const { replica, listing, handshakes } = probed;
  const names = handshakes.map(({ turn }) => turn.model);
  const kind = listing.kind ?? kindInHeaders(handshakes[0]?.result.responseHeaders ?? {});
  const { backend } = replica.plan.target;
  const models = listing.models ?? [];
  // A server with one model runs that one, whatever name it is sent.
  const only = models.length === 1 ? models[0] : undefined;
  const listed = names.map((name) => findListed(models, name) ?? only);
  const limit = smallestLimit(listed.map((model) => model?.contextLimit));
  if (limit !== null) return { kind, limit };
  if (kind === 'llama.cpp') return { kind, limit: await fetchLlamaLimit(replica) };

  const hasTags = models.length > 0 && models.every((model) => model.name.includes(':'));
  if (backend === 'ollama' || hasTags)
    return (await fetchOllamaContext(replica, names)) ?? { kind, limit };
  const mayBeTgi = backend === 'tgi' || (kind === null && only !== undefined);
  return (mayBeTgi ? await fetchTgiContext(replica) : null) ?? { kind, limit };
}

/**
 * Behind a gateway, only an error message reveals the limit. This requests more output than can
 * fit, which is cheap to reject. The reply must stream, so that it can be cancelled if the request
 * is accepted.
 */
async function probeContextLimit(handshake: Handshake, target: Target): Promise<number | null> {
  const { replica } = handshake;
  if (userOutputLimit(target) !== null) return null;
  const prompt = uniquePrompt(replica.plan, 'limit', 4);
  const turn = probeTurn(handshake.turn.model, prompt, OVERSIZED_TOKENS);
  const timeoutMs = Math.min(OVERSIZED_TIMEOUT_MS, replica.plan.load.timeoutMs);
  // Without ignore_eos, a server that accepts this and misses the disconnect still stops early.
  const stoppable = { ...target, dialect: { ...target.dialect, ignoreEos: false } };
  const { failure } = await replica.probe(stoppable, turn, { stopAfterEvents: 1, timeoutMs });
  return failure === null ? null : statedContextLimit(failure.message);
}

/** With fixed lengths the workload probe shows whether requests fit, so the limit is not needed. */
function needsLimit({ plan, settings }: Replica): boolean {
  const { multiTurn, parts } = plan.workload;
  const isVaried = parts.some(
    ({ input, output }) => input?.kind !== 'fixed' || output?.kind !== 'fixed',
  );
  const isGiven = parts.every(({ contextLimit }) => contextLimit !== null);
  return settings.thorough === true || ((multiTurn || isVaried) && !isGiven);
}

/** The kind and the context limit of a replica that has answered its probes. */
export async function findContext(probed: ProbedReplica, target: Target): Promise<ContextFacts> {
  const { replica, handshakes } = probed;
  const stated = await lookUpContext(probed);

  const canCancel = handshakes.every((each) => each.result.firstUs !== null && !isOverrun(each));
  if (stated.limit !== null || !canCancel || !needsLimit(replica)) return stated;
  const limits = await Promise.all(handshakes.map((each) => probeContextLimit(each, target)));
  return { ...stated, limit: smallestLimit(limits) };
}
