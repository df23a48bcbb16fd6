import { setTimeout as delay } from 'node:timers/promises';
import type { Notifier } from '../../core/finding.js';
import { formatMs, printable } from '../../io/text.js';
import { waitUntil } from '../../io/wait.js';
import { clusterError } from '../protocol.js';
import type { Kubectl } from './kubectl.js';
import { INSTANCE_LABEL } from './manifests.js';

const INDEX_KEY = 'batch.kubernetes.io/job-completion-index';
/** Waiting reasons that never resolve by themselves. */
const FATAL_WAIT_REASONS = ['InvalidImageName', 'ErrImageNeverPull'];

interface StatusReason {
  readonly reason?: string;
  readonly message?: string;
}

/** The fields of a Kubernetes Pod that are read here. */
export interface PodObject {
  readonly metadata: {
    readonly name: string;
    readonly annotations?: Readonly<Record<string, string>>;
  };
  readonly status?: StatusReason & {
    readonly phase?: string;
    readonly podIP?: string;
    readonly conditions?: readonly (StatusReason & {
      readonly type: string;
      readonly status: string;
    })[];
    readonly containerStatuses?: readonly {
      readonly name: string;
      readonly state?: {
        readonly waiting?: StatusReason;
        readonly terminated?: StatusReason & { readonly exitCode: number };
      };
    }[];
  };
}

export interface PodState {
  readonly index: number;
  readonly name: string;
  readonly address: string | null;
  readonly stage: 'waiting' | 'running' | 'ended';
  /** Why it is waiting or has ended, as Kubernetes reports it. Null if it gives no reason. */
  readonly reason: string | null;
}

function describeReason(cause: StatusReason | undefined): string | null {
  // A terminated container's message is the tail of its log, which ends with the cause.
  const text = [cause?.reason, cause?.message?.slice(-300)].filter(Boolean).join(': ');
  return text === '' ? null : printable(text).replace(/\.$/, '');
}

export function readPodState({ metadata, status = {} }: PodObject): PodState {
  const { waiting, terminated } =
    status.containerStatuses?.find(({ name }) => name === 'loadgen')?.state ?? {};
  const condition = (type: string, value: string): StatusReason | undefined =>
    status.conditions?.find((found) => found.type === type && found.status === value);
  const exit = terminated && {
    ...terminated,
    reason: `${terminated.reason ?? 'Ended'}, exit code ${terminated.exitCode}`,
  };
  const causes = [
    status,
    condition('DisruptionTarget', 'True'),
    exit,
    waiting,
    condition('PodScheduled', 'False'),
  ];

  const hasEnded =
    terminated !== undefined ||
    ['Failed', 'Succeeded'].includes(status.phase ?? '') ||
    FATAL_WAIT_REASONS.includes(waiting?.reason ?? '');
  const isRunning = status.phase === 'Running' && waiting === undefined;
  return {
    index: Number(metadata.annotations?.[INDEX_KEY]),
    name: metadata.name,
    address: status.podIP ?? null,
    stage: hasEnded ? 'ended' : isRunning ? 'running' : 'waiting',
    reason: causes.map(describeReason).find((text) => text !== null) ?? null,
  };
}

const FIRST_POLL_MS = 200;
const POLL_MS = 2000;
const MAX_LISTED_PODS = 8;
/** Every pod passes briefly through these states. */
const NORMAL_WAIT = /^(ContainerCreating|PodInitializing)/;

/** Polls Kubernetes for the states of a Job's pods. */
export class PodWatch {
  private readonly states: (PodState | null)[];
  private readonly stopper = new AbortController();

  /** `size` includes the coordinator, which is last. */
  constructor(
    private readonly kubectl: Kubectl,
    private readonly job: string,
    size: number,
  ) {
    this.states = Array.from({ length: size }, () => null);
  }

  get coordinator(): PodState | null {
    return this.states.at(-1) ?? null;
  }

