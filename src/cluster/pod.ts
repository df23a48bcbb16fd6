/** What runs inside a pod of a Job: its part is told by its index. */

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

const SHORTEST_TOKEN = 16;

export interface PodSettings extends Timing {
  readonly pods: number;
  /** How long results wait for a terminal. Null when none will come, and the coordinator leads. */
  readonly keepMs: number | null;
  readonly signal: AbortSignal;
  /** Makes the Job's one run, when there is no terminal to ask for it. */
  lead(coordinator: Coordinator): Promise<void>;
  /** Puts a result into the pod's log, as a last resort. */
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
  if (token.length >= SHORTEST_TOKEN && /^[!-~]+$/.test(token)) return token;
  throw userError('weak-token', {
    problem: `${TOKEN_VARIABLE} must be ${SHORTEST_TOKEN} or more plain characters, without spaces.`,
    fix: 'Make one with: openssl rand -hex 32',
  });
}

async function coordinate(settings: PodSettings, origin: URL, work: string): Promise<void> {
  const { keepMs, signal, log } = settings;
  const job = required(POD_VARIABLES.job);
  const coordinator = new Coordinator({ ...settings, job, secrets: secretsFrom(process.env) });
  const desk =
    keepMs === null ? null : new ControlApi(coordinator, { work, keepMs, onFinished: log });
  const close = await serve(
    { ...coordinator.routes, ...desk?.routes },
    {
      token: readToken(),
      // A forwarded port arrives on the pod's loopback.
      addresses: [required(POD_VARIABLES.address), '127.0.0.1'],
      port: Number(origin.port),
      onWrongToken: (address) => coordinator.roster.countWrongToken(address),
    },
  );
  try {
    await (desk === null ? settings.lead(coordinator) : desk.attend(signal));
  } finally {
    await coordinator.dismiss();
    close();
  }
}

async function send(
  settings: PodSettings,
  origin: URL,
  work: string,
  index: number,
): Promise<void> {
  const identity = {
    index,
    uid: required(POD_VARIABLES.uid),
    name: process.env[POD_VARIABLES.name] || hostname(),
    node: process.env[POD_VARIABLES.node] || null,
  };
  const secrets = secretsFrom(process.env);
  const link = new CoordinatorClient({ token: readToken(), origin: async () => origin.origin });
  const sender = new Sender(link, {
    ...settings,
    identity,
    secrets,
    work,
    onUndelivered: settings.log,
  });
  await sender.serve(settings.signal).finally(() => link.close());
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
