/** The run that measures a setting. */

import type { JsonObject } from '../../core/json.js';
import { listOf } from '../../core/json.js';
import { readDurationMs, readInteger } from '../../io/values.js';
import { makePlan } from '../../options/make-plan.js';
import type { RunOptions } from '../../options/parse.js';
import { readCapacitySettings } from '../capacity/settings.js';
import { hourlyPrice } from '../price.js';
import { variableKey } from '../sweep/axes.js';
import { badTuneFile } from './fields.js';
import { fillValues } from './placeholders.js';
import { settingAt } from './space.js';
import { RUN_PREFIX, type TuneFile } from './tune-file.js';

/** Far below a run's, so that a setting that hangs costs little. */
const DEFAULT_TIMEOUT = '2m';
const DEFAULT_DURATION = '30s';
export const SCREEN_SHARE = 1 / 3;
export const SOME_PORT = { port: 8000 };

const LOAD_KEYS = ['rate', 'conversationRate', 'maxConcurrency', 'stage'] as const;

/** The part of a setting that is the server's. */
export function serverPart(setting: JsonObject): JsonObject {
  return Object.fromEntries(
    Object.entries(setting).filter(([name]) => !name.startsWith(RUN_PREFIX)),
  );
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
  return (
    name === 'capacity' || (name === 'cost' && LOAD_KEYS.every((key) => options[key] === undefined))
  );
}

/** A third as long. Stages and traces have a shape, and are left whole. */
export async function shortened(options: RunOptions): Promise<RunOptions> {
  const { load } = (await makePlan(options)).plan;
  if (load.kind === 'trace' || load.stages.length > 0) return options;
  const hasDuration = options.duration !== undefined || load.requests === null;
  const durationS = readDurationMs('duration', options.duration ?? DEFAULT_DURATION) / 1000;
  const all = load.requests ?? 0;
  const fewest = Math.min(all, 2 * readInteger('max-concurrency', load.maxConcurrency ?? 1));
  return {
    ...options,
    duration: hasDuration ? durationS * SCREEN_SHARE : undefined,
    requests: load.requests === null ? undefined : Math.max(fewest, Math.ceil(all * SCREEN_SHARE)),
  };
}

async function checkRun(file: TuneFile, options: RunOptions): Promise<void> {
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
      `The objective ${objective.name} needs a latency to keep to.`,
      'Add one under constraints, such as ttft.p99=500ms.',
    );
  }
  if (!isSearch && (names.includes('capacity') || Object.keys(file.capacity).length > 0)) {
    throw badTuneFile(
      'Capacity is not searched for under this objective.',
      'Set "objective: capacity", or leave it out of the file.',
    );
  }
  const isRate = isSearch && (await readCapacitySettings(options, file.capacity)).search === 'rate';
  const { plan } = await makePlan(isRate ? { ...options, rate: 1 } : options);
  if (
    !isSearch &&
    plan.load.kind !== 'trace' &&
    LOAD_KEYS.every((key) => options[key] === undefined)
  ) {
    throw badTuneFile(
      `The objective ${objective.name} is measured under a load, and none is given.`,
      'Give run.max-concurrency or run.rate.',
    );
  }
  if (names.includes('cost') && hourlyPrice(plan) === null) {
    throw badTuneFile('Cost needs a price.', 'Give run.gpus and run.gpu-price.');
  }
}

/** Checks the run with every value that can reach it, so that no mistake shows only hours in. */
export async function checkRuns(file: TuneFile): Promise<void> {
  const first = settingAt(file.space, 0);
  const settings = file.space.flatMap(({ name, values }) =>
    values.map((value) => ({ ...first, [name]: value })),
  );
  const runs = [...settings, file.baseline ?? first].map((setting) =>
    runOptionsFor(file, { ...SOME_PORT, ...setting }),
  );
  for (const options of new Map(runs.map((run) => [JSON.stringify(run), run])).values())
    await checkRun(file, options);
}
