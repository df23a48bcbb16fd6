import { randomBytes } from 'node:crypto';
import { isDeepStrictEqual } from 'node:util';
import { conflict, UserError } from '../../core/errors.js';
import type { Notifier } from '../../core/finding.js';
import type { JsonObject } from '../../core/json.js';
import type { Plan } from '../../core/plan.js';
import type { Runner, RunRequest } from '../../core/runner.js';
import { NO_SECRETS } from '../../core/secrets.js';
import type { Summary } from '../../core/summary.js';
import { formatFigure } from '../../io/text.js';
import { ifGiven, readDurationMs, readText } from '../../io/values.js';
import { optionsToArguments } from '../../options/command.js';
import { SINGLE_SHARD } from '../../options/make-plan.js';
import type { RunOptions } from '../../options/parse.js';
import { createRunFolder, defaultFolder, testFolder } from '../../results/store/new-folder.js';
import type { Preparation, PreparedRun } from '../../run/prepare.js';
import { checkRun } from '../check-run.js';
import { collectRun } from '../collect.js';
import { KEY_VARIABLE, splitSecrets, type Variables } from '../credentials.js';
import { InputUploader } from '../input-uploader.js';
import { isHubId, pathOnVolume } from '../inputs.js';
import { deserializeError, serializeError, type TaskEvent } from '../protocol.js';
import { type CoordinatorConnection, KubernetesJob } from './job.js';
import { fitToPods } from './render.js';
import { type Access, type JobSettings, readAccess, readJobSettings } from './settings.js';

/** Prepares and plays runs in a cluster. One Job, made at the first run, serves them all. */
export class PodRunner implements Runner {
  readonly reachesServer = false;
  readonly settings: JobSettings;
  readonly job: KubernetesJob;
  private readonly keepMs: number;
  private readonly notifier: Notifier;
  private readonly shipment = new InputUploader();
  private deployed: (CoordinatorConnection & { readonly variables: Variables }) | null = null;
  /** Whether the coordinator may hold results that are not here. */
  private isOwed = false;

  /** `own` holds the values of the command's own flags. */
  static async open(own: JsonObject, notifier: Notifier): Promise<PodRunner> {
    const settings = await readJobSettings(own);
    const keepMs = readDurationMs('--keep', own.keep ?? '1h');
    return new PodRunner(settings, readAccess(own), keepMs, notifier);
  }

  private constructor(settings: JobSettings, access: Access, keepMs: number, notifier: Notifier) {
    // With a name of its own, no run can meet or remove another's objects.
    this.settings = { ...settings, name: `${settings.name}-${randomBytes(4).toString('hex')}` };
    this.job = new KubernetesJob(this.settings.name, access, notifier);
    this.keepMs = keepMs;
    this.notifier = notifier;
  }

  /** As `prepareRun`, but preflight and the survey happen in the cluster, where the server is. */
  async prepare(given: RunOptions, preparation: Preparation): Promise<PreparedRun> {
    const { notifier, signal, known } = preparation;
    const hasVolume = this.settings.dataClaim !== null;
    await checkRun(given, 1, !hasVolume);
    const folder = ifGiven('--out', given.out, readText) ?? defaultFolder();
    await testFolder(folder);
    const { open, variables } = splitSecrets(fitToPods(given, this.settings));
    await this.shipment.add(open, (typed, setting) => hasVolume && !isHubId(typed, setting));

    const { remote, uploadsFolder } = await this.deploy(variables, signal);
    const { waitingBytes } = this.shipment;
    if (waitingBytes > 1e6) notifier.status(`Uploading ${formatFigure(waitingBytes / 1e6)} MB.`);
    await this.shipment.send((name, piece) => remote.upload(name, piece, signal));

    const options = this.shipment.relocate(open, uploadsFolder, pathOnVolume);
    const translated = <Value>(value: Value): Value =>
      JSON.parse(JSON.stringify(value), (_, item) =>
        typeof item === 'string' ? this.shipment.inUsersWords(item, uploadsFolder) : item,
      );
    const onEvent = (event: TaskEvent): void => {
      if (event.kind === 'warn') notifier.warn(translated(event.finding));
      else if (event.kind !== 'progress') notifier[event.kind](translated(event.message));
    };
    await remote.begin({ kind: 'prepare', options, known });
    const outcome = await remote.follow({ signal, onEvent }).catch((error: unknown) => {
      throw error instanceof UserError
        ? deserializeError(translated(serializeError(error)))
        : error;
    });
    if (outcome.kind !== 'prepared') throw new Error('The coordinator prepared nothing.');

    const { seed, notes, findings } = outcome.plan;
    const command = optionsToArguments({ ...open, workers: given.workers, out: undefined, seed });
    const plan: Plan = { ...outcome.plan, ...translated({ notes, findings }), command };
    const host = { workers: outcome.workers, shard: SINGLE_SHARD };
    return { plan, secrets: NO_SECRETS, host, folder, close: async () => {} };
  }

  async run(request: RunRequest): Promise<Summary> {
    if (this.deployed === null) throw new Error('No run was prepared.');
    const { remote } = this.deployed;
    await createRunFolder(request.folder, request.plan);
    await remote.begin({ kind: 'run', plan: request.plan });
    try {
      const { summary, isAll } = await collectRun(remote, request);
      this.isOwed = !isAll;
      return summary;
    } catch (error) {
      const { code } = serializeError(error);
      this.isOwed = code === 'coordinator-lost' || code === 'out-not-writable';
      throw error;
    }
  }

  /** Removes what was made, unless that would throw results away. */
  async close(): Promise<void> {
    if (!this.isOwed || this.job.hasCoordinatorEnded) return this.job.remove();
    this.job.leave();
    this.notifier.status(
      `The Job is left in place, as it may hold more results, and may still be sending.\n` +
        `  Fetch them: ${this.job.fetchCommand}\n  Or end it:  ${this.job.deleteCommand}`,
    );
  }

  private async deploy(variables: Variables, signal?: AbortSignal): Promise<CoordinatorConnection> {
    if (this.deployed !== null) {
      if (isDeepStrictEqual(variables, this.deployed.variables)) return this.deployed;
      throw conflict(
        'Pods get their keys and headers once, so these cannot differ between trials.',
        'Make a study for each.',
      );
    }

    const { secret } = this.settings;
    const { [KEY_VARIABLE]: localKey, ...others } = variables;
    if (secret !== null && localKey !== undefined) {
      this.notifier.status(
        `The API key is that of the Secret ${secret}. The one given here is not sent.`,
      );
    }
    const secrets = secret === null ? variables : others;
    const connection = await this.job.create(this.settings, secrets, this.keepMs, signal);
    this.deployed = { ...connection, variables };
    return connection;
  }
}
