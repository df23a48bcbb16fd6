import { randomBytes } from 'node:crypto';
import { isDeepStrictEqual } from 'node:util';
import { UserError } from '../../core/errors.js';
import type { Notifier } from '../../core/finding.js';
import type { JsonObject } from '../../core/json.js';
import type { Plan } from '../../core/plan.js';
import type { Runner, RunRequest } from '../../core/runner.js';
import { NO_SECRETS } from '../../core/secrets.js';
import type { Summary } from '../../core/summary.js';
import { parseOptions } from '../../io/flags.js';
import { formatFigure } from '../../io/text.js';
import { ifGiven, readText } from '../../io/values.js';
import { optionsToArguments } from '../../options/command.js';
import { SINGLE_SHARD } from '../../options/make-plan.js';
import type { RunOptions } from '../../options/parse.js';
import { checkWritable, createRunFolder, defaultFolder } from '../../results/store/new-folder.js';
import type { PreparedRun, PrepareOptions } from '../../run/prepare.js';
import { KEY_VARIABLE, type SecretEnv, splitSecrets } from '../credentials.js';
import { InputUploader } from '../inputs.js';
import { deserializeError, serializeError, type TaskEvent } from '../protocol.js';
import { collectRun, type RemoteCoordinator } from '../remote.js';
import { type ClusterAccess, type JobSettings, RUNNER_OPTIONS, readJobSettings } from './flags.js';
import { KubernetesJob } from './job.js';
import { checkRun, fitToPods } from './render.js';

/** Prepares and executes runs in a cluster. One Job, created for the first run, serves all. */
export class PodRunner implements Runner {
  readonly reachesServer = false;
  job: KubernetesJob;
  private uploader = new InputUploader();
  private deployed: { readonly remote: RemoteCoordinator; readonly env: SecretEnv } | null = null;
  /** Whether the coordinator may hold results that have not been fetched. */
  private hasUnfetchedResults = false;

  /** `own` holds the values of the command's own flags. */
  static async open(own: JsonObject, notifier: Notifier): Promise<PodRunner> {
    const settings = await readJobSettings(own);
    const { keep: keepMs, ...access } = parseOptions(RUNNER_OPTIONS, own);
    return new PodRunner(settings, access, keepMs, notifier);
  }

  private constructor(
    readonly settings: JobSettings,
    private readonly access: ClusterAccess,
    private readonly keepMs: number,
    private readonly notifier: Notifier,
  ) {
    this.job = this.newJob();
  }

  /** Like `prepareRun`, but done in the cluster, from where the server is reachable. */
  async prepare(given: RunOptions, preparation: PrepareOptions): Promise<PreparedRun> {
    const { notifier, signal, known, reading } = preparation;
    const hasVolume = this.settings.dataClaim !== null;
    await checkRun(given, 1, !hasVolume, reading);
    const folder = ifGiven('--out', given.out, readText) ?? defaultFolder();
    await checkWritable(folder);
    const { publicOptions, env } = splitSecrets(fitToPods(given, this.settings));
    // Pods read their secrets once, as they start.
    if (this.deployed !== null && !isDeepStrictEqual(env, this.deployed.env))
      await this.replaceJob();
    await this.uploader.add(publicOptions, hasVolume);

    const remote = await this.deploy(env, signal);
    const { uploadsFolder } = remote;
    const { pendingBytes } = this.uploader;
    if (pendingBytes > 1e6) notifier.status(`Uploading ${formatFigure(pendingBytes / 1e6)} MB.`);
    await this.uploader.send((name, chunk) => remote.upload(name, chunk, signal));

    const options = this.uploader.relocate(publicOptions, uploadsFolder);
    const withUserPaths = <Value>(value: Value): Value =>
      JSON.parse(JSON.stringify(value), (_, item) =>
        typeof item === 'string' ? this.uploader.restorePaths(item, uploadsFolder) : item,
      );
    const onEvent = (event: TaskEvent): void => {
      if (event.kind === 'warn') notifier.warn(withUserPaths(event.finding));
      else if (event.kind !== 'progress') notifier[event.kind](withUserPaths(event.message));
    };
    await remote.begin({ kind: 'prepare', options, known, reading });
    const outcome = await remote.follow({ signal, onEvent }).catch((error: unknown) => {
      if (!(error instanceof UserError)) throw error;
      throw deserializeError(withUserPaths(serializeError(error)));
    });
    if (outcome.kind !== 'prepared') throw new Error('The coordinator prepared nothing.');

    const { seed, notes, findings } = outcome.plan;
    const repeatable = { ...publicOptions, workers: given.workers, out: undefined, seed };
    const command = optionsToArguments(repeatable);
    const plan: Plan = { ...outcome.plan, ...withUserPaths({ notes, findings }), command };
    const host = { workers: outcome.workers, shard: SINGLE_SHARD };
    return { plan, secrets: NO_SECRETS, host, folder, close: async () => {} };
  }

  async run(request: RunRequest): Promise<Summary> {
    if (this.deployed === null) throw new Error('No run was prepared.');
    const { remote } = this.deployed;
    await createRunFolder(request.folder, request.plan);
    await remote.begin({ kind: 'run', plan: request.plan });
    try {
      const { summary, isComplete } = await collectRun(remote, request);
      this.hasUnfetchedResults = !isComplete;
      return summary;
    } catch (error) {
      const { code } = serializeError(error);
      this.hasUnfetchedResults = code === 'coordinator-lost' || code === 'out-not-writable';
      throw error;
    }
  }

  /** Removes the Job, unless that would discard results. */
  async close(): Promise<void> {
    if (!this.hasUnfetchedResults || this.job.hasCoordinatorEnded) return this.job.remove();
    this.job.detach();
    this.notifier.status(
      `The Job is left in place, as it may hold more results, and may still be sending.\n` +
        `  Fetch them: ${this.job.fetchCommand}\n  Or end it:  ${this.job.deleteCommand}`,
    );
  }

  private newJob(): KubernetesJob {
    // The random suffix keeps concurrent runs from using or deleting each other's objects.
    const name = `${this.settings.name}-${randomBytes(4).toString('hex')}`;
    return new KubernetesJob(name, this.access, this.notifier);
  }

  private async replaceJob(): Promise<void> {
    await this.close();
    this.job = this.newJob();
    this.uploader = new InputUploader();
    this.deployed = null;
    this.hasUnfetchedResults = false;
  }

  private async deploy(env: SecretEnv, signal?: AbortSignal): Promise<RemoteCoordinator> {
    if (this.deployed !== null) return this.deployed.remote;

    const { secret } = this.settings;
    const { [KEY_VARIABLE]: localKey, ...others } = env;
    if (secret !== null && localKey !== undefined) {
      const message = `The API key comes from the Secret ${secret}. The one given here is not sent.`;
      this.notifier.status(message);
    }
    const secrets = secret === null ? env : others;
    const settings = { ...this.settings, name: this.job.name };
    const remote = await this.job.create(settings, secrets, this.keepMs, signal);
    this.deployed = { remote, env };
    return remote;
  }
}
