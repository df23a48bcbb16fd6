/** Translates a command line of vLLM's benchmark to run options. */

import type { Notifier } from '../../core/finding.js';
import { counted } from '../../io/text.js';
import { amountOf } from '../../io/values.js';
import type { RunOptions } from '../../options/parse.js';
import { prepareRun } from '../../run/prepare.js';
import { SILENT } from '../../run/run.js';
import type { CommandLine } from '../command-line.js';
import { tokenizerOfModel } from '../common-settings.js';
import { firstModel } from '../control-requests.js';
import { mainName } from '../flag-table.js';
import { type FlagAliases, type Translation, withAliasedErrors } from '../front-end.js';
import { nativeOptions, withNative } from '../native-flags.js';
import { DATASETS, type DatasetName, readDatasetName } from './datasets.js';
import type { VllmDialect } from './dialect.js';
import { VLLM_FLAGS } from './flags.js';
import { readTraffic, type Traffic, translateLoad } from './load.js';
import { translateTarget } from './target.js';

export interface VllmTranslation extends Translation {
  readonly traffic: Traffic;
  /** The result file's `model_id`, which may differ from the name sent to the server. */
  readonly modelId: string | undefined;
}

function aliasesOf(line: CommandLine, dataset: DatasetName): FlagAliases {
  const lengthFlag = (side: string): string =>
    line.isPresent(`--${side}-len`)
      ? `--${side}-len`
      : `--${dataset.replace(/(-mm|_image|_audio)$/, '').replace('_', '-')}-${side}-len`;
  const isSuffix = dataset === 'prefix_repetition';
  const model = ['--lora-modules', '--served-model-name'].find((flag) => line.isPresent(flag));
  const aliases = {
    '--url': '--base-url',
    '--model': model ?? '--model',
    '--rate': '--request-rate',
    '--requests': '--num-prompts',
    '--wait': '--ready-check-timeout-sec',
    '--dataset': line.isPresent('--dataset') ? '--dataset' : '--dataset-path',
    '--input-tokens': isSuffix ? '--prefix-repetition-suffix-len' : lengthFlag('input'),
    '--output-tokens': lengthFlag('output'),
  };
  const known = new Set(Object.values(VLLM_FLAGS).flat().map(mainName));
  const pairs = Object.entries(aliases);
  return Object.fromEntries(
    pairs.filter(([flag, alias]) => known.has(alias) && !line.isPresent(flag)),
  );
}

/** Ends the run before any prompt would be repeated. `cause` begins the note that says so. */
export async function withoutRepeats(
  options: RunOptions,
  cause: string,
  notifier: Notifier,
): Promise<RunOptions> {
  const { plan } = await prepareRun(options, { notifier: SILENT, offline: true });
  const distinct = plan.workload.reusedAfter ?? Number.POSITIVE_INFINITY;
  if (distinct >= amountOf(options.requests)) return options;
  notifier.note(`${cause} wins over --num-prompts: ${counted(distinct, 'request')}.`);
  return { ...options, requests: distinct };
}

export async function translateVllm(
  line: CommandLine,
  dialect: VllmDialect,
  notifier: Notifier,
): Promise<VllmTranslation> {
  const native = nativeOptions(line, VLLM_FLAGS);
  const dataset = readDatasetName(line, dialect);
  const aliases = aliasesOf(line, dataset);
  const isSelfTimed = dataset === 'timed_trace' && !line.isPresent('--no-self-timed');
  const traffic = readTraffic(line, isSelfTimed);
  let options: RunOptions = {
    ...translateTarget(line, dialect),
    ...translateLoad(traffic, dialect, isSelfTimed),
    ignoreEos: line.has('--ignore-eos'),
    seed: line.integerOrDefault('--seed', 0),
    recordEvents: true,
  };

  return withAliasedErrors({ options, aliases }, async () => {
    const needsModel =
      options.model === undefined && !line.isPresent('--print-command') && !native.simulate;
    const listed = needsModel ? await firstModel(withNative(options, native, SILENT)) : null;
    const modelId = line.text('--model') ?? listed?.root;
    const tokenizer = line.has('--skip-tokenizer-init')
      ? undefined
      : (line.text('--tokenizer') ?? (await tokenizerOfModel(modelId, notifier)));
    options = { ...options, model: options.model ?? listed?.id, tokenizer };

    const workload = await DATASETS[dataset]({ line, dialect, options, notifier });
    options = withNative({ ...options, ...workload }, native, notifier);
    if (options.dataset !== undefined && line.has('--no-oversample')) {
      options = await withoutRepeats(options, '--no-oversample', notifier);
    }
    return { options, aliases, traffic, modelId };
  });
}
