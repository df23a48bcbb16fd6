import { userError } from '../core/errors.js';
import type { DatasetSpec, Distribution, WorkloadEntry } from '../core/workload.js';
import {
  badValue,
  ifGiven,
  readChoice,
  readDurationMs,
  readInteger,
  readNonNegative,
  readShare,
  readSwitch,
  readText,
} from '../io/values.js';
import { fixed, meanOf, readDistribution } from '../workload/distribution.js';
import {
  DEFAULT_INPUT_TOKENS,
  DEFAULT_OUTPUT_TOKENS,
  MAX_TOKENS,
  MAX_TURNS,
} from '../workload/sessions/script.js';
import type { PartOptions } from './workload-flags.js';

const DEFAULT_TURNS = 4;

/** Refuses the first of these settings that was given, since it would do nothing. */
export function refuseIdle(given: Readonly<Record<string, unknown>>, needs: string): void {
  const [flag] = Object.entries(given).find(([, value]) => (value ?? null) !== null) ?? [];
  if (flag === undefined) return;
  throw userError('idle-flag', {
    problem: `${flag} has no effect without ${needs}.`,
    fix: `Leave out ${flag}, or give ${needs}.`,
  });
}

function readCounts(flag: string, value: unknown, most: number): Distribution | null {
  const readAmount = (_: string, amount: unknown, isDeviation: boolean): number =>
    isDeviation ? readNonNegative(flag, amount) : readInteger(flag, amount, 1, most);
  return ifGiven(flag, value, () => readDistribution(flag, value, readAmount));
}

function readThinkTime(flag: string, value: unknown): Distribution {
  return readDistribution(flag, value, (_, amount) => readDurationMs(flag, amount, true));
}

function readHeaderName(flag: string, value: unknown): string {
  const name = readText(flag, value).toLowerCase();
  const isReserved = /^(host|connection|content-.*|transfer-encoding|upgrade|expect)$/.test(name);
  if (/^[\w!#$%&'*+.^`|~-]+$/.test(name) && !isReserved) return name;
  // What follows a colon may be a key that was meant for --header.
  throw badValue(flag, name.replace(/[:=].*/s, ': …'), 'a header name alone, such as x-session-id');
}

function readPrefix(options: PartOptions): WorkloadEntry['prefix'] {
  const readLength = (flag: string, value: unknown): number =>
    readInteger(flag, value, 0, MAX_TOKENS);
  const tokens = ifGiven('--prefix-tokens', options.prefixTokens, readLength);
  const count = ifGiven('--prefix-count', options.prefixCount, readInteger);
  const share = ifGiven('--prefix-share', options.prefixShare, readShare);
  if (tokens === null) {
    refuseIdle({ '--prefix-count': count, '--prefix-share': share }, '--prefix-tokens');
  }
  return tokens ? { tokens, count: count ?? 1, share: share ?? 1 } : null;
}

type Talk = Pick<WorkloadEntry, 'multiTurn' | 'turns' | 'thinkMs' | 'history'>;

function readTalk(options: PartOptions, isDrawn: boolean): Talk {
  const turns = readCounts('--turns', options.turns, MAX_TURNS);
  const asked = ifGiven('--multi-turn', options.multiTurn, readSwitch) ?? turns !== null;
  const unlessGiven = isDrawn ? fixed(DEFAULT_TURNS) : null;
  const played = asked ? (turns ?? unlessGiven) : fixed(1);
  return {
    multiTurn: played === null || played.kind !== 'fixed' || meanOf(played) > 1,
    turns: played,
    thinkMs: ifGiven('--think-time', options.thinkTime, readThinkTime) ?? fixed(0),
    history: readChoice('--history', options.history ?? 'live', ['live', 'scripted']),
  };
}

/** The settings of one kind of traffic, but for its place in a mix. */
export function readPart(
  options: PartOptions,
  dataset: DatasetSpec | null,
): Omit<WorkloadEntry, 'name' | 'weight'> {
  const input = readCounts('--input-tokens', options.inputTokens, MAX_TOKENS);
  const output = readCounts('--output-tokens', options.outputTokens, MAX_TOKENS);
  const actions = ['refuse', 'drop', 'cut', 'send'] as const;
  const isDrawn = dataset === null || input !== null;
  return {
    input: input ?? (dataset === null ? fixed(DEFAULT_INPUT_TOKENS) : null),
    output: output ?? (isDrawn ? fixed(DEFAULT_OUTPUT_TOKENS) : null),
    ...readTalk(options, isDrawn),
    prefix: readPrefix(options),
    pool: ifGiven('--prompt-pool', options.promptPool, readInteger),
    tooLong: readChoice('--too-long', options.tooLong ?? 'refuse', actions),
    contextLimit: ifGiven('--context-limit', options.contextLimit, readInteger),
    sessionHeader: ifGiven('--session-header', options.sessionHeader, readHeaderName),
    dataset,
  };
}
