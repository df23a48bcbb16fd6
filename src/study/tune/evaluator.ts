/** One trial of a setting: apply it, wait for the server, measure, and record any failure. */

import { mkdir } from 'node:fs/promises';
import { join } from 'node:path';
import { setTimeout as delay } from 'node:timers/promises';
import { UserError, userError } from '../../core/errors.js';
import type { JsonObject } from '../../core/json.js';
import type { DatasetReading } from '../../core/workload.js';
import { formatMs, printable } from '../../io/text.js';
import { makePlan } from '../../options/make-plan.js';
import type { RunOptions } from '../../options/parse.js';
import { runPreflight } from '../../preflight/preflight.js';
import { checkAsEachTenant } from '../../preflight/tenants.js';
import { SILENT } from '../../run/run.js';
import { numberedName } from '../checkpoint.js';
import type { StudyPosition } from '../context.js';
import { isTrialSpecificError, type Trials } from '../trials.js';
import { type ConfigBackup, originalFolder } from './config-backup.js';
import type { Evaluation, Measurement, TrialFailure, TuneTask } from './evaluation.js';
import { measureCapacity, measureRun } from './measure.js';
import { labelOf } from './report.js';
import { scrubLog } from './servers/program.js';
import { type AppliedSetting, SettingError, type TunedServer } from './servers/server.js';
import { settingAt } from './space.js';
import { runOptionsFor, seeksCapacity, serverPart } from './trial-options.js';
import type { TuneFile } from './tune-file.js';

/** Starts the checkpoint key of each `Evaluation`. */
export const STEP_PREFIX = 'setting ';
/** A crashing server drops its connections shortly before its exit is reported. */
const EXIT_REPORT_MS = 200;
const OUT_OF_MEMORY =
  /out ?of ?memory|OOMKilled|bad_alloc|(failed|unable) to allocate|cannot allocate memory|no available memory|not enough memory|available KV cache memory/i;
const UNMEASURED: Measurement = {
  value: null,
  missed: [],
  excess: 1,
  figures: {},
  trustworthy: true,
  runs: [],
};

export interface TuneSession {
  readonly file: TuneFile;
  readonly server: TunedServer;
  readonly backup: ConfigBackup | null;
  readonly trials: Trials;
  readonly redact: (text: string) => string;
}

export function evaluationsOf({ checkpoint }: Trials): Evaluation[] {
  return checkpoint.list<Evaluation>(STEP_PREFIX);
}

function asSettingError(error: unknown, kind: SettingError['kind']): unknown {
  if (!isTrialSpecificError(error)) return error;
  return new SettingError(kind, [error.problem, error.evidence].filter(Boolean).join(' '));
}

/** Preflight waits for a starting server, and proves that it can generate. */
async function awaitReady(
  options: RunOptions,
  reading: DatasetReading,
  waitMs: number,
  signals: readonly AbortSignal[],
): Promise<void> {
  const probeOptions = { ...options, arrival: undefined, burstiness: undefined };
  const { plan, secrets } = await makePlan(probeOptions, reading);
  const timeout = new AbortController();
  const hung = new SettingError('hung', `The server was not ready after ${formatMs(waitMs)}.`);
  const timer = setTimeout(() => timeout.abort(hung), waitMs);
  const signal = AbortSignal.any([timeout.signal, ...signals]);
  try {
    signal.throwIfAborted();
    const preflight = { notifier: SILENT, waitMs: waitMs * 2, verbose: false, signal };
    await Promise.race([
      checkAsEachTenant(runPreflight, plan, secrets, preflight),
      new Promise((_, reject) => signal.addEventListener('abort', () => reject(signal.reason))),
    ]);
  } finally {
    clearTimeout(timer);
  }
}

async function apply(
  session: TuneSession,
  settings: JsonObject | null,
  log: string,
): Promise<AppliedSetting> {
  const { server, backup, trials } = session;
  const { folder } = trials.checkpoint;
  if (settings === null) {
    await backup?.restore(folder);
    return {};
  }
  await backup?.markChanged(folder);
  try {
    const setting = serverPart(session.file, settings);
    return await server.apply(setting, originalFolder(folder), log, trials.context.signal);
  } catch (error) {
    const isUnchanged = error instanceof UserError && error.code === 'control-refused';
    if (isUnchanged) await backup?.clearMarker(folder);
    throw error;
  }
}

