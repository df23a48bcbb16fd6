/** Reads a tune file, and checks all of it before any server is touched. */
import * as v from 'valibot';
import { type UserError, userError } from '../../core/errors.js';
import { isJsonObject, type JsonObject, listOf } from '../../core/json.js';
import { foldKey } from '../../io/flags.js';
import { readSettings } from '../../io/settings-file.js';
import { closest, counted, printable } from '../../io/text.js';
import { fields, MAPPING, settingsError, validate } from '../../io/validate.js';
import { ifGiven, integerIn, readChoice, readInteger, readTimerMs } from '../../io/values.js';
import { isTextSetting, settingsToOptions } from '../../options/config-file.js';
import { RUN_FLAGS, type RunOptions } from '../../options/parse.js';
import { checkFormat } from '../../results/store/json-file.js';
import { SEARCH_FLAGS } from '../capacity/settings.js';
import { type Goal, readGoal } from './goal.js';
import { placeholdersIn } from './placeholders.js';
import {
  appliedPlaceholders,
  SERVER,
  type ServerSection,
  serverSection,
  UNPARSED,
} from './server-section.js';
import { readSpace, type Space, settingAt, sizeOf } from './space.js';
import { GRID_OVERHEAD, MIN_TRIALS, type Strategy } from './strategy.js';

const TUNE_FORMAT = 1;
/** Without a trial budget, a space up to this size is searched as a grid. */
const MAX_DEFAULT_GRID = 24;
const MAX_SPACE_SIZE = 1e9;
const DEFAULT_TRIALS = { min: 16, max: 60, share: 0.2 };
const MAX_TRIALS = 300;
const SEARCHES = ['grid', 'budgeted'] as const;
const EXAMPLE = 'examples/tune-vllm.yaml shows a whole file.';
const EMPTY_SPACE = 'is empty\nList the values to try, such as "batch: [8, 16]".';

/** Marks a dimension that sets a flag of the run instead of a server setting. */
export const RUN_PREFIX = 'run.';

const TUNE_FILE = fields(
  {
    format: UNPARSED,
    server: SERVER,
    space: v.pipe(MAPPING, v.minEntries(1, EMPTY_SPACE)),
    baseline: v.optional(MAPPING),
    run: v.optional(MAPPING, {}),
    objective: v.unknown(),
    constraints: UNPARSED,
    capacity: v.optional(MAPPING, {}),
    search: UNPARSED,
    budget: v.optional(fields({ trials: UNPARSED, time: UNPARSED }, foldKey), {}),
  },
  foldKey,
);

export interface TuneFile {
  readonly server: ServerSection;
  readonly space: Space;
  /** Null when the baseline is the server's original config. */
  readonly baseline: JsonObject | null;
  readonly run: RunOptions;
  readonly goal: Goal;
  /** The values of a capacity search's flags. */
  readonly capacity: JsonObject;
  readonly strategy: Strategy;
  /** With numbers as YAML reads them, so that a stored study is found by `0.9` and by `0.90`. */
  readonly identity: Pick<TuneFile, 'server' | 'space' | 'baseline'>;
}

export function badTuneFile(problem: string, fix: string): UserError {
  return userError('bad-tune-file', { problem, fix });
}

function readStrategy({ budget, search }: v.InferOutput<typeof TUNE_FILE>, size: number): Strategy {
  if (size > MAX_SPACE_SIZE) {
    throw badTuneFile(`The space has ${counted(size, 'setting')}.`, 'Keep it under a billion.');
  }
  const given = ifGiven('budget.trials', budget.trials, integerIn(MIN_TRIALS));
  const timeMs = ifGiven('budget.time', budget.time, readTimerMs);
  const timeS = timeMs && timeMs / 1000;
  const gridTrials = size + GRID_OVERHEAD;
  const fitsGrid = given === null ? size <= MAX_DEFAULT_GRID : gridTrials <= given;

  if (readChoice('search', search ?? (fitsGrid ? 'grid' : 'budgeted'), SEARCHES) === 'budgeted') {
    const { min, max, share } = DEFAULT_TRIALS;
    const wanted = given ?? Math.min(max, Math.max(min, Math.floor(size * share)));
    const trials = readInteger('budget.trials', wanted, MIN_TRIALS, MAX_TRIALS);
    return { search: 'budgeted', trials, timeS };
  }
  if (given === null || fitsGrid) return { search: 'grid', trials: gridTrials, timeS };
  throw badTuneFile(
    `This grid takes ${counted(gridTrials, 'trial')}, which is more than budget.trials.`,
    'Raise the budget, or set "search: budgeted".',
  );
}

