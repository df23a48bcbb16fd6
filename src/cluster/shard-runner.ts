import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import { setTimeout as delay } from 'node:timers/promises';
import { nowUs } from '../core/clock.js';
import type { Plan, Secrets } from '../core/plan.js';
import type { Stop } from '../core/run-data.js';
import type { Progress } from '../core/runner.js';
import type { Summary } from '../core/summary.js';
import { runShard } from '../engine/run-shard.js';
import { formatMs } from '../io/text.js';
import { readTarget } from '../options/target.js';
import { summarize } from '../results/metrics/summarize.js';
import { partFolder } from '../results/store/layout.js';
import { SILENT } from '../run/run.js';
import { startSimulatorFor } from '../run/simulator.js';
import { workloadFiles } from '../workload/portable.js';
import { prepareWorkload } from '../workload/prepare.js';
import { type ClockReading, measureOffset, type Offset } from './clock.js';
import type { CoordinatorClient } from './coordinator-client.js';
import { Copier, listFiles, readChunk, writeChunk } from './file-copy.js';
import { relocatePlan } from './inputs.js';
import { superseding } from './progress.js';
import {
  clusterError,
  type HeartbeatReply,
  IDLE_PATIENCE_MS,
  type PodIdentity,
  type ShardAssignment,
  type ShardCompletion,
  serializeError,
  type Timing,
} from './protocol.js';

const DELIVERY_MS = 500;
const LOOK_MS = 10;

export interface SenderSettings extends Timing {
  readonly identity: PodIdentity;
  readonly secrets: Secrets;
  /** An empty folder for fetched files, and for records until they are delivered. */
  readonly work: string;
  /** Gets the result of a stripe that could not be delivered. */
  onUndelivered(plan: Plan, summary: Summary): void;
}

export interface ShardContext {
  readonly link: CoordinatorClient;
  readonly settings: SenderSettings;
  /** The local paths of the files that earlier runs fetched, by their path in the plan. */
  readonly fetched: Map<string, string>;
  /** Why sending must stop at once, or null. */
  veto(): Stop | null;
}

/** One pod's part in one run: it fetches the plan, plays its stripe, and delivers as it goes. */
export class ShardRunner {
  readonly run: number;
  isReady = false;
  clock: ClockReading | null = null;
  ending: ShardCompletion | null = null;
  /** On the coordinator's clock. */
  startUs: number | null = null;
  private progress: Progress | null = null;
  private readonly stopper = new AbortController();
  private readonly context: ShardContext;

  constructor(run: number, context: ShardContext) {
    this.run = run;
    this.context = context;
  }

