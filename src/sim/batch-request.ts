/** Embeddings and rerank. A request takes as long as a prompt of all its texts and one token. */
import { isJsonObject, type JsonObject, listOf } from '../core/json.js';
import { type CompletionRequest, invalid, readBody, readModel } from './completion-request.js';
import { HttpError } from './http-error.js';
import { Prompt } from './prompt.js';
import type { SimSettings } from './settings.js';

export const BATCH_ROUTES = [
  '/v1/embeddings',
  '/embed',
  '/rerank',
  '/v1/ranking',
  '/score',
] as const;
export type BatchRoute = (typeof BATCH_ROUTES)[number];

export function isBatchRoute(route: string): route is BatchRoute {
  return BATCH_ROUTES.some((known) => known === route);
}

const DEFAULT_DIMENSIONS = 384;
const MAX_DIMENSIONS = 16_384;
const MAX_REPLY_NUMBERS = 2 ** 24;

/** A request's texts, and how their results are written. */
interface Batch {
  readonly texts: readonly string[];
  /** How many results it asks for. */
  readonly wanted: number;
  /** The field of the list, or null if the list is the whole reply. */
  readonly field: string | null;
  result(index: number): string;
}

function readTexts(value: unknown, param: string): string[] {
  const texts = listOf(value).map((item) => (isJsonObject(item) ? item.text : item));
  const isText = (text: unknown): text is string => typeof text === 'string' && text !== '';
  if (texts.length > 0 && texts.every(isText)) return texts;
  throw invalid(param, 'one or more texts');
}

function readCount(value: unknown, param: string, most: number): number {
  if (typeof value === 'number' && Number.isInteger(value) && value >= 1 && value <= most) {
    return value;
  }
  throw invalid(param, `a whole number from 1 to ${most}`);
}

let lastVector = { key: '', json: '' };

/** Every text gets the same vector, since writing numbers would limit the simulator's rate. */
function vectorJson(dimensions: number, isBase64: boolean): string {
  const key = `${dimensions} ${isBase64}`;
  if (key === lastVector.key) return lastVector.json;

  const vector = Float32Array.from({ length: dimensions }, (_, at) => Math.sin(at + 1) / 16);
  const value = isBase64 ? Buffer.from(vector.buffer).toString('base64') : [...vector];
  lastVector = { key, json: JSON.stringify(value) };
  return lastVector.json;
}

function readEmbeddings(body: JsonObject, isTei: boolean): Batch {
  const texts = isTei ? readTexts(body.inputs, 'inputs') : readTexts(body.input, 'input');
  const most = Math.min(MAX_DIMENSIONS, Math.floor(MAX_REPLY_NUMBERS / texts.length));
  const dimensions = readCount(body.dimensions ?? DEFAULT_DIMENSIONS, 'dimensions', most);
  const vector = vectorJson(dimensions, !isTei && body.encoding_format === 'base64');
  const wanted = texts.length;
  if (isTei) return { texts, wanted, field: null, result: () => vector };

  const result = (index: number): string =>
    `{"object":"embedding","index":${index},"embedding":${vector}}`;
  return { texts, wanted, field: 'data', result };
}

/** The fields of the query, the documents, the list of results and a score. */
function rankingFields(
  body: JsonObject,
  route: BatchRoute,
): [string, string, string | null, string] {
  if (route === '/v1/ranking') return ['query', 'passages', 'rankings', 'logit'];
  if (route === '/score') return ['text_1', 'text_2', 'data', 'score'];
  if ('texts' in body) return ['query', 'texts', null, 'score'];
  return ['query', 'documents', 'results', 'relevance_score'];
}

/** A cross-encoder reads the query again with each document. */
function readRanking(body: JsonObject, route: BatchRoute): Batch {
  const [queryField, documentsField, field, score] = rankingFields(body, route);
  const [query] = readTexts(body[queryField], queryField);
  const texts = readTexts(body[documentsField], documentsField).map((text) => `${query} ${text}`);
  const best = readCount(body.top_n ?? texts.length, 'top_n', Number.MAX_SAFE_INTEGER);
  const result = (index: number): string => JSON.stringify({ index, [score]: 1 / (index + 1) });
  return { texts, wanted: Math.min(best, texts.length), field, result };
}

function checkLengths(texts: readonly string[], tokens: number, settings: SimSettings): void {
  const { contextTokens, cache } = settings;
  const lengths =
    tokens > contextTokens ? texts.map((text) => text.match(/\S+/g)?.length ?? 0) : [];
  const tooLong = lengths.find((length) => length > contextTokens);
  if (tooLong !== undefined) {
    const limit = `This model's maximum context length is ${contextTokens} tokens.`;
    throw new HttpError(400, `${limit} However, one input has ${tooLong} tokens.`);
  }
  if (settings.timing.kind !== 'fixed' && tokens >= cache.kvTokens - cache.blockSize) {
    throw new HttpError(413, `A batch of ${tokens} tokens does not fit the simulated KV cache.`);
  }
}

export function readBatchRequest(
  bytes: Buffer,
  route: BatchRoute,
  settings: SimSettings,
): CompletionRequest {
  const body = readBody(bytes);
  const model = readModel(body.model, settings);
  const { texts, wanted, field, result } = route.includes('embed')
    ? readEmbeddings(body, route === '/embed')
    : readRanking(body, route);
  const prompt = new Prompt(texts.join(' '), model, settings.cache.blockSize);
  if (prompt.tokens === 0) throw invalid('input', 'at least one token long');
  checkLengths(texts, prompt.tokens, settings);

  const batchReply = (share: number, hasUsage: boolean): string => {
    const results = Array.from({ length: Math.floor(wanted * share) }, (_, index) => result(index));
    if (field === null) return `[${results.join()}]`;
    const usage = { prompt_tokens: prompt.tokens, total_tokens: prompt.tokens };
    const rest = JSON.stringify({ model, usage: hasUsage ? usage : undefined });
    return `{"${field}":[${results.join()}],${rest.slice(1)}`;
  };
  const unstreamed = { maxTokens: 1, isStreamed: false, includesUsage: true };
  return { route: 'completions', model, prompt, ...unstreamed, batchReply };
}
