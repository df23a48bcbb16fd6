/** Reads the typed fields of a session's rows. Each throws `BadRow`, and takes null as absent. */
import { isJsonObject, type JsonObject } from '../../core/json.js';
import { asList } from '../dataset/messages.js';
import { readCount, toNumber } from '../dataset/numbers.js';
import { BadRow, quoted } from '../dataset/table.js';
import { holdsSomething } from '../dataset/unsent.js';
import { MAX_TOKENS } from '../sessions/script.js';

export function required<Value>(name: string, value: Value | undefined): Value {
  if (value === undefined) throw new BadRow(`${quoted(name)} is missing`);
  return value;
}

export function countIn(row: JsonObject, name: string): number | undefined {
  return holdsSomething(row[name]) ? readCount(name, row[name], '.', MAX_TOKENS) : undefined;
}

/** No server takes a limit of 0, so a request that got no token asks for one. */
export function outputTokensIn(row: JsonObject, name: string): number | undefined {
  const tokens = countIn(row, name);
  return tokens === undefined ? undefined : Math.max(1, tokens);
}

/** A time or another amount, in the file's own unit. */
export function amountIn(row: JsonObject, name: string): number | undefined {
  if (!holdsSomething(row[name])) return undefined;
  const amount = toNumber(row[name], '.', false);
  if (Number.isFinite(amount) && amount >= 0) return amount;
  throw new BadRow(`${quoted(name)} is ${quoted(row[name])}, not a number of 0 or more`);
}

/** A name or an id. A number and its digits as text are the same id. */
export function nameIn(row: JsonObject, name: string): string | undefined {
  const value = row[name];
  if (!holdsSomething(value)) return undefined;
  if (typeof value !== 'object') return String(value);
  throw new BadRow(`${quoted(name)} is ${quoted(value)}, neither text nor a number`);
}

export function listIn(row: JsonObject, name: string): unknown[] {
  const list = holdsSomething(row[name]) ? asList(row[name]) : [];
  if (list === null) throw new BadRow(`${quoted(name)} is not a list`);
  return list;
}

export function objectsIn(row: JsonObject, name: string): JsonObject[] {
  const list = listIn(row, name);
  if (list.every(isJsonObject)) return list;
  throw new BadRow(`${quoted(name)} is not a list of objects`);
}

export function without(row: JsonObject, names: readonly string[]): JsonObject {
  return Object.fromEntries(Object.entries(row).filter(([name]) => !names.includes(name)));
}
