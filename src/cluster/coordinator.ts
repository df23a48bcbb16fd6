import { join } from 'node:path';
import { listOf } from '../core/json.js';
import type { Plan, Secrets } from '../core/plan.js';
import type { RunRequest } from '../core/runner.js';
import type { Summary } from '../core/summary.js';
import { waitUntil } from '../io/wait.js';
import { freshSeed, makePlan, SINGLE_SHARD } from '../options/make-plan.js';
import type { RunOptions } from '../options/parse.js';
import { shardFolder } from '../results/store/layout.js';
import { createRunFolder, removeUnusedFolder } from '../results/store/new-folder.js';
import { rebuildRun } from '../run/finish.js';
import { type PreparedRun, type PrepareOptions, prepareRun } from '../run/prepare.js';
import { withScraping } from '../run/scraping.js';
import { sampleClock } from './clock.js';
import { joinSecrets } from './credentials.js';
import { DistributedRun } from './distributed-run.js';
import { readChunk, writeChunk } from './file-copy.js';
import { describeInputs } from './inputs.js';
import { Membership } from './membership.js';
import type { HeartbeatReply, ShardAssignment, Timing } from './protocol.js';
import { clusterFindings, writeRecord } from './record.js';
import { type ApiRequest, badMessage, type Routes } from './service.js';

const SHARD_FILE = /^(worker-\d{1,3}\.msgpack|[a-z-]{1,32}\.(json|msgpack))$/;
const MAX_SHARD_FILES = 300;
const DISMISSAL_POLLING = { intervalMs: 25, timeoutMs: 2000 };

export interface CoordinatorSettings extends Timing {
  readonly job: string;
  readonly pods: number;
  readonly secrets: Secrets;
}

interface ActiveRun {
  readonly run: DistributedRun;
  readonly assignment: ShardAssignment;
  readonly folder: string;
  /** The paths that pods have uploaded to. Null once the run accepts no more uploads. */
  files: Set<string> | null;
}

/** Each pod needs one slot of every cap, and a study may try caps below the number of pods. */
function shardCount({ load }: Plan, pods: number): number {
  const stageCaps = load.stages.map((stage) => stage.maxConcurrency);
  const caps = [load.maxConcurrency, load.maxConversations, ...stageCaps];
  return Math.min(pods, ...caps.map((cap) => cap ?? pods));
}

/** Prepares each run once, starts the pods together and merges their shards. It sends no load. */
export class Coordinator {
  readonly membership: Membership;
  private current: ActiveRun | null = null;
  private prepared = { workers: 1, shards: 1, needsSimulator: false };
  /** The pods that have received the reply to exit. Null until `dismiss` is called. */
  private dismissed: Set<number> | null = null;

  /** The routes that sender pods call. */
  readonly routes: Routes = {
    '/clock': sampleClock,
    '/heartbeat': (request) => this.handleHeartbeat(request),
    '/assignment': ({ query }) => this.currentFor(query).assignment,
    '/input': (request) => this.readInput(request),
    '/part': (request) => this.writeShardFile(request),
  };

  constructor(private readonly settings: CoordinatorSettings) {
    this.membership = new Membership(settings.pods);
  }

  /** The folder of the latest run, once its start time is set. */
  get startedFolder(): string | null {
    return this.current?.run.startUs ? this.current.folder : null;
  }

  /** Like `prepareRun`. All pods are alike, so this host is checked against the largest shard. */
  async prepare(publicOptions: RunOptions, preparation: PrepareOptions): Promise<PreparedRun> {
    const { secrets, pods } = this.settings;
    const options = { seed: freshSeed(), ...joinSecrets(publicOptions, secrets) };
    const shards = shardCount((await makePlan(options, preparation.reading)).plan, pods);
    if (shards < pods) {
      preparation.notifier.status(`A cap of ${shards} leaves work for only ${shards} of the pods.`);
    }
    const prepared = await prepareRun({ ...options, shard: `0/${shards}` }, preparation);
    await prepared.close();

    const needsSimulator = listOf(publicOptions.url).length === 0;
    if (needsSimulator) preparation.notifier.status('Each pod starts a simulator of its own.');
    this.prepared = { workers: prepared.host.workers, shards, needsSimulator };
    return { ...prepared, host: { workers: prepared.host.workers, shard: SINGLE_SHARD } };
  }

