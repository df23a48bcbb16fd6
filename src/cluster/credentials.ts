/** Secrets reach the pods through their environment alone, and never through the coordinator. */

import { userError } from '../core/errors.js';
import { isJsonObject, type JsonObject, listOf, tryParseJson } from '../core/json.js';
import type { Secrets } from '../core/plan.js';
import { readJsonObject } from '../io/values.js';
import { withoutSecrets } from '../options/command.js';
import type { RunOptions } from '../options/parse.js';
import { readTarget } from '../options/target.js';

export const TOKEN_VARIABLE = 'LOADGEN_TOKEN';
export const KEY_VARIABLE = 'OPENAI_API_KEY';
/** Every secret but the API key, as JSON. */
export const CREDENTIALS_VARIABLE = 'LOADGEN_CREDENTIALS';

export type Variables = Readonly<Record<string, string>>;

/** The options with no secret left in them, and the variables that hold those. */
export function splitSecrets(options: RunOptions): { open: RunOptions; variables: Variables } {
  // A back end's file may lie only on a volume in the cluster, and holds no secret.
  const reachable = { ...options, backend: undefined };
  const { target, secrets } = readTarget(reachable);
  const { apiKey, ...otherOptions } = secrets.options;
  const others = { ...secrets, options: otherOptions };
  const given = Object.entries(others).filter(([, value]) => Object.keys(value ?? {}).length > 0);
  const open = withoutSecrets(reachable, target);
  return {
    open: { ...open, header: undefined, backend: options.backend ?? open.backend },
    variables: {
      ...(apiKey !== undefined && { [KEY_VARIABLE]: apiKey }),
      ...(given.length > 0 && {
        [CREDENTIALS_VARIABLE]: JSON.stringify(Object.fromEntries(given)),
      }),
    },
  };
}

function readCredentials(text: string): JsonObject {
  const value = tryParseJson(text);
  const fields = ['headers', 'query', 'body', 'proxyAuthorization', 'options'];
  if (isJsonObject(value) && Object.keys(value).every((key) => fields.includes(key))) return value;
  throw userError('bad-credentials', {
    problem: `${CREDENTIALS_VARIABLE} must be a JSON object with any of ${fields.join(', ')}.`,
    fix: `Mend it in the Secret, as in {"headers": {"x-api-key": "..."}}`,
  });
}

export function secretsFrom(environment: NodeJS.ProcessEnv): Secrets {
  const given = readCredentials(environment[CREDENTIALS_VARIABLE] || '{}');
  const { secrets } = readTarget({
    ...readJsonObject('"options"', given.options ?? {}),
    apiKey: environment[KEY_VARIABLE]?.trim() || undefined,
    header: readJsonObject('"headers"', given.headers ?? {}) as Record<string, string>,
  });
  return {
    ...secrets,
    query: String(given.query ?? ''),
    body: readJsonObject('"body"', given.body ?? {}),
    proxyAuthorization: given.proxyAuthorization ? String(given.proxyAuthorization) : null,
  };
}

function withUser(proxy: string, authorization: string): string {
  const pair = Buffer.from(authorization.replace(/^Basic /, ''), 'base64').toString();
  const [user = '', password = ''] = pair.split(/:(.*)/s).map(encodeURIComponent);
  return proxy.replace('://', `://${user}:${password}@`);
}

/** Undoes `splitSecrets`. */
export function joinSecrets(open: RunOptions, secrets: Secrets): RunOptions {
  const { options, headers, query, body, proxyAuthorization } = secrets;
  const withQuery = (url: string): string =>
    query === '' ? url : `${url}${url.includes('?') ? '&' : '?'}${query}`;
  const hasBody = Object.keys(body).length > 0;
  return {
    ...open,
    url: listOf(open.url).map(withQuery),
    apiKey: undefined,
    ...options,
    header: headers,
    extraBody: hasBody
      ? { ...readJsonObject('--extra-body', open.extraBody ?? {}), ...body }
      : open.extraBody,
    proxy: open.proxy && proxyAuthorization ? withUser(open.proxy, proxyAuthorization) : open.proxy,
  };
}
