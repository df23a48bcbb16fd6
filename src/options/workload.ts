/** A run's workload: the one that its flags describe, or a weighted mix. */

import { conflict, inWorkload, userError } from '../core/errors.js';
import type { DatasetSpec, WorkloadEntry, WorkloadSpec } from '../core/workload.js';
import { isEncoding } from '../io/read-file.js';
import { badValue, readPositive } from '../io/values.js';
import { sumBy } from '../results/stats/statistics.js';
import { fixed, meanOf } from '../workload/distribution.js';
import { DEFAULT_INPUT_TOKENS, DEFAULT_OUTPUT_TOKENS } from '../workload/sessions/script.js';
import { resolveTokenizer } from '../workload/tokenizer/reference.js';
import { agentOf } from './agent.js';
import { type BackendNeeds, requireColumns } from './backend-needs.js';
import { batchOf } from './batch.js';
import { logSettingsOf } from './logs.js';
import { syntheticMediaOf } from './media.js';
import { badMix, type MixEntry, mixEntries } from './mix-entries.js';
import {
  isGiven,
  type ParsedOptions,
  parseRunOptions,
  type RunOptions,
  refuseUnused,
} from './parse.js';
import { withPreset } from './presets.js';
import { historyOf, recordedSessionsOf } from './recorded-sessions.js';
import { tenantOf } from './tenants.js';

const DEFAULT_TURNS = 4;
const TRACE_KEYS = ['traceSpeed', 'traceWindow', 'traceUnit'] as const;
const DATASET_KEYS = [
  'datasetColumn',
  'datasetField',
  'datasetEncoding',
  'datasetOrder',
  'datasetFilter',
  'traceBlockTokens',
] as const;

/** Null without `--dataset`. The code that reads files is loaded only with one. */
async function datasetOf(options: ParsedOptions, needs: BackendNeeds): Promise<DatasetSpec | null> {
  const { dataset: path, datasetColumn: column, datasetOrder: order } = options;
  if (path === null) {
    refuseUnused(options, [...DATASET_KEYS, ...TRACE_KEYS], '--dataset');
    if (options.verbatim) refuseUnused(options, ['verbatim'], '--dataset');
    return null;
  }

  const encoding = options.datasetEncoding ?? undefined;
  if (encoding !== undefined && !(await isEncoding(encoding))) {
    throw badValue('--dataset-encoding', encoding, 'an encoding, such as utf-8, shift_jis or gbk');
  }

  const { sniffDataset } = await import('../workload/dataset/container.js');
  const log = logSettingsOf(options);
  const kind = await sniffDataset(path, column, encoding, { ...needs, ...log });
  const { container, hasTimes, isTrace, hasBatches } = kind;
  if (container === 'parquet') refuseUnused(options, ['datasetEncoding'], 'a text file');
  const isReplayAsked = TRACE_KEYS.some((key) => isGiven(options.given, key));
  const isTimed = options.traceTimes && (isTrace || (hasTimes && isReplayAsked));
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
    ...(encoding !== undefined && { encoding }),
    ...(!options.datasetMedia && { skipsMedia: true }),
    ...(options.allowOutsidePaths && { allowsOutsidePaths: true }),
    ...needs,
    ...log,
    ...(hasBatches && { hasBatches }),
    filters: Object.fromEntries(options.datasetFilter),
    ...recordedSessionsOf(options, kind.sessions),
    digest: null,
    taken: null,
    order: isTimed ? 'file' : order,
    replay: isTimed ? { speed: options.traceSpeed, window, unit: options.traceUnit } : null,
  };
}

function impliesTurns({ turns, sessions, sessionCount, workloads }: ParsedOptions): boolean {
  // Each entry of a mix says for itself whether it has turns.
  return turns !== null || (workloads === null && (sessions ?? sessionCount) !== null);
}

/** Fields are absent unless given, so that the identity of older plans stays the same. */
function openingOf(options: ParsedOptions): Partial<WorkloadEntry> {
  const { systemTokens, userContextTokens } = options;
  if (options.dataset !== null) {
    refuseUnused(options, ['systemTokens', 'userContextTokens'], 'synthetic prompts');
  }
  if (systemTokens !== null && options.prefixTokens) {
    throw conflict('--system-tokens and --prefix-tokens each begin a prompt.', 'Keep one of them.');
  }
  return {
    ...(systemTokens !== null && { systemTokens }),
    ...(userContextTokens !== null && { userContextTokens }),
  };
}

function prefixOf(options: ParsedOptions): WorkloadEntry['prefix'] {
  const { prefixTokens: tokens, prefixCount: count, prefixShare: share, prefixChoice } = options;
  if (tokens === null) {
    refuseUnused(options, ['prefixCount', 'prefixChoice', 'prefixShare'], '--prefix-tokens');
  }
  return tokens ? { tokens, count, share, ...(prefixChoice && { choice: prefixChoice }) } : null;
}

