/** Runs each of a study's trials once. A finished trial is read back from the checkpoint. */

import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as delay } from 'node:timers/promises';
import { EXIT, UserError, userError } from '../core/errors.js';
import type { Notifier } from '../core/finding.js';
import { listOf } from '../core/json.js';
import type { Plan } from '../core/plan.js';
import { deriveSeed } from '../core/random.js';
import type { Progress } from '../core/runner.js';
import type { Summary } from '../core/summary.js';
import { makePlan } from '../options/make-plan.js';
import { parseRunOptions, type RunOptions } from '../options/parse.js';
import { SERVER_OPTIONS } from '../options/table.js';
import { type FinishedRun, readPlan, readSummary } from '../results/store/run-folder.js';
import type { PreparedRun } from '../run/prepare.js';
import { simulatorFlags, startSimulatorFor, usesSimulator } from '../run/simulator.js';
import type { Checkpoint } from './checkpoint.js';
import { countSetAside, numberedName, setAside } from './checkpoint.js';
import type { StudyContext, StudyPosition } from './context.js';
import { awaitDrained } from './drain.js';
import { digestOf } from './identity.js';

/** Marks the stop message of a trial that an `EarlyStopCheck` ended. It is stored in run folders. */
const EARLY_STOP_PREFIX = 'hopeless: ';
const UNREACHABLE_KINDS = /^(connection-|connect-timeout|dns|network|proxy|tls)/;

/** Errors of this host or the study's folder, which every other trial would meet too. */
const CLIENT_CODES = [
  'other-study',
  'out-not-writable',
  'trial-broke',
  'worker-lost',
  'descriptor-limit',
  'port-limit',
];

/** Whether the trial's settings or the server caused the error, so other trials can still run. */
export function isTrialSpecificError(error: unknown): error is UserError {
  return error instanceof UserError && !CLIENT_CODES.includes(error.code);
}

/** Checks each progress report of a trial, and returns a reason once the trial cannot pass. */
export type EarlyStopCheck = (progress: Progress) => string | null;

export interface TrialRequest<Result> extends StudyPosition {
  /** Unique in the study, and the same when it is resumed. */
  readonly key: string;
  readonly label: string;
  readonly options: RunOptions;
  readonly watch?: (plan: Plan) => EarlyStopCheck;
  /** Ends the trial without a result, as the study's own signal does. */
  readonly signal?: AbortSignal;
  /**
   * Extracts the JSON result to store. `earlyStop` is the watch's reason, if it ended the trial.
   */
  read(run: FinishedRun, earlyStop: string | null): Result | Promise<Result>;
}

export interface Trial<Result> {
  /** The run folder, relative to the study's. */
  readonly folder: string;
  readonly simulated: boolean;
  /** The time under load, and the trial's total time. */
  readonly load_s: number;
  readonly wall_s: number;
  readonly result: Result;
}

function stopMessage(summary: Summary): string {
  return summary.verdict.findings.find(({ code }) => code === 'partial-run')?.message ?? '';
}

function earlyStopReason(summary: Summary): string | null {
  const [, reason] = stopMessage(summary).split(`(${EARLY_STOP_PREFIX}`);
  return reason?.replace(/\)\.$/, '') ?? null;
}

/** The error for a run that is no valid measurement of its load, or null. */
function invalidRunError(summary: Summary): UserError | null {
  const fix = 'Finished trials are saved. The same command resumes the study.';
  const [error] = summary.errors;
  if (
    summary.requests.succeeded === 0 &&
    error !== undefined &&
    UNREACHABLE_KINDS.test(error.kind)
  ) {
    const evidence = `${error.url}: ${error.message}`;
    const problem = 'The server has stopped answering.';
    return userError('server-lost', { problem, evidence, fix }, EXIT.failed);
  }
  const damage = summary.verdict.findings.find(
    ({ code }) => code === 'records-damaged' || code === 'records-lost',
  );
  if (damage !== undefined) {
    const problem = 'A trial lost some of its records.';
    return userError('trial-broke', { problem, evidence: damage.message, fix }, EXIT.failed);
  }

  const isWhole = summary.status === 'complete' || summary.stop_cause === 'error-rate';
  if (isWhole || earlyStopReason(summary) !== null) return null;
  const explanation = { problem: 'A trial ended early.', evidence: stopMessage(summary), fix };
  return userError('trial-broke', explanation, EXIT.failed);
}

/** Equal for trials that can share one preflight. */
function serverKey(options: RunOptions): string {
  const keys = [...Object.keys(SERVER_OPTIONS), 'tokenizer'] as (keyof RunOptions)[];
  return digestOf(keys.map((key) => options[key]));
}

/** Forwards each note and warning once, ignoring its numbers, since every trial repeats them. */
function withoutRepeats(notifier: Notifier): Notifier {
  const seen = new Set<string>();
  const isNew = (text: string): boolean => {
    const pattern = text.replace(/[\d,.]+/g, '#');
    return !seen.has(pattern) && seen.add(pattern).has(pattern);
  };
  return {
    note: (message) => void (isNew(message) && notifier.note(message)),
    warn: (finding) => void (isNew(finding.message) && notifier.warn(finding)),
    status: (message) => notifier.status(message),
  };
}

export class Trials {
  private readonly notifier: Notifier;
  private readonly preflightPlans = new Map<string, Plan>();
  private simulator: { flags: string; url: string; stop(): Promise<void> } | null = null;
  private hasRunTrial = false;
  private mayBeBusy = false;

