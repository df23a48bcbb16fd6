/** A whole command line of GenAI-Perf, read and checked. */

import { join, parse } from 'node:path';
import { readInteger, readPositive } from '../../io/values.js';
import type { RunOptions } from '../../options/parse.js';
import { SILENT } from '../../run/run.js';
import type { Translation } from '../front-end.js';
import { readGoodput } from '../goodput.js';
import { withOwn } from '../own-flags.js';
import type { Spellings } from '../respell.js';
import { translateBody } from './body.js';
import type { ArtifactSettings, LoadLevel } from './config.js';
import { GOODPUT_METRICS } from './figures.js';
import { type Lines, readEither } from './lines.js';
import {
  concurrencyOf,
  levelOptions,
  readStopCondition,
  type StopCondition,
  stopOptions,
} from './load.js';
import { readTokenizer, translatePrompts } from './prompts.js';
import { readService, translateTarget } from './target.js';

/** GenAI-Perf's default, which stands for taking the first three windows as they come. */
export const ANY_SPREAD_PERCENT = 999;

export interface GenaiCommand {
  readonly lines: Lines;
  /** Everything but the level, the ending and loadgen's own flags. */
  readonly shared: RunOptions;
  readonly ending: StopCondition;
  readonly artifacts: ArtifactSettings;
  /** Whether a run's files go straight into the artifact folder, as older releases put them. */
  readonly isFolderFinal: boolean;
  readonly warmUps: number;
  readonly asJson: boolean;
}

function spellingsOf({ main, analyzer }: Lines): Spellings {
  const isRate = main.holds('--request-rate') || analyzer.holds('--request-rate-range');
  const isLimitExtra = main.all('--extra-inputs').some((field) => /max_tokens"?:/.test(field));
  const spellings = {
    '--url': analyzer.holds('-u') ? '-u' : main.spelling('--url'),
    '--model': main.spelling('--model'),
    '--rate': '--request-rate',
    '--requests': main.spelling('--request-count'),
    '--max-concurrency': isRate ? '--max-concurrency' : '--concurrency',
    '--input-tokens': main.spelling('--synthetic-input-tokens-mean'),
    '--output-tokens': isLimitExtra
      ? '--extra-inputs max_tokens'
      : main.spelling('--output-tokens-mean'),
    '--prompt-pool': main.spelling('--num-dataset-entries'),
    '--dataset': '--input-file',
    '--extra-body': '--extra-inputs',
    '--seed': '--random-seed',
    '--server-metrics': analyzer.holds('--metrics-url') ? '--metrics-url' : '--server-metrics-url',
    '--scrape-interval': '--metrics-interval',
  };
  const isOwn = (flag: string): boolean =>
    flag !== '--url' && flag !== '--model' && main.holds(flag);
  return Object.fromEntries(Object.entries(spellings).filter(([flag]) => !isOwn(flag)));
}

export async function readGenaiCommand(lines: Lines): Promise<GenaiCommand> {
  const { main, form } = lines;
  const isLegacy = main.choice('--dialect', ['current', 'legacy']) === 'legacy';
  const isOld = isLegacy || form === 'flat';
  const service = readService(lines);
  const ending = readStopCondition(lines, isOld);
  const prompted = { ...translateTarget(lines, service.type), ...translatePrompts(lines) };
  const counted = { ...prompted, tokenizer: await readTokenizer(lines) };
  const shared = { ...counted, ...translateBody(lines, service, counted), recordEvents: true };

  const folder = main.text('--artifact-dir');
  const artifacts = {
    service,
    isLegacy,
    subcommand: form === 'analyze' ? form : 'profile',
    folder: folder ?? 'artifacts',
    stem: parse(main.text('--profile-export-file') ?? 'profile_export').name,
    hasPlots: main.has('--generate-plots'),
    goodput: readGoodput(main, GOODPUT_METRICS),
    stabilityPercent: ANY_SPREAD_PERCENT,
  };
  const isWindowed = ending.kind.endsWith('windows') && form !== 'analyze';
  const stability = isWindowed && readEither(lines, readPositive, '--stability-percentage');
  return {
    lines,
    shared,
    ending,
    artifacts: stability ? { ...artifacts, stabilityPercent: stability } : artifacts,
    isFolderFinal: isOld && folder !== undefined,
    warmUps:
      readEither(lines, (flag, value) => readInteger(flag, value, 0), '--warmup-request-count') ??
      0,
    asJson: main.has('--json'),
  };
}

/** The run at one level. Only a `notifier` hears which settings loadgen's own flags replace. */
export function translationAt(
  { lines, shared }: GenaiCommand,
  level: LoadLevel,
  ending: StopCondition,
  notifier = SILENT,
): Translation {
  const load = { ...levelOptions(level, lines), ...stopOptions(ending, concurrencyOf(level)) };
  return {
    options: withOwn({ ...shared, ...load }, lines.own, notifier),
    spellings: spellingsOf(lines),
  };
}

/** `setting` is what tells this run from the others, such as `concurrency50`. */
export function artifactFolder({ shared, artifacts }: GenaiCommand, setting: string): string {
  const { kind, type, engine } = artifacts.service;
  const [first = '', ...others] = [shared.model ?? []].flat();
  const model = `${first}${others.length > 0 ? '_multi' : ''}`.replace(/[/\\]/g, '_');
  return join(artifacts.folder, `${model}-${kind}-${engine ?? type}-${setting}`);
}

export function noteLeftovers({ main, analyzer, notifier }: Lines): void {
  for (const sentence of [...main.leftovers(), ...analyzer.leftovers()]) notifier.note(sentence);
}
