/** Follows a dotted path into a row, through objects, lists and fields that hold JSON as text. */
import { stringify } from 'lossless-json';
import { isJsonObject, type JsonObject } from '../../core/json.js';
import { sourceAt } from './json-source.js';
import { parseRowJson } from './row-json.js';
import { holdsSomething } from './unsent.js';

export interface Field {
  readonly value: unknown;
  /** Its JSON as the file has it. A table's cell has none, and is written anew. */
  source(): string;
}

export function fieldOf(value: unknown, source?: () => string | undefined): Field {
  return { value, source: () => source?.() ?? stringify(value) ?? 'null' };
}

/** The object or list that a text holds as JSON. Any other field is returned as it is. */
export function unpacked(field: Field): Field {
  const { value: text } = field;
  if (typeof text !== 'string' || !/^\s*[[{]/.test(text)) return field;
  const value = parseRowJson(text);
  return value === undefined ? field : { value, source: () => text };
}

/** A name may itself have dots, so the longest that starts the path is taken. */
function firstKey(value: object, path: string): string | undefined {
  const names = path.split('.');
  const starts = names.map((_, at) => names.slice(0, names.length - at).join('.'));
  return starts.find((key) => Object.prototype.propertyIsEnumerable.call(value, key));
}

/** Undefined if the row lacks the path. */
export function fieldAt(outer: Field, path: string): Field | undefined {
  const { value, source } = unpacked(outer);
  const key = typeof value === 'object' && value !== null ? firstKey(value, path) : undefined;
  if (key === undefined) return undefined;

  const inner = fieldOf((value as JsonObject)[key], () => sourceAt(source(), key));
  return key === path ? inner : fieldAt(inner, path.slice(key.length + 1));
}

/** The paths that hold something and are neither one of `used` nor under one. */
export function unusedPaths(row: Field, used: readonly string[], prefix = ''): string[] {
  const { value } = unpacked(row);
  if (!isJsonObject(value) && !Array.isArray(value)) return [];
  return Object.entries(value).flatMap(([name, inner]) => {
    const path = prefix + name;
    if (used.includes(path) || !holdsSomething(inner)) return [];
    const isOnPath = used.some((other) => other.startsWith(`${path}.`));
    return isOnPath ? unusedPaths(fieldOf(inner), used, `${path}.`) : [path];
  });
}
