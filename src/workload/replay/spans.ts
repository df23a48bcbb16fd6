/** Finds the model calls among OpenTelemetry spans, whether flat or in OTLP's JSON encoding. */
import { isJsonObject, type JsonObject } from '../../core/json.js';
import { toNumber } from '../dataset/numbers.js';
import { parseRowJson } from '../dataset/row-json.js';
import { BadRow, quoted } from '../dataset/table.js';
import { epochUnit, UNIT_MS } from '../dataset/times.js';
import type { UnsentPart } from '../dataset/unsent.js';
import { nameIn, objectsIn } from './fields.js';

const MODEL_OPERATIONS = ['chat', 'generate', 'generate_content', 'text_completion'];
/** An agent's span may repeat the messages and the usage of the calls within it. */
const OTHER_OPERATIONS = ['execute_tool', 'invoke_agent', 'invoke_workflow', 'embeddings'];
const REQUEST_ATTRIBUTES = ['input.messages', 'usage.input_tokens', 'usage.prompt_tokens'];

/** A type, and not an interface, so that it is a `JsonObject`. */
export type ModelSpan = {
  /** Its conversation if it names one, else its trace. */
  readonly session: string;
  readonly startMs: number;
  readonly endMs: number;
  /** Why it is not sent; null if it is. */
  readonly unsent: UnsentPart | null;
  /** The attributes under `gen_ai.`, without that prefix. */
  readonly attributes: JsonObject;
};

/** OTLP names a field in camel case, and its protobuf names are accepted too. */
function childrenOf(parent: JsonObject, kind: 'resource' | 'scope'): JsonObject[] {
  return [...objectsIn(parent, `${kind}Spans`), ...objectsIn(parent, `${kind}_spans`)];
}

function fromKeyValues(list: readonly JsonObject[]): JsonObject {
  return Object.fromEntries(list.map(({ key, value }) => [String(key), fromAnyValue(value)]));
}

/** OTLP wraps a value in an object whose only key is its type. */
function fromAnyValue(wrapped: unknown): unknown {
  if (!isJsonObject(wrapped)) return wrapped;
  const [type = '', value] = Object.entries(wrapped)[0] ?? [];
  if (!isJsonObject(value)) return type.startsWith('int') ? Number(value) : value;
  const items = objectsIn(value, 'values');
  return type.startsWith('kvlist') ? fromKeyValues(items) : items.map(fromAnyValue);
}

function attributesOf(span: JsonObject): JsonObject {
  const given =
    typeof span.attributes === 'string' ? parseRowJson(span.attributes) : span.attributes;
  const all = isJsonObject(given) ? given : fromKeyValues(objectsIn(span, 'attributes'));
  const own = Object.entries(all).filter(([name]) => name.startsWith('gen_ai.'));
  return Object.fromEntries(own.map(([name, value]) => [name.slice('gen_ai.'.length), value]));
}

/** A date without a zone is taken as UTC: only the gaps matter. */
function dateMs(value: unknown): number {
  const [, local, zone] = /^(\d{4}-\d\d-\d\d[T ][\d:.]+) ?(\S*)$/.exec(String(value)) ?? [];
  return local === undefined ? Number.NaN : Date.parse(local + (zone || 'Z'));
}

function timeMs(span: JsonObject, edge: 'start' | 'end'): number {
  const names = [`${edge}TimeUnixNano`, `${edge}_time_unix_nano`, `${edge}_time`];
  const name = names.find((it) => span[it] !== undefined && span[it] !== null);
  if (name === undefined) throw new BadRow(`a span has no "${edge}_time"`);

  const number = toNumber(span[name], '.', false);
  const unit = /nano$/i.test(name) ? 'ns' : epochUnit(number);
  const ms = unit === undefined ? dateMs(span[name]) : number * UNIT_MS[unit];
  if (Number.isFinite(ms)) return ms;
  throw new BadRow(
    `${quoted(name)} is ${quoted(span[name])}, neither an ISO date nor a time since 1970`,
  );
}

function isFailed({ status }: JsonObject): boolean {
  return isJsonObject(status) && /^2$|ERROR$/i.test(String(status.code ?? status.status_code));
}

function unsentOf(span: JsonObject, operation: string | undefined): UnsentPart | null {
  if (operation !== undefined && !MODEL_OPERATIONS.includes(operation)) {
    return { kind: 'operation', name: `gen_ai.operation.name=${operation}` };
  }
  return isFailed(span) ? { kind: 'failed', name: 'status.code=2' } : null;
}

function traceOf(span: JsonObject): string | undefined {
  const context = isJsonObject(span.context) ? span.context : {};
  return nameIn(span, 'trace_id') ?? nameIn(span, 'traceId') ?? nameIn(context, 'trace_id');
}

/** A record is one span, a trace with `spans`, or an OTLP export. */
function spansIn(record: JsonObject): JsonObject[] {
  if ('spans' in record) return objectsIn(record, 'spans');
  if (traceOf(record) !== undefined || 'attributes' in record) return [record];

  const resources = childrenOf(record, 'resource');
  if (resources.length === 0) throw new BadRow('it holds no span');
  const scopes = resources.flatMap((resource) => childrenOf(resource, 'scope'));
  return scopes.flatMap((scope) => objectsIn(scope, 'spans'));
}

export function modelSpans(record: JsonObject): ModelSpan[] {
  return spansIn(record).flatMap((span) => {
    const attributes = attributesOf(span);
    const operation = nameIn(attributes, 'operation.name')?.trim().toLowerCase();
    const isNamedCall = MODEL_OPERATIONS.includes(operation ?? '');
    const hasRequest = REQUEST_ATTRIBUTES.some((name) => name in attributes);
    if (OTHER_OPERATIONS.includes(operation ?? '') || !(isNamedCall || hasRequest)) return [];

    const session = nameIn(attributes, 'conversation.id') ?? traceOf(span) ?? traceOf(record);
    if (session === undefined) throw new BadRow('a span has no "trace_id"');
    const [startMs, endMs] = [timeMs(span, 'start'), timeMs(span, 'end')];
    if (endMs < startMs) throw new BadRow('a span ends before it starts');
    return [{ session, startMs, endMs, unsent: unsentOf(span, operation), attributes }];
  });
}
