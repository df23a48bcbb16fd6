import { join } from 'node:path';
import { setTimeout as delay } from 'node:timers/promises';
import { listOf } from '../core/json.js';
import type { Plan, Secrets } from '../core/plan.js';
import type { RunRequest } from '../core/runner.js';
import type { Summary } from '../core/summary.js';
import { freshSeed, makePlan, SINGLE_SHARD } from '../options/make-plan.js';
import type { RunOptions } from '../options/parse.js';
import { partFolder } from '../results/store/layout.js';
import { createRunFolder, removeUnusedFolder } from '../results/store/new-folder.js';
import { rebuildRun } from '../run/finish.js';
import { type Preparation, type PreparedRun, prepareRun } from '../run/prepare.js';
import { withScraping } from '../run/scraping.js';
import { sampleClock } from './clock.js';
import { joinSecrets } from './credentials.js';
import { DistributedRun } from './distributed-run.js';
import { describeFile, readChunk, writeChunk } from './file-copy.js';
import { copyName, isOnVolume, planFiles } from './inputs.js';
import { Membership } from './membership.js';
import type { HeartbeatReply, ShardAssignment, Timing } from './protocol.js';
import { clusterFindings, writeRecord } from './record.js';
import {
  type ApiRequest,
  badMessage,
  downloadOf,
  jsonOf,
  type Routes,
  uploadOf,
} from './service.js';

const PART_FILE = /^(worker-\d{1,3}\.msgpack|[a-z-]{1,32}\.(json|msgpack))$/;
const MOST_PART_FILES = 300;
const DISMISSAL_MS = 2000;

export interface CoordinatorSettings extends Timing {
  readonly job: string;
  readonly pods: number;
  readonly secrets: Secrets;
}

interface Current {
  readonly round: DistributedRun;
  readonly assignment: ShardAssignment;
  readonly folder: string;
  /** The paths that pods have written to. Null once the run takes no more. */
  files: Set<string> | null;
}

/** Each pod needs a slot of every cap, and a study may try caps below the number of pods. */
function usefulPods({ load }: Plan, pods: number): number {
  const stageCaps = load.stages.map((stage) => stage.maxConcurrency);
  const caps = [load.maxConcurrency, load.maxConversations, ...stageCaps];
  return Math.min(pods, ...caps.map((cap) => cap ?? pods));
}

function describeInputs(plan: Plan): Promise<ShardAssignment['inputs']> {
  const paths = planFiles(plan).filter((path) => !isOnVolume(path));
  const describe = async (
    path: string,
    place: number,
  ): Promise<ShardAssignment['inputs'][number]> => ({
    ...(await describeFile(path, copyName(String(place), path))),
    path,
  });
  return Promise.all(paths.map(describe));
}

/** Prepares runs once, starts the pods together, and joins their parts. It sends no load itself. */
export class Coordinator {
  readonly roster: Membership;
  private readonly settings: CoordinatorSettings;
  private current: Current | null = null;
  private prepared = { workers: 1, shards: 1, needsSimulator: false };
  /** The pods that have been told to exit. Null until that is the order. */
  private dismissed: Set<number> | null = null;

  /** What the pods call. */
  readonly routes: Routes = {
    '/clock': sampleClock,
    '/heartbeat': (message) => this.orderFor(message),
    '/assignment': ({ query }) => this.currentFor(query).assignment,
    '/input': (message) => this.readInput(message),
    '/part': (message) => this.writePart(message),
  };

  constructor(settings: CoordinatorSettings) {
    this.settings = settings;
    this.roster = new Membership(settings.pods);
  }

  /** The folder of the latest run, once its start is fixed. */
  get startedFolder(): string | null {
    return this.current?.round.startUs ? this.current.folder : null;
  }

