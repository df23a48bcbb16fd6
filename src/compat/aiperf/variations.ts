/** A list such as `--concurrency 1,8,64` makes a sweep, with one run for each variation. */

import { conflict } from '../../core/errors.js';
import type { CommandLine } from '../command-line.js';
import { readName } from './args.js';

const MAX_VARIATIONS = 1000;

/** The flags that take a list, and AIPerf's name for each in a variation's folder. */
const LIST_FLAGS: Readonly<Record<string, string>> = {
  '--concurrency': 'concurrency',
  '--request-rate': 'rate',
  '--request-count': 'requests',
  '--benchmark-duration': 'duration',
  '--conversation-num': 'sessions',
  '--num-users': 'users',
  '--isl': 'mean',
  '--isl-stddev': 'stddev',
  '--osl': 'mean',
  '--osl-stddev': 'stddev',
  '--session-turns-mean': 'mean',
};

export interface Variation {
  readonly line: CommandLine;
  /** Its folder, such as `concurrency_8`. Empty without a sweep. */
  readonly name: string;
}

type Setting = readonly [flag: string, value: string];

function grid(lists: readonly Setting[][]): Setting[][] {
  const count = lists.reduce((product, list) => product * list.length, 1);
  if (count > MAX_VARIATIONS) {
    throw conflict(`The lists make more than ${MAX_VARIATIONS} runs.`, 'Shorten them.');
  }
  return lists.reduce<Setting[][]>(
    (points, list) => points.flatMap((point) => list.map((setting) => [...point, setting])),
    [[]],
  );
}

function zip(lists: readonly Setting[][]): Setting[][] {
  const [first = []] = lists;
  if (lists.some((list) => list.length !== first.length)) {
    throw conflict('--sweep-type zip needs lists of one length.', 'Make them equally long.');
  }
  return first.map((_, index) => lists.flatMap((list) => list.slice(index, index + 1)));
}

export function variationsOf(line: CommandLine): Variation[] {
  const lists = Object.keys(LIST_FLAGS)
    .map((flag) =>
      (line.peek(flag)?.split(',') ?? []).map((value): Setting => [flag, value.trim()]),
    )
    .filter((list) => list.length > 1);
  if (lists.length === 0) return [{ line, name: '' }];

  const combine = readName(line, '--sweep-type', ['grid', 'zip']) === 'zip' ? zip : grid;
  const variations = combine(lists).map((settings) => ({
    line: line.withValues(new Map(settings)),
    name: settings.map(([flag, value]) => `${LIST_FLAGS[flag]}_${value}`).join('__'),
  }));
  if (new Set(variations.map(({ name }) => name)).size === variations.length) return variations;
  throw conflict('A list repeats a value, so two runs would share a folder.', 'Give each once.');
}
