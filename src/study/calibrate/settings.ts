import type { Notifier } from '../../core/finding.js';
import type { JsonObject } from '../../core/json.js';
import {
  type FlagGroup,
  flagName,
  flagsOf,
  type OptionTable,
  optionKey,
  parseOptions,
} from '../../io/flags.js';
import { integerIn, readDurationMs, readTimerMs } from '../../io/values.js';
import { mixEntries } from '../../options/mix-entries.js';
import { RUN_FLAG_GROUPS, RUN_FLAGS, type RunOptions } from '../../options/parse.js';

export const CALIBRATE_OPTIONS = {
  maxError: {
    usage: '--max-error <duration>',
    help: 'the largest mean timing error to accept',
    parse: readDurationMs,
    default: '2ms',
  },
  itl: {
    usage: '--itl <duration>',
    help: "the real server's gap between tokens",
    parse: readTimerMs,
    default: '30ms',
  },
  trials: {
    usage: '--trials <n>',
    help: 'how many loads to try at most',
    parse: integerIn(1, 20),
    default: 6,
  },
  trialDuration: {
    usage: '--trial-duration <duration>',
    help: 'how long each load is measured, after it has built up',
    parse: readTimerMs,
    default: '4s',
  },
} satisfies OptionTable;

export interface CalibrateSettings {
  /** The URL of a `loadgen sim`; null for the built-in one. */
  readonly url: string | null;
  readonly maxErrorMs: number;
  readonly itlMs: number;
  readonly trials: number;
  readonly windowMs: number;
}

export function readCalibrateSettings(
  own: JsonObject,
  url: string | null = null,
): CalibrateSettings {
  const { maxError, itl, trials, trialDuration } = parseOptions(CALIBRATE_OPTIONS, own);
  return { url, maxErrorMs: maxError, itlMs: itl, trials, windowMs: trialDuration };
}

const CLIENT_FLAGS: FlagGroup = {
  title: 'Client',
  flags: [
    { usage: '--workers <n>', help: 'threads that send and time in each trial (default: 1)' },
    { usage: '--backend <name>', help: 'openai-chat or openai-completions' },
    ...RUN_FLAGS.filter((flag) =>
      ['stream', 'timestamps', 'connectionReuse', 'workloads', 'seed'].includes(optionKey(flag)),
    ),
  ],
};

/** The run flags that describe the load and not its destination. */
export const SHAPE_FLAGS: readonly FlagGroup[] = [
  ...RUN_FLAG_GROUPS.filter(({ title }) => !['Server', 'Results', 'Control'].includes(title)),
  CLIENT_FLAGS,
];

/**
 * Keeps only the shape flags. An allow-list ensures that no address, key or proxy of the real
 * server can reach a trial, whatever run flags are added later.
 */
export function shapeOnly(options: RunOptions, notifier: Notifier): RunOptions {
  const shapeKeys = flagsOf(SHAPE_FLAGS).map(optionKey);
  const isKept = (key: string, value: unknown): boolean =>
    key === 'backend' ? /^openai-(chat|completions)$/.test(String(value)) : shapeKeys.includes(key);
  const keptOf = (given: RunOptions): RunOptions =>
    Object.fromEntries(Object.entries(given).filter((entry) => isKept(...entry)));
  const kept = keptOf(options);
  const entries = mixEntries(options);

  const dropped = [options, ...entries.map(({ own }) => own)].flatMap((given) =>
    Object.entries(given).flatMap(([key, value]) => (isKept(key, value) ? [] : key)),
  );
  const unused = RUN_FLAGS.filter((flag) => dropped.includes(optionKey(flag)));
  if (unused.length > 0) {
    const names = unused.map((flag) => flagName(flag)).filter((name) => name !== 'no-ignore-eos');
    notifier.note(`Only the simulator gets load, so these are not used: ${names.join(', ')}.`);
  }
  if (entries.length === 0) return kept;

  const workloads = entries.map(({ name, weight, own }) => ({
    ...keptOf(own),
    ...(weight !== undefined && { weight: String(weight) }),
    name,
  }));
  return { ...kept, workloads };
}
