/** Reads a tune file, and checks all of it before any server is touched. */

import { isJsonObject, type JsonObject, listOf } from '../../core/json.js';
import { readSettingsFile } from '../../io/settings-file.js';
import { closest, counted, printable } from '../../io/text.js';
import { ifGiven, readChoice, readInteger, readTimerMs } from '../../io/values.js';
import { settingsToOptions } from '../../options/config-file.js';
import type { RunOptions } from '../../options/parse.js';
import { RUN_FLAGS } from '../../options/parse.js';
import { checkFormat } from '../../results/store/json-file.js';
import { SEARCH_FLAGS } from '../capacity/settings.js';
import { badTuneFile, readFields, readMapping } from './fields.js';
import { type Goal, readGoal } from './goal.js';
import { placeholdersIn } from './placeholders.js';
import { applyingWords, readServerSection, type ServerSection } from './server-section.js';
import { readSpace, type Space, settingAt, sizeOf } from './space.js';
import { FEWEST_TRIALS, GRID_OVERHEAD, type Strategy } from './strategy.js';

const TUNE_FORMAT = 1;
const FIELDS = [
  'format',
  'server',
  'space',
  'baseline',
  'run',
  'objective',
  'constraints',
  'capacity',
  'search',
  'budget',
];
const LARGEST_GRID = 24;
const LARGEST_SPACE = 1e9;
const DEFAULT_TRIALS = { least: 16, most: 60, share: 0.2 };
const MOST_TRIALS = 300;

/** A name in the space that starts so is a flag of the run, and not a setting of the server. */
export const RUN_PREFIX = 'run.';

export interface TuneFile {
  readonly server: ServerSection;
  readonly space: Space;
  /** Null for the server as it is found. */
  readonly baseline: JsonObject | null;
  readonly run: RunOptions;
  readonly goal: Goal;
  /** The values of a capacity search's flags. */
  readonly capacity: JsonObject;
  readonly strategy: Strategy;
}

function readStrategy(fields: JsonObject, size: number): Strategy {
  if (size > LARGEST_SPACE)
    throw badTuneFile(`The space has ${counted(size, 'setting')}.`, 'Keep it under a billion.');
  const budget = readFields('budget', fields.budget ?? {}, ['trials', 'time']);
  const given = ifGiven('budget.trials', budget.trials, (name, value) =>
    readInteger(name, value, FEWEST_TRIALS),
  );
  const timeMs = ifGiven('budget.time', budget.time, readTimerMs);
  const gridTrials = size + GRID_OVERHEAD;
  const fitsGrid = given === null ? size <= LARGEST_GRID : gridTrials <= given;
  const search = readChoice('search', fields.search ?? (fitsGrid ? 'grid' : 'budgeted'), [
    'grid',
    'budgeted',
  ]);
  if (search === 'grid' && gridTrials > (given ?? gridTrials)) {
    throw badTuneFile(
      `This grid takes ${counted(gridTrials, 'trial')}, which is more than budget.trials.`,
      'Raise the budget, or set "search: budgeted".',
    );
  }

  const { least, most, share } = DEFAULT_TRIALS;
  const usual = Math.min(most, Math.max(least, Math.floor(size * share)));
  const trials =
    search === 'grid'
      ? gridTrials
      : readInteger('budget.trials', given ?? usual, FEWEST_TRIALS, MOST_TRIALS);
  return { search, trials, timeS: timeMs && timeMs / 1000 };
}

function readBaseline(given: unknown, server: ServerSection, space: Space): JsonObject | null {
  if (given === undefined && server.kind !== 'start') return null;
  const baseline = readMapping('baseline', given ?? {});
  const names = space.map(({ name }) => name);
  const stray = Object.keys(baseline).find((name) => !names.includes(name));
  if (stray === undefined) return { ...settingAt(space, 0), ...baseline };
  throw badTuneFile(
    `baseline sets "${printable(stray, 60)}", which is not in the space.`,
    `The space has ${names.join(', ')}.`,
  );
}

function checkPlaceholders({ server, space, run, baseline }: TuneFile): void {
  const names = space.map(({ name }) => name);
  const inRun = Object.values(run).flatMap(placeholdersIn);
  const used = [...placeholdersIn(applyingWords(server)), ...inRun];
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
  const restoring =
    server.kind === 'commands'
      ? placeholdersIn([...server.restore.flat(), ...(server.save ?? [])])
      : [];
  if (restoring.some((name) => names.includes(name))) {
    throw badTuneFile(
      'server.save and server.restore get no setting.',
      'Write the first values themselves there, or use {original}.',
    );
  }
  if (
    baseline === null &&
    (inRun.length > 0 || names.some((name) => name.startsWith(RUN_PREFIX)))
  ) {
    throw badTuneFile(
      'The run depends on the setting, so the starting one must be known.',
      'Give its values under baseline.',
    );
  }
}

export async function readTuneFile(path: string): Promise<TuneFile> {
  const content = await readSettingsFile(path, 'tune file');
  const format = isJsonObject(content) ? (content.format ?? TUNE_FORMAT) : TUNE_FORMAT;
  checkFormat(path, { format: Number(format) || format }, TUNE_FORMAT);
  const fields = readFields(`The tune file ${printable(path)}`, content, FIELDS);
  const missing = ['server', 'space', 'objective'].find((name) => fields[name] === undefined);
  if (missing !== undefined) {
    throw badTuneFile(
      `The tune file has no ${missing}.`,
      'examples/tune-vllm.yaml shows a whole file.',
    );
  }

  const server = readServerSection(fields.server, path);
  const space = readSpace(readMapping('space', fields.space));
  if (space.length === 0)
    throw badTuneFile('The space is empty.', 'List the values to try, such as "batch: [8, 16]".');
  const { slo, ...run }: RunOptions = settingsToOptions(
    readMapping('run', fields.run ?? {}),
    RUN_FLAGS,
    path,
  );
  const file: TuneFile = {
    server,
    space,
    baseline: readBaseline(fields.baseline, server, space),
    run,
    goal: readGoal(fields.objective, [...listOf(fields.constraints), ...listOf(slo)]),
    capacity: settingsToOptions(readMapping('capacity', fields.capacity ?? {}), SEARCH_FLAGS, path),
    strategy: readStrategy(fields, sizeOf(space)),
  };
  checkPlaceholders(file);
  return file;
}