interface Job extends TuneTask, StudyPosition {
  readonly settings: JsonObject | null;
  readonly log: string;
}

async function applyAndMeasure(session: TuneSession, job: Job): Promise<Measurement> {
  const { file, trials } = session;
  const { signal } = trials.context;
  const { number, stage, settings, title, leftS } = job;
  const { values, exited, release } = await apply(session, settings, job.log);
  const options = runOptionsFor(file, { ...values, ...settings });
  let isUp = false;
  try {
    const signals = exited ? [signal, exited] : [signal];
    await awaitReady(options, trials.checkpoint.reading, file.server.startMs, signals);
    isUp = true;
    trials.forgetServer();
    const measure = seeksCapacity(file, options) ? measureCapacity : measureRun;
    const attempt = { key: `${stage} ${number}`, label: labelOf(settings), title, leftS, options };
    const isScreen = stage === 'screen';
    const measurement = await measure(file, trials, { ...attempt, isScreen, signal: exited });
    exited?.throwIfAborted();
    return measurement;
  } catch (error) {
    // If the original config fails, no setting is at fault: the file or the URL is wrong.
    if (signal.aborted || (settings === null && error instanceof UserError)) throw error;
    if (exited) await delay(EXIT_REPORT_MS);
    const kind = isUp ? 'crashed' : 'failed-to-start';
    if (exited?.aborted) throw new SettingError(kind, exited.reason.message);
    throw asSettingError(error, kind);
  } finally {
    await release?.();
  }
}

/** Adds the log line that best explains the failure, and detects running out of memory. */
function explainFailure({ kind, message }: SettingError, log: string): TrialFailure {
  const lines = log.split('\n').filter((line) => line.trim() !== '');
  const memoryLine = lines.findLast((line) => OUT_OF_MEMORY.test(line));
  const errorLine = lines.findLast((line) => /error|cannot|failed/i.test(line));
  const cause = memoryLine ?? errorLine ?? lines.at(-1);
  // A logged call to Triton's API only repeats the message.
  const isNew = cause !== undefined && !cause.startsWith('POST ');
  return {
    kind: memoryLine !== undefined || OUT_OF_MEMORY.test(message) ? 'out-of-memory' : kind,
    message: printable(message) + (isNew ? ` Its log says: ${printable(cause, 300)}` : ''),
  };
}

export async function evaluate(
  session: TuneSession,
  task: TuneTask,
  position: StudyPosition,
  ordinal: number,
): Promise<Evaluation> {
  const { file, trials, redact } = session;
  const startMs = performance.now();
  const settings = task.number === null ? file.baseline : settingAt(file.space, task.number);
  const log = `logs/${numberedName(ordinal, labelOf(settings))}.log`;
  const logPath = join(trials.checkpoint.folder, log);
  await mkdir(join(trials.checkpoint.folder, 'logs'), { recursive: true });

  const job = { ...task, ...position, settings, log: logPath };
  const outcome = await applyAndMeasure(session, job).catch((error: unknown) => ({ error }));
  const logText = await scrubLog(logPath, redact);
  const common = {
    ...task,
    settings,
    log: logText === '' ? null : log,
    wall_s: Math.round(performance.now() - startMs) / 1000,
  };
  if (!('error' in outcome)) return { ...common, ...outcome, failure: null };

  trials.context.signal.throwIfAborted();
  if (!(outcome.error instanceof SettingError)) throw outcome.error;
  const failure = explainFailure(outcome.error, logText);
  const isFirstLog = evaluationsOf(trials).every((one) => one.log === null);
  if (isFirstLog && /^Cannot run /m.test(logText)) {
    throw userError('command-not-found', {
      problem: 'A command of the tune file cannot be run.',
      evidence: failure.message,
      fix: 'Install it, or give its path.',
    });
  }
  return { ...common, ...UNMEASURED, failure: { ...failure, message: redact(failure.message) } };
}
