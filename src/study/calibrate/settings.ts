import type { Notifier } from '../../core/finding.js';
import type { Flag, FlagGroup, Typed } from '../../io/flags.js';
import { flagName, flagsOf, optionKey } from '../../io/flags.js';
import { readDurationMs, readInteger, readTimerMs } from '../../io/values.js';
import type { RunOptions } from '../../options/parse.js';
import { RUN_FLAG_GROUPS, RUN_FLAGS } from '../../options/parse.js';

const MOST_TRIALS = 20;

export interface CalibrateOptions {
  readonly url?: string;
  readonly maxError?: Typed;
  readonly itl?: Typed;
  readonly trials?: Typed;
  readonly trialDuration?: Typed;
}

export interface CalibrateSettings {
  /** Of a `loadgen sim`; null for the built-in one. */
  readonly url: string | null;
  readonly maxErrorMs: number;
  readonly itlMs: number;
  readonly trials: number;
  readonly windowMs: number;
}

export const CALIBRATE_FLAGS: readonly Flag[] = [
  { usage: '--max-error <duration>', help: 'the mean error that a load may cause (default: 2ms)' },
  { usage: '--itl <duration>', help: "the real server's gap between tokens (default: 30ms)" },
  { usage: '--trials <n>', help: 'most loads to try (default: 6)' },
  {
    usage: '--trial-duration <duration>',
    help: 'how long each is measured, once its streams have built up (default: 4s)',
  },
];

export function readCalibrateSettings(options: CalibrateOptions): CalibrateSettings {
  return {
    url: options.url ?? null,
    maxErrorMs: readDurationMs('--max-error', options.maxError ?? '2ms'),
    itlMs: readTimerMs('--itl', options.itl ?? '30ms'),
    trials: readInteger('--trials', options.trials ?? 6, 1, MOST_TRIALS),
    windowMs: readTimerMs('--trial-duration', options.trialDuration ?? '4s'),
  };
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

/** The flags of a run that say what is sent, and nothing of where it goes. */
export const SHAPE_FLAGS: readonly FlagGroup[] = [
  ...RUN_FLAG_GROUPS.filter(({ title }) => !['Server', 'Results', 'Control'].includes(title)),
  CLIENT_FLAGS,
];

/**
 * Keeps only what is known to be shape, so that no address, key or proxy of the real server can
 * reach a trial, whatever flags a run gains.
 */
export function shapeOnly(options: RunOptions, notifier: Notifier): RunOptions {
  const shapeKeys = flagsOf(SHAPE_FLAGS).map(optionKey);
  const isKept = (key: string, value: unknown): boolean =>
    key === 'backend' ? /^openai-(chat|completions)$/.test(String(value)) : shapeKeys.includes(key);
  const kept = Object.fromEntries(Object.entries(options).filter((entry) => isKept(...entry)));

  const unused = RUN_FLAGS.filter(
    (flag) => optionKey(flag) in options && !(optionKey(flag) in kept),
  );
  if (unused.length > 0) {
    const names = unused.map((flag) => flagName(flag)).filter((name) => name !== 'no-ignore-eos');
    notifier.note(`Only the simulator gets load, so these are not used: ${names.join(', ')}.`);
  }
  return kept;
}
