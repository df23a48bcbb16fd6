import { readFileSync } from 'node:fs';
import { resolveBackend } from '../backends/catalog.js';
import { BODY_STYLES, DEFAULT_DIALECT, type Dialect } from '../core/dialect.js';
import { type UserError, userError } from '../core/errors.js';
import { isJsonObject, type JsonObject, listOf } from '../core/json.js';
import { CONNECTION_REUSES, type ModelShare, type Secrets, type Target } from '../core/plan.js';
import { endpointUrl } from '../core/url.js';
import { decodeText } from '../io/encoding.js';
import { unreadableFile } from '../io/read-file.js';
import { printable } from '../io/text.js';
import {
  ifGiven,
  readChoice,
  readJsonObject,
  readPositive,
  readSwitch,
  readText,
  readTimerMs,
} from '../io/values.js';
import type { TargetOptions } from './target-flags.js';
import { type ParsedUrl, parseUrl } from './urls.js';

const HEADER_NAME = /^[\w!#$%&'*+.^`|~-]+$/;
const HEADER_VALUE = /^[\t\x20-\x7e\x80-\xff]*$/;
const TRANSPORT_HEADERS =
  /^(content-length|transfer-encoding|connection|keep-alive|upgrade|expect)$/;
/** Narrower than for headers: `stop_token` and `prompt_cache_key` are ordinary fields. */
const SECRET_FIELD = /^(api[-_]?key|(access|auth)[-_]?token|token|password|secret|authorization)$/i;

/** It never shows what was typed, which may be a key. */
function badHeader(problem: string): UserError {
  return userError('bad-header', {
    problem,
    fix: "Write it as --header 'Name: value', on one line.",
  });
}

function readHeaderName(flag: string, typed: unknown): string {
  const name = String(typed).trim().toLowerCase();
  if (!HEADER_NAME.test(name)) throw badHeader(`A ${flag} does not start with a header's name.`);
  if (!TRANSPORT_HEADERS.test(name)) return name;
  throw userError('bad-header', {
    problem: `The header ${name} belongs to the connection, and cannot be set.`,
    fix: `Leave that ${flag} out.`,
  });
}

function readHeaders(given: TargetOptions['header']): Record<string, string> {
  const lines = listOf<unknown>(given).flatMap((item) =>
    isJsonObject(item) ? Object.entries(item).map((pair) => pair.join(':')) : [String(item)],
  );
  return Object.fromEntries(
    lines.map((line) => {
      const [, typedName, value] = /^([^:=]*)[:=](.*)$/s.exec(line) ?? [];
      if (value === undefined)
        throw badHeader('A --header has no colon between its name and value.');
      const name = readHeaderName('--header', typedName);
      if (HEADER_VALUE.test(value.trim())) return [name, value.trim()];
      throw badHeader(`The value of the header ${name} has a character that HTTP does not allow.`);
    }),
  );
}

function readApiKey(flag: string, value: unknown): string {
  const key = readText(flag, value);
  if (HEADER_VALUE.test(key)) return key;
  throw userError('bad-header', {
    problem: 'The API key has a line break or another character that HTTP does not allow.',
    fix: 'Check --api-key or OPENAI_API_KEY.',
  });
}

export function readModels(given: TargetOptions['model']): ModelShare[] {
  const models = listOf(given).map((typed) => {
    const text = readText('--model', typed);
    const [, name, weight] = /^(.+)=([^=]*)$/.exec(text) ?? [];
    if (name === undefined) return { name: text, weight: null };
    return { name, weight: readPositive(`The weight in --model ${printable(name)}`, weight) };
  });
  refuseRepeats(
    '--model',
    models.map((model) => model.name),
  );
  return models;
}

function refuseRepeats(flag: string, values: readonly string[]): void {
  const repeated = values.find((value, index) => values.indexOf(value) !== index);
  if (repeated === undefined) return;
  throw userError('repeated-value', {
    problem: `${flag} ${printable(repeated)} is given twice.`,
    fix: 'Give it once.',
  });
}

function readCertificates(flag: string, value: unknown): string {
  const path = readText(flag, value);
  let text: string;
  try {
    text = decodeText(readFileSync(path));
  } catch (error) {
    throw unreadableFile(path, 'certificate file', error);
  }
  // Certificates alone: the file may hold a private key too, and the plan is saved.
  const found = text.match(/-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----/g);
  if (found !== null) return `${found.join('\n').replace(/\r\n?/g, '\n')}\n`;
  throw userError('bad-certificate', {
    problem: `${flag} ${printable(path)} holds no PEM certificate.`,
    fix: 'If it is DER, convert it: openssl x509 -inform der -in FILE -out ca.pem',
  });
}

/** The one value that all replicas have. */
function shared<Value>(
  urls: readonly ParsedUrl[],
  what: string,
  pick: (url: ParsedUrl) => Value,
): Value {
  const [value, ...others] = new Set(urls.map(pick));
  if (others.length === 0) return value as Value;
  throw userError('replicas-differ', {
    problem: `The --url values differ in their ${what}.`,
    fix: 'Replicas share one; make a run for each instead.',
  });
}

function readProxy(flag: string, value: unknown): ParsedUrl {
  const proxy = parseUrl(flag, value);
  if (proxy.endpoint.origin.startsWith('http:')) return proxy;
  throw userError('bad-url', {
    problem: `${flag} must be an http:// proxy.`,
    fix: 'An https server is reached through its tunnel.',
  });
}

function splitBody(body: JsonObject): [open: JsonObject, secret: JsonObject] {
  const fields = Object.entries(body);
  const isSecret = ([name, value]: [string, unknown]): boolean =>
    SECRET_FIELD.test(name) && typeof value === 'string';
  return [
    Object.fromEntries(fields.filter((field) => !isSecret(field))),
    Object.fromEntries(fields.filter(isSecret)),
  ];
}

function readDialect(options: TargetOptions, ignoreEos: boolean | null): Dialect {
  const dialect = { ...DEFAULT_DIALECT, ignoreEos: ignoreEos ?? DEFAULT_DIALECT.ignoreEos };
  if (options.bodyStyle === undefined) return dialect;
  const bodyStyle = readChoice('--body-style', options.bodyStyle, BODY_STYLES);
  const maxTokensField = bodyStyle === 'vllm' ? 'max_completion_tokens' : dialect.maxTokensField;
  return { ...dialect, bodyStyle, maxTokensField };
}

/** Checks the server's settings, and sets apart what must never be saved. */
export function readTarget(options: TargetOptions): { target: Target; secrets: Secrets } {
  const route = ifGiven('--endpoint', options.endpoint, readText);
  const urls = listOf(options.url).map((url) => parseUrl('--url', url, route));
  refuseRepeats(
    '--url',
    urls.map((url) => endpointUrl(url.endpoint)),
  );
  const proxy = ifGiven('--proxy', options.proxy, readProxy);
  const [extraBody, secretBody] = splitBody(
    readJsonObject('--extra-body', options.extraBody ?? {}),
  );
  const authorization = shared(urls, 'user and password', (url) => url.authorization);
  const headers = { ...(authorization && { authorization }), ...readHeaders(options.header) };
  const ignoreEos = ifGiven('--ignore-eos', options.ignoreEos, readSwitch);
  const backend =
    ifGiven('--backend', options.backend, readText) ??
    shared(urls, 'kind of route', (url) => url.backend);

  const target: Target = {
    endpoints: urls.map((url) => url.endpoint),
    simulated: false,
    backend: resolveBackend(backend ?? 'openai-chat'),
    models: readModels(options.model),
    stream: readSwitch('--no-stream', options.stream ?? true),
    ignoreEos,
    dialect: readDialect(options, ignoreEos),
    extraBody,
    headerNames: Object.keys(headers),
    requestIdHeader: ifGiven('--request-id-header', options.requestIdHeader, readHeaderName),
    caCertificates: ifGiven('--ca-file', options.caFile, readCertificates),
    insecure: readSwitch('--insecure', options.insecure ?? false),
    proxy: proxy?.endpoint.origin ?? null,
    connectTimeoutMs: readTimerMs('--connect-timeout', options.connectTimeout ?? '10s'),
    ...(options.connectionReuse !== undefined && {
      connectionReuse: readChoice('--connection-reuse', options.connectionReuse, CONNECTION_REUSES),
    }),
  };
  const secrets: Secrets = {
    apiKey: ifGiven('--api-key', options.apiKey, readApiKey),
    headers,
    query: shared(urls, 'key', (url) => url.secretQuery) ?? '',
    body: secretBody,
    proxyAuthorization: proxy?.authorization ?? null,
  };
  return { target, secrets };
}
