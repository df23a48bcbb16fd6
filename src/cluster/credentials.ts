/** Secrets reach the pods only through environment variables, never through the coordinator. */

import { userError } from '../core/errors.js';
import { isJsonObject, type JsonObject, listOf, mergeJson, tryParseJson } from '../core/json.js';
import type { Secrets } from '../core/plan.js';
import { revealed } from '../core/secrets.js';
import { markerOf } from '../core/withhold.js';
import { ifGiven, readJsonObject } from '../io/values.js';
import { withoutSecrets } from '../options/command.js';
import type { RunOptions } from '../options/parse.js';
import { readTarget } from '../options/target.js';
import { joinWorkloadSecrets } from '../options/tenants.js';

export const TOKEN_VARIABLE = 'LOADGEN_TOKEN';
export const KEY_VARIABLE = 'OPENAI_API_KEY';
/** Every secret but the API key, as JSON. */
export const CREDENTIALS_VARIABLE = 'LOADGEN_CREDENTIALS';

export type SecretEnv = Readonly<Record<string, string>>;

/** Separates the secrets, as environment variables, from the rest of the options. */
export function splitSecrets(options: RunOptions): { publicOptions: RunOptions; env: SecretEnv } {
  // A custom back end's file may exist only on a cluster volume, and holds no secret.
  const withoutBackend = { ...options, backend: undefined };
  const { target, secrets } = readTarget(withoutBackend);
  const { apiKey, ...otherOptions } = secrets.options;
  const others = { ...secrets, options: otherOptions };
  const given = Object.entries(others).filter(([, value]) => Object.keys(value ?? {}).length > 0);
  const env: Record<string, string> = {};
  if (apiKey !== undefined) env[KEY_VARIABLE] = apiKey;
  if (given.length > 0) env[CREDENTIALS_VARIABLE] = JSON.stringify(Object.fromEntries(given));

  const rest = withoutSecrets(withoutBackend, target);
  const backend = options.backend ?? rest.backend;
  return { publicOptions: { ...rest, header: undefined, backend }, env };
}

function readCredentials(text: string): JsonObject {
  const value = tryParseJson(text);
  const fields = [
    'headers',
    'query',
    'body',
    'withheld',
    'proxyAuthorization',
    'options',
    'workloads',
  ];
  if (isJsonObject(value) && Object.keys(value).every((key) => fields.includes(key))) return value;
  throw userError('bad-credentials', {
    problem: `${CREDENTIALS_VARIABLE} must be a JSON object with any of ${fields.join(', ')}.`,
    fix: `Correct it in the Secret, as in {"headers": {"x-api-key": "..."}}`,
  });
}

/** A value that was changed in the Secret has one marker in the manifest, and another in the plan. */
function readWithheld(given: unknown): Record<string, string> {
  const entries = Object.entries(readJsonObject('"withheld"', given)).flatMap(([marker, value]) => [
    [marker, String(value)],
    [markerOf(String(value)), String(value)],
  ]);
  return Object.fromEntries(entries);
}

function readWorkloadSecrets(given: unknown): Secrets['workloads'] {
  const entries = Object.entries(readJsonObject('"workloads"', given)).map(([name, value]) => {
    const { options = {}, headers = {}, body = {} } = readJsonObject('Each of "workloads"', value);
    return { ...readJsonObject('"options"', options), name, header: headers, extraBody: body };
  });
  return readTarget({ workloads: entries } as RunOptions).secrets.workloads;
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
    withheld: readWithheld(given.withheld ?? {}),
    proxyAuthorization: given.proxyAuthorization ? String(given.proxyAuthorization) : null,
    ...(given.workloads !== undefined && { workloads: readWorkloadSecrets(given.workloads) }),
  };
}

function withUser(proxy: string, authorization: string): string {
  const pair = Buffer.from(authorization.replace(/^Basic /, ''), 'base64').toString();
  const [user = '', password = ''] = pair.split(/:(.*)/s).map(encodeURIComponent);
  return proxy.replace('://', `://${user}:${password}@`);
}

/** Undoes `splitSecrets`. */
export function joinSecrets(marked: RunOptions, secrets: Secrets): RunOptions {
  const { options, headers, query, body, proxyAuthorization } = secrets;
  const { proxy } = marked;
  // The body is parsed first, so that withheld text needs no escaping.
  const extraBody = ifGiven('--extra-body', marked.extraBody, readJsonObject) ?? undefined;
  const publicOptions = revealed({ ...joinWorkloadSecrets(marked, secrets), extraBody }, secrets);
  const withQuery = (url: string): string =>
    query === '' ? url : `${url}${url.includes('?') ? '&' : '?'}${query}`;
  const hasBody = Object.keys(body).length > 0;
  return {
    ...publicOptions,
    url: listOf(publicOptions.url).map(withQuery),
    apiKey: undefined,
    ...options,
    header: headers,
    extraBody: hasBody ? mergeJson(publicOptions.extraBody ?? {}, body) : publicOptions.extraBody,
    proxy: proxy && proxyAuthorization ? withUser(proxy, proxyAuthorization) : proxy,
  };
}
