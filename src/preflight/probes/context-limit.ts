import { asObject } from '../../backends/frame.js';
import { taskOf } from '../../core/batch.js';
import { isJsonObject, type JsonObject } from '../../core/json.js';
import { userOutputLimit } from '../../core/output-limit.js';
import type { Target } from '../../core/plan.js';
import type { LengthLimits } from '../../core/server-facts.js';
import { hasVariedLengths } from '../../workload/fit.js';
import { type Replica, replyJson, serverRoot } from '../replica.js';
import { statedLimits } from './failure.js';
import { type Handshake, isOverrun } from './handshake.js';
import type { ProbedReplica } from './initial-probes.js';
import { findListed, kindInHeaders, tokenCount } from './model-list.js';
import { probeTurn, stoppable, uniquePrompt } from './probe-turn.js';

/** Larger than most context limits. An even larger limit rarely rejects a prompt. */
const OVERSIZED_TOKENS = 262_144;
const OVERSIZED_TIMEOUT_MS = 3000;

/** The server's kind and limits, from the model list or from server-specific routes. */
export interface ContextFacts extends LengthLimits {
  readonly kind: string | null;
}

type FoundFacts = Partial<ContextFacts>;

function smallest(limits: readonly (number | null | undefined)[]): number | null {
  const known = limits.filter((limit) => typeof limit === 'number');
  return known.length === 0 ? null : known.reduce((least, limit) => Math.min(least, limit));
}

export function smallestLimits(all: readonly (Partial<LengthLimits> | undefined)[]): LengthLimits {
  return {
    contextLimit: smallest(all.map((limits) => limits?.contextLimit)),
    inputLimit: smallest(all.map((limits) => limits?.inputLimit)),
  };
}

async function getObject(replica: Replica, route: string): Promise<JsonObject> {
  return asObject(replyJson(await replica.get(serverRoot(replica.endpoint) + route)));
}

async function fetchLlamaContext(replica: Replica): Promise<FoundFacts> {
  const { default_generation_settings: slot } = await getObject(replica, '/props');
  return { contextLimit: tokenCount(asObject(slot).n_ctx) };
}

/** Ollama sets the context size when it loads a model. `/api/show` gives only the maximum. */
async function fetchOllamaContext(replica: Replica, names: string[]): Promise<FoundFacts> {
  const { models } = await getObject(replica, '/api/ps');
  if (!Array.isArray(models)) return {};

  const loaded = models.filter(isJsonObject).map((model) => ({
    name: String(model.name),
    parent: null,
    contextLimit: tokenCount(model.context_length),
  }));
  return { kind: 'ollama', ...smallestLimits(names.map((name) => findListed(loaded, name))) };
}

/** TEI has the same route. */
async function fetchTgiContext(replica: Replica): Promise<FoundFacts> {
  const info = await getObject(replica, '/info');
  const contextLimit = tokenCount(info.max_total_tokens);
  const inputLimit = tokenCount(info.max_input_tokens ?? info.max_input_length);
  if ('max_client_batch_size' in info && 'model_type' in info) return { kind: 'tei', inputLimit };
  return contextLimit === null ? {} : { kind: 'tgi', contextLimit, inputLimit };
}

/** SGLang lists the model's context, but also refuses an input that its KV cache cannot hold. */
async function fetchSglangContext(replica: Replica): Promise<FoundFacts> {
  // The second is the route's older name.
  for (const route of ['/server_info', '/get_server_info']) {
    const shortestRefused = tokenCount((await getObject(replica, route)).max_req_input_len);
    if (shortestRefused !== null) return { inputLimit: shortestRefused - 1 };
  }
  return {};
}

/** Asks the routes that this kind of server has for what its model list leaves out. */
async function fetchUnlisted(probed: ProbedReplica, listed: ContextFacts): Promise<FoundFacts> {
  const { replica, listing, handshakes } = probed;
  const { backend } = replica.plan.target;
  if (listed.kind === 'sglang' || backend === 'sglang') return fetchSglangContext(replica);
  if (listed.contextLimit !== null) return {};
  if (listed.kind === 'llama.cpp') return fetchLlamaContext(replica);

  const models = listing.models ?? [];
  const hasTags = models.length > 0 && models.every((model) => model.name.includes(':'));
  const names = handshakes.map(({ turn }) => turn.model);
  if (backend === 'ollama' || hasTags) return fetchOllamaContext(replica, names);
  const mayBeTgi = backend === 'tgi' || (listed.kind === null && models.length === 1);
  const mayBeTei = listed.kind === null && taskOf(replica.plan.target) !== undefined;
  return mayBeTgi || mayBeTei ? fetchTgiContext(replica) : {};
}

/** The smallest limits of these models, which the earlier probes have loaded. */
async function lookUpContext(probed: ProbedReplica): Promise<ContextFacts> {
  const { listing, handshakes } = probed;
  const kind = listing.kind ?? kindInHeaders(handshakes[0]?.result.responseHeaders ?? {});
  const models = listing.models ?? [];
  // A server with one model runs that one, whatever name it is sent.
  const only = models.length === 1 ? models[0] : undefined;
  const listed = smallestLimits(
    handshakes.map(({ turn }) => findListed(models, turn.model) ?? only),
  );

  const unlisted = await fetchUnlisted(probed, { kind, ...listed });
  return { kind: unlisted.kind ?? kind, ...smallestLimits([listed, unlisted]) };
}

/**
 * Behind a gateway, only an error message reveals the limit. This requests more output than can
 * fit, which is cheap to reject. The reply must stream, so that it can be cancelled if the request
 * is accepted.
 */
async function probeContextLimit(handshake: Handshake, target: Target): Promise<FoundFacts> {
  const { replica } = handshake;
  if (userOutputLimit(target) !== null) return {};
  const prompt = uniquePrompt(replica.plan, 'limit', 4);
  const turn = probeTurn(handshake.turn.model, prompt, OVERSIZED_TOKENS);
  const timeoutMs = Math.min(OVERSIZED_TIMEOUT_MS, replica.plan.load.timeoutMs);
  const options = { stopAfterEvents: 1, timeoutMs };
  const { failure } = await replica.probe(stoppable(target), turn, options);
  return failure === null ? {} : statedLimits(failure.message);
}

/** With fixed lengths the workload probe shows whether requests fit, so the limit is not needed. */
function needsLimit({ plan, settings }: Replica): boolean {
  const isGiven = plan.workload.parts.every(({ contextLimit }) => contextLimit !== null);
  return settings.thorough === true || (hasVariedLengths(plan.workload) && !isGiven);
}

/** The kind and the context limit of a replica that has answered its probes. */
export async function findContext(probed: ProbedReplica, target: Target): Promise<ContextFacts> {
  const { replica, handshakes } = probed;
  const stated = await lookUpContext(probed);

  const canCancel = handshakes.every((each) => each.result.firstUs !== null && !isOverrun(each));
  if (stated.contextLimit !== null || !canCancel || !needsLimit(replica)) return stated;
  const limits = await Promise.all(handshakes.map((each) => probeContextLimit(each, target)));
  return { ...stated, ...smallestLimits([stated, ...limits]) };
}
