/** The entry point of a Job's pod. The last index is the coordinator; the others are senders. */

import { mkdtemp, rm } from 'node:fs/promises';
import { hostname, tmpdir } from 'node:os';
import { join } from 'node:path';
import { userError } from '../core/errors.js';
import type { Plan } from '../core/plan.js';
import type { Summary } from '../core/summary.js';
import { readInteger } from '../io/values.js';
import { ControlApi } from './control-api.js';
import { Coordinator } from './coordinator.js';
import { CoordinatorClient } from './coordinator-client.js';
import { secretsFrom, TOKEN_VARIABLE } from './credentials.js';
import { POD_VARIABLES, type Timing } from './protocol.js';
import { Sender } from './sender.js';
import { serve } from './service.js';

const MIN_TOKEN_LENGTH = 16;

export interface PodSettings extends Timing {
  readonly pods: number;
  /** How long results are kept for the CLI. Null in a rendered Job, which has no CLI attached. */
  readonly keepMs: number | null;
  readonly signal: AbortSignal;
  /** Performs the Job's single run when no CLI is attached. */
  runUnattended(coordinator: Coordinator): Promise<void>;
  /** Prints a result to the pod's log, in case it is never fetched. */
  log(plan: Plan, summary: Summary): void;
}

function required(name: string): string {
  const value = process.env[name]?.trim();
  if (value) return value;
  throw userError('not-in-a-pod', {
    problem: `${name} is not set. This command is for the pods of a Job that loadgen made.`,
    fix: 'Use loadgen k8s run, or loadgen k8s render.',
  });
}

function readToken(): string {
  const token = required(TOKEN_VARIABLE);
  if (token.length >= MIN_TOKEN_LENGTH && /^[!-~]+$/.test(token)) return token;
  throw userError('weak-token', {
    problem: `${TOKEN_VARIABLE} must be ${MIN_TOKEN_LENGTH} or more plain characters, without spaces.`,
    fix: 'Make one with: openssl rand -hex 32',
  });
}

async function coordinate(settings: PodSettings, origin: URL, work: string): Promise<void> {
  const { keepMs, signal, log } = settings;
  const job = required(POD_VARIABLES.job);
  const coordinator = new Coordinator({ ...settings, job, secrets: secretsFrom(process.env) });
  const controlApi =
    keepMs === null ? null : new ControlApi(coordinator, { work, keepMs, onFinished: log });
  const routes = { ...coordinator.routes, ...controlApi?.routes };
  const close = await serve(routes, {
    token: readToken(),
    // A forwarded port arrives on the pod's loopback.
    addresses: [required(POD_VARIABLES.address), '127.0.0.1'],
    port: Number(origin.port),
    onWrongToken: (address) => coordinator.membership.countWrongToken(address),
  });
  try {
    if (controlApi === null) await settings.runUnattended(coordinator);
    else await controlApi.waitForRelease(signal);
  } finally {
    await coordinator.dismiss();
    close();
  }
}

async function send(settings: PodSettings, url: URL, work: string, index: number): Promise<void> {
  const { signal, log: onUploadFailed } = settings;
  const identity = {
    index,
    uid: required(POD_VARIABLES.uid),
    name: process.env[POD_VARIABLES.name] || hostname(),
    node: process.env[POD_VARIABLES.node] || null,
  };
  const secrets = secretsFrom(process.env);
  const client = new CoordinatorClient({ token: readToken(), origin: async () => url.origin });
  const sender = new Sender(client, { ...settings, identity, secrets, work, onUploadFailed });
  await sender.serve(signal).finally(() => client.close());
}

export async function runPod(settings: PodSettings): Promise<void> {
  const index = readInteger('The index', required('JOB_COMPLETION_INDEX'), 0, settings.pods);
  const origin = new URL(`http://${required(POD_VARIABLES.coordinator)}`);
  const work = await mkdtemp(join(tmpdir(), 'loadgen-pod-'));
  try {
    if (index === settings.pods) await coordinate(settings, origin, work);
    else await send(settings, origin, work, index);
  } finally {
    await rm(work, { recursive: true, force: true });
  }
}
