/** Applies a setting to a Triton model's config and `model.json`, and writes `config.pbtxt`. */
import { isJsonObject, type JsonObject, tryParseJson } from '../../../core/json.js';

/** Marks a dimension that is a field of the vLLM back end's `model.json`. */
export const ENGINE_PREFIX = 'model_json.';

const ENUM_FIELDS = ['data_type', 'kind', 'format', 'timeout_action', 'priority'];
const MAP_FIELDS = [
  'parameters',
  'cc_model_filenames',
  'metric_tags',
  'priority_queue_policy',
  'input_map',
  'output_map',
  'inputs',
];

/** Triton and vLLM need real numbers and booleans, even if the tune file quotes them. */
function unquoted(value: unknown): unknown {
  const parsed = typeof value === 'string' ? tryParseJson(value) : undefined;
  return ['number', 'boolean'].includes(typeof parsed) && String(parsed) === value ? parsed : value;
}

/** Null removes a field. In a list, a numeric key selects one item; any other applies to all. */
function withField(parent: unknown, [key, ...rest]: readonly string[], value: unknown): unknown {
  if (key === undefined) return value;
  if (Array.isArray(parent)) {
    if (!/^\d+$/.test(key)) return parent.map((item) => withField(item, [key, ...rest], value));
    return Object.assign([...parent], { [key]: withField(parent[Number(key)], rest, value) });
  }
  const { [key]: previous, ...others } = isJsonObject(parent) ? parent : ({} as JsonObject);
  const changed = withField(previous, rest, value);
  return changed === null ? others : { ...(isJsonObject(parent) ? parent : {}), [key]: changed };
}

function withConfigField(config: JsonObject, name: string, value: unknown): JsonObject {
  const path = name.split('.');
  if (name === 'dynamic_batching' && typeof value === 'boolean') {
    return withField(config, path, value ? (config.dynamic_batching ?? {}) : null) as JsonObject;
  }
  const isParameter = path[0] === 'parameters' && path.length === 2 && typeof value !== 'object';
  const wrapped = isParameter ? { string_value: String(value) } : value;
  return withField(config, path, wrapped) as JsonObject;
}

/** Triton defaults the preferred batch size to the maximum, and then refuses a lower maximum. */
function withoutDefaultPreferredSize(config: JsonObject): JsonObject {
  const batching = isJsonObject(config.dynamic_batching) ? config.dynamic_batching : {};
  const isDefault = String(batching.preferred_batch_size) === String(config.max_batch_size);
  return isDefault
    ? withConfigField(config, 'dynamic_batching.preferred_batch_size', null)
    : config;
}

export function tunedConfig(original: JsonObject, setting: JsonObject): JsonObject {
  const isOff = unquoted(setting.dynamic_batching) === false || setting.dynamic_batching === null;
  const isField = (name: string): boolean =>
    !name.startsWith(ENGINE_PREFIX) && !(isOff && name.startsWith('dynamic_batching.'));
  // Outer fields first, so that they do not undo inner ones.
  return Object.keys(setting)
    .filter(isField)
    .sort((one, other) => one.length - other.length)
    .reduce(
      (config, name) => withConfigField(config, name, unquoted(setting[name])),
      withoutDefaultPreferredSize(original),
    );
}

export function tunedEngine(original: JsonObject, setting: JsonObject): JsonObject {
  return Object.keys(setting)
    .filter((name) => name.startsWith(ENGINE_PREFIX))
    .reduce(
      (engine, name) =>
        withField(engine, name.split('.').slice(1), unquoted(setting[name])) as JsonObject,
      original,
    );
}

function block(name: string, lines: readonly string[]): string[] {
  return lines.length === 0
    ? [`${name} {}`]
    : [`${name} {`, ...lines.map((line) => `  ${line}`), '}'];
}

function fieldLines(name: string, value: unknown): string[] {
  const scalar = (item: unknown): string =>
    ENUM_FIELDS.includes(name) ? String(item) : JSON.stringify(item);
  if (Array.isArray(value)) {
    if (value.some(isJsonObject)) return value.flatMap((item) => fieldLines(name, item));
    return value.length === 0 ? [] : [`${name}: [${value.map(scalar).join(', ')}]`];
  }
  if (!isJsonObject(value)) return value === '' ? [] : [`${name}: ${scalar(value)}`];
  if (!MAP_FIELDS.includes(name)) return block(name, messageLines(value));
  return Object.entries(value).flatMap(([key, entry]) => {
    const keyText = name === 'priority_queue_policy' ? key : JSON.stringify(key);
    return block(name, [`key: ${keyText}`, ...fieldLines('value', entry)]);
  });
}

function messageLines(message: JsonObject): string[] {
  return Object.entries(message).flatMap(([name, value]) => fieldLines(name, value));
}

/** Protobuf's text format. */
export function configText(config: JsonObject): string {
  return `${messageLines(config).join('\n')}\n`;
}
