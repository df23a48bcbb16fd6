/** The Kubernetes objects of a run, as plain data. */
import { isJsonObject, type JsonObject, listOf } from '../../core/json.js';
import type { SecretEnv } from '../credentials.js';
import { DATA_MOUNT } from '../inputs.js';
import { POD_VARIABLES } from '../protocol.js';
import type { JobSettings } from './flags.js';

export const COORDINATOR_PORT = 7070;
export const INSTANCE_LABEL = 'app.kubernetes.io/instance';
const RESULTS_MOUNT = '/results';
/** The id of the user `node` in the image. */
const USER_ID = 1000;

interface SecretVariable {
  /** Also its key in the Secret. */
  readonly name: string;
  readonly secret: string;
  readonly optional: boolean;
}

export interface JobContent {
  /** The arguments of `loadgen` in every pod. */
  readonly args: readonly string[];
  /** With a coordinator, the Job is Indexed and has one more pod. */
  readonly hasCoordinator: boolean;
  readonly secretVariables: readonly SecretVariable[];
  readonly resultsClaim: string | null;
  /** How long the finished Job is kept; null for no limit. */
  readonly ttlMs: number | null;
}

function labels({ name }: JobSettings): JsonObject {
  return { 'app.kubernetes.io/name': 'loadgen', [INSTANCE_LABEL]: name };
}

function metadata(settings: JobSettings): JsonObject {
  const { name, namespace } = settings;
  return { name, ...(namespace !== null && { namespace }), labels: labels(settings) };
}

/** The arguments of `loadgen k8s pod`, which both senders and the coordinator run. */
export function podArguments({ pods, startTimeoutMs, lostAfterMs }: JobSettings): string[] {
  const timing = [
    `--start-timeout=${startTimeoutMs / 1000}s`,
    `--lost-after=${lostAfterMs / 1000}s`,
  ];
  return ['k8s', 'pod', `--pods=${pods}`, ...timing];
}

function environment({ name, pods }: JobSettings, content: JobContent): JsonObject[] {
  const field = (variable: string, fieldPath: string): JsonObject => ({
    name: variable,
    valueFrom: { fieldRef: { fieldPath } },
  });
  const forCoordination = [
    { name: POD_VARIABLES.job, value: name },
    { name: POD_VARIABLES.coordinator, value: `${name}-${pods}.${name}:${COORDINATOR_PORT}` },
    field(POD_VARIABLES.name, 'metadata.name'),
    field(POD_VARIABLES.uid, 'metadata.uid'),
    field(POD_VARIABLES.address, 'status.podIP'),
    field(POD_VARIABLES.node, 'spec.nodeName'),
  ];
  const secrets = content.secretVariables.map(({ name: key, secret, optional }) => ({
    name: key,
    valueFrom: { secretKeyRef: { name: secret, key, optional } },
  }));
  return [
    { name: 'HOME', value: '/tmp' },
    ...(content.hasCoordinator ? forCoordination : []),
    ...secrets,
  ];
}

function container(settings: JobSettings, content: JobContent): JsonObject {
  const { image, cpus, memory, dataClaim } = settings;
  return {
    name: 'loadgen',
    image,
    command: ['loadgen'],
    // Kubernetes would expand $(NAME) in an argument.
    args: content.args.map((word) => word.replaceAll('$', () => '$$')),
    workingDir: RESULTS_MOUNT,
    env: environment(settings, content),
    // No CPU limit: throttling would stall the timing threads and appear as server latency.
    resources: { requests: { cpu: String(cpus), memory }, limits: { memory } },
    volumeMounts: [
      { name: 'work', mountPath: '/tmp' },
      { name: 'results', mountPath: RESULTS_MOUNT },
      ...(dataClaim === null ? [] : [{ name: 'data', mountPath: DATA_MOUNT, readOnly: true }]),
    ],
    terminationMessagePolicy: 'FallbackToLogsOnError',
    securityContext: {
      allowPrivilegeEscalation: false,
      readOnlyRootFilesystem: true,
      capabilities: { drop: ['ALL'] },
    },
  };
}

