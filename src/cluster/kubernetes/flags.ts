import type { Flag } from '../../io/flags.js';

export const TIMING_FLAGS: readonly Flag[] = [
  {
    usage: '--start-timeout <duration>',
    help: 'how long the pods get to start, and to prepare a run (default: 5m)',
  },
  {
    usage: '--lost-after <duration>',
    help: 'a pod or coordinator that is silent this long under load is lost (default: 5s)',
  },
];

export const PODS_FLAG: Flag = {
  usage: '--pods <n>',
  help: 'send the load from this many Kubernetes pods',
};

export const NAMESPACE_FLAG: Flag = {
  usage: '-n, --namespace <name>',
  help: "the Job's namespace (default: kubectl's)",
};

/** What the manifests are made from. */
export const JOB_FLAGS: readonly Flag[] = [
  PODS_FLAG,
  { usage: '--image <image>', help: 'an image of this loadgen, built from its Dockerfile' },
  { usage: '--cpu <cores>', help: "each pod's CPU request, which sets its workers (default: 2)" },
  { usage: '--memory <size>', help: "each pod's memory request and limit (default: 2Gi)" },
  { usage: '--job-name <name>', help: "the Job's name, or the start of it (default: loadgen)" },
  NAMESPACE_FLAG,
  { usage: '--secret <name>', help: 'a Secret of yours that holds OPENAI_API_KEY' },
  {
    usage: '--data-claim <name>',
    help: 'a PersistentVolumeClaim that holds the dataset, tokenizer and other files',
  },
  {
    usage: '--pod-template <file>',
    help: 'YAML or JSON laid over the pod template: tolerations, pull secrets and the like',
  },
  { usage: '--job-deadline <duration>', help: 'Kubernetes ends the Job after this (default: 24h)' },
  ...TIMING_FLAGS,
];

export const ACCESS_FLAGS: readonly Flag[] = [
  { usage: '--kube-context <name>', help: "the cluster to use (default: kubectl's current one)" },
  {
    usage: '--coordinator <url>',
    help: 'reach the coordinator here, in place of kubectl port-forward; "pod" for its pod IP',
  },
];

export const KEEP_FLAG: Flag = {
  usage: '--keep <duration>',
  help: 'how long results wait in the cluster for a terminal that died (default: 1h)',
};

/** For a command that makes a Job and stays with it. */
export const POD_RUNNER_FLAGS: readonly Flag[] = [...JOB_FLAGS, ...ACCESS_FLAGS, KEEP_FLAG];