  /** Each index keeps its first pod, since a replacement is never admitted to the run. */
  async refresh(signal?: AbortSignal): Promise<void> {
    const args = ['get', 'pods', `--selector=${INSTANCE_LABEL}=${this.job}`];
    const { items } = await this.kubectl.json<{ items: PodObject[] }>(args, undefined, signal);
    const found = items.map(readPodState);
    for (const [index, known] of this.states.entries()) {
      if (known?.stage === 'ended') continue;
      const state = found.find((pod) => (known ? pod.name === known.name : pod.index === index));
      this.states[index] =
        state ?? (known && { ...known, stage: 'ended', reason: 'it was deleted' });
    }
  }

  /** Resolves when all pods are running. Reports why pods are waiting, once per reason. */
  async waitForRunning(timeoutMs: number, notifier: Notifier, signal?: AbortSignal): Promise<void> {
    const reported = new Set<string>();
    const areRunning = async (): Promise<boolean> => {
      await this.refresh(signal);
      if (this.states.some((state) => state?.stage === 'ended')) {
        throw await this.notStartedError(true, timeoutMs);
      }
      if (this.states.every((state) => state?.stage === 'running')) return true;

      for (const state of this.states) {
        if (!state?.reason || NORMAL_WAIT.test(state.reason) || reported.has(state.reason))
          continue;
        reported.add(state.reason);
        notifier.status(`${this.title(state.index)} is waiting: ${state.reason}.`);
      }
      return false;
    };
    const intervalMs = (attempt: number) => Math.min(POLL_MS, FIRST_POLL_MS * 1.3 ** attempt);
    if (await waitUntil(areRunning, { intervalMs, timeoutMs, signal })) return;
    throw await this.notStartedError(false, timeoutMs);
  }

  /** Polls until `stop`, and reports each sender pod that ends. */
  async follow(onEnded: (index: number, reason: string) => void): Promise<void> {
    const { signal } = this.stopper;
    const reported = new Set<number>();
    while (!signal.aborted) {
      for (const state of this.states.slice(0, -1)) {
        if (state?.stage !== 'ended' || reported.has(state.index)) continue;
        reported.add(state.index);
        onEnded(state.index, state.reason ?? 'it ended');
      }
      // The run does not depend on the API server, so a failed poll is simply retried.
      await delay(POLL_MS, undefined, { signal })
        .then(() => this.refresh(signal))
        .catch(() => {});
    }
  }

  stop(): void {
    this.stopper.abort();
  }

  private title(index: number): string {
    const role = index === this.states.length - 1 ? 'The coordinator' : `Pod ${index}`;
    const name = this.states[index]?.name;
    return name === undefined ? role : `${role} (${name})`;
  }

  /** A pod rejected by a quota or an admission rule appears only in the Job's events. */
  private async lastWarning(): Promise<string | null> {
    const args = ['get', 'events', `--field-selector=involvedObject.name=${this.job},type=Warning`];
    const events = await this.kubectl
      .json<{ items: { message?: string }[] }>(args)
      .catch(() => null);
    const message = events?.items.at(-1)?.message;
    return message ? printable(message) : null;
  }

  private async notStartedError(hasEnded: boolean, timeoutMs: number): Promise<Error> {
    const warning = this.states.includes(null) ? await this.lastWarning() : null;
    const lines = this.states.flatMap((state, index) => {
      if (state?.stage === 'running' || (hasEnded && state?.stage !== 'ended')) return [];
      if (state === null)
        return `${this.title(index)} was never made: ${warning ?? 'no reason is given'}`;
      return `${this.title(index)}: ${state.reason ?? 'it is still pending'}`;
    });
    const more =
      lines.length > MAX_LISTED_PODS ? [`and ${lines.length - MAX_LISTED_PODS} more`] : [];
    const when = hasEnded ? '' : ` within ${formatMs(timeoutMs)}`;
    return clusterError('pod-not-started', {
      problem: `${lines.length} of ${this.states.length} pods did not start${when}, so no load was sent.`,
      evidence: [...lines.slice(0, MAX_LISTED_PODS), ...more].join('\n'),
      fix: hasEnded
        ? undefined
        : 'If the cluster only needs longer, for example to add nodes, raise --start-timeout.',
    });
  }
}
