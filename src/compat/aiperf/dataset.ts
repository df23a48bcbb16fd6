/** Translates the flags of datasets and traces. A file's format is told from its content. */

import { conflict } from '../../core/errors.js';
import { printable } from '../../io/text.js';
import { readChoice, readNonNegative, readPositive, readShare } from '../../io/values.js';
import { makePlan } from '../../options/make-plan.js';
import type { RunOptions } from '../../options/parse.js';
import { terminalNotifier } from '../../terminal/print.js';
import type { DatasetKind } from '../../workload/dataset/container.js';
import type { CommandLine } from '../command-line.js';
import { unsupportedFlag } from '../flag-table.js';
import { type AiperfArgs, readName, readSeconds } from './args.js';
import { choiceName } from './endpoint-types.js';
import { hasEnd } from './load.js';
import { readOutputLength, readPrefixes } from './prompts.js';

interface DatasetType {
  /** Whether its rows give their own output lengths, which --osl does not replace. */
  readonly isTrace?: boolean;
  readonly hasSessions?: boolean;
  readonly isShuffled?: boolean;
  /** The unit of its times. */
  readonly unit?: string;
}

const WEKA: DatasetType = { isTrace: true, hasSessions: true };
const TYPES: Readonly<Record<string, DatasetType>> = {
  single_turn: { unit: 'ms' },
  multi_turn: { hasSessions: true, unit: 'ms' },
  random_pool: { isShuffled: true },
  mooncake_trace: { isTrace: true, unit: 'ms' },
  bailian_trace: { isTrace: true, unit: 's' },
  burst_gpt_trace: { isTrace: true, unit: 's' },
  weka_trace: WEKA,
  dag_jsonl: { hasSessions: true },
};
const NOT_READ =
  /^(baseten_trace|raw_payload|inputs_json|sagemaker_data_capture|tracelab|speed_bench_.*)$/;

const SHAREGPT =
  'anon8231489123/ShareGPT_Vicuna_unfiltered/ShareGPT_V3_unfiltered_cleaned_split.json';
/** The WEKA corpora whose names do not spell out their repositories. */
const WEKA_ALIASES: Readonly<Record<string, string>> = {
  '': '_no_subagents_051826',
  _no_subagents: '_no_subagents_051826',
  _with_subagents: '_062126',
  _with_subagents_256k: '_062126_256k',
};

interface Source {
  readonly path: string;
  readonly type: DatasetType | undefined;
  readonly options?: RunOptions;
}

function readType(flag: string, value: unknown): DatasetType | undefined {
  const name = choiceName(value);
  if (!NOT_READ.test(name)) return TYPES[readChoice(flag, name, Object.keys(TYPES))];
  const fix = 'Give the file as --dataset, with --dry-run, to see whether loadgen reads its rows.';
  throw unsupportedFlag(
    `${flag} ${printable(name, 60)}`,
    'loadgen has no reader of that name',
    fix,
  );
}

function readPublicSource(line: CommandLine): Source | undefined {
  const name = line.read('--public-dataset', (_, value) => choiceName(value));
  const repository = line.text('--hf-weka-dataset');
  if (repository !== undefined) return { path: `hf://${repository}`, type: WEKA };
  if (name === undefined) return undefined;
  if (name === 'sharegpt') {
    const datasetFilter = ['input=4..1024', 'output=4..', 'total=..2048'];
    return { path: `hf://${SHAREGPT}`, type: {}, options: { datasetFilter } };
  }

  const [, release] = /^semianalysis_cc_traces_weka(\w*)$/.exec(name) ?? [];
  if (release !== undefined) {
    const ending = (WEKA_ALIASES[release] ?? release).replaceAll('_', '-');
    return { path: `hf://semianalysisai/cc-traces-weka${ending}`, type: WEKA };
  }
  throw unsupportedFlag(
    `--public-dataset ${printable(name, 60)}`,
    'only sharegpt and the WEKA corpora are known by name',
    'Give --input-file hf://OWNER/NAME, or a file.',
  );
}

function readSource({ line, native }: AiperfArgs): Source | undefined {
  const named = readPublicSource(line);
  const file = line.text('--input-file');
  if (named !== undefined && file !== undefined) {
    throw conflict('--input-file and --public-dataset each name a dataset.', 'Keep one of them.');
  }
  const path = native.dataset ?? file ?? named?.path;
  if (path === undefined) return undefined;
  return { ...named, path, type: named?.type ?? line.read('--custom-dataset-type', readType) };
}

/** What the first rows show. Null for a hub's dataset, and for rows to embed, rank or transcribe. */
async function kindOf({ type, native }: AiperfArgs, path: string): Promise<DatasetKind | null> {
  if (path.startsWith('hf://') || type.task !== 'generate') return null;
  const { sniffDataset } = await import('../../workload/dataset/container.js');
  return sniffDataset(path, native.datasetColumn ?? null, native.datasetEncoding);
}

