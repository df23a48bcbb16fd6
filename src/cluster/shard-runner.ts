import { rm } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { setTimeout as delay } from 'node:timers/promises';
import { nowUs } from '../core/clock.js';
import type { Plan, Secrets } from '../core/plan.js';
import type { Stop } from '../core/run-data.js';
import type { Progress } from '../core/runner.js';
import type { Summary } from '../core/summary.js';
import { runShard } from '../engine/run-shard.js';
import { formatMs } from '../io/text.js';
import { waitUntil } from '../io/wait.js';
import { readTarget } from '../options/target.js';
import { summarize } from '../results/metrics/summarize.js';
import { shardFolder } from '../results/store/layout.js';
import { SILENT } from '../run/run.js';
import { startSimulatorFor } from '../run/simulator.js';
import { workloadFiles } from '../workload/portable.js';
import { prepareWorkload } from '../workload/prepare.js';
import { type ClockOffset, type ClockReading, measureOffset } from './clock.js';
import type { CoordinatorClient } from './coordinator-client.js';
import { Copier, listFiles, readChunk, writeChunk } from './file-copy.js';
import { relocatePlan } from './inputs.js';
import { mergeProgress } from './progress.js';
import {
  clusterError,
  type HeartbeatReply,
  IDLE_RETRY_FOR_MS,
  type PodIdentity,
  type ShardAssignment,
  type ShardCompletion,
  serializeError,
  type Timing,
} from './protocol.js';

const UPLOAD_INTERVAL_MS = 500;
const POLL_MS = 10;

export interface SenderSettings extends Timing {
  readonly identity: PodIdentity;
  readonly secrets: Secrets;
  /** An empty folder for downloaded inputs, and for records until they are uploaded. */
  readonly work: string;
  /** Receives the result of a shard that could not be uploaded. */
  onUploadFailed(plan: Plan, summary: Summary): void;
}

export interface ShardContext {
  readonly client: CoordinatorClient;
  readonly settings: SenderSettings;
  /** The local paths of the files that earlier runs fetched, by their path in the plan. */
  readonly fetched: Map<string, string>;
  /** Why sending must stop at once, or null. */
  veto(): Stop | null;
}

/** One pod's shard of one run: fetches the plan, sends the load and uploads results meanwhile. */
export class ShardRunner {
  isReady = false;
  clock: ClockReading | null = null;
  completion: ShardCompletion | null = null;
  /** On the coordinator's clock. */
  startUs: number | null = null;
  private progress: Progress | null = null;
  private readonly stopper = new AbortController();

  constructor(
    readonly run: number,
    private readonly context: ShardContext,
  ) {}

  handleReply({ startUs, stop }: HeartbeatReply): void {
    this.startUs ??= startUs;
    if (stop !== null) this.halt(stop);
  }

  halt(stop: Stop): void {
    this.stopper.abort(stop);
  }

  takeProgress(): Progress | null {
    const { progress } = this;
    this.progress = null;
    return progress;
  }

  /** Never throws: any failure is stored in `completion`. */
  async execute(): Promise<void> {
    const folder = join(this.context.settings.work, `run-${this.run}`);
    let simulator: { url: string; stop(): Promise<void> } | undefined;
    try {
      const assignment = await this.fetchAssignment();
      let { plan } = assignment;
      if (assignment.needsSimulator) {
        simulator = await startSimulatorFor(plan);
        const { endpoints } = readTarget({ url: simulator.url }).target;
        plan = { ...plan, target: { ...plan.target, endpoints } };
      }
      this.completion = await this.runAndUpload({ ...assignment, plan }, folder);
    } catch (error) {
      const { aborted, reason } = this.stopper.signal;
      const failure = serializeError(aborted ? new Error((reason as Stop).message) : error);
      this.completion = { stop: null, failure, requests: null, capWaitMs: null };
    }
    await simulator?.stop();
    await rm(folder, { recursive: true, force: true }).catch(() => {});
  }

