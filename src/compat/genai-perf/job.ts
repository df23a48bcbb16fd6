/** Reads and validates a GenAI-Perf command line. */

import { join, parse } from 'node:path';
import { integerIn, readPositive, readText } from '../../io/values.js';
import type { RunOptions } from '../../options/parse.js';
import { SILENT } from '../../run/run.js';
import { readGoodput, readTokenizer } from '../common-settings.js';
import type { FlagAliases, Translation } from '../front-end.js';
import { withNative } from '../native-flags.js';
import { type GenaiArgs, readEither } from './args.js';
import { readBatchSize, readRankingFolder } from './batches.js';
import { translateBody, translatePrompts } from './body.js';
import type { ArtifactSettings, LoadLevel } from './config.js';
import {
  concurrencyOf,
  levelOptions,
  readStopCondition,
  type StopCondition,
  stopOptions,
} from './load.js';
import { GOODPUT_METRICS } from './results.js';
import { readService, translateTarget } from './target.js';

/** GenAI-Perf's default stability percentage, which accepts the first three windows. */
export const ANY_SPREAD_PERCENT = 999;

export interface GenaiJob {
  readonly args: GenaiArgs;
  /** Every option except the load level, the stop condition and native flags. */
  readonly shared: RunOptions;
  readonly stop: StopCondition;
  readonly artifacts: ArtifactSettings;
  /** Whether files go directly in the artifact folder, with no subfolder, as in older releases. */
  readonly isFlatFolder: boolean;
  readonly warmUps: number;
}

function aliasesOf({ main, analyzer }: GenaiArgs): FlagAliases {
  const isRate = main.isPresent('--request-rate') || analyzer.isPresent('--request-rate-range');
  const isLimitExtra = main.all('--extra-inputs').some((field) => /max_tokens"?:/.test(field));
  const aliases = {
    '--url': analyzer.isPresent('-u') ? '-u' : main.typedName('--url'),
    '--model': main.typedName('--model'),
    '--rate': '--request-rate',
    '--requests': main.typedName('--request-count'),
    '--max-concurrency': isRate ? '--max-concurrency' : '--concurrency',
    '--input-tokens': main.typedName('--synthetic-input-tokens-mean'),
    '--output-tokens': isLimitExtra
      ? '--extra-inputs max_tokens'
      : main.typedName('--output-tokens-mean'),
    '--prompt-pool': main.typedName('--num-dataset-entries'),
    '--dataset': '--input-file',
    '--extra-body': '--extra-inputs',
    '--seed': '--random-seed',
    '--server-metrics': analyzer.isPresent('--metrics-url')
      ? '--metrics-url'
      : '--server-metrics-url',
    '--scrape-interval': '--metrics-interval',
  };
  const isNative = (flag: string): boolean =>
    flag !== '--url' && flag !== '--model' && main.isPresent(flag);
  return Object.fromEntries(Object.entries(aliases).filter(([flag]) => !isNative(flag)));
}

export async function readGenaiJob(args: GenaiArgs): Promise<GenaiJob> {
  const { main, form } = args;
  const isLegacy = main.choice('--dialect', ['current', 'legacy']) === 'legacy';
  const isOld = isLegacy || form === 'flat';
  const service = readService(args);
  const stop = readStopCondition(args, isOld);
  const base = {
    ...translateTarget(args, service.type),
    ...translatePrompts(args),
    ...readBatchSize(args, service.type),
    ...(await readRankingFolder(args, service.type)),
  };
  const options = {
    ...base,
    tokenizer: await readTokenizer(main, main.all('--model')[0], args.notifier),
  };
  const shared = { ...options, ...translateBody(args, service, options), recordEvents: true };

  const isWindowed = stop.kind.endsWith('windows') && form !== 'analyze';
  const stability = isWindowed && readEither(args, readPositive, '--stability-percentage');
  const artifacts = {
    service,
    isLegacy,
    subcommand: form === 'analyze' ? form : 'profile',
    folder: main.readOrDefault('--artifact-dir', readText),
    stem: parse(main.readOrDefault('--profile-export-file', readText)).name,
    hasPlots: main.has('--generate-plots'),
    goodput: readGoodput(main, GOODPUT_METRICS),
    stabilityPercent: stability || ANY_SPREAD_PERCENT,
  };
  const isFlatFolder = isOld && main.isPresent('--artifact-dir');
  const warmUps = readEither(args, integerIn(0), '--warmup-request-count') ?? 0;
  return { args, shared, stop, artifacts, isFlatFolder, warmUps };
}

/** The run at one load level. Pass a `notifier` to report what native flags override. */
export function translationAt(
  { args, shared }: GenaiJob,
  level: LoadLevel,
  stop: StopCondition,
  notifier = SILENT,
): Translation {
  const load = { ...levelOptions(level, args), ...stopOptions(stop, concurrencyOf(level)) };
  return {
    options: withNative({ ...shared, ...load }, args.native, notifier),
    aliases: aliasesOf(args),
  };
}

/** `setting` distinguishes this run from the others, such as `concurrency50`. */
export function artifactFolder({ shared, artifacts }: GenaiJob, setting: string): string {
  const { kind, type, engine } = artifacts.service;
  const [first = '', ...others] = [shared.model ?? []].flat();
  const model = `${first}${others.length > 0 ? '_multi' : ''}`.replace(/[/\\]/g, '_');
  return join(artifacts.folder, `${model}-${kind}-${engine ?? type}-${setting}`);
}

export function noteUnusedFlags({ main, analyzer, notifier }: GenaiArgs): void {
  for (const note of [...main.unusedNotes(), ...analyzer.unusedNotes()]) notifier.note(note);
}
