/** Requests that hold several texts, and are answered with one vector or score for each. */
import type { Turn } from './turn.js';

export type BatchTask = 'embeddings' | 'rerank';

/** Five times what OpenAI accepts. */
export const MAX_BATCH_SIZE = 10_240;

const BUILT_IN_TASKS = new Map<string, BatchTask>([
  ['openai-embeddings', 'embeddings'],
  ['tei-embeddings', 'embeddings'],
  ['rerank', 'rerank'],
  ['tei-rerank', 'rerank'],
]);

/** The part of a target that names its back end. Only a template or module has the optional fields. */
interface BackendTraits {
  readonly backend: string;
  readonly task?: BatchTask;
  readonly generates?: false;
}

export function taskOf(target: BackendTraits): BatchTask | undefined {
  return target.task ?? BUILT_IN_TASKS.get(target.backend);
}

/** False when replies hold no text, so that TTFT and output tokens mean nothing. */
export function generatesText(target: BackendTraits): boolean {
  return target.generates !== false && taskOf(target) === undefined;
}

function textsOf({ messages }: Turn, role: 'query' | 'document'): string[] {
  return messages.filter((message) => message.role === role).map(({ content }) => content);
}

/** The texts to embed. A turn that is not a batch has one, which is its prompt. */
export function inputsOf(turn: Turn): string | string[] {
  const inputs = textsOf(turn, 'document');
  return inputs.length === 0 ? turn.prompt : inputs;
}

/** A turn that is not a batch, such as a probe, has its first word as the query for the rest. */
export function rankingOf(turn: Turn): { query: string; documents: string[] } {
  const [query] = textsOf(turn, 'query');
  if (query !== undefined) return { query, documents: textsOf(turn, 'document') };

  const [first = '', rest] = turn.prompt.split(/ (.+)/s);
  return { query: first, documents: [rest ?? first] };
}

/** How many results the reply to a turn must hold. */
export function batchSizeOf(turn: Turn): number {
  return Math.max(1, textsOf(turn, 'document').length);
}

/** The turn with the roles of a batch, which a probe or a single input lacks. */
export function asBatch(turn: Turn, task: BatchTask): Turn {
  const inputs = [inputsOf(turn)].flat();
  const { query, documents } =
    task === 'rerank' ? rankingOf(turn) : { query: null, documents: inputs };
  const messages = documents.map((content) => ({ role: 'document', content }));
  if (query !== null) messages.unshift({ role: 'query', content: query });
  return { ...turn, messages };
}
