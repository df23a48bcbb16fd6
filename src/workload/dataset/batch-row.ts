/** Rows that hold a whole batch: a list of inputs, or a query with its documents. */
import { type BatchTask, MAX_BATCH_SIZE } from '../../core/batch.js';
import { isJsonObject, type JsonObject } from '../../core/json.js';
import type { Message } from '../../core/turn.js';
import { formatNumber } from '../../io/text.js';
import { plainName } from './columns.js';
import { asList } from './messages.js';
import type { RowContent } from './row-content.js';
import { BadRow, quoted } from './table.js';
import { kindByName, type UnsentPart, unusedFields } from './unsent.js';

/** In order of preference, in lower case and without punctuation. */
const QUERY_NAMES = ['query', 'question', 'text1', 'queries'];
const DOCUMENT_NAMES = ['documents', 'passages', 'texts', 'docs', 'text2', 'contexts'];
const INPUT_NAMES = ['input', 'inputs', 'texts', 'sentences', 'prompts', 'prompt', 'documents'];

const BATCH_FORMATS = { embeddings: 'batches of inputs', rerank: 'queries with documents' };

function namesIn(row: JsonObject, known: readonly string[]): string[] {
  const names = Object.keys(row);
  return known.flatMap((plain) => names.filter((name) => plainName(name) === plain));
}

/** The fields of a request's body that a batch is read from. */
export function batchFields(body: JsonObject, task: BatchTask | undefined): string[] {
  if (task === undefined) return [];
  return namesIn(body, task === 'rerank' ? [...QUERY_NAMES, ...DOCUMENT_NAMES] : INPUT_NAMES);
}

/** NIM and Cohere put each text in an object. */
function readText(item: unknown, path: string, unsent: UnsentPart[]): string {
  const text = isJsonObject(item) ? item.text : item;
  if (typeof text !== 'string') throw new BadRow(`${quoted(path)} is not text`);
  if (!/\S/.test(text)) throw new BadRow(`${quoted(path)} is empty`);

  for (const name of isJsonObject(item) ? unusedFields(item, ['text']) : []) {
    unsent.push({ kind: kindByName(name), name: `${path}.${name}` });
  }
  return text;
}

function readDocuments(list: readonly unknown[], column: string, unsent: UnsentPart[]): Message[] {
  if (list.length === 0) throw new BadRow(`${quoted(column)} is empty`);
  if (list.length > MAX_BATCH_SIZE) {
    throw new BadRow(`${quoted(column)} has over ${formatNumber(MAX_BATCH_SIZE)} texts, the limit`);
  }
  return list.map((item) => ({ role: 'document', content: readText(item, `${column}[]`, unsent) }));
}

/** AIPerf's `texts` may be groups of `{name, contents}`. Gives them as the fields of a plain row. */
function fieldsOfGroups({ texts }: JsonObject, task: BatchTask): JsonObject | null {
  const groups = asList(texts) ?? [];
  const isGroup = (item: unknown): item is { name?: unknown; contents: unknown[] } =>
    isJsonObject(item) && Array.isArray(item.contents);
  if (groups.length === 0 || !groups.every(isGroup)) return null;
  if (task === 'embeddings') return { texts: groups.flatMap((group) => group.contents) };

  const named = (...names: unknown[]): unknown[] =>
    groups.flatMap((group) => (names.includes(group.name) ? group.contents : []));
  const [queries, passages] = [named('query', 'queries'), named('passages')];
  const isWhole = groups.flatMap((group) => group.contents).length === 1 + passages.length;
  if (queries.length === 1 && isWhole) return { query: queries[0], passages };
  throw new BadRow('its "texts" must be one "query" and its "passages"');
}

/** Null for a row that holds one prompt. `wanted` is the column that the user named. */
export function batchContent(
  row: JsonObject,
  task: BatchTask,
  wanted: string | null,
): RowContent | null {
  const grouped = wanted === null ? fieldsOfGroups(row, task) : null;
  const content = grouped && batchContent(grouped, task, null);
  if (content) return { ...content, column: 'texts', used: ['texts'] };

  const usual = task === 'rerank' ? DOCUMENT_NAMES : INPUT_NAMES;
  const names = namesIn(row, wanted === null ? usual : [plainName(wanted)]);
  const [query] = task === 'rerank' ? namesIn(row, QUERY_NAMES) : [];
  const column = names.find((name) => asList(row[name]) !== null);
  // Beside a query, a single text is its one document.
  const found = column ?? (query && names.find((name) => name !== query));
  if (found === undefined) return null;

  const list = asList(row[found]) ?? [row[found]];
  if (list.some((item) => isJsonObject(item) && 'role' in item)) return null;
  if (task === 'rerank' && query === undefined) {
    throw new BadRow(`it has ${quoted(found)} to rank, but no "query"`);
  }

  const unsent: UnsentPart[] = [];
  const messages = readDocuments(list, found, unsent);
  if (query !== undefined) {
    messages.unshift({ role: 'query', content: readText(row[query], query, unsent) });
  }
  const format = BATCH_FORMATS[task];
  return { format, column: found, sendMode: 'request', messages, used: [found, query], unsent };
}