  obey({ startUs, stop }: HeartbeatReply): void {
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

  /** Never throws: what went wrong is in `ending`. */
  async play(): Promise<void> {
    const folder = join(this.context.settings.work, `run-${this.run}`);
    let simulator: { url: string; stop(): Promise<void> } | undefined;
    try {
      const assignment = await this.fetchAssignment();
      let { plan } = assignment;
      if (assignment.needsSimulator) {
        simulator = await startSimulatorFor(plan.target.models);
        const { endpoints } = readTarget({ url: simulator.url }).target;
        plan = { ...plan, target: { ...plan.target, endpoints } };
      }
      this.ending = await this.playAndDeliver({ ...assignment, plan }, folder);
    } catch (error) {
      const { aborted, reason } = this.stopper.signal;
      const failure = serializeError(aborted ? new Error((reason as Stop).message) : error);
      this.ending = { stop: null, failure, requests: null, capWaitMs: null };
    }
    await simulator?.stop();
    await rm(folder, { recursive: true, force: true }).catch(() => {});
  }

  private async fetchAssignment(): Promise<ShardAssignment> {
    const { link, settings, fetched } = this.context;
    const call = { patienceMs: IDLE_PATIENCE_MS, signal: this.stopper.signal };
    const assignment = await link.json<ShardAssignment>(`/assignment?run=${this.run}`, call);

    const root = join(settings.work, `inputs-${this.run}`);
    const wanted = assignment.inputs.filter(({ path }) => !fetched.has(path));
    const copier = new Copier(
      (file, offset) => link.download(`/input?run=${this.run}`, file, offset, call),
      (name, piece) => writeChunk(join(root, name), piece),
    );
    if (!(await copier.copy(wanted))) throw new Error('A file changed while it was fetched.');
    for (const { path, name } of wanted) fetched.set(path, join(root, name));
    const plan = relocatePlan(assignment.plan, (path) => fetched.get(path) ?? path);
    // This fills the pod's cache of indexes and token counts, or each worker would make its own.
    if (workloadFiles(plan.workload).length > 0) await prepareWorkload(plan, SILENT);
    return { ...assignment, plan };
  }

  private async playAndDeliver(
    assignment: ShardAssignment,
    folder: string,
  ): Promise<ShardCompletion> {
    const { plan, workers, shards } = assignment;
    const { settings, veto } = this.context;
    const shard = { index: settings.identity.index, count: shards };
    const onProgress = (progress: Progress): void => {
      this.progress = superseding(this.progress, progress);
    };
    const playing = runShard(
      { plan, secrets: settings.secrets, folder, signal: this.stopper.signal, onProgress },
      { workers, shard, barrier: () => this.barrier(), veto },
    );
    const delivery = this.deliver(partFolder(folder, shard.index), playing).then(
      () => null,
      (error: unknown) => {
        const { problem } = serializeError(error);
        this.halt({ cause: 'broke', message: `Its results could not be delivered. ${problem}` });
        return serializeError(error);
      },
    );

    const part = await playing;
    const failure = await delivery;
    const summary = summarize(plan, [part], false);
    if (failure !== null) {
      settings.onUndelivered(plan, summary);
    } else if (this.clock !== null) {
      this.clock = { ...this.clock, atEnd: await this.compareClocks().catch(() => null) };
    }
    return {
      stop: part.last?.end?.stop ?? null,
      failure,
      requests: summary.requests,
      capWaitMs: summary.latency_ms.cap_wait,
    };
  }

  private compareClocks(): Promise<Offset> {
    const { link, settings } = this.context;
    return measureOffset(() => link.json('/clock', { patienceMs: settings.lostAfterMs }));
  }

  /** The clocks are compared after the announcement, as the wait for it may be long. */
  private async barrier(): Promise<number> {
    this.isReady = true;
    const { signal } = this.stopper;
    while (this.startUs === null) await delay(LOOK_MS, undefined, { signal });

    const atStart = await this.compareClocks();
    this.clock = { atStart, atEnd: null };
    const startUs = this.startUs + atStart.clockUs;
    if (startUs > nowUs()) return startUs;
    const problem = `It learned of the start ${formatMs((nowUs() - startUs) / 1000)} too late.`;
    throw clusterError('start-missed', { problem });
  }

  /** Sends what is new in the part's folder, until the part has ended and all of it is sent. */
  private async deliver(path: string, playing: Promise<unknown>): Promise<void> {
    const { link, settings } = this.context;
    const { index, uid } = settings.identity;
    const route = `/part?${new URLSearchParams({ run: `${this.run}`, index: `${index}`, uid })}`;
    const copier = new Copier(
      (file, offset) => readChunk(join(path, file.name), file, offset),
      (name, piece) => link.upload(route, name, piece, { patienceMs: settings.lostAfterMs }),
    );

    const ended = new AbortController();
    const end = (): void => ended.abort();
    playing.then(end, end);
    for (;;) {
      await delay(DELIVERY_MS, undefined, { signal: ended.signal }).catch(() => {});
      const isLastPass = ended.signal.aborted;
      const isWhole = this.clock === null || (await copier.copy(await listFiles(path)));
      if (isLastPass && isWhole) return;
    }
  }
}