  private async fetchAssignment(): Promise<ShardAssignment> {
    const { client, settings, fetched } = this.context;
    const call = { retryForMs: IDLE_RETRY_FOR_MS, signal: this.stopper.signal };
    const assignment = await client.json<ShardAssignment>(`/assignment?run=${this.run}`, call);

    const root = join(settings.work, `inputs-${this.run}`);
    const missing = assignment.inputs.filter(({ path, folder }) => !fetched.has(folder ?? path));
    const copier = new Copier(
      (file, offset) => client.download(`/input?run=${this.run}`, file, offset, call),
      (name, chunk) => writeChunk(join(root, name), chunk),
    );
    if (!(await copier.copy(missing))) throw new Error('A file changed while it was fetched.');
    for (const { path, folder, name } of missing) {
      fetched.set(folder ?? path, join(root, folder === undefined ? name : dirname(name)));
    }
    const plan = relocatePlan(assignment.plan, (path) => fetched.get(path) ?? path);
    // Fills the pod's cache of indexes and token counts, which each worker would otherwise build.
    if (workloadFiles(plan.workload).length > 0) await prepareWorkload(plan, SILENT);
    return { ...assignment, plan };
  }

  private async runAndUpload(assigned: ShardAssignment, folder: string): Promise<ShardCompletion> {
    const { plan, workers, shards } = assigned;
    const { settings, veto } = this.context;
    const shard = { index: settings.identity.index, count: shards };
    const onProgress = (progress: Progress): void => {
      this.progress = mergeProgress(this.progress, progress);
    };
    const running = runShard(
      { plan, secrets: settings.secrets, folder, signal: this.stopper.signal, onProgress },
      { workers, shard, barrier: () => this.barrier(), veto },
    );
    const upload = this.uploadResults(shardFolder(folder, shard.index), running).then(
      () => null,
      (error: unknown) => {
        const failure = serializeError(error);
        const message = `Its results could not be uploaded. ${failure.problem}`;
        this.halt({ cause: 'broke', message });
        return failure;
      },
    );

    const result = await running;
    const failure = await upload;
    const summary = summarize(plan, [result], false);
    if (failure !== null) {
      settings.onUploadFailed(plan, summary);
    } else if (this.clock !== null) {
      this.clock = { ...this.clock, atEnd: await this.compareClocks().catch(() => null) };
    }
    return {
      stop: result.last?.end?.stop ?? null,
      failure,
      requests: summary.requests,
      capWaitMs: summary.latency_ms.cap_wait,
    };
  }

  private compareClocks(): Promise<ClockOffset> {
    const { client, settings } = this.context;
    return measureOffset(() => client.json('/clock', { retryForMs: settings.lostAfterMs }));
  }

  /** Syncs clocks only after the start is announced, since they may drift during a long wait. */
  private async barrier(): Promise<number> {
    this.isReady = true;
    const { signal } = this.stopper;
    const announcedUs = await waitUntil(() => this.startUs, { intervalMs: POLL_MS, signal });

    const atStart = await this.compareClocks();
    this.clock = { atStart, atEnd: null };
    const startUs = announcedUs + atStart.clockUs;
    if (startUs > nowUs()) return startUs;
    const problem = `It learned of the start ${formatMs((nowUs() - startUs) / 1000)} too late.`;
    throw clusterError('start-missed', { problem });
  }

  /** Uploads new bytes from the shard's folder until the shard has ended and all are uploaded. */
  private async uploadResults(path: string, running: Promise<unknown>): Promise<void> {
    const { client, settings } = this.context;
    const { index, uid } = settings.identity;
    const route = `/part?${new URLSearchParams({ run: `${this.run}`, index: `${index}`, uid })}`;
    const copier = new Copier(
      (file, offset) => readChunk(join(path, file.name), file, offset),
      (name, chunk) => client.upload(route, name, chunk, { retryForMs: settings.lostAfterMs }),
    );

    const ended = new AbortController();
    const end = (): void => ended.abort();
    running.then(end, end);
    for (;;) {
      await delay(UPLOAD_INTERVAL_MS, undefined, { signal: ended.signal }).catch(() => {});
      const isLastPass = ended.signal.aborted;
      const isCopied = this.clock === null || (await copier.copy(await listFiles(path)));
      if (isLastPass && isCopied) return;
    }
  }
}
