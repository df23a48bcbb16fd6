/** The one round of probes that every run sends. */
import type { UserError } from '../../core/errors.js';
import { probeLimit, userOutputLimit } from '../../core/output-limit.js';
import type { Target } from '../../core/plan.js';
import { endpointUrl } from '../../core/url.js';
import { explainProbe } from '../diagnose/explain.js';
import type { Replica } from '../replica.js';
import { hasFailed } from './failure.js';
import { FIELD_FALLBACKS, type FieldFallback, withFallbacks } from './field-fallbacks.js';
import { type Handshake, isReadToEnd, negotiateDialect, retryUntilUsable } from './handshake.js';
import { latestListing, type ReplicaListing } from './list-models.js';
import { probeTurn, uniquePrompt } from './probe-turn.js';
import { type CountedPrompt, sizingPrompt } from './sizing.js';

const SHORT_PROMPT_WORDS = 4;
const SHORT_REPLY_TOKENS = 2;

/** A replica that has answered for every model. */
export interface ProbedReplica extends ReplicaListing {
  readonly handshakes: readonly Handshake[];
  /** The first model's prompt with the server's count of it, if the server gave one. */
  readonly counted: CountedPrompt | null;
  /** The lowest output limit that it was seen to accept for every model. */
  readonly acceptedTokens: number;
}

interface ProbedModel {
  readonly handshake: Handshake;
  readonly counted: CountedPrompt | null;
  readonly acceptedTokens: number;
}

export interface InitialProbes {
  readonly probed: readonly ProbedReplica[];
  /** The union over all replicas and models, since all get the same request format. */
  readonly fallbacks: readonly FieldFallback[];
  readonly short: CountedPrompt | null;
  readonly long: CountedPrompt | null;
  /** The output limit that probes needed, if the server has a minimum. */
  readonly probeOutputTokens: number | null;
}

function modelNames(target: Target): string[] {
  return target.models.length > 0 ? target.models.map((model) => model.name) : [''];
}

/** Even an empty reply has a prompt token count. */
function countedPrompt({ turn, result }: Handshake): CountedPrompt | null {
  return result.inputTokens === null ? null : { prompt: turn.prompt, tokens: result.inputTokens };
}

/** Gets the token count of a longer prompt, unless that means waiting for a long reply. */
async function countLong(replica: Replica, target: Target): Promise<CountedPrompt | null> {
  const [model = ''] = modelNames(target);
  const turn = probeTurn(model, sizingPrompt(replica.plan), probeLimit(target, 1));
  if (!isReadToEnd(turn.outputTokens)) return null;
  return countedPrompt(await negotiateDialect(replica, target, turn));
}

async function probeModels(
  { replica, listing }: ReplicaListing,
  target: Target,
  explain: typeof explainProbe,
): Promise<ProbedReplica> {
  const probeModel = async (model: string): Promise<ProbedModel> => {
    const purpose = `${endpointUrl(replica.endpoint)} ${model}`;
    const prompt = uniquePrompt(replica.plan, purpose, SHORT_PROMPT_WORDS);
    const firstTurn = probeTurn(model, prompt, probeLimit(target, SHORT_REPLY_TOKENS));
    const negotiated = await negotiateDialect(replica, target, firstTurn);
    const handshake = await retryUntilUsable(negotiated);
    const { turn, result } = handshake;
    if (hasFailed(result)) throw await explain({ replica, listing, turn, result });
    const counted = countedPrompt(handshake.turn === negotiated.turn ? handshake : negotiated);
    return { handshake, counted, acceptedTokens: negotiated.turn.outputTokens };
  };
  const results = await Promise.all(modelNames(target).map(probeModel));
  return {
    replica,
    listing: await latestListing({ replica, listing }),
    handshakes: results.map(({ handshake }) => handshake),
    counted: results[0]?.counted ?? null,
    acceptedTokens: Math.max(...results.map(({ acceptedTokens }) => acceptedTokens)),
  };
}

/** Probes each model on each replica, all at once. The first to fail is explained and thrown. */
export async function initialProbes(
  first: Replica,
  listed: readonly ReplicaListing[],
  target: Target,
): Promise<InitialProbes> {
  let explained: Promise<UserError> | undefined;
  const explainOnce: typeof explainProbe = (context) => (explained ??= explainProbe(context));
  const [probed, firstLong] = await Promise.all([
    Promise.all(listed.map((each) => probeModels(each, target, explainOnce))),
    countLong(first, target),
  ]);

  const handshakes = probed.flatMap((each) => each.handshakes);
  const used = handshakes.flatMap((each) => each.fallbacks);
  const fallbacks = FIELD_FALLBACKS.filter((fallback) => used.includes(fallback));
  const short = probed[0]?.counted ?? null;
  // The longer prompt may have failed transiently, or because it was sent along with the others.
  const shouldRetry = short !== null && firstLong === null;
  const long = shouldRetry ? await countLong(first, withFallbacks(target, fallbacks)) : firstLong;

  const accepted = Math.max(...probed.map(({ acceptedTokens }) => acceptedTokens));
  const hasMinimum = accepted > SHORT_REPLY_TOKENS && userOutputLimit(target) === null;
  const probeOutputTokens = hasMinimum ? accepted : null;
  return { probed, fallbacks, short, long, probeOutputTokens };
}
