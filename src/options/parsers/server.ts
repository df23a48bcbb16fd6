import { type UserError, userError } from '../../core/errors.js';
import { isJsonObject } from '../../core/json.js';
import type { ModelShare } from '../../core/plan.js';
import { printable } from '../../io/text.js';
import { badValue, readPositive, readText } from '../../io/values.js';

const HEADER_NAME = /^[\w!#$%&'*+.^`|~-]+$/;
const HEADER_VALUE = /^[\t\x20-\x7e\x80-\xff]*$/;
const TRANSPORT_HEADERS =
  /^(content-length|transfer-encoding|connection|keep-alive|upgrade|expect)$/;

/** It never shows what was typed, which may be a key. */
function badHeader(problem: string): UserError {
  return userError('bad-header', {
    problem,
    fix: "Write it as --header 'Name: value', on one line.",
  });
}

export function readHeaderName(flag: string, typed: unknown): string {
  const name = String(typed).trim().toLowerCase();
  if (!HEADER_NAME.test(name)) throw badHeader(`A ${flag} does not start with a header's name.`);
  if (!TRANSPORT_HEADERS.test(name)) return name;
  throw userError('bad-header', {
    problem: `The header ${name} belongs to the connection, and cannot be set.`,
    fix: `Leave that ${flag} out.`,
  });
}

function readHeaderLine(line: string): [name: string, value: string] {
  const [, typedName, value] = /^([^:=]*)[:=](.*)$/s.exec(line) ?? [];
  if (value === undefined) throw badHeader('A --header has no colon between its name and value.');
  const name = readHeaderName('--header', typedName);
  if (HEADER_VALUE.test(value.trim())) return [name, value.trim()];
  throw badHeader(`The value of the header ${name} has a character that HTTP does not allow.`);
}

/** One `name: value` line, or an object of several. */
export function readHeaders(_: string, value: unknown): [name: string, value: string][] {
  if (isJsonObject(value) && Object.values(value).some(isJsonObject)) {
    throw badHeader("A header's value is a mapping. In YAML, a value in braces needs quotes.");
  }
  const lines = isJsonObject(value)
    ? Object.entries(value).map((pair) => pair.join(':'))
    : [String(value)];
  return lines.map(readHeaderLine);
}

/** The name of a header that loadgen fills in for each conversation. */
export function readSessionHeader(flag: string, value: unknown): string {
  const name = readText(flag, value).toLowerCase();
  const isReserved = /^(host|connection|content-.*|transfer-encoding|upgrade|expect)$/.test(name);
  if (HEADER_NAME.test(name) && !isReserved) return name;
  // What follows a colon may be a key that was meant for --header.
  throw badValue(flag, name.replace(/[:=].*/s, ': …'), 'a header name alone, such as x-session-id');
}

export function readApiKey(flag: string, value: unknown): string {
  const key = readText(flag, value);
  if (HEADER_VALUE.test(key)) return key;
  throw userError('bad-header', {
    problem: 'The API key has a line break or another character that HTTP does not allow.',
    fix: 'Check --api-key or OPENAI_API_KEY.',
  });
}

export function readModel(flag: string, value: unknown): ModelShare {
  const text = readText(flag, value);
  const [, name, weight] = /^(.+)=([^=]*)$/.exec(text) ?? [];
  if (name === undefined) return { name: text, weight: null };
  return { name, weight: readPositive(`The weight in ${flag} ${printable(name)}`, weight) };
}