function podSpec(settings: JobSettings, content: JobContent): JsonObject {
  const { name, dataClaim } = settings;
  const { resultsClaim, hasCoordinator } = content;
  const spread = {
    maxSkew: 1,
    topologyKey: 'kubernetes.io/hostname',
    whenUnsatisfiable: 'ScheduleAnyway',
    labelSelector: { matchLabels: labels(settings) },
  };
  const results = resultsClaim
    ? { persistentVolumeClaim: { claimName: resultsClaim } }
    : { emptyDir: {} };
  const data = { name: 'data', persistentVolumeClaim: { claimName: dataClaim, readOnly: true } };
  return {
    restartPolicy: 'Never',
    automountServiceAccountToken: false,
    enableServiceLinks: false,
    ...(hasCoordinator && { subdomain: name, topologySpreadConstraints: [spread] }),
    securityContext: {
      runAsNonRoot: true,
      runAsUser: USER_ID,
      runAsGroup: USER_ID,
      fsGroup: USER_ID,
      seccompProfile: { type: 'RuntimeDefault' },
    },
    containers: [container(settings, content)],
    volumes: [
      { name: 'work', emptyDir: {} },
      { name: 'results', ...results },
      ...(dataClaim ? [data] : []),
    ],
  };
}

/** Deep merge. A null removes a key; list items with the same `name` merge, and others append. */
function overlay(base: unknown, top: unknown): unknown {
  if (Array.isArray(base) && top !== null) {
    const nameOf = (item: unknown): unknown => (isJsonObject(item) ? item.name : undefined);
    const items = [...base];
    for (const item of listOf(top)) {
      const index = items.findIndex((own) => nameOf(own) && nameOf(own) === nameOf(item));
      if (index === -1) items.push(item);
      else items[index] = overlay(items[index], item);
    }
    return items;
  }
  if (!isJsonObject(base) || !isJsonObject(top)) return top;
  const merged = Object.entries(top).map(([key, value]) => [key, overlay(base[key], value)]);
  const entries = Object.entries({ ...base, ...Object.fromEntries(merged) });
  return Object.fromEntries(entries.filter(([, value]) => value !== null));
}

export function jobManifest(settings: JobSettings, content: JobContent): JsonObject {
  const size = settings.pods + 1;
  // A Job-wide backoff limit would end the coordinator, and lose the results, if any pod failed.
  const indexed = {
    completionMode: 'Indexed',
    completions: size,
    parallelism: size,
    backoffLimitPerIndex: 0,
  };
  const annotations = { 'cluster-autoscaler.kubernetes.io/safe-to-evict': 'false' };
  const template = {
    metadata: { labels: labels(settings), annotations },
    spec: podSpec(settings, content),
  };
  return {
    apiVersion: 'batch/v1',
    kind: 'Job',
    metadata: metadata(settings),
    spec: {
      ...(content.hasCoordinator ? indexed : { backoffLimit: 0 }),
      activeDeadlineSeconds: Math.ceil(settings.deadlineMs / 1000),
      ...(content.ttlMs !== null && { ttlSecondsAfterFinished: Math.ceil(content.ttlMs / 1000) }),
      template: overlay(template, settings.podTemplate),
    },
  };
}

/** A headless Service, which only gives the coordinator's pod a DNS name. */
export function serviceManifest(settings: JobSettings): JsonObject {
  return {
    apiVersion: 'v1',
    kind: 'Service',
    metadata: metadata(settings),
    spec: {
      clusterIP: 'None',
      publishNotReadyAddresses: true,
      selector: labels(settings),
      ports: [{ name: 'http', port: COORDINATOR_PORT }],
    },
  };
}

/** Passed only to kubectl's stdin, and never printed. */
export function secretManifest(settings: JobSettings, variables: SecretEnv): JsonObject {
  return { apiVersion: 'v1', kind: 'Secret', metadata: metadata(settings), stringData: variables };
}
