/**
 * Sorts named text into three classes: named like a key, known to be harmless, and everything else.
 * Only the harmless is printed or stored, so an unfamiliar name is safe.
 */
import { percentDecoded } from './url.js';

const wordSet = (words: string): ReadonlySet<string> => new Set(words.trim().split(/\s+/));

const KEY_NAME =
  /(key|token|secret|password|passwd|passphrase|jwt|signature|authorization|cookie|credentials?|(^|-)(sig|auth|pass|pwd))$/;
const KEY_WORD = /(^|-)(access|auth|keys?|token)(-|$)|secret|passw|credential/;

/** Settings whose names end like a key's. */
const ORDINARY_NAME = /^((stop|eos|bos|pad)-token|prompt-cache-key)$/;

/** A name that ends in one of these is a setting: `api-version`, `reasoning_effort`, `HF_HOME`. */
const HARMLESS_LAST_WORDS = wordSet(`
  accept adapter agent alive alt backend beta cache choice collect content count debug deployment
  description detail device devices dir dtype effort encoding format grammar home include
  instructions k lang language len length level limit lora match method modalities mode model module
  n name p path penalty policy port prefix priority prompt region regex retention revision role
  samplers seed sequences size stop stream suffix summary system target task temperature template
  text think threads tier timeout tokens truncate truncation type user verbosity version voice words
`);

/** Too few possibilities to be a secret. Finish reasons are among them, and must survive redaction. */
const PLAIN_VALUE =
  /^(|-?\d{1,3}(\.\d{1,3})?|true|false|on|off|yes|no|none|null|auto|default|stop|length)$/i;

const URL_PASSWORD = /:\/\/(?:[^\s/:@"']*:([^\s/"']+)|([^\s/:@"']+))@/g;
const URL_QUERY = /:\/\/[^\s?"']{1,1000}\?([^\s#"']+)/g;
/** `name=value`, `Name: Bearer value` or `"name": "value"`. */
const ASSIGNED_NAME = /(?<![\w.-])([\w.-]+)["']?(?:=|: *)/g;
const ASSIGNED_VALUE = /^(?:"([^"]+)"|'([^']+)'|((?:\w+ )?[^\s,&"'}]+))/;

/** `apiKey`, `API_KEY` and `api.key[]` all give `api-key`. */
function hyphenated(name: string): string {
  const words = name.replace(/([a-z])([A-Z])/g, '$1-$2').match(/[a-z\d]+/gi) ?? [];
  return words.join('-').toLowerCase();
}

/** Whether a header, query parameter, variable or body field of this name is likely to hold a key. */
export function looksSecret(name: string): boolean {
  const words = hyphenated(name);
  return KEY_NAME.test(words) && !ORDINARY_NAME.test(words);
}

export function isPlainValue(value: string): boolean {
  return PLAIN_VALUE.test(value);
}

function isHarmlessName(name: string): boolean {
  const words = hyphenated(name);
  if (ORDINARY_NAME.test(words)) return true;
  return HARMLESS_LAST_WORDS.has(words.slice(words.lastIndexOf('-') + 1)) && !KEY_WORD.test(words);
}

/** Whether this value may be printed and stored. */
export function isHarmless(name: string, value: string): boolean {
  if (looksSecret(name)) return false;
  return isPlainValue(value) || (isHarmlessName(name) && secretsInText(value).length === 0);
}

/** A parameter without `=` is a value without a name. The value stays percent-encoded. */
export function splitParameter(pair: string): [name: string, value: string] {
  const equals = pair.indexOf('=');
  return [percentDecoded(pair.slice(0, Math.max(0, equals))), pair.slice(equals + 1)];
}

/** The values of a query that are not known to be harmless. */
export function secretsInQuery(query: string): string[] {
  const parameters = query.split('&').map(splitParameter);
  return parameters.flatMap(([name, value]) => (isHarmless(name, value) ? [] : value));
}

/** What free text shows to be secret: a URL's password and query, and values named like keys. */
export function secretsInText(text: string): string[] {
  const passwords = [...text.matchAll(URL_PASSWORD)].map(([, password, user]) => password ?? user);
  const queries = [...text.matchAll(URL_QUERY)].flatMap(([, query = '']) => secretsInQuery(query));
  const assigned = [...text.matchAll(ASSIGNED_NAME)]
    .filter(([, name = '']) => looksSecret(name))
    .flatMap(({ 0: head, index }) =>
      ASSIGNED_VALUE.exec(text.slice(index + head.length))?.slice(1),
    );
  return [...passwords, ...queries, ...assigned].filter((value) => value !== undefined);
}