  /** Server metrics are scraped from here, once for all the pods. */
  run(given: Omit<RunRequest, 'secrets'>): Promise<Summary> {
    const request = { ...given, secrets: this.settings.secrets };
    return withScraping(request, () => this.execute(request));
  }

  /** Makes heartbeat replies ask the pods to exit, and waits briefly until each has had one. */
  async dismiss(): Promise<void> {
    const { membership } = this;
    const dismissed = new Set<number>();
    this.dismissed = dismissed;
    const isDone = (index: number): boolean =>
      dismissed.has(index) || !membership.member(index) || membership.lossOf(index) !== null;
    await waitUntil(() => membership.indexes.every(isDone), DISMISSAL_POLLING);
  }

  private async execute(request: RunRequest): Promise<Summary> {
    const { plan, folder, signal } = request;
    const number = (this.current?.run.number ?? 0) + 1;
    const run = new DistributedRun(number, this.prepared.shards, this.membership, this.settings);
    const assignment = { ...this.prepared, plan, inputs: await describeInputs(plan) };
    const record = () => ({ job: this.settings.job, run: run.number, pods: run.podRecords() });
    await createRunFolder(folder, plan);
    const current: ActiveRun = { run, assignment, folder, files: new Set() };
    this.current = current;

    await run.waitForReady(signal).catch(async (error: unknown) => {
      run.halt({ cause: 'broke', message: 'The run was cancelled before it started.' });
      await removeUnusedFolder(folder, 0);
      throw error;
    });
    // The record is optional. A disk error is reported when the summary is saved.
    const saveRecord = (): Promise<void> => writeRecord(folder, record()).catch(() => {});
    await saveRecord();
    await run.waitForShards(request);
    current.files = null;
    await saveRecord();
    return rebuildRun(folder, { isJoined: true, findings: clusterFindings(record()) });
  }

  private handleHeartbeat(request: ApiRequest): HeartbeatReply {
    const heartbeat = this.membership.recordHeartbeat(request.json());
    const run = this.current?.run.indexes.includes(heartbeat.index) ? this.current.run : null;
    run?.recordHeartbeat(heartbeat);
    this.dismissed?.add(heartbeat.index);
    return {
      run: run?.number ?? 0,
      startUs: run?.startUs ?? null,
      stop: run?.stop ?? null,
      isDismissed: this.dismissed !== null,
    };
  }

  private currentFor(query: URLSearchParams): ActiveRun {
    if (this.current?.run.number === Number(query.get('run'))) return this.current;
    throw badMessage('it is about a run that is not the current one');
  }

  private readInput(request: ApiRequest): Promise<Buffer> {
    const { file, offset } = request.download();
    const { inputs } = this.currentFor(request.query).assignment;
    const input = inputs.find(({ name }) => name === file.name);
    if (input === undefined) throw badMessage('the run has no such file');
    return readChunk(input.path, input, offset);
  }

  private writeShardFile(request: ApiRequest): Promise<void> {
    const { query } = request;
    const index = this.membership.admit(query.get('index'), query.get('uid'));
    const { folder, files } = this.currentFor(query);
    const { name, chunk } = request.upload();
    const path = join(shardFolder(folder, index), name);
    if (files === null) throw badMessage('the run is over');
    if (!SHARD_FILE.test(name) || files.size >= MAX_SHARD_FILES * this.membership.size) {
      throw badMessage('a shard has no such file');
    }
    files.add(path);
    return writeChunk(path, chunk);
  }
}