  constructor(
    readonly checkpoint: Checkpoint,
    readonly context: StudyContext,
  ) {
    this.notifier = withoutRepeats(context.notifier);
  }

  /** The finished trials whose keys start with `prefix`, oldest first. */
  finished<Result>(prefix = ''): Trial<Result>[] {
    return this.checkpoint.list(`trial ${prefix}`);
  }

  find<Result>(key: string): Trial<Result> | undefined {
    return this.checkpoint.find(`trial ${key}`);
  }

  /** Makes the next trial run preflight again, since the server has changed. */
  forgetServer(): void {
    this.preflightPlans.clear();
  }

  async run<Result>(request: TrialRequest<Result>): Promise<Trial<Result>> {
    const saved = this.find<Result>(request.key);
    if (saved !== undefined) return saved;

    const startMs = performance.now();
    const name = `trials/${numberedName(this.finished().length + 1, request.label)}`;
    const folder = join(this.checkpoint.folder, name);
    const run = (await this.recover(request.key, folder)) ?? (await this.execute(request, folder));
    const { summary } = run;
    const loadS = (summary.duration_s ?? 0) + run.plan.load.warmupMs / 1000;
    const trial: Trial<Result> = {
      folder: name,
      simulated: summary.simulated,
      load_s: loadS,
      wall_s: Math.max(loadS, Math.round(performance.now() - startMs) / 1000),
      result: await request.read(run, earlyStopReason(summary)),
    };
    await this.checkpoint.add(`trial ${request.key}`, trial);
    return trial;
  }

  async close(): Promise<void> {
    await this.simulator?.stop();
  }

  private async seedFor(key: string): Promise<number> {
    const { header, folder } = this.checkpoint;
    return deriveSeed(header.seed, `trial ${key}`, await countSetAside(folder));
  }

  /** Reuses a run that finished just before the study was killed. Any other is set aside. */
  private async recover(key: string, folder: string): Promise<FinishedRun | null> {
    if (!existsSync(folder)) return null;
    this.mayBeBusy = true;
    const summary = await readSummary(folder).catch(() => null);
    const plan = await readPlan(folder).catch(() => null);
    if (summary !== null && plan !== null) {
      const isThisTrial = plan.seed === (await this.seedFor(key));
      if (isThisTrial && invalidRunError(summary) === null) return { plan, summary, folder };
    }
    await setAside(this.checkpoint.folder, folder);
    return null;
  }

  /** One built-in simulator serves all the trials that need the same flags. */
  private async withSimulator(options: RunOptions): Promise<RunOptions> {
    const parsed = parseRunOptions(options);
    if (!usesSimulator(parsed) || !this.context.runner.reachesServer) return options;
    const { plan } = await makePlan(options, this.checkpoint.reading);
    const flags = simulatorFlags(plan).join();
    if (this.simulator?.flags !== flags) {
      await this.simulator?.stop();
      this.simulator = { flags, ...(await startSimulatorFor(plan)) };
    }
    return { ...options, simulate: undefined, url: this.simulator.url };
  }

  private async prepare(given: RunOptions, signal: AbortSignal): Promise<PreparedRun> {
    const options = await this.withSimulator(given);
    const server = serverKey(options);
    const known = this.preflightPlans.get(server);
    const { reading } = this.checkpoint;
    const preparation = { notifier: this.notifier, signal, known, reading };
    const prepared = await this.context.runner.prepare(options, preparation);
    const { target, workload } = prepared.plan;
    this.preflightPlans.set(server, prepared.plan);

    const datasets = workload.parts.flatMap((part) => part.dataset?.digest ?? []);
    await this.checkpoint.pin(digestOf([given.model, given.dataset]).slice(0, 8), {
      // Tuning may change the served model.
      'served models':
        this.checkpoint.header.kind === 'tune' ? [] : target.models.map(({ name }) => name),
      'dataset content': datasets.map((digest) => digest.slice(0, 16)),
    });
    const simulated = target.simulated || options !== given;
    return { ...prepared, plan: { ...prepared.plan, target: { ...target, simulated } } };
  }

  private async execute(request: TrialRequest<unknown>, folder: string): Promise<FinishedRun> {
    const { runner, cooldownMs, onProgress } = this.context;
    const { key, label, title, leftS } = request;
    const early = new AbortController();
    const signal = AbortSignal.any([this.context.signal, early.signal, ...listOf(request.signal)]);
    signal.throwIfAborted();
    if (this.hasRunTrial) await delay(cooldownMs, null, { signal });

    const options = { ...request.options, out: folder, seed: await this.seedFor(key) };
    const { plan, secrets, close } = await this.prepare(options, signal);
    try {
      if (this.mayBeBusy && runner.reachesServer) await awaitDrained(plan, secrets, signal);
      const watch = request.watch?.(plan);
      const report = (run: Progress): void => {
        const reason = signal.aborted ? null : watch?.(run);
        if (reason) early.abort(EARLY_STOP_PREFIX + reason);
        onProgress?.({ title, leftS, label, simulated: plan.target.simulated, run });
      };
      const summary = await runner.run({ plan, secrets, folder, signal, onProgress: report });
      this.hasRunTrial = true;
      this.mayBeBusy = summary.requests.cancelled + summary.requests.failed > 0;

      const problem = invalidRunError(summary);
      if (problem === null) return { plan, summary, folder };
      this.forgetServer();
      await setAside(this.checkpoint.folder, folder);
      throw problem;
    } finally {
      await close();
    }
  }
}
