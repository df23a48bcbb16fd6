import { chmod, mkdir, rm } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { UserError } from '../../core/errors.js';
import type { Finding } from '../../core/finding.js';
import type { JsonObject } from '../../core/json.js';
import { redactor } from '../../core/secrets.js';
import { writeAtomically } from '../../io/write-file.js';
import { parseRunOptions, type RunOptions } from '../../options/parse.js';
import { readTarget } from '../../options/target.js';
import { meanOf, sumOf } from '../../results/stats/statistics.js';
import { findReading } from '../checkpoint.js';
import type { StudyContext, StudyPosition } from '../context.js';
import { digestOf, runIdentity } from '../identity.js';
import { type FinishedStudy, runStudy, type StudyOutcome } from '../study.js';
import type { Trials } from '../trials.js';
import { ConfigBackup, originalFolder } from './config-backup.js';
import { type Evaluation, type TuneTask, winnerOf } from './evaluation.js';
import { evaluate, evaluationsOf, STEP_PREFIX, type TuneSession } from './evaluator.js';
import { describeEvaluation, labelOf, tunePage } from './report.js';
import { type TuneResult, tuneFindings, tuneGate, tuneOutcome } from './result.js';
import { commandsServer } from './servers/commands.js';
import type { TunedServer } from './servers/server.js';
import { choosesPort, startedServer } from './servers/started.js';
import { tritonServer } from './servers/triton.js';
import { numberOf, settingAt } from './space.js';
import { nextTask, type Strategy } from './strategy.js';
import { checkRuns, runOptionsFor, SAMPLE_PORT, serverPart } from './trial-options.js';
import type { TuneFile } from './tune-file.js';

const EXECUTABLE = 0o755;

/** Adds the run options that the `server` section implies. */
function withImpliedRun(file: TuneFile, environment: RunOptions): TuneFile {
  const { server } = file;
  const implied: RunOptions = {
    ...(server.kind === 'start' && choosesPort(server) && { url: 'http://127.0.0.1:{port}' }),
    ...(server.kind === 'triton' && { backend: 'triton' }),
    ...(server.kind === 'triton' && server.url !== null && { url: server.url }),
    ...(server.kind === 'triton' && server.model !== null && { model: server.model }),
  };
  return { ...file, run: { ...environment, ...implied, ...file.run } };
}

async function openServer({ server, run, space }: TuneFile): Promise<TunedServer> {
  if (server.kind === 'triton') return tritonServer(server, run, space);
  return server.kind === 'start' ? startedServer(server, run) : commandsServer(server);
}

function sampleRun(file: TuneFile): RunOptions {
  return runOptionsFor(file, { ...SAMPLE_PORT, ...settingAt(file.space, 0) });
}

function identityOf(file: TuneFile, sample: RunOptions): JsonObject {
  const { startMs, folder, ...server } = file.identity.server;
  const { space, baseline } = file.identity;
  const { goal, capacity, strategy } = file;
  return {
    ...runIdentity(sample),
    ...Object.fromEntries(space.map(({ name, values }) => [`space.${name}`, values])),
    // Only a digest is stored, because commands may contain secrets.
    'server (its digest)': digestOf(server).slice(0, 16),
    objective: goal.objective.name,
    constraints: goal.bounds.map(({ quantity, limit }) => `${quantity.name} ${limit}`),
    search: strategy.search,
    baseline,
    capacity,
  };
}

function positionOf(
  { trials, timeS }: Strategy,
  done: readonly Evaluation[],
  { stage }: TuneTask,
): StudyPosition {
  const times = done.map(({ wall_s }) => wall_s);
  const byCountS = meanOf(times) * Math.max(1, trials - done.length);
  const budgetLeftS = (timeS ?? Number.POSITIVE_INFINITY) - sumOf(times);
  const leftS = Math.min(byCountS, Math.max(meanOf(times), budgetLeftS));
  return {
    title: `trial ${done.length + 1} of up to ${Math.max(trials, done.length + 1)}, ${stage}`,
    leftS: leftS || null,
  };
}

