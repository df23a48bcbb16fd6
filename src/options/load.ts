import { conflict, type UserError, userError } from '../core/errors.js';
import type { Load, Stage } from '../core/plan.js';
import type { Parsed } from '../io/flags.js';
import { formatNumber, printable } from '../io/text.js';
import { sumBy } from '../results/stats/statistics.js';
import type { LOAD_OPTIONS } from './table.js';

const DEFAULT_DURATION_MS = 30_000;
/** Every gap is drawn once before the load, to find their sum. */
const MOST_RESCALED_REQUESTS = 100_000_000;

type LoadOptions = Parsed<typeof LOAD_OPTIONS>;

function stagesOf(options: LoadOptions): Stage[] {
  const stages = options.stage.map(({ name, load, ...stage }, index) => ({
    name: printable(name ?? `${index + 1} (${load})`, 60),
    ...stage,
  }));
  const rated = stages.filter((stage) => stage.rate !== null);
  const refuse = (problem: string, fix: string): UserError =>
    userError('bad-stages', { problem, fix });

  if (rated.length > 0 && rated.length < stages.length) {
    throw refuse(
      'Some stages have a rate and some have none.',
      'Give every stage a rate, or none.',
    );
  }
  if (rated.length > 0 && rated.every(({ rate }) => rate?.from === 0 && rate.to === 0)) {
    throw refuse('Every stage has a rate of 0.', 'Give one a rate above 0.');
  }
  if (new Set(stages.map((stage) => stage.name)).size < stages.length) {
    throw refuse(
      'Two stages have the same name.',
      'Give each its own, as each has its own result.',
    );
  }
  return stages;
}

function arrivalOf(options: LoadOptions): Pick<Load, 'arrival' | 'burstiness'> {
  const { burstiness } = options;
  const arrival = options.arrival ?? (burstiness === null ? 'poisson' : 'gamma');
  if (burstiness !== null && arrival !== 'gamma' && !(arrival === 'poisson' && burstiness === 1)) {
    throw conflict(
      `--burstiness shapes gamma arrivals, not ${arrival} ones.`,
      'Leave out one of the two.',
    );
  }
  return { arrival, burstiness: burstiness ?? 1 };
}

/** A flag that would be ignored is refused, since the run would not be the one that was meant. */
function refuseConflicts(options: LoadOptions, load: Load): void {
  const pacers = [
    options.rate !== null && '--rate',
    options.conversationRate !== null && '--conversation-rate',
    options.sessions !== null && '--sessions',
    load.stages.length > 0 && '--stage',
    load.kind === 'trace' && "the dataset's own times",
  ].filter(Boolean);
  if (pacers.length > 1) {
    const fix =
      load.kind === 'trace'
        ? 'Keep one of them: --no-trace-times drops the times.'
        : 'Keep one of them.';
    throw conflict(`${pacers.join(' and ')} each say when requests arrive.`, fix);
  }
  if (options.sessions !== null && options.maxConversations !== null) {
    throw conflict('--sessions and --max-conversations both limit sessions.', 'Keep one of them.');
  }
  if (options.userRate !== null && options.sessions === null) {
    throw conflict('--user-rate needs the number of users.', 'Add --sessions.');
  }
  if (load.kind !== 'open' && (options.arrival ?? options.burstiness) !== null) {
    throw conflict('--arrival and --burstiness shape a rate, and there is none.', 'Add --rate.');
  }
  if (load.onOff !== null && load.rate === null) {
    throw conflict('--on-off needs the rate of its bursts.', 'Add --rate.');
  }
  if (load.rescale && (options.rate === null || load.requests === null)) {
    throw conflict('--exact-rate needs --rate and --requests.', 'Add them.');
  }
  if (load.rescale && (load.requests ?? 0) > MOST_RESCALED_REQUESTS) {
    throw conflict(
      `--exact-rate has a limit of ${formatNumber(MOST_RESCALED_REQUESTS)} requests.`,
      'Leave it out: over so many, the rate is exact to about 0.01% without it.',
    );
  }
  if (load.kind === 'trace' && load.warmupMs > 0) {
    throw conflict('A trace has no rate to warm up at.', 'Warm the server with a run of its own.');
  }
}

function checkSessionRamp({ sessionRampMs, sessions, userRate, warmupMs, durationMs }: Load): void {
  if (sessionRampMs === undefined) return;
  if (sessions === undefined) {
    throw conflict('--session-ramp needs the number of sessions.', 'Add --sessions.');
  }
  if (userRate !== undefined || warmupMs > 0) {
    const other = userRate === undefined ? '--warmup' : '--user-rate';
    throw conflict(`--session-ramp and ${other} each say how sessions begin.`, 'Keep one of them.');
  }
  if (durationMs !== null && sessionRampMs >= durationMs) {
    throw conflict('The run would end before --session-ramp does.', 'Raise --duration.');
  }
}

/** `isTimed` is true when a trace gives the arrival times. */
export function loadOf(options: LoadOptions, isTimed: boolean): Load {
  const { requests, duration, sessions, sessionCount, userRate, sessionRamp } = options;
  const rate = options.rate ?? options.conversationRate;
  const stages = stagesOf(options);
  const isOpen = rate !== null || stages.some((stage) => stage.rate !== null);
  const kind = isTimed ? 'trace' : isOpen ? 'open' : 'closed';
  const stagedMs = sumBy(stages, (stage) => stage.durationMs);
  const durationMs = stages.length === 0 ? duration : Math.min(duration ?? stagedMs, stagedMs);
  const isLoopOfRequests = kind === 'closed' && stages.length === 0 && sessions === null;
  const isCounted = requests !== null || sessionCount !== null || isTimed;

  const load: Load = {
    kind,
    rate,
    rateCounts: options.conversationRate === null ? 'requests' : 'conversations',
    ...arrivalOf(options),
    rescale: options.exactRate,
    stages,
    onOff: options.onOff,
    maxConcurrency: options.maxConcurrency ?? (isLoopOfRequests ? 1 : null),
    maxConversations: sessions ?? options.maxConversations,
    // Absent unless given, so that the identity of stored plans is unchanged.
    ...(sessions !== null && { sessions }),
    ...(sessionCount !== null && { sessionCount }),
    ...(userRate !== null && { userRate }),
    ...(sessionRamp !== null && { sessionRampMs: sessionRamp }),
    requests,
    durationMs: durationMs ?? (isCounted ? null : DEFAULT_DURATION_MS),
    warmupMs: options.warmup,
    timeoutMs: options.timeout,
    drainMs: options.drain ?? options.timeout,
    maxErrorRate: options.maxErrorRate,
  };
  refuseConflicts(options, load);
  checkSessionRamp(load);
  return load;
}
