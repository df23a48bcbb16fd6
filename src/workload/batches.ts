/** Joins the prompts of a source into batches: the inputs to embed, or the documents to rank. */
import { MAX_BATCH_SIZE } from '../core/batch.js';
import { keyedRandom } from '../core/random.js';
import type { Message } from '../core/turn.js';
import type { BatchSpec, WorkloadEntry } from '../core/workload.js';
import { drawCount, fixed, meanOf } from './distribution.js';
import {
  type ConversationScript,
  eachSent,
  MAX_TOKENS,
  type MessageSpec,
  type RowText,
  type ScriptSource,
  segmentKey,
  syntheticMessage,
  totalTokens,
} from './sessions/script.js';

const DEFAULT_DOCUMENTS = fixed(10);
const DEFAULT_QUERY_TOKENS = fixed(32);
/** Sizes repeat after this many batches, so that a batch's first prompt is found by arithmetic. */
const SIZE_CYCLE = 4096;

/** The room that a prompt must leave in the context for its batch's query. */
export function queryRoom({ batch }: WorkloadEntry): number {
  if (batch?.task !== 'rerank') return 0;
  return Math.ceil(meanOf(batch.queryTokens ?? DEFAULT_QUERY_TOKENS));
}

/** Gives the number of prompts in the first so many batches, which may be infinitely many. */
export function promptCounter(part: WorkloadEntry, seed: number): (batches: number) => number {
  const size = part.batch?.size ?? DEFAULT_DOCUMENTS;
  const random = keyedRandom(seed, `batch size ${part.name}`);
  const starts = [0];
  let total = 0;
  for (let batch = 0; batch < SIZE_CYCLE; batch++) {
    total += drawCount(size, random, MAX_BATCH_SIZE);
    starts.push(total);
  }
  return (batches) =>
    Math.floor(batches / SIZE_CYCLE) * total + (starts[batches % SIZE_CYCLE] ?? 0);
}

/** The messages of one prompt that make up one document. */
interface DocumentSource {
  readonly prompt: number;
  readonly messages: readonly MessageSpec[];
}

interface Batch extends ConversationScript {
  readonly prompts: readonly ConversationScript[];
  readonly sources: readonly DocumentSource[];
}

/** A prompt is one document, unless its row holds several. */
function documentsIn(script: ConversationScript, prompt: number): DocumentSource[] {
  const messages: MessageSpec[] = [];
  const [step] = script.steps;
  if (step !== undefined) eachSent(script, step, (message) => messages.push(message));

  const own = messages.filter(({ role }) => role === 'document');
  if (own.length === 0) return [{ prompt, messages }];
  return own.map((message) => ({ prompt, messages: [message] }));
}

function documentSpec({ messages }: DocumentSource, place: number): MessageSpec {
  const segments = messages.flatMap(({ stored }) => stored?.segments ?? []);
  return {
    role: 'document',
    tokens: totalTokens(messages),
    synthetic: messages.flatMap(({ synthetic }) => synthetic),
    stored: segments.length === 0 ? null : { message: place, segments },
  };
}

function querySpec(batch: BatchSpec, key: number, seed: number): MessageSpec[] {
  if (batch.task !== 'rerank') return [];
  const random = keyedRandom(seed, 'query', key);
  const tokens = drawCount(batch.queryTokens ?? DEFAULT_QUERY_TOKENS, random, MAX_TOKENS);
  return [syntheticMessage('query', [{ key, tokens }])];
}

function joinPrompts(prompts: readonly ConversationScript[], query: MessageSpec[]): Batch {
  const sources = prompts.flatMap(documentsIn);
  const messages = [...query, ...sources.map(documentSpec)];

  // Every prompt was fitted to the same limit, so the longest cut is the one that applies.
  const cuts = prompts.flatMap(({ steps: [step] }) => step?.cutTo ?? []);
  const cutTo = cuts.length === 0 ? null : Math.max(...cuts);
  const outputTokens = prompts[0]?.steps[0]?.outputTokens ?? 1;
  const steps = [{ upTo: messages.length, outputTokens, from: 0, cutTo }];
  const model = prompts[0]?.model ?? null;
  return { messages, steps, prefix: null, row: 0, model, session: null, prompts, sources };
}

/** The stored text of a document, with at most `tokens` tokens. */
function documentText({ messages }: DocumentSource, row: RowText | null, tokens: number): string {
  const pieces: string[] = [];
  let left = tokens;
  for (const message of messages) {
    if (message.stored === null || row === null || left <= 0) continue;
    const index = message.stored.message;
    const length = message.tokens - totalTokens(message.synthetic);
    pieces.push(length > left ? row.cut(index, left) : (row.messages[index]?.content ?? ''));
    left -= length;
  }
  return pieces.join('\n');
}

function batchText({ sources }: Batch, rows: readonly (RowText | null)[]): RowText {
  const cut = (place: number, tokens: number): string => {
    const source = sources[place];
    return source ? documentText(source, rows[source.prompt] ?? null, tokens) : '';
  };
  const messages = sources.map(
    (_, place): Message => ({ role: 'document', content: cut(place, Number.POSITIVE_INFINITY) }),
  );
  return { ...rows[0], messages, body: rows[0]?.body ?? null, cut };
}

/** The source as it is, unless the entry has batches. Its `pool` then counts batches. */
export function inBatches(source: ScriptSource, part: WorkloadEntry, seed: number): ScriptSource {
  const { batch, pool } = part;
  if (batch === undefined) return source;
  const promptsIn = promptCounter(part, seed);

  return {
    ...source,
    isFreshOnReuse: false,
    size: part.dataset?.replay ? source.size : pool,
    script(rank) {
      const own = pool === null ? rank : rank % pool;
      const first = promptsIn(own);
      const length = promptsIn(own + 1) - first;
      const prompts = Array.from({ length }, (_, at) => source.script(first + at));
      return joinPrompts(prompts, querySpec(batch, segmentKey(`query ${part.name}`, own), seed));
    },
    read(script) {
      // A warm-up has no row, and text of its own.
      if (script.row === null) return source.read(script);
      const reads = (script as Batch).prompts.map((prompt) => source.read(prompt));
      if (reads.every((read) => read === null)) return null;
      return Promise.all(reads).then((rows) => batchText(script as Batch, rows));
    },
  };
}
