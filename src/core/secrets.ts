import type { Secrets } from './plan.js';

export const REDACTED = '[redacted]';

export const NO_SECRETS: Secrets = {
  options: {},
  headers: {},
  query: '',
  body: {},
  proxyAuthorization: null,
};

const SECRET_NAME =
  /(^|[-_])(api-?key|key|token|secret|password|passwd|sig|signature|auth|authorization|cookie|credentials?)$/i;

/** Whether a header, query parameter or body field of this name is likely to hold a key. */
export function looksSecret(name: string): boolean {
  return SECRET_NAME.test(name.replace(/([a-z])([A-Z])/g, '$1-$2'));
}

/** A credential, with the parts of it that a server might quote: without its scheme, and decoded. */
function spellings(credential: string): string[] {
  const [, scheme = '', rest = ''] = /^(\w+) +(.+)$/.exec(credential) ?? [];
  const decoded = scheme.toLowerCase() === 'basic' ? Buffer.from(rest, 'base64').toString() : '';
  return [credential, rest, decoded.slice(decoded.indexOf(':') + 1)];
}

/** Makes a function that removes secrets from text, since servers quote them in their errors. */
export function redactor(secrets: Secrets): (text: string) => string {
  // The short value of a harmless header, such as "true", would redact ordinary words.
  const headers = Object.entries(secrets.headers)
    .filter(([name, value]) => looksSecret(name) || value.length >= 12)
    .map(([, value]) => value);
  const values = [
    ...[...Object.values(secrets.options), secrets.proxyAuthorization ?? '', ...headers].flatMap(
      spellings,
    ),
    ...new URLSearchParams(secrets.query).values(),
    ...secrets.query.split('&').map((pair) => pair.slice(pair.indexOf('=') + 1)),
    ...Object.values(secrets.body).map(String),
  ]
    .filter((value) => value.length >= 4)
    .sort((first, second) => second.length - first.length);

  return (text) => values.reduce((clean, value) => clean.replaceAll(value, REDACTED), text);
}