function readBaseline(given: JsonObject, space: Space): JsonObject {
  const names = space.map(({ name }) => name);
  const unknown = Object.keys(given).find((name) => !names.includes(name));
  if (unknown === undefined) return { ...settingAt(space, 0), ...given };
  throw badTuneFile(
    `baseline sets "${printable(unknown, 60)}", which is not in the space.`,
    `The space has ${names.join(', ')}.`,
  );
}

function checkPlaceholders({ server, space, run, baseline }: TuneFile): void {
  const names = space.map(({ name }) => name);
  const inRun = Object.values(run).flatMap(placeholdersIn);
  const used = [...appliedPlaceholders(server), ...inRun];
  const known = [...names, ...{ start: ['port'], commands: ['original'], triton: [] }[server.kind]];
  const unknown = used.find((name) => !known.includes(name));
  if (unknown !== undefined) {
    const guess = closest(unknown, known);
    throw badTuneFile(
      `{${unknown}} is not in the space.`,
      guess ? `Try {${guess}}` : 'Add it there.',
    );
  }
  const unused = names.find((name) => !name.startsWith(RUN_PREFIX) && !used.includes(name));
  if (unused !== undefined && server.kind !== 'triton') {
    throw badTuneFile(
      `Nothing passes ${unused} to the server.`,
      `Put "{${unused}}" in the command, or under server.env.`,
    );
  }
  const restoreArgs = server.kind === 'commands' ? [...server.restore, server.save ?? []] : [];
  if (placeholdersIn(restoreArgs.flat()).some((name) => names.includes(name))) {
    throw badTuneFile(
      'server.save and server.restore cannot use placeholders of the space.',
      'Write the original values there, or use {original}.',
    );
  }
  const runVaries = inRun.length > 0 || names.some((name) => name.startsWith(RUN_PREFIX));
  if (runVaries && baseline === null) {
    throw badTuneFile(
      'The run depends on the setting, so the baseline setting must be known.',
      'Give its values under baseline.',
    );
  }
}

/** Commands and their variables take text. Triton's config, but for its parameters, takes JSON. */
function isText([section = '', ...keys]: readonly string[], isTriton: boolean): boolean {
  const [name = '', ...below] = keys;
  switch (foldKey(section)) {
    case 'server':
      return below.length > 0;
    case 'run':
      return isTextSetting(keys, RUN_FLAGS);
    case 'space':
    case 'baseline':
      if (name.startsWith(RUN_PREFIX))
        return isTextSetting([name.slice(RUN_PREFIX.length)], RUN_FLAGS);
      return (
        (!isTriton || name.startsWith('parameters.')) && below.every((key) => /^\d+$/.test(key))
      );
    default:
      return false;
  }
}

function readTuned(given: v.InferOutput<typeof TUNE_FILE>, path: string): TuneFile['identity'] {
  const server = serverSection(given.server, path);
  const space = readSpace(given.space);
  const hasBaseline = given.baseline !== undefined || server.kind === 'start';
  return {
    server,
    space,
    baseline: hasBaseline ? readBaseline(given.baseline ?? {}, space) : null,
  };
}

export async function readTuneFile(path: string): Promise<TuneFile> {
  const { plain: content, asTyped } = await readSettings(path, 'tune file');
  if (content === null) throw badTuneFile(`The tune file ${printable(path)} is empty.`, EXAMPLE);
  const format = isJsonObject(content) ? (content.format ?? TUNE_FORMAT) : TUNE_FORMAT;
  checkFormat(path, { format: Number(format) || format }, TUNE_FORMAT);
  const toError = settingsError('bad-tune-file', `tune file ${printable(path)}`, EXAMPLE);
  const identity = readTuned(validate(TUNE_FILE, content, toError), path);
  const typed = asTyped((keys) => isText(keys, identity.server.kind === 'triton'));
  const given = validate(TUNE_FILE, typed, toError);

  const tuned = readTuned(given, path);
  const { slo, ...run }: RunOptions = settingsToOptions(given.run, RUN_FLAGS, path);
  const file: TuneFile = {
    ...tuned,
    identity,
    run,
    goal: readGoal(given.objective, [...listOf(given.constraints), ...listOf(slo)]),
    capacity: settingsToOptions(given.capacity, SEARCH_FLAGS, path),
    strategy: readStrategy(given, sizeOf(tuned.space)),
  };
  checkPlaceholders(file);
  return file;
}
