import { conflict } from '../core/errors.js';
import { listOf } from '../core/json.js';
import type { Load } from '../core/plan.js';
import {
  badValue,
  ifGiven,
  readChoice,
  readDurationMs,
  readInteger,
  readPositive,
  readShare,
  readSwitch,
  readTimerMs,
} from '../io/values.js';
import type { LoadOptions } from './load-flags.js';
import { readCap, readStages } from './stages.js';

const DEFAULT_DURATION_MS = 30_000;
const HIGHEST_RATE = 1_000_000;
const LEAST_BURSTINESS = 0.01;

function readRate(flag: string, value: unknown): number {
  if (/^(inf|infinity)$/i.test(String(value))) {
    throw badValue(
      flag,
      value,
      'a finite rate',
      'For a closed loop, give --max-concurrency alone.',
    );
  }
  const rate = readPositive(flag, value);
  if (rate <= HIGHEST_RATE) return rate;
  throw badValue(flag, value, `a rate of at most ${HIGHEST_RATE} a second`);
}

function readOnOff(flag: string, value: unknown): NonNullable<Load['onOff']> {
  const [on, off, ...rest] = String(value).split(':');
  if (off === undefined || rest.length > 0)
    throw badValue(flag, value, 'two durations, such as 5s:25s');
  return { onMs: readDurationMs(flag, on), offMs: readDurationMs(flag, off) };
}

function readArrival(options: LoadOptions): Pick<Load, 'arrival' | 'burstiness'> {
  const burstiness = ifGiven('--burstiness', options.burstiness, readPositive);
  const implied = burstiness === null ? 'poisson' : 'gamma';
  const arrival = readChoice('--arrival', options.arrival ?? implied, [
    'poisson',
    'gamma',
    'constant',
  ]);
  if (burstiness !== null && burstiness < LEAST_BURSTINESS) {
    throw badValue('--burstiness', burstiness, `a shape of ${LEAST_BURSTINESS} or more`);
  }
  if (burstiness !== null && arrival !== 'gamma' && !(arrival === 'poisson' && burstiness === 1)) {
    throw conflict(
      `--burstiness shapes gamma arrivals, not ${arrival} ones.`,
      'Leave out one of the two.',
    );
  }
  return { arrival, burstiness: burstiness ?? 1 };
}

/** A flag that would be ignored is refused, since the run would not be the one that was meant. */
function refuseUnused(options: LoadOptions, load: Load): void {
  const pacers = [
    options.rate !== undefined && '--rate',
    options.conversationRate !== undefined && '--conversation-rate',
    load.stages.length > 0 && '--stage',
    load.kind === 'trace' && "the dataset's own times",
  ].filter(Boolean);
  if (pacers.length > 1) {
    throw conflict(`${pacers.join(' and ')} each say when requests arrive.`, 'Keep one of them.');
  }
  if (load.kind !== 'open' && (options.arrival ?? options.burstiness) !== undefined) {
    throw conflict('--arrival and --burstiness shape a rate, and there is none.', 'Add --rate.');
  }
  if (load.onOff !== null && load.rate === null) {
    throw conflict('--on-off needs the rate of its bursts.', 'Add --rate.');
  }
  if (load.rescale && (options.rate === undefined || load.requests === null)) {
    throw conflict('--exact-rate needs --rate and --requests.', 'Add them.');
  }
  if (load.kind === 'trace' && load.warmupMs > 0) {
    throw conflict('A trace has no rate to warm up at.', 'Warm the server with a run of its own.');
  }
}

/** `isTimed` says that the workload's trace gives the arrival times. */
export function readLoad(options: LoadOptions, isTimed: boolean): Load {
  const conversationRate = ifGiven('--conversation-rate', options.conversationRate, readRate);
  const rate = ifGiven('--rate', options.rate, readRate) ?? conversationRate;
  const stages = readStages(listOf(options.stage));
  const isOpen = rate !== null || stages.some((stage) => stage.rate !== null);
  const kind = isTimed ? 'trace' : isOpen ? 'open' : 'closed';

  const requests = ifGiven('--requests', options.requests, readInteger);
  const stagedMs =
    stages.length > 0 ? stages.reduce((sum, stage) => sum + stage.durationMs, 0) : null;
  const givenMs = ifGiven('--duration', options.duration, readDurationMs);
  const durationMs =
    givenMs === null || stagedMs === null ? (givenMs ?? stagedMs) : Math.min(givenMs, stagedMs);
  const cap = ifGiven('--max-concurrency', options.maxConcurrency, readCap);
  const timeoutMs = readTimerMs('--timeout', options.timeout ?? '10m');

  const load: Load = {
    kind,
    rate,
    rateCounts: conversationRate === null ? 'requests' : 'conversations',
    ...readArrival(options),
    rescale: readSwitch('--exact-rate', options.exactRate ?? false),
    stages,
    onOff: ifGiven('--on-off', options.onOff, readOnOff),
    maxConcurrency: cap ?? (kind === 'closed' && stages.length === 0 ? 1 : null),
    maxConversations: ifGiven('--max-conversations', options.maxConversations, readCap),
    requests,
    durationMs: durationMs ?? (requests === null && !isTimed ? DEFAULT_DURATION_MS : null),
    warmupMs: readDurationMs('--warmup', options.warmup ?? 0, true),
    timeoutMs,
    drainMs:
      options.drain === undefined ? timeoutMs : readDurationMs('--drain', options.drain, true),
    maxErrorRate: ifGiven('--max-error-rate', options.maxErrorRate, readShare),
  };
  refuseUnused(options, load);
  return load;
}