  /** As `prepareRun`. This pod is like the others, so its host is checked for the largest share. */
  async prepare(open: RunOptions, preparation: Preparation): Promise<PreparedRun> {
    const { secrets, pods } = this.settings;
    const options = { seed: freshSeed(), ...joinSecrets(open, secrets) };
    const shards = usefulPods((await makePlan(options)).plan, pods);
    if (shards < pods) {
      preparation.notifier.status(`A cap of ${shards} leaves work for only ${shards} of the pods.`);
    }
    const prepared = await prepareRun({ ...options, shard: `0/${shards}` }, preparation);
    await prepared.close();

    const needsSimulator = listOf(open.url).length === 0;
    if (needsSimulator) preparation.notifier.status('Each pod starts a simulator of its own.');
    this.prepared = { workers: prepared.host.workers, shards, needsSimulator };
    return { ...prepared, host: { workers: prepared.host.workers, shard: SINGLE_SHARD } };
  }

  /** Server metrics are scraped from here, once for all the pods. */
  run(request: Omit<RunRequest, 'secrets'>): Promise<Summary> {
    const runner = withScraping({ run: (whole) => this.play(whole) });
    return runner.run({ ...request, secrets: this.settings.secrets });
  }

  /** Tells the pods to exit, and waits a moment for them to hear it. */
  async dismiss(): Promise<void> {
    const told = new Set<number>();
    this.dismissed = told;
    const isAwaited = (index: number): boolean =>
      !told.has(index) && this.roster.member(index) !== null && !this.roster.lossOf(index);
    const deadlineMs = performance.now() + DISMISSAL_MS;
    do await delay(25);
    while (this.roster.indexes.some(isAwaited) && performance.now() < deadlineMs);
  }

  private async play(request: RunRequest): Promise<Summary> {
    const { plan, folder, signal } = request;
    const number = (this.current?.round.number ?? 0) + 1;
    const round = new DistributedRun(number, this.prepared.shards, this.roster, this.settings);
    const assignment = { ...this.prepared, plan, inputs: await describeInputs(plan) };
    const record = () => ({ job: this.settings.job, run: round.number, pods: round.podRecords() });
    await createRunFolder(folder, plan);
    const current: Current = { round, assignment, folder, files: new Set() };
    this.current = current;

    await round.gather(signal).catch(async (error: unknown) => {
      round.halt({ cause: 'broke', message: 'The run was called off before its start.' });
      await removeUnusedFolder(folder, 0);
      throw error;
    });
    // The record is only an aid. A disk that cannot take it shows in the summary's own saving.
    const saveRecord = (): Promise<void> => writeRecord(folder, record()).catch(() => {});
    await saveRecord();
    await round.watch(request);
    current.files = null;
    await saveRecord();
    return rebuildRun(folder, { isJoined: true, findings: clusterFindings(record()) });
  }

  private orderFor(message: ApiRequest): HeartbeatReply {
    const beat = this.roster.hear(jsonOf(message));
    const round = this.current?.round.indexes.includes(beat.index) ? this.current.round : null;
    round?.hear(beat);
    this.dismissed?.add(beat.index);
    return {
      run: round?.number ?? 0,
      startUs: round?.startUs ?? null,
      stop: round?.stop ?? null,
      isDismissed: this.dismissed !== null,
    };
  }

  private currentFor(query: URLSearchParams): Current {
    if (this.current?.round.number === Number(query.get('run'))) return this.current;
    throw badMessage('it is about a run that is not the current one');
  }

  private readInput(message: ApiRequest): Promise<Buffer> {
    const { file, offset } = downloadOf(message);
    const { inputs } = this.currentFor(message.query).assignment;
    const input = inputs.find(({ name }) => name === file.name);
    if (input === undefined) throw badMessage('the run has no such file');
    return readChunk(input.path, input, offset);
  }

  private writePart(message: ApiRequest): Promise<void> {
    const { query } = message;
    const index = this.roster.admit(query.get('index'), query.get('uid'));
    const { folder, files } = this.currentFor(query);
    const { name, piece } = uploadOf(message);
    const path = join(partFolder(folder, index), name);
    if (files === null) throw badMessage('the run is over');
    if (!PART_FILE.test(name) || files.size >= MOST_PART_FILES * this.roster.size) {
      throw badMessage('a part has no such file');
    }
    files.add(path);
    return writeChunk(path, piece);
  }
}
