/**
 * Separates a query or a body into what may be stored and what may not. A value named like a key is
 * taken out, so that it may change between resumes. Any other text that is not known to be harmless
 * gives way to a marker, which still tells one setting from another in a sweep or a comparison.
 */
import { createHash } from 'node:crypto';
import { isJsonObject, type JsonObject } from './json.js';
import { isHarmless, isPlainValue, looksSecret, splitParameter } from './secret-names.js';
import { hasMarker } from './secrets.js';

export interface Separated<Value> {
  readonly open: Value;
  readonly keys: Value;
  /** The text behind each marker in `open`. */
  readonly withheld: Readonly<Record<string, string>>;
}

export function markerOf(text: string): string {
  return `[redacted-${createHash('sha256').update(text).digest('hex').slice(0, 8)}]`;
}

function withhold(name: string, text: string, withheld: Record<string, string>): string {
  if (hasMarker(text) || isHarmless(name, text)) return text;
  const marker = markerOf(text);
  withheld[marker] = text;
  return marker;
}

/** `query` has no `?`. */
export function separateQuery(query: string): Separated<string> {
  const withheld: Record<string, string> = {};
  const open: string[] = [];
  const keys: string[] = [];
  for (const pair of query.split('&').filter(Boolean)) {
    const [name, value] = splitParameter(pair);
    if (pair.includes('=') ? looksSecret(name) : looksSecret(value)) keys.push(pair);
    else open.push(pair.slice(0, pair.length - value.length) + withhold(name, value, withheld));
  }
  return { open: open.join('&'), keys: keys.join('&'), withheld };
}

/** Text with the URLs or routes in it as typed, but for their secrets. */
export function withoutUrlSecrets(text: string): string {
  return text.replace(/(?<=^|\/\/|")[^\s/?"]*@/g, '').replace(/\?([^\s"]*)/g, (_, query) => {
    const { open } = separateQuery(query);
    return open && `?${open}`;
  });
}

/** A JSON schema describes a reply. A property named `password` in it holds no password. */
function isSchema(name: string, value: unknown): boolean {
  return isJsonObject(value) && (/schema$/i.test(name) || isJsonObject(value.properties));
}

function holdsKey(name: string, value: unknown): boolean {
  const isSetting = typeof value !== 'string' && isPlainValue(JSON.stringify(value));
  return looksSecret(name) && !isSetting;
}

export function separateBody(body: JsonObject): Separated<JsonObject> {
  const withheld: Record<string, string> = {};

  /** A list is merged whole, so a key inside one cannot be taken out, and gets a marker too. */
  const mark = (name: string, value: unknown): unknown => {
    if (typeof value === 'string') return withhold(name, value, withheld);
    if (Array.isArray(value)) return value.map((item) => mark(name, item));
    if (!isJsonObject(value) || isSchema(name, value)) return value;
    return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, mark(key, item)]));
  };

  const separate = (fields: JsonObject): [open: JsonObject, keys: JsonObject] => {
    const open = new Map<string, unknown>();
    const keys = new Map<string, unknown>();
    for (const [name, value] of Object.entries(fields)) {
      if (holdsKey(name, value)) {
        keys.set(name, value);
      } else if (isJsonObject(value) && !isSchema(name, value)) {
        const [innerOpen, innerKeys] = separate(value);
        open.set(name, innerOpen);
        if (Object.keys(innerKeys).length > 0) keys.set(name, innerKeys);
      } else {
        open.set(name, mark(name, value));
      }
    }
    return [Object.fromEntries(open), Object.fromEntries(keys)];
  };

  const [open, keys] = separate(body);
  return { open, keys, withheld };
}