/** A trace follows its times unless told not to. Other files do so only with --fixed-schedule. */
function isTimed({ line, native }: AiperfArgs, isTimedTrace: boolean): boolean {
  if (line.has('--no-fixed-schedule') || native.traceTimes === false) return false;
  return line.has('--fixed-schedule') || isTimedTrace;
}

async function countSessions({ native }: AiperfArgs, path: string): Promise<number | undefined> {
  const { plan } = await makePlan({ dataset: path, datasetEncoding: native.datasetEncoding });
  const dataset = plan.workload.parts[0]?.dataset;
  if (!dataset) return undefined;
  const { openIndex } = await import('../../workload/dataset/dataset-index.js');
  const index = await openIndex(dataset, terminalNotifier);
  index.close();
  return index.facts.rows;
}

function readSchedule(line: CommandLine, type: DatasetType | undefined): RunOptions {
  line.markUsed('--fixed-schedule-auto-offset');
  const fromMs = line.integer('--fixed-schedule-start-offset', 0);
  const toMs = line.integer('--fixed-schedule-end-offset', 0);
  // AIPerf includes a row at the end offset, and loadgen's window leaves its end out.
  const window = `${fromMs ?? 0}ms..${toMs === undefined ? '' : `${toMs + 0.5}ms`}`;
  return {
    traceSpeed: line.read('--synthesis-speedup-ratio', readPositive) ?? 1,
    traceUnit: type?.unit,
    traceWindow: (fromMs ?? toMs) === undefined ? undefined : window,
  };
}

function readOrder({ line, notifier }: AiperfArgs, type: DatasetType | undefined): RunOptions {
  const flag = '--dataset-sampling-strategy';
  const rule = readName(line, flag, ['sequential', 'shuffle', 'random']);
  if (rule === 'random') notifier.note(`${flag} random repeats no row until all have been sent.`);
  const isShuffled = rule === undefined ? type?.isShuffled : rule !== 'sequential';
  return {
    traceTimes: false,
    datasetOrder: isShuffled ? 'shuffled' : 'file',
    promptPool: line.integer('--num-dataset-entries'),
  };
}

function readPauses(line: CommandLine): RunOptions {
  const cap = (flag: string): string | undefined => readSeconds(line, flag, readNonNegative);
  if (line.has('--ignore-trace-delays')) return { maxPause: 0 };
  return { maxPause: cap('--inter-turn-delay-cap-seconds') ?? cap('--trace-idle-gap-cap-seconds') };
}

function readSessionStart(line: CommandLine): string | undefined {
  const least = line.read('--trajectory-start-min-ratio', readShare);
  const most = line.read('--trajectory-start-max-ratio', readShare);
  if (line.isPresent('--scenario')) return `${least ?? 0}..${most ?? 1}`;
  return (least ?? most) === undefined ? undefined : `${least ?? 0.25}..${most ?? 0.75}`;
}

/** Null without a dataset. `isTrace` is whether AIPerf takes it for a trace, timed or not. */
export async function translateDataset(
  args: AiperfArgs,
): Promise<{ options: RunOptions; isTrace: boolean } | null> {
  const { line } = args;
  const source = readSource(args);
  if (source === undefined) return null;

  const { path, type } = source;
  const longest = line.integer('--synthesis-max-isl');
  const contextLimit = line.integer('--max-context-length');
  const kind = await kindOf(args, path);
  // AIPerf replays Mooncake's sessions at their times, whether or not the rows have lengths.
  const hasArrivals = kind?.sessions === 'mooncake' ? kind.hasTimes : kind?.isTrace;
  const isTrace = type === undefined ? hasArrivals || kind?.sessions === 'weka' : type.isTrace;
  const hasOwnLengths = isTrace === true || args.type.task !== 'generate';
  const hasSessions = type?.hasSessions === true || kind?.sessions !== undefined;
  const isTimedTrace = isTrace === true && hasArrivals === true;
  // Without a limit, each root of a DAG file runs once.
  const runsOnce = kind?.sessions === 'aiperf-dag' && !hasEnd(args);
  const options: RunOptions = {
    dataset: path,
    ...source.options,
    ...(isTimed(args, isTimedTrace) ? readSchedule(line, type) : readOrder(args, type)),
    ...readPrefixes(line),
    ...readPauses(line),
    ...(runsOnce && { sessionCount: await countSessions(args, path) }),
    ...(hasSessions && { multiTurn: true, sessionStart: readSessionStart(line) }),
    ...(longest !== undefined && { datasetFilter: [`input=..${longest}`] }),
    ...(contextLimit !== undefined && { contextLimit, tooLong: 'drop' }),
    outputTokens: hasOwnLengths ? undefined : readOutputLength(line),
    traceBlockTokens: line.integer('--isl-block-size'),
    batchSize: args.type.task === 'embed' ? line.integer('--batch-size') : undefined,
  };
  return { options, isTrace: isTrace === true };
}
