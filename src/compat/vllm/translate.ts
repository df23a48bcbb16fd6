/** A whole command line of vLLM's benchmark as the options of a run. */

import type { Notifier } from '../../core/finding.js';
import { counted } from '../../io/text.js';
import type { RunOptions } from '../../options/parse.js';
import { prepareRun } from '../../run/prepare.js';
import { SILENT } from '../../run/run.js';
import { tokenizerOfModel } from '../default-tokenizer.js';
import { mainName } from '../flag-table.js';
import { speaking, type Translation } from '../front-end.js';
import { ownOptions, withOwn } from '../own-flags.js';
import type { Spellings } from '../respell.js';
import type { TypedLine } from '../typed-line.js';
import { type DatasetName, readDatasetName, translateDataset } from './datasets.js';
import type { VllmDialect } from './dialect.js';
import { VLLM_FLAGS } from './flags.js';
import { readTraffic, translateLoad } from './load.js';
import { firstModel } from './side-calls.js';
import { translateTarget } from './target.js';
import type { Traffic } from './traffic.js';

export interface VllmTranslation extends Translation {
  readonly traffic: Traffic;
  /** The model as the result names it, which may not be the name that is sent. */
  readonly modelId: string | undefined;
}

function spellingsOf(line: TypedLine, dataset: DatasetName): Spellings {
  const own = (side: string): string =>
    line.holds(`--${side}-len`) ? `--${side}-len` : `--${dataset.replace('_', '-')}-${side}-len`;
  const isSuffix = dataset === 'prefix_repetition';
  const model = ['--lora-modules', '--served-model-name'].find((flag) => line.holds(flag));
  const spellings = {
    '--url': '--base-url',
    '--model': model ?? '--model',
    '--rate': '--request-rate',
    '--requests': '--num-prompts',
    '--wait': '--ready-check-timeout-sec',
    '--dataset': line.holds('--dataset') ? '--dataset' : '--dataset-path',
    '--input-tokens': isSuffix ? '--prefix-repetition-suffix-len' : own('input'),
    '--output-tokens': own('output'),
  };
  const known = new Set(VLLM_FLAGS.flatMap(({ flags }) => flags.map(mainName)));
  const pairs = Object.entries(spellings);
  return Object.fromEntries(pairs.filter(([ours, its]) => known.has(its) && !line.holds(ours)));
}

async function readTokenizer(
  line: TypedLine,
  model: string | undefined,
  notifier: Notifier,
): Promise<string | undefined> {
  if (line.has('--skip-tokenizer-init')) return undefined;
  return line.text('--tokenizer') ?? tokenizerOfModel(model, notifier);
}

/** `--no-oversample`: the run ends where its prompts would come round again. */
async function withoutRepeats(options: RunOptions, notifier: Notifier): Promise<RunOptions> {
  const { plan } = await prepareRun(options, { notifier: SILENT, offline: true });
  const distinct = plan.workload.reusedAfter ?? Number.POSITIVE_INFINITY;
  if (distinct >= Number(options.requests)) return options;
  notifier.note(`--no-oversample wins over --num-prompts: ${counted(distinct, 'request')}.`);
  return { ...options, requests: distinct };
}

export async function translateVllm(
  line: TypedLine,
  dialect: VllmDialect,
  notifier: Notifier,
): Promise<VllmTranslation> {
  const own = ownOptions(line, VLLM_FLAGS);
  const dataset = readDatasetName(line, dialect);
  const spellings = spellingsOf(line, dataset);
  const isSelfTimed = dataset === 'timed_trace' && !line.holds('--no-self-timed');
  const traffic = readTraffic(line, isSelfTimed);
  let options: RunOptions = {
    ...translateTarget(line, dialect),
    ...translateLoad(traffic, dialect, isSelfTimed),
    ignoreEos: line.has('--ignore-eos'),
    seed: line.integer('--seed', 0) ?? 0,
    recordEvents: true,
  };

  return speaking({ options, spellings }, async () => {
    const mustAsk = options.model === undefined && !line.holds('--print-command') && !own.simulate;
    const listed = mustAsk ? await firstModel(withOwn(options, own, SILENT)) : null;
    const modelId = line.text('--model') ?? listed?.root;
    const tokenizer = await readTokenizer(line, modelId, notifier);
    options = { ...options, model: options.model ?? listed?.id, tokenizer };

    const workload = await translateDataset(dataset, { line, dialect, options, notifier });
    options = withOwn({ ...options, ...workload }, own, notifier);
    if (options.dataset !== undefined && line.has('--no-oversample')) {
      options = await withoutRepeats(options, notifier);
    }
    return { options, spellings, traffic, modelId };
  });
}
