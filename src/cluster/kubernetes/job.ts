import { randomBytes } from 'node:crypto';
import { isIPv6 } from 'node:net';
import { errorMessage } from '../../core/errors.js';
import type { Notifier } from '../../core/finding.js';
import { counted, printable } from '../../io/text.js';
import { shellLine } from '../../options/command.js';
import { CoordinatorClient } from '../coordinator-client.js';
import {
  CREDENTIALS_VARIABLE,
  KEY_VARIABLE,
  TOKEN_VARIABLE,
  type Variables,
} from '../credentials.js';
import { clusterError } from '../protocol.js';
import { RemoteCoordinator } from '../remote.js';
import { Kubectl } from './kubectl.js';
import * as manifests from './manifests.js';
import { PodWatch } from './pod-watch.js';
import type { Access, JobSettings } from './settings.js';
import { Tunnel } from './tunnel.js';

/** Time to read the logs of a Job that its terminal never removed. */
const TTL_MS = 3_600_000;
const GREETING_MS = 60_000;
const KINDS = 'job,service,secret';

interface Created {
  readonly metadata: { readonly uid: string; readonly namespace: string };
}

export interface CoordinatorConnection {
  readonly remote: RemoteCoordinator;
  readonly uploadsFolder: string;
}

function jobContent(
  settings: JobSettings,
  variables: Variables,
  keepMs: number,
): manifests.JobContent {
  const own = Object.keys(variables).map((name) => ({
    name,
    secret: settings.name,
    optional: false,
  }));
  const users = [KEY_VARIABLE, CREDENTIALS_VARIABLE].flatMap((name) =>
    settings.secret === null || name in variables
      ? []
      : { name, secret: settings.secret, optional: true },
  );
  return {
    args: [...manifests.podArguments(settings), `--keep=${keepMs / 1000}s`],
    hasCoordinator: true,
    secretVariables: [...own, ...users],
    resultsClaim: null,
    ttlMs: TTL_MS,
  };
}

/** A Job that a terminal stays with, and the Service and the Secret of the same name. */
export class KubernetesJob {
  readonly name: string;
  private readonly access: Access;
  private readonly notifier: Notifier;
  private readonly kubectl: Kubectl;
  private hasObjects = false;
  private watch: PodWatch | null = null;
  private remote: RemoteCoordinator | null = null;
  private disconnect = (): void => {};

  constructor(name: string, access: Access, notifier: Notifier) {
    this.name = name;
    this.access = access;
    this.notifier = notifier;
    this.kubectl = new Kubectl(access);
  }

  get fetchCommand(): string {
    return shellLine([
      'loadgen',
      'k8s',
      'fetch',
      this.name,
      ...this.kubectl.scope('--kube-context'),
    ]);
  }

  get deleteCommand(): string {
    return shellLine(['kubectl', 'delete', KINDS, this.name, ...this.kubectl.scope()]);
  }

  get hasCoordinatorEnded(): boolean {
    return this.watch?.coordinator?.stage === 'ended';
  }

  async create(
    settings: JobSettings,
    secrets: Variables,
    keepMs: number,
    signal?: AbortSignal,
  ): Promise<CoordinatorConnection> {
    const token = randomBytes(32).toString('hex');
    const variables = { [TOKEN_VARIABLE]: token, ...secrets };
    const objects = {
      service: manifests.serviceManifest(settings),
      secret: manifests.secretManifest(settings, variables),
      job: manifests.jobManifest(settings, jobContent(settings, variables, keepMs)),
    };

    await this.kubectl.pinContext();
    for (const [kind, object] of Object.entries(objects)) {
      signal?.throwIfAborted();
      const { metadata } = await this.kubectl.json<Created>(['create', '--filename=-'], object);
      this.hasObjects = true;
      this.kubectl.pinNamespace(metadata.namespace);
      if (kind === 'job') await this.adoptCompanions(metadata.uid);
    }

    this.notifier.status(
      `Made the Job ${this.name}: ${counted(settings.pods, 'pod')} and a coordinator.`,
    );
    this.watch = new PodWatch(this.kubectl, this.name, settings.pods + 1);
    await this.watch.awaitRunning(settings.startTimeoutMs, this.notifier, signal);
    return this.connect(this.watch, token, signal);
  }

