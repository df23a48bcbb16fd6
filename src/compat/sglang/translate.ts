/** Translates a command line of SGLang's benchmark to run options. */

import { existsSync } from 'node:fs';
import { isAbsolute } from 'node:path';
import type { Notifier } from '../../core/finding.js';
import type { RunOptions } from '../../options/parse.js';
import { SILENT } from '../../run/run.js';
import type { CommandLine } from '../command-line.js';
import { tokenizerOfModel } from '../common-settings.js';
import { firstModel } from '../control-requests.js';
import { type FlagAliases, type Translation, withAliasedErrors } from '../front-end.js';
import { nativeOptions, withNative } from '../native-flags.js';
import { readTraffic, type Traffic, translateLoad } from '../vllm/load.js';
import { withoutRepeats } from '../vllm/translate.js';
import { DATASETS, readDatasetName, type SglangDataset, sharedPrefixPrompts } from './datasets.js';
import { SGLANG_FLAGS } from './flags.js';
import { serverTokenizer } from './server-calls.js';
import { translateModels, translateTarget, typedBackend } from './target.js';

export interface SglangTranslation extends Translation {
  /** The back end's name as typed, which the result repeats. */
  readonly backend: string;
  readonly dataset: SglangDataset;
  readonly traffic: Traffic;
}

function aliasesOf(line: CommandLine, dataset: SglangDataset): FlagAliases {
  const isShared = dataset === 'generated-shared-prefix';
  const isSynthetic = isShared || /^(random|image)/.test(dataset);
  const output = isShared ? '--gsp-output-len' : '--random-output-len';
  const aliases = {
    '--url': '--base-url',
    '--model': ['--lora-name', '--served-model-name'].find((it) => line.isPresent(it)) ?? '--model',
    '--rate': '--request-rate',
    '--requests': '--num-prompts',
    '--wait': '--ready-check-timeout-sec',
    '--dataset': '--dataset-path',
    '--extra-body': '--extra-request-body',
    '--no-stream': '--disable-stream',
    '--no-ignore-eos': '--disable-ignore-eos',
    '--prefix-tokens': '--gsp-system-prompt-len',
    '--input-tokens': isShared ? '--gsp-question-len' : '--random-input-len',
    '--output-tokens': isSynthetic ? output : '--sharegpt-output-len',
  };
  return Object.fromEntries(
    Object.entries(aliases).filter(([flag]) => flag === '--model' || !line.isPresent(flag)),
  );
}

function readLoad(line: CommandLine, dataset: SglangDataset): Traffic {
  const traffic = readTraffic(line, dataset === 'mooncake');
  if (dataset !== 'generated-shared-prefix') return traffic;
  return { ...traffic, requests: sharedPrefixPrompts(line) };
}

/** `server` is null when it may not be asked for what the command line leaves out. */
async function readModelAndTokenizer(
  line: CommandLine,
  server: RunOptions | null,
  notifier: Notifier,
): Promise<{ model: string | undefined; tokenizer: string | undefined }> {
  const modelId = line.text('--model') ?? (server ? (await firstModel(server))?.id : undefined);
  const model = line.text('--served-model-name') ?? modelId;
  const typed = line.text('--tokenizer');
  if (typed !== undefined) return { model, tokenizer: typed };

  const reported = server && (await serverTokenizer(server));
  // A folder on the server's host need not exist on this one.
  const isUsable = reported !== null && (!isAbsolute(reported) || existsSync(reported));
  return { model, tokenizer: await tokenizerOfModel(isUsable ? reported : modelId, notifier) };
}

function noteFixedSeed(line: CommandLine, notifier: Notifier): void {
  if (line.isPresent('--seed') || line.isPresent('--flush-cache')) return;
  notifier.note(
    'The seed is 42 unless given, so a second run repeats these prompts, and a prefix cache serves them. Add --flush-cache or --seed.',
  );
}

export async function translateSglang(
  line: CommandLine,
  notifier: Notifier,
): Promise<SglangTranslation> {
  const native = nativeOptions(line, SGLANG_FLAGS);
  const dataset = readDatasetName(line);
  const aliases = aliasesOf(line, dataset);
  const traffic = readLoad(line, dataset);
  let options: RunOptions = {
    ...translateTarget(line),
    // SGLang's arrivals are those of the vLLM script that it started from.
    ...translateLoad(traffic, 'legacy', dataset === 'mooncake'),
    seed: line.integerOrDefault('--seed', 0),
    recordEvents: true,
  };
  noteFixedSeed(line, notifier);

  return withAliasedErrors({ options, aliases }, async () => {
    const isOffline = line.isPresent('--print-command') || native.simulate;
    const server = isOffline ? null : withNative(options, native, SILENT);
    const { model, tokenizer } = await readModelAndTokenizer(line, server, notifier);
    options = { ...options, ...translateModels(line, options, model, notifier), tokenizer };

    const workload = await DATASETS[dataset]({ line, options, notifier });
    options = withNative({ ...options, ...workload }, native, notifier);
    // The tool sends no row twice. The hub's ShareGPT is not downloaded only to count its rows.
    if (options.dataset !== undefined && dataset !== 'mooncake' && existsSync(options.dataset)) {
      options = await withoutRepeats(options, "The dataset's size", notifier);
    }
    return { options, aliases, traffic, dataset, backend: typedBackend(line) };
  });
}
