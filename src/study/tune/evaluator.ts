/** One trial of a setting: apply it, wait for the server, measure, and note what went wrong. */

import { mkdir } from 'node:fs/promises';
import { join } from 'node:path';
import { setTimeout as delay } from 'node:timers/promises';
import { EXIT, UserError, userError } from '../../core/errors.js';
import type { JsonObject } from '../../core/json.js';
import { formatMs } from '../../io/text.js';
import { makePlan } from '../../options/make-plan.js';
import type { RunOptions } from '../../options/parse.js';
import { examineServer } from '../../preflight/examine.js';
import { SILENT } from '../../run/run.js';
import type { Position } from '../context.js';
import { numberedName } from '../trial-folder.js';
import { isTrialsOwn, type Trials } from '../trials.js';
import { type ConfigBackup, originalFolder } from './config-backup.js';
import type { Evaluation, Measurement, TuneTask } from './evaluation.js';
import { explainFailure, scrubLog } from './log.js';
import { measure } from './measure.js';
import { type Applied, SettingError, type TunedServer } from './servers/server.js';
import { settingAt } from './space.js';
import { labelOf } from './text.js';
import { runOptionsFor, serverPart } from './trial-options.js';
import type { TuneFile } from './tune-file.js';

/** A dying server drops its connections a moment before its exit is known. */
const DEATH_NOTICE_MS = 200;
const UNMEASURED: Measurement = {
  value: null,
  missed: [],
  excess: 1,
  figures: {},
  trustworthy: true,
  runs: [],
};

export interface Bench {
  readonly file: TuneFile;
  readonly server: TunedServer;
  readonly custody: ConfigBackup | null;
  readonly trials: Trials;
  readonly redact: (text: string) => string;
}

function asSettingError(error: unknown, kind: SettingError['kind']): unknown {
  if (!isTrialsOwn(error)) return error;
  return new SettingError(kind, [error.problem, error.evidence].filter(Boolean).join(' '));
}

/** Preflight waits for a server that is starting, and also shows that it can generate. */
async function awaitReady(
  options: RunOptions,
  waitMs: number,
  stops: readonly AbortSignal[],
): Promise<void> {
  const { plan, secrets } = await makePlan({
    ...options,
    arrival: undefined,
    burstiness: undefined,
  });
  const late = new AbortController();
  const hung = new SettingError('hung', `The server was not ready after ${formatMs(waitMs)}.`);
  const timer = setTimeout(() => late.abort(hung), waitMs);
  const signal = AbortSignal.any([late.signal, ...stops]);
  try {
    signal.throwIfAborted();
    await Promise.race([
      examineServer(plan, secrets, {
        notifier: SILENT,
        waitMs: waitMs * 2,
        verbose: false,
        signal,
      }),
      new Promise((_, reject) => signal.addEventListener('abort', () => reject(signal.reason))),
    ]);
  } finally {
    clearTimeout(timer);
  }
}

async function apply(bench: Bench, settings: JsonObject | null, log: string): Promise<Applied> {
  const { server, custody, trials } = bench;
  const { folder } = trials.checkpoint;
  if (settings === null) {
    await custody?.restore(folder);
    return {};
  }
  await custody?.aboutToChange(folder);
  const own = bench.file.server.kind === 'triton' ? serverPart(settings) : settings;
  return server
    .apply(own, originalFolder(folder), log, trials.context.signal)
    .catch(async (error: unknown) => {
      if (error instanceof UserError && error.code === 'control-refused')
        await custody?.forget(folder);
      throw error;
    });
}

interface Job extends TuneTask, Position {
  readonly settings: JsonObject | null;
  readonly log: string;
}

async function applyAndMeasure(bench: Bench, job: Job): Promise<Measurement> {
  const { file, trials } = bench;
  const { number, stage, settings, title, leftS } = job;
  const { values, died, release } = await apply(bench, settings, job.log);
  const options = runOptionsFor(file, { ...values, ...settings });
  let isUp = false;
  try {
    await awaitReady(options, file.server.startMs, [
      trials.context.signal,
      ...(died ? [died] : []),
    ]);
    isUp = true;
    trials.forgetServer();
    const attempt = {
      key: `${stage} ${number}`,
      label: labelOf(settings),
      isScreen: stage === 'screen',
    };
    const measurement = await measure(file, trials, {
      ...attempt,
      title,
      leftS,
      options,
      signal: died,
    });
    died?.throwIfAborted();
    return measurement;
  } catch (error) {
    // The server as it was found is not a setting: if it fails, the file or the address is wrong.
    if (trials.context.signal.aborted || (settings === null && error instanceof UserError))
      throw error;
    if (died) await delay(DEATH_NOTICE_MS);
    const kind = isUp ? 'crashed' : 'failed-to-start';
    throw died?.aborted ? new SettingError(kind, died.reason.message) : asSettingError(error, kind);
  } finally {
    await release?.();
  }
}

export async function evaluate(
  bench: Bench,
  task: TuneTask,
  position: Position,
  ordinal: number,
): Promise<Evaluation> {
  const { file, trials, redact } = bench;
  const startMs = performance.now();
  const settings = task.number === null ? file.baseline : settingAt(file.space, task.number);
  const log = `logs/${numberedName(ordinal, labelOf(settings))}.log`;
  const logPath = join(trials.checkpoint.folder, log);
  await mkdir(join(trials.checkpoint.folder, 'logs'), { recursive: true });

  const outcome = await applyAndMeasure(bench, {
    ...task,
    ...position,
    settings,
    log: logPath,
  }).catch((error: unknown) => ({ error }));
  const logText = await scrubLog(logPath, redact);
  const known = {
    ...task,
    settings,
    log: logText === '' ? null : log,
    wall_s: Math.round(performance.now() - startMs) / 1000,
  };
  if (!('error' in outcome)) return { ...known, ...outcome, failure: null };

  trials.context.signal.throwIfAborted();
  if (!(outcome.error instanceof SettingError)) throw outcome.error;
  const failure = explainFailure(outcome.error, logText);
  const isFirst = !trials.checkpoint.list<Evaluation>('setting ').some((one) => one.log !== null);
  if (isFirst && /^Cannot run /m.test(logText)) {
    const explanation = {
      problem: 'A command of the tune file cannot be run.',
      evidence: failure.message,
      fix: 'Install it, or give its path.',
    };
    throw userError('command-not-found', explanation, EXIT.badInput);
  }
  return { ...known, ...UNMEASURED, failure: { ...failure, message: redact(failure.message) } };
}
