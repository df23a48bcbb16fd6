import { resolve } from 'node:path';
import { userError } from '../core/errors.js';
import { listOf } from '../core/json.js';
import type { Bounds, DatasetSpec, Replay } from '../core/workload.js';
import {
  badValue,
  ifGiven,
  readChoice,
  readDurationMs,
  readInteger,
  readPositive,
  readSwitch,
  readText,
} from '../io/values.js';
import { MAX_TOKENS } from '../workload/sessions/script.js';
import { refuseIdle } from './workload-entry.js';
import type { PartOptions } from './workload-flags.js';

const MOONCAKE_BLOCK_TOKENS = 512;

/** Reads `4..1024`, `4..` or `..1024`. */
function readBounds(
  flag: string,
  range: string,
  example: string,
  read: (text: string) => number,
): Bounds {
  const ends = range.split('..').map((end) => end.trim());
  const [from = '', to = ''] = ends;
  if (ends.length !== 2 || from + to === '') throw badValue(flag, range, `a range like ${example}`);
  const bounds = { least: from === '' ? 0 : read(from), most: to === '' ? null : read(to) };
  if (bounds.most === null || bounds.most >= bounds.least) return bounds;
  throw badValue(flag, range, 'a range with its lower end first');
}

function readFilters(given: PartOptions['datasetFilter']): DatasetSpec['filters'] {
  const flag = '--dataset-filter';
  const filters: Record<string, Bounds> = {};
  for (const filter of listOf(given ?? undefined)) {
    const [, name, range] = /^([^=]+)=(.*)$/.exec(readText(flag, filter)) ?? [];
    if (range === undefined) throw badValue(flag, filter, 'a name and a range like input=4..1024');
    const size = readChoice(flag, name, ['input', 'output', 'total', 'turns']);
    filters[size] = readBounds(flag, range, '4..1024', (text) => readInteger(flag, text, 0));
  }
  return filters;
}

function readReplay(options: PartOptions): Replay {
  const readWindow = (flag: string, value: unknown): Bounds =>
    readBounds(flag, String(value), '10m..25m', (text) => readDurationMs(flag, text, true));
  return {
    speed: ifGiven('--trace-speed', options.traceSpeed, readPositive) ?? 1,
    window: ifGiven('--trace-window', options.traceWindow, readWindow) ?? { least: 0, most: null },
    unit: ifGiven('--trace-unit', options.traceUnit, (flag, value) =>
      readChoice(flag, value, ['s', 'ms', 'us', 'ns'] as const),
    ),
  };
}

function traceFlags(options: PartOptions): Record<string, unknown> {
  const { traceSpeed, traceWindow, traceUnit } = options;
  return { '--trace-speed': traceSpeed, '--trace-window': traceWindow, '--trace-unit': traceUnit };
}

function datasetFlags(options: PartOptions): Record<string, unknown> {
  return {
    '--dataset-column': options.datasetColumn,
    '--dataset-order': options.datasetOrder,
    '--dataset-filter': listOf(options.datasetFilter)[0],
    '--trace-block-tokens': options.traceBlockTokens,
    ...traceFlags(options),
  };
}

function refuseInputLength(): never {
  throw userError('idle-flag', {
    problem: '--input-tokens cannot change the prompts of this dataset.',
    fix: 'Leave it out, or choose rows by length with --dataset-filter input=LEAST..MOST.',
  });
}

/** Null without `--dataset`. The code that reads files is loaded only with one. */
export async function readDataset(options: PartOptions): Promise<DatasetSpec | null> {
  const given = ifGiven('--dataset', options.dataset, readText);
  if (given === null) {
    refuseIdle(datasetFlags(options), '--dataset');
    return null;
  }
  if (/^\w+:\/\//.test(given))
    throw badValue('--dataset', given.split('://')[0], 'a file', 'Download it first.');

  const path = resolve(given);
  const column = ifGiven('--dataset-column', options.datasetColumn, readText);
  const order = readChoice('--dataset-order', options.datasetOrder ?? 'shuffled', [
    'shuffled',
    'file',
  ]);
  const filters = readFilters(options.datasetFilter);
  const replay = readReplay(options);
  const block = options.traceBlockTokens ?? MOONCAKE_BLOCK_TOKENS;
  const blockTokens = readInteger('--trace-block-tokens', block, 1, MAX_TOKENS);
  const usesTimes = ifGiven('--no-trace-times', options.traceTimes, readSwitch) ?? true;

  const { sniffDataset } = await import('../workload/dataset/sniff.js');
  const { container, hasTimes } = await sniffDataset(path, column);
  const isTimed = hasTimes && usesTimes;
  if (!isTimed) refuseIdle(traceFlags(options), "a trace's times");
  if (isTimed && options.datasetOrder && order === 'shuffled') {
    refuseIdle({ '--dataset-order': order }, '--no-trace-times');
  }
  if (container !== 'text' && (options.inputTokens ?? null) !== null) refuseInputLength();

  return {
    ...{ path, container, column, filters, blockTokens, digest: null, taken: null },
    order: isTimed ? 'file' : order,
    replay: isTimed ? replay : null,
  };
}
