/** Plays a study's trials, each once: a finished one is read back from the checkpoint. */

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
import type { RunOptions } from '../options/parse.js';
import { parseRunOptions } from '../options/parse.js';
import { SERVER_OPTIONS } from '../options/table.js';
import type { PreparedRun } from '../run/prepare.js';
import type { FinishedRun } from '../run/run.js';
import { startSimulatorFor, usesSimulator } from '../run/simulator.js';
import type { Checkpoint } from './checkpoint.js';
import { type Position, type StudyContext, withoutRepeats } from './context.js';
import { awaitDrained } from './drain.js';
import { digestOf } from './identity.js';
import { countSetAside, numberedName, readEndedRun, setAside } from './trial-folder.js';

const HOPELESS = 'hopeless: ';
const UNREACHED = /^(connection-|connect-timeout|dns|network|proxy|tls)/;

const CLIENT_CODES = [
  'other-study',
  'out-not-writable',
  'trial-broke',
  'worker-lost',
  'descriptor-limit',
  'port-limit',
];

/** Whether a trial failed for its own settings or the server's, so that another may yet run. */
export function isTrialsOwn(error: unknown): error is UserError {
  return error instanceof UserError && !CLIENT_CODES.includes(error.code);
}

/** Looks at each report of a running trial, and names a reason once it cannot pass. */
export type Watch = (progress: Progress) => string | null;

export interface TrialRequest<Result> extends Position {
  /** Unique in the study, and the same when it is resumed. */
  readonly key: string;
  readonly label: string;
  readonly options: RunOptions;
  readonly watch?: (plan: Plan) => Watch;
  /** Ends the trial without a result, as the study's own signal does. */
  readonly signal?: AbortSignal;
  /** Makes what is kept of the trial, as JSON. `hopeless` is the watch's reason, if it had one. */
  read(run: FinishedRun, hopeless: string | null): Result | Promise<Result>;
}

export interface Trial<Result> {
  /** The run folder, from the study's. */
  readonly folder: string;
  readonly simulated: boolean;
  /** How long load was on, and how long the trial took in all. */
  readonly load_s: number;
  readonly wall_s: number;
  readonly result: Result;
}

function stopMessage(summary: Summary): string {
  return summary.verdict.findings.find(({ code }) => code === 'partial-run')?.message ?? '';
}

function hopelessReason(summary: Summary): string | null {
  const [, reason] = stopMessage(summary).split(`(${HOPELESS}`);
  return reason?.replace(/\)\.$/, '') ?? null;
}

/** Why a run says nothing about the load that it tried, if so. */
function whyUnusable(summary: Summary): UserError | null {
  const fix = 'Finished trials are saved. The same command resumes the study.';
  const [error] = summary.errors;
  if (summary.requests.succeeded === 0 && error !== undefined && UNREACHED.test(error.kind)) {
    const evidence = `${error.url}: ${error.message}`;
    const problem = 'The server has stopped answering.';
    return userError('server-lost', { problem, evidence, fix }, EXIT.failed);
  }
  const isWhole = summary.status === 'complete' || summary.stop_cause === 'error-rate';
  if (isWhole || hopelessReason(summary) !== null) return null;
  const explanation = { problem: 'A trial broke off.', evidence: stopMessage(summary), fix };
  return userError('trial-broke', explanation, EXIT.failed);
}

/** Equal for trials that preflight would find the same about. */
function serverKey(options: RunOptions): string {
  const keys = [...Object.keys(SERVER_OPTIONS), 'tokenizer'] as (keyof RunOptions)[];
  return digestOf(keys.map((key) => options[key]));
}

export class Trials {
  readonly checkpoint: Checkpoint;
  readonly context: StudyContext;
  private readonly notifier: Notifier;
  private readonly known = new Map<string, Plan>();
  private simulator: { models: string; url: string; stop(): Promise<void> } | null = null;
  private hasPlayed = false;
  private mayBeBusy = false;

  constructor(checkpoint: Checkpoint, context: StudyContext) {
    this.checkpoint = checkpoint;
    this.context = context;
    this.notifier = withoutRepeats(context.notifier);
  }

  /** The finished trials whose keys start so, oldest first. */
  finished<Result>(prefix = ''): Trial<Result>[] {
    return this.checkpoint.list(`trial ${prefix}`);
  }

  find<Result>(key: string): Trial<Result> | undefined {
    return this.checkpoint.find(`trial ${key}`);
  }

  /** Makes the next trial run preflight again, since the server has changed. */
  forgetServer(): void {
    this.known.clear();
  }