  /** Takes over a Job whose terminal has gone. */
  async attach(signal?: AbortSignal): Promise<CoordinatorConnection> {
    await this.kubectl.pinContext();
    const job = await this.kubectl.json<{ spec: { completions?: number } }>([
      'get',
      'job',
      this.name,
    ]);
    const secret = await this.kubectl.json<{ data?: Variables }>(['get', 'secret', this.name]);
    this.watch = new PodWatch(this.kubectl, this.name, job.spec.completions ?? 1);
    await this.watch.look(signal);

    const token = Buffer.from(secret.data?.[TOKEN_VARIABLE] ?? '', 'base64').toString();
    const { coordinator } = this.watch;
    if (token === '' || coordinator?.stage !== 'running') {
      const logs = shellLine(['kubectl', 'logs', coordinator?.name ?? '', ...this.kubectl.scope()]);
      throw clusterError('nothing-to-fetch', {
        problem: `The Job ${this.name} has no running coordinator to fetch from.`,
        evidence: coordinator?.reason ?? undefined,
        fix: coordinator ? `If its run finished, the summary is in its log: ${logs}` : undefined,
      });
    }
    this.hasObjects = true;
    return this.connect(this.watch, token, signal);
  }

  /** Lets go of the Job, which goes on. */
  leave(): void {
    this.watch?.stop();
    this.disconnect();
  }

  /** Never throws, since it follows both results and errors. */
  async remove(): Promise<void> {
    this.watch?.stop();
    if (!this.hasCoordinatorEnded) await this.remote?.release();
    this.leave();
    if (!this.hasObjects) return;
    const args = ['delete', KINDS, this.name, '--ignore-not-found', '--wait=false'];
    await this.kubectl.call(args).catch((error: unknown) => {
      const message = `${printable(errorMessage(error))} Remove what is left with: ${this.deleteCommand}`;
      this.notifier.warn({ code: 'job-not-removed', message });
    });
  }

  /** So that Kubernetes removes them with the Job, should this terminal die. `remove` needs no owner. */
  private async adoptCompanions(uid: string): Promise<void> {
    const ownerReferences = [{ apiVersion: 'batch/v1', kind: 'Job', name: this.name, uid }];
    const patch = `--patch=${JSON.stringify({ metadata: { ownerReferences } })}`;
    const args = ['patch', `service/${this.name}`, `secret/${this.name}`, '--type=merge', patch];
    await this.kubectl.call(args).catch((error: unknown) => {
      const why = printable(errorMessage(error));
      this.notifier.status(`If this terminal dies, the Secret will outlive the Job: ${why}`);
    });
  }

  private async connect(
    watch: PodWatch,
    token: string,
    signal?: AbortSignal,
  ): Promise<CoordinatorConnection> {
    const pod = watch.coordinator?.name ?? '';
    const address = watch.coordinator?.address ?? '';
    const podOrigin = `http://${isIPv6(address) ? `[${address}]` : address}:${manifests.COORDINATOR_PORT}`;
    const direct = this.access.coordinator === 'pod' ? podOrigin : this.access.coordinator;
    const tunnel = new Tunnel(this.kubectl, pod);
    const link = new CoordinatorClient({
      token,
      origin: async () => direct ?? tunnel.origin(),
      onSilence: () => {
        tunnel.close();
        if (!this.hasCoordinatorEnded) return;
        const problem = `The coordinator (${pod}) was lost: ${watch.coordinator?.reason ?? 'it ended'}.`;
        throw clusterError('coordinator-lost', { problem });
      },
    });
    this.disconnect = () => {
      link.close();
      tunnel.close();
    };

    const remote = new RemoteCoordinator(link);
    void watch.follow((index, reason) => void remote.reportLoss(index, reason));
    const uploadsFolder = await remote.greet(GREETING_MS, signal);
    this.remote = remote;
    return { remote, uploadsFolder };
  }
}