/** One kind of traffic: a run's only workload, or an entry of its mix. */
async function workloadEntryOf(
  typed: ParsedOptions,
  needs: BackendNeeds,
): Promise<Omit<WorkloadEntry, 'name' | 'weight'>> {
  const options = await withPreset(typed, needs);
  const agent = agentOf(options, needs, options.turns ?? fixed(DEFAULT_TURNS));
  const prefix = prefixOf(options);
  const dataset = await datasetOf(options, needs);
  const batch = batchOf(options, needs.task, dataset);
  requireColumns(needs, dataset, batch);
  const isSynthetic = dataset === null || options.inputTokens !== null;
  const isMultiTurn =
    options.multiTurn ??
    (dataset?.sessions !== undefined || agent !== undefined || impliesTurns(options));
  const defaultTurns = isSynthetic ? fixed(DEFAULT_TURNS) : null;
  const turns = isMultiTurn ? (options.turns ?? defaultTurns) : fixed(1);
  return {
    input: options.inputTokens ?? (dataset === null ? fixed(DEFAULT_INPUT_TOKENS) : null),
    output: options.outputTokens ?? (isSynthetic ? fixed(DEFAULT_OUTPUT_TOKENS) : null),
    multiTurn: agent !== undefined || turns === null || turns.kind !== 'fixed' || turns.mean > 1,
    turns,
    thinkMs: options.thinkTime,
    ...(options.maxPause !== null && { maxPauseMs: options.maxPause }),
    ...(options.sessionStart !== null && { sessionStart: options.sessionStart }),
    history: historyOf(options, dataset),
    prefix,
    ...openingOf(options),
    pool: options.promptPool,
    tooLong: options.tooLong,
    contextLimit: options.contextLimit,
    sessionHeader: options.sessionHeader,
    dataset,
    ...syntheticMediaOf(options),
    ...(batch && { batch }),
    ...(agent && { agent }),
  };
}

async function readEntry(
  entry: MixEntry,
  defaults: RunOptions,
  needs: BackendNeeds,
): Promise<WorkloadEntry> {
  const { name, weight = 1, own } = entry;
  // The run's --input-tokens and --preset are meant for its synthetic workloads, not for a dataset.
  const inherited = own.dataset
    ? { ...defaults, inputTokens: undefined, preset: undefined }
    : defaults;
  try {
    const options = parseRunOptions({ ...inherited, ...own });
    return {
      name,
      weight: readPositive('weight', weight),
      ...(await workloadEntryOf(options, needs)),
      ...tenantOf(entry, defaults),
    };
  } catch (error) {
    throw inWorkload(name, error);
  }
}

async function entriesOf(options: ParsedOptions, needs: BackendNeeds): Promise<WorkloadEntry[]> {
  if (options.workloads === null) {
    const entry = await workloadEntryOf(options, needs);
    if (options.multiTurn === null && !impliesTurns(options) && !entry.multiTurn) {
      refuseUnused(options, ['thinkTime', 'history'], '--multi-turn');
    }
    return [{ name: null, weight: 1, ...entry }];
  }
  const entries: WorkloadEntry[] = [];
  for (const entry of mixEntries(options.given)) {
    entries.push(await readEntry(entry, options.given, needs));
  }
  const timed = entries.find((entry) => entry.dataset?.replay);
  if (timed === undefined || entries.length === 1) return entries;
  throw badMix(
    `Workload "${timed.name}" is a timed trace, which cannot be mixed by weight.`,
    'Run it alone, or give it trace-times: false to use only its lengths.',
  );
}

export function meanLength(entries: readonly WorkloadEntry[], side: 'input' | 'output'): number {
  const unknown = side === 'input' ? DEFAULT_INPUT_TOKENS : DEFAULT_OUTPUT_TOKENS;
  const lengthOf = (entry: WorkloadEntry): number => meanOf(entry[side] ?? fixed(unknown));
  const tokens = sumBy(entries, (entry) => entry.weight * lengthOf(entry));
  return Math.round(tokens / sumBy(entries, (entry) => entry.weight));
}

/** Reads as much of any dataset as shows its format. */
export async function workloadOf(
  options: ParsedOptions,
  needs: BackendNeeds,
): Promise<WorkloadSpec> {
  const entries = await entriesOf(options, needs);
  return {
    tokenizer: options.tokenizer === null ? null : resolveTokenizer(options.tokenizer),
    tokenizerFile: null,
    multiTurn: entries.some((entry) => entry.multiTurn),
    timed: entries.some((entry) => entry.dataset?.replay),
    inputTokens: meanLength(entries, 'input'),
    outputTokens: meanLength(entries, 'output'),
    parts: entries,
    modelChoice: options.modelChoice,
    templateTokens: null,
    predictedCachedShare: null,
    reusedAfter: null,
  };
}
