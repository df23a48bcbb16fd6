/** Fits a run's options to pods, and renders manifests that run them without the CLI. */

import { stringify } from 'yaml';
import { conflict } from '../../core/errors.js';
import type { Notifier } from '../../core/finding.js';
import type { DatasetReading } from '../../core/workload.js';
import { defaultWorkers } from '../../engine/cgroup.js';
import { formatMs } from '../../io/text.js';
import { ifGiven, readDurationMs } from '../../io/values.js';
import { optionsToArguments } from '../../options/command.js';
import { checkShardCount, makePlan } from '../../options/make-plan.js';
import { mixLoadOf } from '../../options/paces.js';
import { parseRunOptions, type RunOptions } from '../../options/parse.js';
import { usesSimulator } from '../../run/simulator.js';
import {
  CREDENTIALS_VARIABLE,
  KEY_VARIABLE,
  splitSecrets,
  TOKEN_VARIABLE,
} from '../credentials.js';
import { DATA_MOUNT, isOnVolume, moveFiles, namedFiles, pathOnVolume } from '../inputs.js';
import type { JobSettings } from './flags.js';
import { jobManifest, podArguments, serviceManifest } from './manifests.js';

export interface RenderOptions {
  readonly resultsClaim: string | null;
  /** Whether the log gets the summary as JSON. */
  readonly asJson: boolean;
  readonly notifier: Notifier;
}

/**
 * Rejects bad options before anything is created in a cluster. If the input files exist only in the
 * cluster, it checks what it can without them. Every cap needs a slot for each of `minPods`.
 */
export async function checkRun(
  given: RunOptions,
  minPods: number,
  areFilesLocal: boolean,
  reading?: DatasetReading,
): Promise<void> {
  const options = parseRunOptions(given);
  if (options.shard !== null || options.startAt !== null) {
    throw conflict(
      '--shard and --start-at are for hosts without Kubernetes; pods get both from their coordinator.',
      'Leave them out.',
    );
  }
  usesSimulator(options);
  if (areFilesLocal || namedFiles(given).length === 0) {
    checkShardCount((await makePlan(given, reading)).plan, minPods);
  } else {
    mixLoadOf(options, false);
  }
}

/** Sets the worker count from the CPU request, which a pod cannot see, and checks the deadline. */
export function fitToPods(options: RunOptions, { cpus, deadlineMs }: JobSettings): RunOptions {
  const durationMs = ifGiven('--duration', options.duration, readDurationMs) ?? 0;
  if (durationMs >= deadlineMs) {
    const problem = `Kubernetes would end the Job after ${formatMs(deadlineMs)}, before --duration is over.`;
    throw conflict(problem, 'Raise --job-deadline.');
  }
  return { ...options, workers: options.workers ?? defaultWorkers(cpus) };
}

/** `--flag=value` reads well in a YAML list, and a value cannot be mistaken for a flag. */
function joinedArguments(options: RunOptions): string[] {
  return Object.entries(options).flatMap(([key, value]) => {
    const words = optionsToArguments({ [key]: value });
    if (words.length === 1) return words;
    return words.flatMap((word, at) => (at % 2 === 0 ? `${word}=${words[at + 1]}` : []));
  });
}

export async function renderManifests(
  given: RunOptions,
  job: JobSettings,
  { resultsClaim, asJson, notifier }: RenderOptions,
): Promise<string> {
  await checkRun(given, job.pods, false);
  const { publicOptions, env } = splitSecrets(moveFiles(fitToPods(given, job), pathOnVolume));
  const files = namedFiles(publicOptions).flatMap(({ typed }) => (isOnVolume(typed) ? typed : []));
  const dataClaim = job.dataClaim ?? (files.length > 0 ? `${job.name}-data` : null);
  const secret = job.secret ?? job.name;

  const hasCoordinator = job.pods > 1;
  const hasCredentials = CREDENTIALS_VARIABLE in env;
  const needed = [
    ...(hasCoordinator ? [TOKEN_VARIABLE] : []),
    ...(hasCredentials ? [CREDENTIALS_VARIABLE] : []),
  ];
  const secretVariables = [...needed, KEY_VARIABLE, 'HF_TOKEN'].map((name) => ({
    name,
    secret,
    optional: !needed.includes(name),
  }));
  const start = hasCoordinator || hasCredentials ? podArguments(job) : ['run'];
  const args = [...start, ...joinedArguments(publicOptions), ...(asJson ? ['--json'] : [])];

  const keys = [...needed, ...(KEY_VARIABLE in env ? [KEY_VARIABLE] : [])];
  if (keys.length > 0) {
    notifier.note(`No secret is rendered. The Secret ${secret} must hold: ${keys.join(', ')}.`);
  }
  if (files.length > 0) {
    notifier.note(
      `The claim ${dataClaim}, mounted at ${DATA_MOUNT}, must hold: ${files.join(', ')}.`,
    );
  }
  if (resultsClaim === null) {
    notifier.note("Without --results-claim, only the summary in the Job's log outlives the pods.");
  }

  // No TTL: a GitOps controller would recreate the deleted Job and send the load again.
  const content = { args, hasCoordinator, secretVariables, resultsClaim, ttlMs: null };
  const objects = [
    ...(hasCoordinator ? [serviceManifest(job)] : []),
    jobManifest({ ...job, dataClaim }, content),
  ];
  // Kubernetes reads YAML 1.1, in which an unquoted "no" or "on" is a boolean.
  const style = { version: '1.1', lineWidth: 0, aliasDuplicateObjects: false } as const;
  return objects.map((object) => stringify(object, style)).join('---\n');
}
