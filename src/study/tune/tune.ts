import { chmod, mkdir, rm } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { UserError } from '../../core/errors.js';
import type { Finding } from '../../core/finding.js';
import type { JsonObject } from '../../core/json.js';
import { redactor } from '../../core/secrets.js';
import { writeAtomically } from '../../io/write-file.js';
import type { RunOptions } from '../../options/parse.js';
import { readTarget } from '../../options/target.js';
import { meanOf, sumOf } from '../../results/stats/statistics.js';
import type { Position, StudyContext } from '../context.js';
import { digestOf, runIdentity } from '../identity.js';
import { type FinishedStudy, resultHead, runStudy } from '../study.js';
import type { Trials } from '../trials.js';
import { ConfigBackup, originalFolder } from './config-backup.js';
import { type Evaluation, type TuneTask, winnerOf } from './evaluation.js';
import { type Bench, evaluate } from './evaluator.js';
import { tunePage } from './page.js';
import { type TuneResult, tunedOf, tuneFindings } from './result.js';
import { commandedServer } from './servers/commands.js';
import type { TunedServer } from './servers/server.js';
import { choosesPort, startedServer } from './servers/started.js';
import { tritonServer } from './servers/triton.js';
import { numberOf, settingAt } from './space.js';
import { nextTask, type Strategy } from './strategy.js';
import { describeEvaluation, labelOf } from './text.js';
import { checkRuns, runOptionsFor, SOME_PORT, serverPart } from './trial-options.js';
import type { TuneFile } from './tune-file.js';

const STEP_PREFIX = 'setting ';
const EXECUTABLE = 0o755;

/** Fills in what follows from the way the server is run. */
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
  return server.kind === 'start' ? startedServer(server, run) : commandedServer(server);
}

function identityOf(file: TuneFile, sample: RunOptions): JsonObject {
  const { startMs, folder, ...server } = file.server;
  const { goal, space, baseline, capacity, strategy } = file;
  return {
    ...runIdentity(sample),
    ...Object.fromEntries(space.map(({ name, values }) => [`space.${name}`, values])),
    // Commands may hold keys.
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
): Position {
  const times = done.map(({ wall_s }) => wall_s);
  const byCountS = meanOf(times) * Math.max(1, trials - done.length);
  const leftS = Math.min(
    byCountS,
    Math.max(meanOf(times), (timeS ?? Number.POSITIVE_INFINITY) - sumOf(times)),
  );
  return {
    title: `trial ${done.length + 1} of up to ${Math.max(trials, done.length + 1)}, ${stage}`,
    leftS: leftS || null,
  };
}

/** Returns whether the search came to its end. */
async function search(bench: Bench): Promise<boolean> {
  const { strategy, space, goal, baseline } = bench.file;
  const { checkpoint, context } = bench.trials;
  const tuning = {
    strategy,
    space,
    baseline: baseline && numberOf(space, baseline),
    isGain: goal.objective.isGain,
    seed: checkpoint.seed,
  };
  while (!context.signal.aborted) {
    const done = checkpoint.list<Evaluation>(STEP_PREFIX);
    const task = nextTask(tuning, done);
    if (task === null) return true;

    const position = positionOf(strategy, done, task);
    const label = labelOf(task.number === null ? baseline : settingAt(space, task.number));
    context.notifier.status(`${position.title}: ${label}`);
    try {
      const evaluation = await evaluate(bench, task, position, done.length + 1);
      await checkpoint.add(`${STEP_PREFIX}${task.stage} ${task.number}`, evaluation);
      const mark = bench.trials.finished().some(({ simulated }) => simulated) ? 'SIMULATED ' : '';
      context.notifier.status(`  ${mark}${describeEvaluation(evaluation, goal.objective)}`);
    } catch (error) {
      if (!context.signal.aborted) throw error;
    }
  }
  return false;
}

async function writeWinner(
  { file, server, trials }: Bench,
  done: readonly Evaluation[],
): Promise<string[]> {
  const { folder } = trials.checkpoint;
  await rm(join(folder, 'best'), { recursive: true, force: true });
  const settings = winnerOf(done, file.goal.objective.isGain)?.settings;
  if (!settings) return [];

  const own = file.server.kind === 'triton' ? serverPart(settings) : settings;
  const files = Object.entries(await server.files(own, originalFolder(folder)));
  for (const [name, content] of files) {
    const path = join(folder, 'best', name);
    await mkdir(dirname(path), { recursive: true });
    await writeAtomically(path, content);
    if (name.endsWith('.sh')) await chmod(path, EXECUTABLE);
  }
  return files.map(([name]) => `best/${name}`);
}

/** A restore that fails is reported, and takes neither the result nor an earlier error with it. */
async function restoreFindings({ custody, trials }: Bench): Promise<Finding[]> {
  try {
    await custody?.restore(trials.checkpoint.folder);
    return [];
  } catch (error) {
    if (!(error instanceof UserError)) throw error;
    return [{ code: 'restore-failed', message: error.message }];
  }
}

async function conduct(bench: Bench): Promise<TuneResult> {
  const { file, trials, custody } = bench;
  await custody?.recover(trials.checkpoint.folder);
  const isOver = await search(bench).catch(async (error: unknown) => {
    for (const finding of await restoreFindings(bench)) trials.context.notifier.warn(finding);
    throw error;
  });
  const unrestored = await restoreFindings(bench);
  const restored = unrestored.length === 0;

  const done = trials.checkpoint.list<Evaluation>(STEP_PREFIX);
  const tuned = tunedOf(file, done, await writeWinner(bench, done));
  const outcome = {
    isComplete: isOver && restored,
    findings: [...tuneFindings(tuned, isOver), ...unrestored],
  };
  return { ...resultHead('tune', trials, file.run, outcome), ...tuned, restored };
}

/** `environment` holds the run's settings that the file may leave out. */
export async function runTuning(
  given: TuneFile,
  environment: RunOptions,
  context: StudyContext,
): Promise<FinishedStudy<TuneResult>> {
  const file = withImpliedRun(given, environment);
  await checkRuns(file);
  const server = await openServer(file);
  const sample = runOptionsFor(file, { ...SOME_PORT, ...settingAt(file.space, 0) });
  const { secrets } = readTarget(sample);
  const redact = redactor({ ...secrets, body: { ...secrets.body, ...server.secrets } });
  const custody = server.original && new ConfigBackup(server.original, context.notifier, redact);
  // First of all, so that even a study that is then refused has put the server right.
  await custody?.recover(file.run.out);

  return runStudy(
    {
      kind: 'tune',
      identity: identityOf(file, sample),
      options: file.run,
      conduct: (trials: Trials) => conduct({ file, server, custody, trials, redact }),
      page: (result) => tunePage(result, file.goal),
    },
    context,
  );
}
