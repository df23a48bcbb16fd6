/** The flags of the commands that create or attach to a Kubernetes Job, and their settings. */
import { userError } from '../../core/errors.js';
import { isJsonObject, type JsonObject } from '../../core/json.js';
import {
  type OptionTable,
  type Parsed,
  type Parser,
  parseOptions,
  tableFlags,
} from '../../io/flags.js';
import { readSettingsFile } from '../../io/settings-file.js';
import { printable } from '../../io/text.js';
import { badValue, integerIn, readDurationMs, readText, readTimerMs } from '../../io/values.js';
import type { Timing } from '../protocol.js';

const MAX_PODS = 1000;
const MIN_LOST_AFTER_MS = 1000;

type KeptAsGiven = 'namespace' | 'memory' | 'secret' | 'dataClaim';

export interface JobSettings extends Timing, Pick<Parsed<typeof JOB_OPTIONS>, KeptAsGiven> {
  readonly name: string;
  /** The number of sender pods. The coordinator is one more. */
  readonly pods: number;
  readonly image: string;
  readonly cpus: number;
  readonly podTemplate: JsonObject;
  readonly deadlineMs: number;
}

function matching(pattern: RegExp, wanted: string): Parser<string> {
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
/** The name is also a Service's, and must leave room in a host name for a suffix and an index. */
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

function readLostAfterMs(flag: string, value: unknown): number {
  const ms = readTimerMs(flag, value);
  if (ms >= MIN_LOST_AFTER_MS) return ms;
  throw badValue(flag, value, '1s or more');
}

const TIMING_OPTIONS = {
  startTimeout: {
    usage: '--start-timeout <duration>',
    help: 'how long the pods get to start, and to prepare a run',
    parse: readTimerMs,
    default: '5m',
  },
  lostAfter: {
    usage: '--lost-after <duration>',
    help: 'give up on a pod that is silent for this long under load',
    parse: readLostAfterMs,
    default: '5s',
  },
} satisfies OptionTable;

/** The inputs of the manifests. */
const JOB_OPTIONS = {
  pods: {
    usage: '--pods <n>',
    help: 'send the load from this many Kubernetes pods',
    parse: integerIn(1, MAX_PODS),
  },
  image: {
    usage: '--image <image>',
    help: 'a container image of this version of loadgen, built from its Dockerfile',
    parse: readImage,
  },
  cpu: {
    usage: '--cpu <cores>',
    help: "each pod's CPU request, which sets its workers",
    parse: readCpus,
    default: 2,
  },
  memory: {
    usage: '--memory <size>',
    help: "each pod's memory request and limit",
    parse: readMemory,
    default: '2Gi',
  },
  jobName: {
    usage: '--job-name <name>',
    help: "the Job's name, or its prefix",
    parse: readJobName,
    default: 'loadgen',
  },
  namespace: {
    usage: '-n, --namespace <name>',
    help: "the Job's namespace (default: kubectl's)",
    parse: readObjectName,
  },
  secret: {
    usage: '--secret <name>',
    help: 'a Secret of yours that holds OPENAI_API_KEY',
    parse: readObjectName,
  },
  dataClaim: {
    usage: '--data-claim <name>',
    help: 'a PersistentVolumeClaim that holds the dataset, tokenizer and other files',
    parse: readObjectName,
  },
  podTemplate: {
    usage: '--pod-template <file>',
    help: 'YAML or JSON merged into the pod template: tolerations, pull secrets and the like',
    parse: readText,
  },
  jobDeadline: {
    usage: '--job-deadline <duration>',
    help: 'Kubernetes ends the Job after this',
    parse: readDurationMs,
    default: '24h',
  },
  ...TIMING_OPTIONS,
} satisfies OptionTable;

/** How the CLI reaches the cluster. Without `coordinator`, it forwards a port. */
const ACCESS_OPTIONS = {
  namespace: JOB_OPTIONS.namespace,
  kubeContext: {
    usage: '--kube-context <name>',
    help: "the cluster to use (default: kubectl's current one)",
    parse: readText,
  },
  coordinator: {
    usage: '--coordinator <url>',
    help: 'the address of the pod that coordinates the others, in place of kubectl port-forward; "pod" for its pod IP',
    parse: readCoordinator,
  },
} satisfies OptionTable;

export type ClusterAccess = Parsed<typeof ACCESS_OPTIONS>;

/** For a command that creates a Job and stays attached to it. */
export const RUNNER_OPTIONS = {
  ...JOB_OPTIONS,
  ...ACCESS_OPTIONS,
  keep: {
    usage: '--keep <duration>',
    help: 'how long the Job keeps its results for k8s fetch, if this command is cut off',
    parse: readDurationMs,
    default: '1h',
  },
} satisfies OptionTable;

export const POD_RUNNER_FLAGS = tableFlags(RUNNER_OPTIONS);

/** Few studies use pods, so their help lists these flags last. */
export const STUDY_POD_FLAGS = POD_RUNNER_FLAGS.map((flag) => ({ ...flag, group: 'Kubernetes' }));

export const RENDER_OPTIONS = {
  ...JOB_OPTIONS,
  resultsClaim: {
    usage: '--results-claim <name>',
    help: 'a PersistentVolumeClaim for the run folder',
    parse: readObjectName,
  },
} satisfies OptionTable;

export const FETCH_OPTIONS = {
  out: {
    usage: '--out <folder>',
    help: "the folder for the results: new, empty or the run's own (default: loadgen-runs/<time>)",
    parse: readText,
  },
  ...ACCESS_OPTIONS,
} satisfies OptionTable;

/** A pod gets `--keep` only when a CLI is attached, so here it has no default. */
export const POD_OPTIONS = {
  pods: JOB_OPTIONS.pods,
  ...TIMING_OPTIONS,
  keep: { usage: RUNNER_OPTIONS.keep.usage, help: RUNNER_OPTIONS.keep.help, parse: readDurationMs },
} satisfies OptionTable;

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

function required<Value>(flag: string, value: Value | null, fix: string): Value {
  if (value !== null) return value;
  throw userError('missing-flag', { problem: `Pods need ${flag}.`, fix });
}

export function requirePods(pods: number | null): number {
  return required('--pods', pods, 'Say how many pods send the load, as in --pods 4.');
}

/** `own` holds the values of a command's own flags. */
export async function readJobSettings(own: JsonObject): Promise<JobSettings> {
  const given = parseOptions(JOB_OPTIONS, own);
  const imageFix = "None is published: build loadgen's Dockerfile, push it, and name it.";
  return {
    ...given,
    pods: requirePods(given.pods),
    image: required('--image', given.image, imageFix),
    name: given.jobName,
    cpus: given.cpu,
    podTemplate: await readPodTemplate(given.podTemplate),
    deadlineMs: given.jobDeadline,
    startTimeoutMs: given.startTimeout,
    lostAfterMs: given.lostAfter,
  };
}
