import { readFileSync } from 'node:fs';
import { resolveBackend } from '../backends/catalog.js';
import { DEFAULT_DIALECT, type Dialect } from '../core/dialect.js';
import { userError } from '../core/errors.js';
import { listOf } from '../core/json.js';
import type { Endpoint, Secrets, Target } from '../core/plan.js';
import { endpointUrl } from '../core/url.js';
import { separateBody } from '../core/withhold.js';
import { type Parsed, parseOptions } from '../io/flags.js';
import { unreadableFile } from '../io/read-file.js';
import { printable } from '../io/text.js';
import { isGiven, keysWhere, type RunOptions } from './parse.js';
import { type ParsedUrl, parseMetricsUrl, parseUrl } from './parsers/urls.js';
import { SERVER_OPTIONS } from './table.js';
import { withWorkloadSecrets } from './tenants.js';

type ServerOptions = Parsed<typeof SERVER_OPTIONS> & { readonly given: RunOptions };

function refuseRepeats(flag: string, values: readonly string[]): void {
  const repeated = values.find((value, index) => values.indexOf(value) !== index);
  if (repeated === undefined) return;
  throw userError('repeated-value', {
    problem: `${flag} ${printable(repeated)} is given twice.`,
    fix: 'Give it once.',
  });
}

function readCertificates(path: string): string {
  let text: string;
  try {
    text = readFileSync(path, 'utf8');
  } catch (error) {
    throw unreadableFile(path, 'certificate file', error);
  }
  // Certificates alone: the file may hold a private key too, and the plan is saved.
  const found = text.match(/-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----/g);
  if (found !== null) return `${found.join('\n').replace(/\r\n?/g, '\n')}\n`;
  throw userError('bad-certificate', {
    problem: `--ca-file ${printable(path)} holds no PEM certificate.`,
    fix: 'If it is DER, convert it: openssl x509 -inform der -in FILE -out ca.pem',
  });
}

/** The value that all replicas must share. */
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

function withheldInPages({ serverMetrics }: RunOptions): Record<string, string>[] {
  return listOf(serverMetrics).map((page) => parseMetricsUrl('--server-metrics', page).withheld);
}

/** A gateway may have `/embed` or `/rerank` as its prefix, which another back end then shows. */
function endpointFor({ endpoint, backend: implied }: ParsedUrl, options: ServerOptions): Endpoint {
  const { base, route } = endpoint;
  const chosen = options.backend ?? implied ?? '';
  const isOwnRoute = chosen === implied || chosen === 'tei-rerank' || options.endpoint !== null;
  if (isOwnRoute || (implied !== 'rerank' && implied !== 'tei-embeddings')) return endpoint;
  return { ...endpoint, base: base + route, route: null };
}

function dialectOf({ bodyStyle, ignoreEos }: ServerOptions): Dialect {
  const dialect = { ...DEFAULT_DIALECT, ignoreEos: ignoreEos ?? DEFAULT_DIALECT.ignoreEos };
  if (bodyStyle === null) return dialect;
  const maxTokensField =
    bodyStyle === 'genai-perf' ? dialect.maxTokensField : 'max_completion_tokens';
  return { ...dialect, bodyStyle, maxTokensField };
}

/** The server's settings, separated from the secrets, which are never saved. */
export function targetOf(options: ServerOptions): { target: Target; secrets: Secrets } {
  const { proxy, given } = options;
  const urls = options.url.map((url) => parseUrl('--url', url, options.endpoint));
  const addresses = urls.map((url) => endpointUrl(url.endpoint));
  const modelNames = options.model.map((model) => model.name);
  refuseRepeats('--url', addresses);
  refuseRepeats('--model', modelNames);
  const body = separateBody(options.extraBody ?? {});
  const authorization = shared(urls, 'user and password', (url) => url.authorization);
  const headers = {
    ...(authorization && { authorization }),
    ...Object.fromEntries(options.header.flat()),
  };
  const backend = options.backend ?? shared(urls, 'kind of route', (url) => url.backend);

  const target: Target = {
    endpoints: urls.map((url) => endpointFor(url, options)),
    simulated: false,
    backend: resolveBackend(backend ?? 'openai-chat'),
    models: options.model,
    stream: options.stream,
    ignoreEos: options.ignoreEos,
    dialect: dialectOf(options),
    extraBody: body.open,
    headerNames: Object.keys(headers),
    requestIdHeader: options.requestIdHeader,
    caCertificates: options.caFile === null ? null : readCertificates(options.caFile),
    insecure: options.insecure,
    proxy: proxy?.endpoint.origin ?? null,
    connectTimeoutMs: options.connectTimeout,
    connectionReuse: options.connectionReuse,
  };
  const secretKeys = keysWhere((spec) => spec.secret).filter((key) => isGiven(given, key));
  const withheld: Record<string, string> = Object.assign(
    { ...body.withheld },
    ...urls.map((url) => url.withheld),
    ...withheldInPages(given),
  );
  const secrets: Secrets = {
    options: Object.fromEntries(secretKeys.map((key) => [key, String(given[key]).trim()])),
    headers,
    query: shared(urls, 'key', (url) => url.secretQuery) ?? '',
    body: body.keys,
    proxyAuthorization: proxy?.authorization ?? null,
    ...(Object.keys(withheld).length > 0 && { withheld }),
  };
  return { target, secrets: withWorkloadSecrets(secrets, given) };
}

/** For a caller that needs the server alone. The other options may be unfinished, as in a sweep. */
export function readTarget(given: RunOptions): { target: Target; secrets: Secrets } {
  return targetOf({ ...parseOptions(SERVER_OPTIONS, given), given });
}
