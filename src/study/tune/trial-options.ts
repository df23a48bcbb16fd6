/** Builds and validates the options of the run that measures a setting. */

import { generatesText, taskOf } from '../../core/batch.js';
import { type JsonObject, listOf } from '../../core/json.js';
import type { Plan } from '../../core/plan.js';
import { secretsInText } from '../../core/secret-names.js';
import type { DatasetReading } from '../../core/workload.js';
import { printable } from '../../io/text.js';
import { readDurationMs, readInteger } from '../../io/values.js';
import { makePlan } from '../../options/make-plan.js';
import { mixEntries } from '../../options/mix-entries.js';
import { isPaced } from '../../options/paces.js';
import type { RunOptions } from '../../options/parse.js';
import { readCapacitySettings } from '../capacity/settings.js';
import { hourlyPrice } from '../figures.js';
import { variableKey } from '../sweep/axes.js';
import { type Goal, inItems } from './goal.js';
import { asArgument, fillValues } from './placeholders.js';
import { settingAt } from './space.js';
import { badTuneFile, RUN_PREFIX, type TuneFile } from './tune-file.js';

/** Far below a plain run's timeout, so that a setting that hangs wastes little time. */
const DEFAULT_TIMEOUT = '2m';
const DEFAULT_DURATION = '30s';
const SCREEN_SHARE = 1 / 3;
/** Stands in for `{port}` where no server has been started. */
export const SAMPLE_PORT = { port: 8000 };

const LOAD_KEYS = ['rate', 'conversationRate', 'maxConcurrency', 'sessions', 'stage'] as const;

/** Triton would take a `run.` dimension for a config field. Commands may use it as a placeholder. */
export function serverPart({ server }: TuneFile, setting: JsonObject): JsonObject {
  if (server.kind !== 'triton') return setting;
  const entries = Object.entries(setting).filter(([name]) => !name.startsWith(RUN_PREFIX));
  return Object.fromEntries(entries);
}

function hasLoad(options: RunOptions): boolean {
  const hasOwnLoad = mixEntries(options).some(({ own }) => isPaced(own));
  return hasOwnLoad || LOAD_KEYS.some((key) => options[key] !== undefined);
}

export function runOptionsFor({ run, goal }: TuneFile, values: JsonObject): RunOptions {
  const varied = Object.entries(values)
    .filter(([name]) => name.startsWith(RUN_PREFIX))
    .map(([name, value]) => [variableKey(name.slice(RUN_PREFIX.length), 'the space'), value]);
  return {
    timeout: DEFAULT_TIMEOUT,
    ...fillValues(run, values),
    ...Object.fromEntries(varied),
    slo: goal.slos,
  };
}

/** Whether a trial is a capacity search, and not one run at a given load. */
export function seeksCapacity({ goal }: TuneFile, options: RunOptions): boolean {
  const { name } = goal.objective;
  return name === 'capacity' || (name === 'cost' && !hasLoad(options));
}

/** Shortens a run for screening. Stages and traces vary over time, so they are left whole. */
export async function screeningOptions(
  options: RunOptions,
  reading: DatasetReading,
): Promise<RunOptions> {
  const { load } = (await makePlan(options, reading)).plan;
  if (load.kind === 'trace' || load.stages.length > 0) return options;
  const hasDuration = options.duration !== undefined || load.requests === null;
  const durationS = readDurationMs('duration', options.duration ?? DEFAULT_DURATION) / 1000;
  const duration = hasDuration ? durationS * SCREEN_SHARE : undefined;
  if (load.requests === null) return { ...options, duration, requests: undefined };

  const twoRounds = 2 * readInteger('max-concurrency', load.maxConcurrency ?? load.sessions ?? 1);
  const requests = Math.max(twoRounds, Math.ceil(load.requests * SCREEN_SHARE));
  return { ...options, duration, requests: Math.min(requests, load.requests) };
}

async function checkRun(
  file: TuneFile,
  options: RunOptions,
  reading: DatasetReading,
): Promise<Plan> {
  const { objective, bounds, slos } = file.goal;
  const names = [objective.name, ...bounds.map(({ quantity }) => quantity.name)];
  if (listOf(options.url).length === 0) {
    throw badTuneFile(
      'The tune file does not say where the server listens.',
      'Give run.url, or pass "{port}" to a server that is started.',
    );
  }
  const isSearch = seeksCapacity(file, options);
  if (isSearch && slos.every((slo) => slo.startsWith('errors'))) {
    throw badTuneFile(
      `The objective ${objective.name} needs a latency limit.`,
      'Add one under constraints, such as ttft.p99=500ms.',
    );
  }
  if (!isSearch && (names.includes('capacity') || Object.keys(file.capacity).length > 0)) {
    throw badTuneFile(
      'The tune file mentions capacity, but its objective runs no capacity search.',
      'Set "objective: capacity", or leave it out of the file.',
    );
  }
  const { plan } = await (isSearch
    ? readCapacitySettings(options, file.capacity, reading)
    : makePlan(options, reading));
  if (!isSearch && plan.load.kind !== 'trace' && !hasLoad(options)) {
    throw badTuneFile(
      `The objective ${objective.name} is measured under a load, and none is given.`,
      'Give run.max-concurrency or run.rate.',
    );
  }
  if (names.includes('cost') && !generatesText(plan.target)) {
    throw badTuneFile(
      'Cost is per million output tokens, and this back end has none.',
      'Use throughput, requests or capacity instead.',
    );
  }
  if (names.includes('cost') && hourlyPrice(plan) === null) {
    throw badTuneFile('Cost needs a price.', 'Give run.gpus and run.gpu-price.');
  }
  return plan;
}

/** A dimension's values name the trials, their folders and the winner, so they cannot be hidden. */
function refuseSecretsInSpace({ space }: TuneFile): void {
  const hasTenantSecrets = (name: string, workloads: unknown): boolean =>
    name === `${RUN_PREFIX}workloads` &&
    mixEntries({ workloads } as RunOptions).some(({ own }) => own.header ?? own.apiKey);
  const dimension = space.find(({ name, values }) =>
    values.some(
      (value) => secretsInText(asArgument(value)).length > 0 || hasTenantSecrets(name, value),
    ),
  );
  if (dimension === undefined) return;
  throw badTuneFile(
    `A value of ${printable(dimension.name)} in the space holds a key or a password, which would be saved.`,
    'Put the secret under run or server.env, and vary only the rest, with a "{name}" placeholder.',
  );
}

/**
 * Checks the run with every value of every dimension, so that no mistake surfaces hours later.
 * Returns the goal in the units that those runs measure.
 */
export async function checkRuns(file: TuneFile, reading: DatasetReading): Promise<Goal> {
  refuseSecretsInSpace(file);
  const first = settingAt(file.space, 0);
  const settings = file.space.flatMap(({ name, values }) =>
    values.map((value) => ({ ...first, [name]: value })),
  );
  const runs = [...settings, file.baseline ?? first].map((setting) =>
    runOptionsFor(file, { ...SAMPLE_PORT, ...setting }),
  );
  const distinct = new Map(runs.map((run) => [JSON.stringify(run), run]));
  const plans: Plan[] = [];
  for (const options of distinct.values()) plans.push(await checkRun(file, options, reading));
  return plans.every(({ target }) => taskOf(target)) ? inItems(file.goal) : file.goal;
}
