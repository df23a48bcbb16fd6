import { setTimeout as delay } from 'node:timers/promises';
import type { Notifier } from '../../core/finding.js';
import { formatMs, printable } from '../../io/text.js';
import { clusterError } from '../protocol.js';
import type { Kubectl } from './kubectl.js';
import { INSTANCE_LABEL } from './manifests.js';
import { type PodObject, type PodState, readPodState } from './pod-state.js';

const FIRST_LOOK_MS = 200;
const LOOK_MS = 2000;
const MOST_NAMED = 8;
/** Every pod says this for a moment. */
const ORDINARY_WAIT = /^(ContainerCreating|PodInitializing)/;

/** What Kubernetes says of a Job's pods. */
export class PodWatch {
  private readonly kubectl: Kubectl;
  private readonly job: string;
  private readonly states: (PodState | null)[];
  private readonly stopper = new AbortController();

  /** `size` counts the coordinator, which is last. */
  constructor(kubectl: Kubectl, job: string, size: number) {
    this.kubectl = kubectl;
    this.job = job;
    this.states = Array.from({ length: size }, () => null);
  }

  get coordinator(): PodState | null {
    return this.states.at(-1) ?? null;
  }

  /** Each index keeps its first pod, since a replacement is never let into the run. */
  async look(signal?: AbortSignal): Promise<void> {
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

  /** Resolves when all run. It tells why any waits, and names those that never start. */
  async awaitRunning(timeoutMs: number, notifier: Notifier, signal?: AbortSignal): Promise<void> {
    const deadlineMs = performance.now() + timeoutMs;
    const told = new Set<string>();
    for (let pauseMs = FIRST_LOOK_MS; ; pauseMs = Math.min(LOOK_MS, pauseMs * 1.3)) {
      await delay(pauseMs, undefined, { signal });
      await this.look(signal);
      if (this.states.every((state) => state?.stage === 'running')) return;

      const hasEnded = this.states.some((state) => state?.stage === 'ended');
      if (hasEnded || performance.now() > deadlineMs)
        throw await this.notStarted(hasEnded, timeoutMs);
      for (const state of this.states) {
        if (!state?.reason || ORDINARY_WAIT.test(state.reason) || told.has(state.reason)) continue;
        told.add(state.reason);
        notifier.status(`${this.title(state.index)} is waiting: ${state.reason}.`);
      }
    }
  }

  /** Goes on looking until `stop`, and tells of each pod but the coordinator that ends. */
  async follow(onEnded: (index: number, reason: string) => void): Promise<void> {
    const { signal } = this.stopper;
    const told = new Set<number>();
    while (!signal.aborted) {
      for (const state of this.states.slice(0, -1)) {
        if (state?.stage !== 'ended' || told.has(state.index)) continue;
        told.add(state.index);
        onEnded(state.index, state.reason ?? 'it ended');
      }
      // The run does not need the API server, so a look that fails is only tried again.
      await delay(LOOK_MS, undefined, { signal })
        .then(() => this.look(signal))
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

  /** A quota or an admission rule that refuses a pod shows only in the Job's events. */
  private async lastWarning(): Promise<string | null> {
    const args = ['get', 'events', `--field-selector=involvedObject.name=${this.job},type=Warning`];
    const events = await this.kubectl
      .json<{ items: { message?: string }[] }>(args)
      .catch(() => null);
    const message = events?.items.at(-1)?.message;
    return message ? printable(message) : null;
  }

  private async notStarted(hasEnded: boolean, timeoutMs: number): Promise<Error> {
    const warning = this.states.includes(null) ? await this.lastWarning() : null;
    const lines = this.states.flatMap((state, index) => {
      if (state?.stage === 'running' || (hasEnded && state?.stage !== 'ended')) return [];
      if (state === null)
        return `${this.title(index)} was never made: ${warning ?? 'no reason is given'}`;
      return `${this.title(index)}: ${state.reason ?? 'it is still pending'}`;
    });
    const more = lines.length > MOST_NAMED ? [`and ${lines.length - MOST_NAMED} more`] : [];
    const when = hasEnded ? '' : ` within ${formatMs(timeoutMs)}`;
    return clusterError('pod-not-started', {
      problem: `${lines.length} of ${this.states.length} pods did not start${when}, so no load was sent.`,
      evidence: [...lines.slice(0, MOST_NAMED), ...more].join('\n'),
      fix: hasEnded
        ? undefined
        : 'If the cluster only needs longer, as to add nodes, raise --start-timeout.',
    });
  }
}
