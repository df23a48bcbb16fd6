/** The identity and SLOs that an entry of `workloads` has of its own, and its secrets. */

import { conflict, inWorkload, userError } from '../core/errors.js';
import { type JsonObject, mergeJson } from '../core/json.js';
import { userOutputLimit } from '../core/output-limit.js';
import type { Secrets, Slo, WorkloadSecrets } from '../core/plan.js';
import { hasMarker, REDACTED } from '../core/secrets.js';
import { METRICS } from '../core/summary.js';
import { separateBody } from '../core/withhold.js';
import type { WorkloadEntry, WorkloadIdentity } from '../core/workload.js';
import { ifGiven, readJsonObject } from '../io/values.js';
import { sloMetric } from '../results/metrics/slo.js';
import { type MixEntry, mixEntries } from './mix-entries.js';
import { isGiven, parseRunOptions, type RunOptions } from './parse.js';
import { parseUrl } from './parsers/urls.js';

const SECRET_KEYS = ['apiKey', 'header', 'extraBody'] as const;
/** The headers that built-in back ends put a key in. */
const KEY_HEADERS = ['authorization', 'x-api-key'];

interface SeparatedEntry {
  readonly secrets: WorkloadSecrets;
  readonly openBody: JsonObject;
  readonly withheld: Readonly<Record<string, string>>;
}

function holdsSecrets({ own }: MixEntry): boolean {
  return SECRET_KEYS.some((key) => isGiven(own, key));
}

function separate({ apiKey, header, extraBody }: RunOptions): SeparatedEntry {
  const parsed = parseRunOptions({ apiKey, header, extraBody });
  const { open, keys, withheld } = separateBody(parsed.extraBody ?? {});
  const secrets: WorkloadSecrets = {
    options: parsed.apiKey === null ? {} : { apiKey: parsed.apiKey.trim() },
    headers: Object.fromEntries(parsed.header.flat()),
    body: keys,
  };
  return { secrets, openBody: open, withheld };
}

function separateEntry({ name, own }: MixEntry): SeparatedEntry {
  try {
    return separate(own);
  } catch (error) {
    throw inWorkload(name, error);
  }
}

/** The run's secrets, with those of its workloads. */
export function withWorkloadSecrets(secrets: Secrets, given: RunOptions): Secrets {
  const entries = mixEntries(given)
    .filter(holdsSecrets)
    .map((entry) => [entry.name, separateEntry(entry)] as const);
  if (entries.length === 0) return secrets;

  const withheld = Object.assign({}, secrets.withheld, ...entries.map(([, own]) => own.withheld));
  const workloads = Object.fromEntries(entries.map(([name, own]) => [name, own.secrets]));
  return { ...secrets, withheld, workloads };
}

/** A mix without secrets stays as it was written, since it is part of a study's identity. */
function mapSecretEntries(given: RunOptions, change: (entry: MixEntry) => JsonObject): RunOptions {
  const entries = mixEntries(given);
  if (!entries.some(holdsSecrets)) return given;

  const workloads = entries.map((entry) => {
    const { name, weight, own } = entry;
    const fields = Object.entries({ weight, ...own, ...change(entry) });
    return { name, ...Object.fromEntries(fields.filter(([, value]) => value !== undefined)) };
  });
  return { ...given, workloads };
}

export function withoutWorkloadSecrets(given: RunOptions): RunOptions {
  return mapSecretEntries(given, (entry) => {
    const { apiKey, header, extraBody } = entry.own;
    const { secrets, openBody } = separateEntry(entry);
    return {
      apiKey: apiKey === undefined ? undefined : REDACTED,
      header: header && Object.keys(secrets.headers).map((name) => `${name}: ${REDACTED}`),
      extraBody: extraBody && openBody,
    };
  });
}

/** Undoes `withoutWorkloadSecrets`, but for the markers in bodies. */
export function joinWorkloadSecrets(marked: RunOptions, { workloads = {} }: Secrets): RunOptions {
  return mapSecretEntries(marked, ({ name, own }) => {
    const secrets = Object.hasOwn(workloads, name) ? workloads[name] : undefined;
    if (secrets === undefined) return {};
    const body = ifGiven('extra-body', own.extraBody, readJsonObject);
    return {
      ...secrets.options,
      header: own.header && secrets.headers,
      extraBody: body === null ? undefined : mergeJson(body, secrets.body),
    };
  });
}

/** A saved command has placeholders, and the server would get them as values. */
function refusePlaceholders(
  { options, headers }: WorkloadSecrets,
  { extraBody }: RunOptions,
): void {
  const values = [...Object.values(options), ...Object.values(headers)];
  if (!values.includes(REDACTED) && !hasMarker(JSON.stringify(extraBody ?? null))) return;
  throw userError('bad-value', {
    problem: `Its api-key, header or extra-body holds ${REDACTED}, which stands for a value that was not saved.`,
    fix: 'Put the value in its place. In a pod, give it under "workloads" in LOADGEN_CREDENTIALS.',
  });
}

/** A header wins over a key, so the workload would be sent with the run's credentials. */
function refuseHiddenKey({ options, headers }: WorkloadSecrets, run: RunOptions): void {
  const { header, url } = parseRunOptions(run);
  const hasPassword = url.some((typed) => parseUrl('--url', typed).authorization !== null);
  const names = [...header.flat().map(([name]) => name), ...(hasPassword ? ['authorization'] : [])];
  const name = KEY_HEADERS.find((key) => names.includes(key) && !Object.hasOwn(headers, key));
  if (options.apiKey === undefined || name === undefined) return;
  throw conflict(
    `The run's ${name} header may replace its api-key.`,
    `Give the run's key with --api-key, or give this workload its own ${name} header.`,
  );
}

function identityOf({ own }: MixEntry, run: RunOptions): WorkloadIdentity {
  const { secrets, openBody: extraBody } = separate(own);
  refusePlaceholders(secrets, own);
  refuseHiddenKey(secrets, run);
  if (userOutputLimit({ backend: '', extraBody }) !== null) {
    throw conflict(
      'Its extra-body sets the output limit, which its lengths would then not follow.',
      'Give the limit as its output-tokens.',
    );
  }
  const { model: models } = parseRunOptions({ model: own.model });
  return { models, extraBody, headerNames: Object.keys(secrets.headers) };
}

function slosOf({ slo }: RunOptions): readonly Slo[] {
  const slos = parseRunOptions({ slo }).slo;
  const other = slos.find((one) => one.metric !== 'errors' && !METRICS.includes(sloMetric(one)));
  if (other === undefined) return slos;
  throw conflict(
    `An SLO on ${other.metric} is judged on the whole run.`,
    'Put it beside "workloads". The SLOs of a workload limit its latencies and errors.',
  );
}

/** Fields are absent unless given, so that the identity of older plans stays the same. */
export function tenantOf(
  entry: MixEntry,
  run: RunOptions,
): Pick<WorkloadEntry, 'identity' | 'slos'> {
  const hasIdentity = holdsSecrets(entry) || isGiven(entry.own, 'model');
  return {
    ...(hasIdentity && { identity: identityOf(entry, run) }),
    ...(isGiven(entry.own, 'slo') && { slos: slosOf(entry.own) }),
  };
}
