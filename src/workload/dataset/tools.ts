/** Reads tool definitions, calls and results in the forms that the APIs and datasets give them. */
import { stringify } from 'lossless-json';
import { isJsonObject, type JsonObject, listOf } from '../../core/json.js';
import { isWellFormed, TOOLS_ROLE, toolsText } from '../../core/tools.js';
import type { Message, ToolCall, ToolDefinition } from '../../core/turn.js';
import { hasLargeInteger, parseRowJson } from './row-json.js';
import { holdsSomething, kindByName, type ReportUnsent, unusedFields } from './unsent.js';

const CALL_TYPES: readonly unknown[] = ['tool_call', 'tool_use', 'function_call'];
const RESULT_TYPES: readonly unknown[] = [
  'tool_result',
  'tool_call_response',
  'function_call_output',
];
const SCHEMA_FIELDS = ['parameters', 'input_schema', 'inputSchema'];
const ARGUMENT_FIELDS = ['arguments', 'input', 'parameters', 'args'];
const RESULT_ID_FIELDS = ['tool_call_id', 'tool_use_id', 'call_id', 'id'];
const OUTPUT_FIELDS = ['content', 'value', 'text', 'parts', 'output', 'response', 'result'];

export function isCallPart(part: unknown): part is JsonObject {
  return isJsonObject(part) && CALL_TYPES.includes(part.type);
}

export function isResultPart(part: unknown): part is JsonObject {
  return isJsonObject(part) && RESULT_TYPES.includes(part.type);
}

export function jsonText(value: unknown): string {
  return stringify(value) ?? '';
}

/** Tables, and many JSON datasets too, hold nested values as JSON text. */
function parsed(value: unknown): unknown {
  const inner = typeof value === 'string' ? parseRowJson(value) : undefined;
  return inner === undefined ? value : inner;
}

function fieldOf(item: JsonObject, names: readonly string[]): string {
  return names.find((name) => item[name] !== undefined && item[name] !== null) ?? '';
}

/** OpenAI's chat form nests the function, and the others have its fields at the top. */
function flattened(given: unknown): JsonObject {
  const item = parsed(given);
  if (!isJsonObject(item)) return {};
  const { function: inner, ...outer } = item;
  return isJsonObject(inner) ? { ...outer, ...inner } : item;
}

function readTool(given: unknown, report: ReportUnsent): ToolDefinition[] {
  const item = flattened(given);
  const { type, name, description, strict } = item;
  const schemaField = fieldOf(item, SCHEMA_FIELDS);
  const schema = parsed(item[schemaField]);
  // Other types, such as web search, are run by one provider's servers.
  const isFunction = !type || type === 'function' || (type === 'custom' && schemaField !== '');
  if (!isFunction || typeof name !== 'string' || name === '') {
    report('tools', typeof type === 'string' ? `[type=${type}]` : '[]');
    return [];
  }

  const tool = {
    name,
    ...(typeof description === 'string' && { description }),
    ...(isJsonObject(schema) && { parameters: JSON.parse(jsonText(schema)) }),
    ...(typeof strict === 'boolean' && { strict }),
  };
  if (hasLargeInteger(schema)) report('rounded', `[].${schemaField}`);
  const used = ['type', ...Object.keys(tool), isJsonObject(schema) ? schemaField : undefined];
  for (const field of unusedFields(item, used)) report(kindByName(field), `[].${field}`);
  return [tool];
}

/** `report` is given paths within the list, such as `[].cache_control`. */
export function readTools(value: unknown, report: ReportUnsent): ToolDefinition[] {
  const list = parsed(value);
  return holdsSomething(list) ? listOf(list).flatMap((item) => readTool(item, report)) : [];
}

/** The definitions as a row's first message, so that they are stored and counted like any text. */
export function toolsMessage(value: unknown, report: ReportUnsent): Message[] {
  const tools = readTools(value, report);
  return tools.length === 0 ? [] : [{ role: TOOLS_ROLE, content: toolsText(tools) }];
}

function readCall(given: unknown, report: ReportUnsent): ToolCall[] {
  const item = flattened(given);
  // LLaMA-Factory's part holds the call as JSON text.
  if (item.name === undefined && item.value !== undefined) return readCalls(item.value, report);
  if (typeof item.name !== 'string' || item.name === '') {
    report('toolCall', 'content[type=tool_call]');
    return [];
  }

  const field = fieldOf(item, ARGUMENT_FIELDS);
  const args = item[field] || {};
  const id = String(item.call_id ?? item.id ?? '');
  const call = { id, name: item.name, arguments: typeof args === 'string' ? args : jsonText(args) };
  for (const name of unusedFields(item, [
    'type',
    'name',
    'id',
    'call_id',
    'index',
    'status',
    field,
  ])) {
    report(kindByName(name), `content[].${name}`);
  }
  if (isWellFormed(call)) return [call];
  report('toolArguments', `content[].${field}`);
  return [{ ...call, arguments: jsonText({ input: args }) }];
}

/** One call or a list of them. A call without an id gets the empty one. */
export function readCalls(value: unknown, report: ReportUnsent): ToolCall[] {
  return listOf(parsed(value)).flatMap((item) => readCall(item, report));
}

/** The tool's name is not reported, since the call that the result answers has it. */
export function readResult(
  item: JsonObject,
  report: ReportUnsent,
): { id: string; output: unknown } {
  const [idField, outputField] = [fieldOf(item, RESULT_ID_FIELDS), fieldOf(item, OUTPUT_FIELDS)];
  const used = ['type', 'name', 'tool_name', 'status', idField, outputField];
  for (const name of unusedFields(item, used)) {
    if (item[name] !== false) report(kindByName(name), name);
  }
  return { id: String(item[idField] ?? ''), output: item[outputField] };
}