/** Returns false if the search was interrupted. */
async function search(session: TuneSession): Promise<boolean> {
  const { strategy, space, goal, baseline } = session.file;
  const { checkpoint, context } = session.trials;
  const problem = {
    strategy,
    space,
    baseline: baseline && numberOf(space, baseline),
    maximize: goal.objective.maximize,
    seed: checkpoint.header.seed,
  };
  while (!context.signal.aborted) {
    const done = evaluationsOf(session.trials);
    const task = nextTask(problem, done);
    if (task === null) return true;

    const position = positionOf(strategy, done, task);
    const label = labelOf(task.number === null ? baseline : settingAt(space, task.number));
    context.notifier.status(`${position.title}: ${label}`);
    try {
      const evaluation = await evaluate(session, task, position, done.length + 1);
      await checkpoint.add(`${STEP_PREFIX}${task.stage} ${task.number}`, evaluation);
      const mark = session.trials.finished().some(({ simulated }) => simulated) ? 'SIMULATED ' : '';
      context.notifier.status(`  ${mark}${describeEvaluation(evaluation, goal.objective)}`);
    } catch (error) {
      if (!context.signal.aborted) throw error;
    }
  }
  return false;
}

async function writeWinner(
  { file, server, trials }: TuneSession,
  done: readonly Evaluation[],
): Promise<string[]> {
  const { folder } = trials.checkpoint;
  await rm(join(folder, 'best'), { recursive: true, force: true });
  const settings = winnerOf(done, file.goal.objective.maximize)?.settings;
  if (!settings) return [];

  const contents = await server.files(serverPart(file, settings), originalFolder(folder));
  const files = Object.entries(contents);
  for (const [name, content] of files) {
    const path = join(folder, 'best', name);
    await mkdir(dirname(path), { recursive: true });
    await writeAtomically(path, content);
    if (name.endsWith('.sh')) await chmod(path, EXECUTABLE);
  }
  return files.map(([name]) => `best/${name}`);
}

/** A failed restore becomes a finding, so that it hides neither the result nor an earlier error. */
async function tryRestore({ backup, trials }: TuneSession): Promise<Finding[]> {
  try {
    await backup?.restore(trials.checkpoint.folder);
    return [];
  } catch (error) {
    if (!(error instanceof UserError)) throw error;
    return [{ code: 'restore-failed', message: error.message }];
  }
}

async function searchAndRestore(session: TuneSession): Promise<StudyOutcome<TuneResult>> {
  const { file, trials, backup } = session;
  await backup?.recover(trials.checkpoint.folder);
  const isFinished = await search(session).catch(async (error: unknown) => {
    for (const finding of await tryRestore(session)) trials.context.notifier.warn(finding);
    throw error;
  });
  const restoreFailures = await tryRestore(session);
  const restored = restoreFailures.length === 0;

  const done = evaluationsOf(trials);
  const tuned = tuneOutcome(file, done, await writeWinner(session, done));
  const findings = [...tuneFindings(tuned, isFinished), ...restoreFailures];
  const gate = tuneGate(tuned, isFinished);
  return { isComplete: isFinished && restored, findings, ...tuned, gate, restored };
}

/** Completes and checks a file. `environment` holds defaults for its `run` section. */
export async function prepareTuning(given: TuneFile, environment: RunOptions): Promise<TuneFile> {
  const file = withImpliedRun(given, environment);
  const sample = sampleRun(file);
  // The study's identity is made from these values, so a bad one must be refused first.
  parseRunOptions(sample);
  const reading = await findReading('tune', identityOf(file, sample), file.run);
  return { ...file, goal: await checkRuns(file, reading) };
}

/** `file` comes from `prepareTuning`. */
export async function runTuning(
  file: TuneFile,
  context: StudyContext,
): Promise<FinishedStudy<TuneResult>> {
  const server = await openServer(file);
  const sample = sampleRun(file);
  const { secrets } = readTarget(sample);
  const redact = redactor({ ...secrets, body: { ...secrets.body, ...server.secrets } });
  const backup = server.original && new ConfigBackup(server.original, context.notifier, redact);
  // This comes first, so that the server is restored even if the study is then refused.
  await backup?.recover(file.run.out);

  const identity = identityOf(file, sample);
  const run = (trials: Trials) => searchAndRestore({ file, server, backup, trials, redact });
  const page = (result: TuneResult) => tunePage(result, file.goal);
  return runStudy({ kind: 'tune', identity, options: file.run, run, page }, context);
}
