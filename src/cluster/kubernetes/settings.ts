import { userError } from '../../core/errors.js';
import { isJsonObject, type JsonObject } from '../../core/json.js';
import { readSettingsFile } from '../../io/settings-file.js';
import { printable } from '../../io/text.js';
import {
  badValue,
  ifGiven,
  readDurationMs,
  readInteger,
  readText,
  readTimerMs,
} from '../../io/values.js';
import type { Timing } from '../protocol.js';

const MOST_PODS = 1000;
const SHORTEST_LOST_AFTER_MS = 1000;

export interface JobSettings extends Timing {
  readonly name: string;
  readonly namespace: string | null;
  /** Those that send load. */
  readonly pods: number;
  readonly image: string;
  readonly cpus: number;
  readonly memory: string;
  readonly secret: string | null;
  readonly dataClaim: string | null;
  readonly podTemplate: JsonObject;
  readonly deadlineMs: number;
}

/** How the terminal reaches the cluster. */
export interface Access {
  readonly namespace: string | null;
  readonly context: string | null;
  /** An origin, `pod` for the pod's own address, or null to forward a port. */
  readonly coordinator: string | null;
}

function matching(pattern: RegExp, wanted: string): (flag: string, value: unknown) => string {
  return (flag, value) => {
    const text = readText(flag, value);
    if (pattern.test(text)) return text;
    throw badValue(flag, value, wanted);
  };
}

export const readObjectName = matching(
  /^[a-z\d]([a-z\d.-]{0,251}[a-z\d])?$/,
  'a Kubernetes name: small letters, digits and hyphens',
);
/** It also names a Service, and leaves room in a host name for a suffix and an index. */
const readJobName = matching(
  /^[a-z]([a-z\d-]{0,38}[a-z\d])?$/,
  'up to 40 small letters, digits and hyphens, starting with a letter',
);
const readImage = matching(/^\w[\w.:/@-]*$/, 'an image, such as registry.example.com/loadgen:1');
const readMemory = matching(/^[1-9]\d*(\.\d+)?[MG]i?$/, 'a size, such as 512Mi or 4Gi');

function readCpus(flag: string, value: unknown): number {
  const [, size, unit] = /^(\d+\.?\d*|\.\d+)(m?)$/.exec(String(value).trim()) ?? [];
  const millicores = Math.round(Number(size) * (unit === 'm' ? 1 : 1000));
  if (millicores >= 1) return millicores / 1000;
  throw badValue(flag, value, 'a number of cores, such as 4 or 1500m');
}

function readCoordinator(flag: string, value: unknown): string {
  const text = readText(flag, value);
  if (text === 'pod') return text;
  const url = text.includes('://') ? text : `http://${text}`;
  if (URL.canParse(url) && url.startsWith('http://')) return new URL(url).origin;
  throw badValue(flag, value, 'an http:// address, or the word pod');
}

async function readPodTemplate(path: string | null): Promise<JsonObject> {
  const template = path === null ? {} : await readSettingsFile(path, 'pod template');
  const isKnown = ([key, value]: [string, unknown]): boolean =>
    ['metadata', 'spec'].includes(key) && isJsonObject(value);
  if (isJsonObject(template) && Object.entries(template).every(isKnown)) return template;
  throw userError('bad-settings-file', {
    problem: `The pod template ${printable(path ?? '')} may hold only "metadata" and "spec", each with settings under it.`,
    fix: 'Write it as the template of a Job, such as: spec: {nodeSelector: {pool: clients}}',
  });
}

function needed(flag: string, value: unknown, fix: string): unknown {
  if (value !== undefined) return value;
  throw userError('missing-flag', { problem: `Pods need ${flag}.`, fix });
}

export function readPods(own: JsonObject): number {
  const fix = 'Say how many pods send the load, as in --pods 4.';
  return readInteger('--pods', needed('--pods', own.pods, fix), 1, MOST_PODS);
}

export function readTiming(own: JsonObject): Timing {
  const lostAfterMs = readTimerMs('--lost-after', own.lostAfter ?? '5s');
  if (lostAfterMs < SHORTEST_LOST_AFTER_MS)
    throw badValue('--lost-after', own.lostAfter, '1s or more');
  return { lostAfterMs, startTimeoutMs: readTimerMs('--start-timeout', own.startTimeout ?? '5m') };
}

export function readAccess(own: JsonObject): Access {
  return {
    namespace: ifGiven('--namespace', own.namespace, readObjectName),
    context: ifGiven('--kube-context', own.kubeContext, readText),
    coordinator: ifGiven('--coordinator', own.coordinator, readCoordinator),
  };
}

/** `own` holds the values of a command's own flags. */
export async function readJobSettings(own: JsonObject): Promise<JobSettings> {
  const imageFix = "None is published: build loadgen's Dockerfile, push it, and name it.";
  return {
    pods: readPods(own),
    image: readImage('--image', needed('--image', own.image, imageFix)),
    name: readJobName('--job-name', own.jobName ?? 'loadgen'),
    namespace: readAccess(own).namespace,
    cpus: readCpus('--cpu', own.cpu ?? 2),
    memory: readMemory('--memory', own.memory ?? '2Gi'),
    secret: ifGiven('--secret', own.secret, readObjectName),
    dataClaim: ifGiven('--data-claim', own.dataClaim, readObjectName),
    podTemplate: await readPodTemplate(ifGiven('--pod-template', own.podTemplate, readText)),
    deadlineMs: readDurationMs('--job-deadline', own.jobDeadline ?? '24h'),
    ...readTiming(own),
  };
}