  async run<Result>(request: TrialRequest<Result>): Promise<Trial<Result>> {
    const saved = this.find<Result>(request.key);
    if (saved !== undefined) return saved;

    const startMs = performance.now();
    const name = `trials/${numberedName(this.finished().length + 1, request.label)}`;
    const folder = join(this.checkpoint.folder, name);
    const run = (await this.adopt(request.key, folder)) ?? (await this.play(request, folder));
    const { summary } = run;
    const loadS = (summary.duration_s ?? 0) + run.plan.load.warmupMs / 1000;
    const trial: Trial<Result> = {
      folder: name,
      simulated: summary.simulated,
      load_s: loadS,
      wall_s: Math.max(loadS, Math.round(performance.now() - startMs) / 1000),
      result: await request.read(run, hopelessReason(summary)),
    };
    await this.checkpoint.add(`trial ${request.key}`, trial);
    return trial;
  }

  async close(): Promise<void> {
    await this.simulator?.stop();
  }

  private async seedFor(key: string): Promise<number> {
    const { seed, folder } = this.checkpoint;
    return deriveSeed(seed, `trial ${key}`, await countSetAside(folder));
  }

  /** Takes over a run that had finished when the study was killed, and sets any other aside. */
  private async adopt(key: string, folder: string): Promise<FinishedRun | null> {
    if (!existsSync(folder)) return null;
    this.mayBeBusy = true;
    const ended = await readEndedRun(folder);
    if (ended?.plan.seed === (await this.seedFor(key)) && whyUnusable(ended.summary) === null) {
      return { ...ended, folder };
    }
    await setAside(this.checkpoint.folder, folder);
    return null;
  }

  /** One built-in simulator serves all the trials that ask for the same models. */
  private async aimed(options: RunOptions): Promise<RunOptions> {
    const parsed = parseRunOptions(options);
    if (!usesSimulator(parsed) || !this.context.runner.reachesServer) return options;
    const models = listOf(options.model).join();
    if (this.simulator?.models !== models) {
      await this.simulator?.stop();
      this.simulator = { models, ...(await startSimulatorFor(parsed.model)) };
    }
    return { ...options, simulate: undefined, url: this.simulator.url };
  }

  private async prepare(given: RunOptions, signal: AbortSignal): Promise<PreparedRun> {
    const options = await this.aimed(given);
    const server = serverKey(options);
    const preparation = { notifier: this.notifier, signal, known: this.known.get(server) };
    const prepared = await this.context.runner.prepare(options, preparation);
    const { target, workload } = prepared.plan;
    this.known.set(server, prepared.plan);

    const datasets = workload.parts.flatMap((part) => part.dataset?.digest ?? []);
    await this.checkpoint.pin(digestOf([given.model, given.dataset]).slice(0, 8), {
      // The model is among the things that tuning may change.
      'served models': this.checkpoint.kind === 'tune' ? [] : target.models.map(({ name }) => name),
      'dataset content': datasets.map((digest) => digest.slice(0, 16)),
    });
    const simulated = target.simulated || options !== given;
    return { ...prepared, plan: { ...prepared.plan, target: { ...target, simulated } } };
  }

  private async play(request: TrialRequest<unknown>, folder: string): Promise<FinishedRun> {
    const { runner, cooldownMs, onProgress } = this.context;
    const { key, label, title, leftS } = request;
    const early = new AbortController();
    const signal = AbortSignal.any([this.context.signal, early.signal, ...listOf(request.signal)]);
    signal.throwIfAborted();
    if (this.hasPlayed) await delay(cooldownMs, null, { signal });

    const options = { ...request.options, out: folder, seed: await this.seedFor(key) };
    const { plan, secrets, close } = await this.prepare(options, signal);
    try {
      if (this.mayBeBusy && runner.reachesServer) await awaitDrained(plan, secrets, signal);
      const watch = request.watch?.(plan);
      const report = (run: Progress): void => {
        const reason = signal.aborted ? null : watch?.(run);
        if (reason) early.abort(HOPELESS + reason);
        onProgress?.({ title, leftS, label, simulated: plan.target.simulated, run });
      };
      const summary = await runner.run({ plan, secrets, folder, signal, onProgress: report });
      this.hasPlayed = true;
      this.mayBeBusy = summary.requests.cancelled + summary.requests.failed > 0;

      const problem = whyUnusable(summary);
      if (problem === null) return { plan, summary, folder };
      this.forgetServer();
      await setAside(this.checkpoint.folder, folder);
      throw problem;
    } finally {
      await close();
    }
  }
}
