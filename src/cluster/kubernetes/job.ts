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
  type SecretEnv,
  TOKEN_VARIABLE,
} from '../credentials.js';
import { clusterError } from '../protocol.js';
import { RemoteCoordinator } from '../remote.js';
import type { ClusterAccess, JobSettings } from './flags.js';
import { Kubectl, PortForward } from './kubectl.js';
import type { JobContent } from './manifests.js';
import * as manifests from './manifests.js';
import { PodWatch } from './pod-watch.js';

/** Leaves time to read the logs of a Job that the CLI never removed. */
const TTL_MS = 3_600_000;
const CONNECT_TIMEOUT_MS = 60_000;
const KINDS = 'job,service,secret';

interface CreatedObject {
  readonly metadata: { readonly uid: string; readonly namespace: string };
}

function jobContent(settings: JobSettings, env: SecretEnv, keepMs: number): JobContent {
  const { name: ownSecret, secret } = settings;
  const own = Object.keys(env).map((name) => ({ name, secret: ownSecret, optional: false }));
  const fromUserSecret = [KEY_VARIABLE, CREDENTIALS_VARIABLE].flatMap((name) =>
    secret === null || name in env ? [] : { name, secret, optional: true },
  );
  return {
    args: [...manifests.podArguments(settings), `--keep=${keepMs / 1000}s`],
    hasCoordinator: true,
    secretVariables: [...own, ...fromUserSecret],
    resultsClaim: null,
    ttlMs: TTL_MS,
  };
}

/** A Job that the CLI stays attached to, with the Service and Secret of the same name. */
export class KubernetesJob {
  private readonly kubectl: Kubectl;
  private hasObjects = false;
  private watch: PodWatch | null = null;
  private remote: RemoteCoordinator | null = null;
  private disconnect = (): void => {};

  constructor(
    readonly name: string,
    private readonly access: ClusterAccess,
    private readonly notifier: Notifier,
  ) {
    this.kubectl = new Kubectl(access.kubeContext, access.namespace);
  }

  get fetchCommand(): string {
    const scope = this.kubectl.scope('--kube-context');
    return shellLine(['loadgen', 'k8s', 'fetch', this.name, ...scope]);
  }

  get deleteCommand(): string {
    return shellLine(['kubectl', 'delete', KINDS, this.name, ...this.kubectl.scope()]);
  }

  get hasCoordinatorEnded(): boolean {
    return this.watch?.coordinator?.stage === 'ended';
  }

  async create(
    settings: JobSettings,
    secrets: SecretEnv,
    keepMs: number,
    signal?: AbortSignal,
  ): Promise<RemoteCoordinator> {
    const token = randomBytes(32).toString('hex');
    const env = { [TOKEN_VARIABLE]: token, ...secrets };
    const objects = {
      service: manifests.serviceManifest(settings),
      secret: manifests.secretManifest(settings, env),
      job: manifests.jobManifest(settings, jobContent(settings, env, keepMs)),
    };

    await this.kubectl.pinContext();
    for (const [kind, object] of Object.entries(objects)) {
      signal?.throwIfAborted();
      const args = ['create', '--filename=-'];
      const { metadata } = await this.kubectl.json<CreatedObject>(args, object);
      this.hasObjects = true;
      this.kubectl.pinNamespace(metadata.namespace);
      if (kind === 'job') await this.setOwnerReferences(metadata.uid);
    }

    this.notifier.status(
      `Made the Job ${this.name}: ${counted(settings.pods, 'pod')} and a coordinator.`,
    );
    this.watch = new PodWatch(this.kubectl, this.name, settings.pods + 1);
    await this.watch.waitForRunning(settings.startTimeoutMs, this.notifier, signal);
    return this.connect(this.watch, token, signal);
  }

  /** Attaches to a Job whose original CLI has exited. */
  async attach(signal?: AbortSignal): Promise<RemoteCoordinator> {
    await this.kubectl.pinContext();
    const getJob = ['get', 'job', this.name];
    const job = await this.kubectl.json<{ spec: { completions?: number } }>(getJob);
    const secret = await this.kubectl.json<{ data?: SecretEnv }>(['get', 'secret', this.name]);
    this.watch = new PodWatch(this.kubectl, this.name, job.spec.completions ?? 1);
    await this.watch.refresh(signal);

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

  /** Disconnects and leaves the Job running. */
  detach(): void {
    this.watch?.stop();
    this.disconnect();
  }

  /** Never throws, so that it cannot mask the run's result or error. */
  async remove(): Promise<void> {
    this.watch?.stop();
    if (!this.hasCoordinatorEnded) await this.remote?.release();
    this.detach();
    if (!this.hasObjects) return;
    const args = ['delete', KINDS, this.name, '--ignore-not-found', '--wait=false'];
    await this.kubectl.call(args).catch((error: unknown) => {
      const message = `${printable(errorMessage(error))} Remove what is left with: ${this.deleteCommand}`;
      this.notifier.warn({ code: 'job-not-removed', message });
    });
  }

  /** Makes the Job own its Service and Secret, so that they are deleted with it if the CLI dies. */
  private async setOwnerReferences(uid: string): Promise<void> {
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
  ): Promise<RemoteCoordinator> {
    const pod = watch.coordinator?.name ?? '';
    const address = watch.coordinator?.address ?? '';
    const podOrigin = `http://${isIPv6(address) ? `[${address}]` : address}:${manifests.COORDINATOR_PORT}`;
    const direct = this.access.coordinator === 'pod' ? podOrigin : this.access.coordinator;
    const portForward = new PortForward(this.kubectl, pod);
    const client = new CoordinatorClient({
      token,
      origin: async () => direct ?? portForward.origin(),
      onNoReply: () => {
        portForward.close();
        if (!this.hasCoordinatorEnded) return;
        const problem = `The coordinator (${pod}) was lost: ${watch.coordinator?.reason ?? 'it ended'}.`;
        throw clusterError('coordinator-lost', { problem });
      },
    });
    this.disconnect = () => {
      client.close();
      portForward.close();
    };

    const remote = new RemoteCoordinator(client);
    void watch.follow((index, reason) => void remote.reportLoss(index, reason));
    await remote.connect(CONNECT_TIMEOUT_MS, signal);
    this.remote = remote;
    return remote;
  }
}
