/**
 * Finds settings that others override or leave without effect. They are noted and not refused,
 * because a shared config file or a sweep may give them on purpose.
 */

import { generatesText } from '../core/batch.js';
import { isTranscription } from '../core/media.js';
import type { Load, Plan } from '../core/plan.js';
import { modelNamesOf } from '../core/tenant.js';
import { counted, formatMs } from '../io/text.js';
import { sumBy } from '../results/stats/statistics.js';
import { flagNameOf, isGiven, type OptionKey, type ParsedOptions } from './parse.js';
import { parseUrl } from './parsers/urls.js';

/** Options, whether they have no effect, and when that is. */
type IdleRule = readonly [keys: readonly OptionKey[], isIdle: boolean, when: string];

function idleRules(options: ParsedOptions, plan: Plan): IdleRule[] {
  const { load, target, workload } = plan;
  const { stages } = load;
  const { parts } = workload;
  const hasTls = target.endpoints.some(({ origin }) => origin.startsWith('https:'));
  const hasStageCaps = stages.length > 0 && stages.every((stage) => stage.maxConcurrency !== null);
  const hasOnlyDatasets = parts.every((part) => part.input === null);
  return [
    [['caFile', 'insecure'], !hasTls, 'without an https:// or grpcs:// URL'],
    [['caFile'], hasTls && options.insecure, 'with --insecure'],
    [['bodyStyle'], !/^openai-(chat|completions)$/.test(target.backend), 'on this back end'],
    [['outputTokens', 'ignoreEos'], !generatesText(target), 'when replies hold no text'],
    [['maxConcurrency'], hasStageCaps, 'when every stage has its own concurrency'],
    [
      ['modelChoice'],
      options.modelChoice.kind === 'zipf' && modelNamesOf(plan).length < 2,
      'without several --model flags',
    ],
    [['model'], parts.every((it) => it.identity?.models.length), 'when every workload has its own'],
    [['inputTokens'], hasOnlyDatasets, 'when every workload has a dataset'],
    [
      ['prefixCount', 'prefixChoice', 'prefixShare'],
      parts.every((part) => !part.prefix),
      'without a prefix',
    ],
    [['imageSize', 'imageFormat', 'imagePool'], parts.every((it) => !it.images), 'with --images 0'],
    [['checkShare'], !options.checkAnswers, 'without --check-answers'],
    [['audioSampleRate'], parts.every((part) => !part.audio), 'without --audio-seconds'],
    [['datasetMedia', 'allowOutsidePaths'], parts.every((it) => !it.dataset), 'without --dataset'],
    [['inputTokens', 'prefixTokens'], isTranscription(target), 'on a transcription'],
    [['turns'], options.multiTurn === false && !workload.multiTurn, 'with --no-multi-turn'],
    [
      ['thinkTime', 'history', 'maxPause', 'sessionStart'],
      !workload.multiTurn,
      'when conversations have one turn',
    ],
    [
      ['history'],
      options.history === 'live' && parts.some((part) => part.dataset?.sessions === 'bailian'),
      'on a Bailian trace, whose hash ids give each prompt whole',
    ],
    [
      ['traceTimes'],
      !options.traceTimes && parts.every((part) => !part.dataset),
      'without --dataset',
    ],
  ];
}

function idleNotes(options: ParsedOptions, plan: Plan): string[] {
  const flagOf = (key: OptionKey): string =>
    `--${options[key] === false ? 'no-' : ''}${flagNameOf(key)}`;
  const isSet = (key: OptionKey): boolean =>
    isGiven(options.given, key) && (key !== 'insecure' || options.insecure);
  return idleRules(options, plan).flatMap(([keys, isIdle, when]) =>
    isIdle ? keys.filter(isSet).map((key) => `${flagOf(key)} has no effect ${when}.`) : [],
  );
}

function durationNotes({ duration }: ParsedOptions, { stages }: Load): string[] {
  const stagedMs = sumBy(stages, (stage) => stage.durationMs);
  if (duration === null || stages.length === 0 || duration === stagedMs) return [];
  return [
    `--duration is ${formatMs(duration)}, and ${counted(stages.length, 'stage')} would take ` +
      `${formatMs(stagedMs)}. Arrivals end after the shorter time.`,
  ];
}

function repeatNotes(flag: string, pairs: readonly (readonly [string, unknown])[]): string[] {
  const last = new Map(pairs);
  const overridden = pairs.filter(([name, value]) => last.get(name) !== value);
  return [...new Set(overridden.map(([name]) => name))].map(
    (name) => `${flag} gives ${name} more than once. The last is used.`,
  );
}

function credentialNotes({ url, header }: ParsedOptions): string[] {
  const hasPassword = url.some((typed) => parseUrl('--url', typed).authorization !== null);
  const hasHeader = header.flat().some(([name]) => name === 'authorization');
  if (!hasPassword || !hasHeader) return [];
  return ['The Authorization in --header wins over the user and password in --url.'];
}

export function overriddenNotes(options: ParsedOptions, plan: Plan): string[] {
  return [
    ...idleNotes(options, plan),
    ...durationNotes(options, plan.load),
    ...repeatNotes('--header', options.header.flat()),
    ...repeatNotes('--dataset-filter', options.datasetFilter),
    ...credentialNotes(options),
  ];
}
