import type { Plan } from '../src/core/plan.js';
import type { CountSource, Observation, RequestRecord } from '../src/core/record.js';
import type { Reply } from '../src/engine/exchange/reply.js';
import { stageAt } from '../src/engine/schedule/rate-curve.js';
import type { PreparedRequest } from './prefetcher.js';

/** The scheduler's order to send one turn. */
export interface ScheduledRequest {
  readonly conversation: number;
  readonly turn: number;
  readonly turns: number;
  readonly dueUs: number;
  readonly clearedUs: number;
}

export interface Recording {
  readonly plan: Plan;
  /** The clock's reading at the run's time 0. */
  readonly zeroUs: number;
  readonly redact: (text: string) => string;
}

type Count = readonly [tokens: number | null, source: CountSource | null];

function inputCount(seen: Observation, { conversation, turn }: PreparedRequest): Count {
  if (seen.inputTokens !== null) return [seen.inputTokens, 'server'];
  if (conversation.counted && turn.inputTokens !== null) return [turn.inputTokens, 'tokenizer'];
  return [null, null];
}

/** The tokenizer's turn comes after the run, when it can disturb no timestamp. */
function outputCount(seen: Observation): Count {
  if (seen.outputTokens !== null) return [seen.outputTokens, 'server'];
  return seen.events > 0 ? [seen.events, 'events'] : [null, null];
}

export function makeRecord(
  { plan, zeroUs, redact }: Recording,
  order: ScheduledRequest,
  body: PreparedRequest,
  reply: Reply,
  seen: Observation,
): RequestRecord {
  const sinceZero = (us: number): number => Math.round(us - zeroUs);
  const [inputTokens, inputSource] = inputCount(seen, body);
  const [outputTokens, outputSource] = outputCount(seen);
  const needsCount =
    plan.workload.tokenizer !== null && outputSource !== 'server' && seen.outcome === 'succeeded';

  return {
    conversation: order.conversation,
    turn: order.turn,
    model: body.turn.model,
    replica: body.replica,
    workload: body.conversation.workload,
    stage: stageAt(plan.load.stages, order.dueUs)?.name ?? null,
    outcome: seen.outcome,
    failure: seen.failure,
    status: seen.status,
    dueUs: order.dueUs,
    clearedUs: order.clearedUs,
    sentUs: seen.sentUs === null ? null : sinceZero(seen.sentUs),
    connectUs: Math.round(seen.connectUs),
    firstUs: seen.firstUs === null ? null : sinceZero(seen.firstUs),
    lastUs: seen.lastUs === null ? null : sinceZero(seen.lastUs),
    endUs: sinceZero(seen.endUs),
    firstWaitUs: seen.firstWaitUs === null ? null : Math.round(seen.firstWaitUs),
    isKernelStamped: seen.isKernelStamped,
    gapWeight: seen.gapWeight,
    untimedEvents: seen.untimedEvents,
    events: seen.events,
    reads: seen.reads,
    inputTokens,
    inputSource,
    outputTokens,
    outputSource,
    cachedTokens: seen.cachedTokens,
    promptTokens: body.turn.inputTokens,
    askedTokens: body.turn.outputTokens,
    finishReason: seen.finishReason,
    bodyChecksum: body.checksum,
    eventsUs: plan.recordEvents
      ? reply.times
          .timedUs()
          .slice(0, seen.events)
          .map((atUs) => (Number.isNaN(atUs) ? null : sinceZero(atUs)))
      : null,
    text: plan.recordEvents || needsCount ? redact(reply.asideText + reply.replyText) : null,
  };
}
