/** One run of an AIPerf command line: its options, and where and how its files are written. */

import { join, parse } from 'node:path';
import type { Notifier } from '../../core/finding.js';
import { listOf } from '../../core/json.js';
import { amountOf, readPositive } from '../../io/values.js';
import type { RunOptions } from '../../options/parse.js';
import { readGoodput, readTokenizer, tokenizerOfModel } from '../common-settings.js';
import type { FlagAliases, Translation } from '../front-end.js';
import { withNative } from '../native-flags.js';
import { type AiperfArgs, readList, readName } from './args.js';
import { translateBody } from './body.js';
import { translateDataset } from './dataset.js';
import type { EndpointType } from './endpoint-types.js';
import { type Phase, phaseName, translateLoad } from './load.js';
import { translateSynthetic } from './prompts.js';
import { GOODPUT_METRICS } from './request-metrics.js';
import { translateScenario } from './scenario.js';
import { translateTarget } from './target.js';
import { type Variation, variationsOf } from './variations.js';

/** A repository whose tokenizer has the vocabulary of o200k_base. */
const BUILTIN_TOKENIZER = 'openai/gpt-oss-20b';
/** The seed that the runs of a sweep share, unless one is given. */
const SWEEP_SEED = 42;

export interface ExportSettings {
  readonly type: EndpointType;
  readonly phase: Phase;
  readonly folder: string;
  /** Replaces the start of each file's name. */
  readonly prefix: string | null;
  readonly level: 'summary' | 'records' | 'raw';
  readonly sliceS: number | null;
  readonly goodput: ReadonlyMap<string, number> | null;
  readonly usesServerCounts: boolean;
  readonly scenario: string | null;
  /** AIPerf writes no `inputs.json` for a trace. */
  readonly writesInputs: boolean;
}

export interface AiperfJob extends Translation {
  readonly settings: ExportSettings;
}

/** loadgen's flags, and those of AIPerf that set them. */
const ALIASES: FlagAliases = {
  '--rate': '--request-rate',
  '--arrival': '--arrival-pattern',
  '--burstiness': '--arrival-smoothness',
  '--user-rate': '--user-centric-rate',
  '--max-concurrency': '--concurrency',
  '--requests': '--request-count',
  '--session-count': '--conversation-num',
  '--duration': '--benchmark-duration',
  '--drain': '--benchmark-grace-period',
  '--warmup': '--warmup-duration',
  '--timeout': '--request-timeout-seconds',
  '--max-error-rate': '--failed-request-threshold',
  '--input-tokens': '--isl',
  '--output-tokens': '--osl',
  '--prompt-pool': '--num-dataset-entries',
  '--prefix-tokens': '--prefix-prompt-length',
  '--system-tokens': '--shared-system-prompt-length',
  '--user-context-tokens': '--user-context-prompt-length',
  '--turns': '--session-turns-mean',
  '--dataset': '--input-file',
  '--trace-speed': '--fixed-schedule',
  '--no-trace-times': '--no-fixed-schedule',
  '--extra-body': '--extra-inputs',
  '--seed': '--random-seed',
};

function aliasesOf({ line }: AiperfArgs): FlagAliases {
  const untyped = Object.entries(ALIASES).filter(([native]) => !line.isPresent(native));
  return Object.fromEntries(untyped.map(([native, flag]) => [native, line.typedName(flag)]));
}

function readTokenizerFlag({ line, notifier }: AiperfArgs): Promise<string | undefined> {
  if (line.peek('--tokenizer') !== 'builtin') {
    return readTokenizer(line, readList(line, '--model')[0], notifier);
  }
  line.markUsed('--tokenizer');
  return tokenizerOfModel(BUILTIN_TOKENIZER, notifier, '--tokenizer builtin');
}

function defaultFolder({ model }: RunOptions, type: EndpointType, load: string): string {
  const [first = 'model', ...others] = listOf(model);
  const name = `${first}${others.length > 0 ? '_multi' : ''}`.replace(/[/\\]/g, '_');
  return join('artifacts', [name, 'openai', type.name, load].filter(Boolean).join('-'));
}

function readExportSettings(
  { line, type }: AiperfArgs,
  options: RunOptions,
  phase: Phase,
  variation: string,
): Omit<ExportSettings, 'writesInputs'> {
  const load = variation === '' ? phaseName(phase) : '';
  const prefix = line.text('--profile-export-file');
  return {
    type,
    phase,
    folder: join(line.text('--artifact-dir') ?? defaultFolder(options, type, load), variation),
    prefix: prefix === undefined ? null : parse(prefix).base.replace(/\.(jsonl?|csv)$/, ''),
    level: readName(line, '--export-level', ['summary', 'records', 'raw']) ?? 'records',
    sliceS: line.read('--slice-duration', readPositive) ?? null,
    goodput: readGoodput(line, GOODPUT_METRICS),
    usesServerCounts: line.has('--use-server-token-count'),
    scenario: line.text('--scenario') ?? null,
  };
}

/** `shared` holds the options that are the same in every variation. */
async function readJob(
  args: AiperfArgs,
  shared: RunOptions,
  variation: string,
): Promise<AiperfJob> {
  const scenario = translateScenario(args);
  const dataset = await translateDataset(args);
  const workload = dataset?.options ?? translateSynthetic(args);
  const { phase, options: load } = translateLoad(args, workload);
  const translated = { ...shared, ...workload, ...translateBody(args, workload), ...load };
  const options = withNative({ ...translated, ...scenario }, args.native, args.notifier);
  const settings = {
    ...readExportSettings(args, options, phase, variation),
    writesInputs: !dataset?.isTrace,
  };
  return { options, aliases: aliasesOf(args), settings };
}

/** Each run of a sweep has its own folder and, so that none finds its prompts cached, its own seed. */
function inSweep(job: AiperfJob, { line, name }: Variation, index: number): AiperfJob {
  const { seed, out } = job.options;
  line.markUsed('--no-parameter-sweep-same-seed');
  const ownSeed = seed === undefined ? undefined : amountOf(seed) + index;
  const options = {
    ...job.options,
    seed: line.has('--parameter-sweep-same-seed') ? (seed ?? SWEEP_SEED) : ownSeed,
    out: out && join(out, name),
  };
  return { ...job, options };
}

/** The variations of a sweep would each give the same notes. */
function withoutRepeats(notifier: Notifier): Notifier {
  const given = new Set<string>();
  const note = (message: string): void => {
    if (!given.has(message)) notifier.note(message);
    given.add(message);
  };
  return { ...notifier, note };
}

/** The runs of a command line, in order. */
export async function readJobs(args: AiperfArgs): Promise<AiperfJob[]> {
  const notifier = withoutRepeats(args.notifier);
  const shared = {
    ...translateTarget(args),
    seed: args.line.integer('--random-seed', 0),
    recordEvents: true,
  };
  const jobs: AiperfJob[] = [];
  for (const [index, variation] of variationsOf(args.line).entries()) {
    const job = await readJob({ ...args, notifier, line: variation.line }, shared, variation.name);
    jobs.push(variation.name === '' ? job : inSweep(job, variation, index));
  }

  // Last, since it may download, and a mistake in the flags should be named at once.
  const tokenizer = await readTokenizerFlag(args);
  return jobs.map((job) => ({ ...job, options: { ...job.options, tokenizer } }));
}
