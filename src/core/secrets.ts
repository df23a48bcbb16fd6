/** Puts withheld text back into requests, and removes secrets from what comes back. */
import type { Backend } from './backend.js';
import { leavesOf, mapStrings } from './json.js';
import type { Secrets } from './plan.js';
import { isHarmless, isPlainValue, looksSecret, splitParameter } from './secret-names.js';
import { percentDecoded } from './url.js';

export const REDACTED = '[redacted]';

export const NO_SECRETS: Secrets = {
  options: {},
  headers: {},
  query: '',
  body: {},
  proxyAuthorization: null,
};

const MARKER = /\[redacted-[\da-f]{8}\]/g;

/** A word, a number or a few characters: text that a reply may hold by chance. */
const ORDINARY_TEXT = /^(.{0,5}|[A-Z]?[a-z]{1,11}|[\d.]{1,11})$/s;
const SHORTEST_SECRET = 3;
/** Longer values are matched in pieces, which bounds the size of a pattern. */
const LONGEST_PIECE = 200;

export type Redact = (text: string) => string;

export function hasMarker(text: string): boolean {
  return text.search(MARKER) !== -1;
}

/** The value with the withheld text in place of each marker. */
export function revealed<Value>(value: Value, { withheld }: Secrets): Value {
  if (withheld === undefined) return value;
  return mapStrings(value, (text) => text.replace(MARKER, (marker) => withheld[marker] ?? marker));
}

/** A value, with the parts that a server might quote: without its scheme, decoded, or one cookie. */
function partsOf(value: string): string[] {
  const [, scheme = '', rest = ''] = /^(\w+) +(\S+)$/.exec(value) ?? [];
  const decoded = scheme.toLowerCase() === 'basic' ? Buffer.from(rest, 'base64').toString() : '';
  const [user = '', password] = decoded.split(/:(.*)/s);
  const members = [...value.matchAll(/(?:^|[;,]) *[\w.-]+="?([^;,"]+)/g)].map(
    ([, member = '']) => member,
  );
  const parts = [value, rest, password || user, ...members];
  return [...parts, ...parts.map(percentDecoded)];
}

/** Matches a character as it is, or escaped for JSON (even repeatedly), a URL or HTML. */
function characterPattern(character: string): string {
  if (/[a-z\d]/i.test(character)) return character;
  if (character.startsWith('\\')) return String.raw`(?:\\u005c|\\|%5c){1,64}`;

  const hex = (code: number, digits: number): string => code.toString(16).padStart(digits, '0');
  const units = character.split('').map((unit) => hex(unit.charCodeAt(0), 4));
  const point = character.codePointAt(0) ?? 0;
  const forms = [
    String.raw`\\{0,7}` + units.map((unit) => `\\u${unit}`).join(''),
    units.map((unit) => String.raw`\\{1,4}u${unit}`).join(''),
    [...Buffer.from(character)].map((byte) => `%(?:25)?${hex(byte, 2)}`).join(''),
    `&(?:#0*${point}|#x0*${hex(point, 1)}|[a-z]{2,6});`,
  ];
  if (/[\n\r\t]/.test(character)) forms.push(String.raw`\\{1,4}[nrt]`);
  // A query's plus sign is a space once it is decoded.
  if (/[ +]/.test(character)) forms.push('[ +]');
  return `(?:${forms.join('|')})`;
}

function patternsOf(value: string): RegExp[] {
  const characters = value.match(/\\+|./gsu) ?? [];
  const size = Math.ceil(characters.length / Math.ceil(characters.length / LONGEST_PIECE));
  const patterns: RegExp[] = [];
  for (let start = 0; start < characters.length; start += size) {
    const source = characters
      .slice(start, start + size)
      .map(characterPattern)
      .join('');
    // A short value may be part of an ordinary word. An escape such as `\n` or `%20` ends a word.
    const asWord = String.raw`(?<=^|[^a-z\d]|\\[nrt]|(?:%|\\u00)[\da-f]{2})${source}(?![a-z\d])`;
    patterns.push(new RegExp(value.length < 8 ? asWord : source, 'gi'));
  }
  return patterns;
}

/** Makes a function that removes these values from text, however they are escaped. */
export function redactorOf(values: readonly string[]): Redact {
  const patterns = [...new Set(values.flatMap(partsOf))]
    .filter((value) => value.length >= SHORTEST_SECRET && !isPlainValue(value))
    .sort((first, second) => second.length - first.length)
    .flatMap(patternsOf);
  return (text) => patterns.reduce((clean, pattern) => clean.replace(pattern, REDACTED), text);
}

/** `keys` are known to be credentials. `others` are secret only because they might be. */
function valuesOf(secrets: Secrets, backend?: Backend): { keys: string[]; others: string[] } {
  const owners = [secrets, ...Object.values(secrets.workloads ?? {})];
  const headers = owners
    .flatMap((owner) => Object.entries(owner.headers))
    .filter(([name, value]) => !isHarmless(name, value));
  const keys = [
    ...owners.flatMap((owner) => Object.values(owner.options)),
    secrets.proxyAuthorization ?? '',
    ...headers.flatMap(([name, value]) => (looksSecret(name) ? value : [])),
    ...secrets.query.split('&').map((pair) => splitParameter(pair)[1]),
    ...owners.flatMap((owner) => leavesOf(owner.body).map(String)),
  ];
  const others = [
    ...headers.map(([, value]) => value),
    ...Object.values(secrets.withheld ?? {}),
    ...(backend?.secrets ?? []),
  ];
  return { keys, others };
}

/** For errors, logs and transcripts, where servers quote what they were sent. */
export function redactor(secrets: Secrets, backend?: Backend): Redact {
  const { keys, others } = valuesOf(secrets, backend);
  return redactorOf([...keys, ...others]);
}

/**
 * For a good reply, which is parsed and counted. It spares short values that are not keys, since
 * they may be ordinary words, and any that is part of a name in `publicNames`.
 */
export function replyRedactor(
  secrets: Secrets,
  backend?: Backend,
  publicNames: readonly string[] = [],
): Redact {
  const { keys, others } = valuesOf(secrets, backend);
  const isUnmistakable = (value: string): boolean =>
    !ORDINARY_TEXT.test(value) && !publicNames.some((name) => name.includes(value));
  return redactorOf([...keys, ...others.filter(isUnmistakable)]);
}

/** Only the query: a short secret may also be a word of the route. */
export function redactQuery(path: string, redact: Redact): string {
  return path.replace(/\?.*/s, redact);
}

/** A request's headers for display. Only values that are known to be harmless are shown. */
export function shownHeaders(
  headers: Readonly<Record<string, string>>,
  secrets: Secrets,
): Record<string, string> {
  const redact = redactor(secrets);
  const entries = Object.entries(headers).map(([name, value]) => {
    const isShown = isHarmless(name, value) && !Object.hasOwn(secrets.headers, name);
    return [name, isShown ? redact(value) : REDACTED];
  });
  return Object.fromEntries(entries);
}
