/** The one round of probes that every run sends. */
import type { UserError } from '../../core/errors.js';
import type { Target } from '../../core/plan.js';
import { endpointUrl } from '../../core/url.js';
import { explainProbe } from '../diagnose/explain.js';
import type { Replica } from '../replica.js';
import { concede, FIELD_FALLBACKS, type FieldFallback } from './field-fallbacks.js';
import { agree, confirm, type Handshake, isAwaited } from './handshake.js';
import { latestListing, type ReplicaListing } from './list-models.js';
import { freshWords, probeLimit, probeTurn } from './probe-turn.js';
import { hasFailed } from './refusal.js';
import { type CountedPrompt, sizingPrompt } from './sizing.js';

const GREETING_WORDS = 4;
const GREETING_TOKENS = 2;

/** A replica that has answered for every model. */
export interface InitialProbe extends ReplicaListing {
  readonly handshakes: readonly Handshake[];
  /** The first model's prompt with the server's count of it, if the server gave one. */
  readonly counted: CountedPrompt | null;
}

export interface InitialProbes {
  readonly greetings: readonly InitialProbe[];
  /** What any replica or model needs, since all are sent the same. */
  readonly concessions: readonly FieldFallback[];
  readonly short: CountedPrompt | null;
  readonly long: CountedPrompt | null;
}

function modelNames(target: Target): string[] {
  return target.models.length > 0 ? target.models.map((model) => model.name) : [''];
}

/** A reply with no text still counts its prompt. */
function countedPrompt({ turn, result }: Handshake): CountedPrompt | null {
  return result.inputTokens === null ? null : { prompt: turn.prompt, tokens: result.inputTokens };
}

/** Has the first model count a longer prompt, unless the count would come after a long reply. */
async function countLong(replica: Replica, target: Target): Promise<CountedPrompt | null> {
  const [model = ''] = modelNames(target);
  const turn = probeTurn(model, sizingPrompt(replica.plan), probeLimit(target, 1));
  return isAwaited(turn.outputTokens) ? countedPrompt(await agree(replica, target, turn)) : null;
}

async function greet(
  { replica, listing }: ReplicaListing,
  target: Target,
  explain: typeof explainProbe,
): Promise<InitialProbe> {
  const shake = async (model: string): Promise<[Handshake, CountedPrompt | null]> => {
    const prompt = freshWords(
      replica.plan,
      `${endpointUrl(replica.endpoint)} ${model}`,
      GREETING_WORDS,
    );
    const agreed = await agree(
      replica,
      target,
      probeTurn(model, prompt, probeLimit(target, GREETING_TOKENS)),
    );
    const handshake = await confirm(replica, target, agreed);
    const { turn, result } = handshake;
    if (hasFailed(result)) throw await explain({ replica, listing, turn, result });
    return [handshake, countedPrompt(handshake.turn === agreed.turn ? handshake : agreed)];
  };
  const shakes = await Promise.all(modelNames(target).map(shake));
  return {
    replica,
    listing: await latestListing({ replica, listing }),
    handshakes: shakes.map(([handshake]) => handshake),
    counted: shakes[0]?.[1] ?? null,
  };
}

/** Probes each model on each replica, all at once. The first to fail is explained and thrown. */
export async function initialProbes(
  first: Replica,
  contacts: readonly ReplicaListing[],
  target: Target,
): Promise<InitialProbes> {
  let explained: Promise<UserError> | undefined;
  const explainOnce: typeof explainProbe = (incident) => (explained ??= explainProbe(incident));
  const [greetings, long] = await Promise.all([
    Promise.all(contacts.map((contact) => greet(contact, target, explainOnce))),
    countLong(first, target),
  ]);

  const made = greetings.flatMap(({ handshakes }) =>
    handshakes.flatMap((each) => each.concessions),
  );
  const concessions = FIELD_FALLBACKS.filter((concession) => made.includes(concession));
  const short = greetings[0]?.counted ?? null;
  // A server that counts may have failed the longer prompt by chance, or for coming with the others.
  const isWorthRepeating = short !== null && long === null;
  return {
    greetings,
    concessions,
    short,
    long: isWorthRepeating ? await countLong(first, concede(target, concessions)) : long,
  };
}
