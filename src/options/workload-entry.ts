/** One kind of traffic: a run's only workload, or an entry of its mix. */
import { userError } from '../core/errors.js';
import type { DatasetSpec, WorkloadEntry } from '../core/workload.js';
import { fixed } from '../workload/distribution.js';
import { DEFAULT_INPUT_TOKENS, DEFAULT_OUTPUT_TOKENS } from '../workload/sessions/script.js';
import { type ParsedOptions, refuseUnused } from './parse.js';

const DEFAULT_TURNS = 4;
const TRACE_KEYS = ['traceSpeed', 'traceWindow', 'traceUnit'] as const;
const DATASET_KEYS = [
  'datasetColumn',
  'datasetOrder',
  'datasetFilter',
  'traceBlockTokens',
] as const;

/** Null without `--dataset`. The code that reads files is loaded only with one. */
async function datasetOf(options: ParsedOptions): Promise<DatasetSpec | null> {
  const { dataset: path, datasetColumn: column, datasetOrder: order } = options;
  if (path === null) {
    refuseUnused(options, [...DATASET_KEYS, ...TRACE_KEYS], '--dataset');
    return null;
  }

  const { sniffDataset } = await import('../workload/dataset/sniff.js');
  const { container, hasTimes } = await sniffDataset(path, column);
  const isTimed = hasTimes && options.traceTimes;
  if (!isTimed) refuseUnused(options, TRACE_KEYS, "a trace's times");
  if (isTimed && order === 'shuffled') refuseUnused(options, ['datasetOrder'], '--no-trace-times');
  if (container !== 'text' && options.inputTokens !== null) {
    throw userError('idle-flag', {
      problem: '--input-tokens cannot change the prompts of this dataset.',
      fix: 'Leave it out, or choose rows by length with --dataset-filter input=LEAST..MOST.',
    });
  }

  const window = options.traceWindow ?? { least: 0, most: null };
  return {
    path,
    container,
    column,
    filters: Object.fromEntries(options.datasetFilter),
    blockTokens: options.traceBlockTokens,
    digest: null,
    taken: null,
    order: isTimed ? 'file' : order,
    replay: isTimed ? { speed: options.traceSpeed, window, unit: options.traceUnit } : null,
  };
}

export async function workloadEntryOf(
  options: ParsedOptions,
): Promise<Omit<WorkloadEntry, 'name' | 'weight'>> {
  const { prefixTokens: tokens, prefixCount: count, prefixShare: share } = options;
  if (tokens === null) refuseUnused(options, ['prefixCount', 'prefixShare'], '--prefix-tokens');
  const dataset = await datasetOf(options);
  const isSynthetic = dataset === null || options.inputTokens !== null;
  const isMultiTurn = options.multiTurn ?? options.turns !== null;
  const defaultTurns = isSynthetic ? fixed(DEFAULT_TURNS) : null;
  const turns = isMultiTurn ? (options.turns ?? defaultTurns) : fixed(1);
  return {
    input: options.inputTokens ?? (dataset === null ? fixed(DEFAULT_INPUT_TOKENS) : null),
    output: options.outputTokens ?? (isSynthetic ? fixed(DEFAULT_OUTPUT_TOKENS) : null),
    multiTurn: turns === null || turns.kind !== 'fixed' || turns.mean > 1,
    turns,
    thinkMs: options.thinkTime,
    history: options.history,
    prefix: tokens ? { tokens, count, share } : null,
    pool: options.promptPool,
    tooLong: options.tooLong,
    contextLimit: options.contextLimit,
    sessionHeader: options.sessionHeader,
    dataset,
  };
}
