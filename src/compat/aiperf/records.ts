/** AIPerf's files of requests: their metrics, their bodies and replies, and the distinct inputs. */

import { type JsonObject, tryParseJson } from '../../core/json.js';
import { finishUs } from '../requests.js';
import { exactJson } from '../result-files.js';
import {
  epochClock,
  replyBody,
  replyEvents,
  type SentRequest,
  sentRequests,
} from '../sent-requests.js';
import { ERROR_ISL, isGood, type MeasuredRequest, REQUEST_METRICS } from './request-metrics.js';
import type { AiperfResults } from './results.js';
import { errorDetails } from './tables.js';

type Sent = SentRequest<MeasuredRequest>;

/** A conversation of the pool, which several sessions may play. */
function conversationId({ run }: AiperfResults, { record }: MeasuredRequest): string {
  const [part, ...others] = run.plan.workload.parts;
  const pool = (others.length === 0 && part?.pool) || Number.POSITIVE_INFINITY;
  return `session_${String(record.conversation % pool).padStart(6, '0')}`;
}

function metadataOf({ request, turn, depth }: Sent, results: AiperfResults): JsonObject {
  const { record } = request;
  const toNs = epochClock(results.run);
  const header = results.run.plan.workload.parts[0]?.sessionHeader ?? '';
  const session = turn.headers?.[header];
  return {
    session_num: record.conversation,
    x_request_id: `${record.conversation}-${record.turn}`,
    x_correlation_id: session,
    conversation_id: conversationId(results, request),
    turn_index: record.turn,
    credit_issued_ns: toNs(record.dueUs),
    request_start_ns: toNs(request.startUs),
    request_end_ns: toNs(request.succeeded ? finishUs(request) : record.endUs),
    worker_id: 'loadgen',
    record_processor_id: 'loadgen',
    benchmark_phase: 'profiling',
    phase_index: 0,
    profiling_index: 0,
    phase_name: 'profiling',
    phase_kind: 'profiling',
    was_cancelled: record.outcome === 'cancelled',
    context_overflow_skip: false,
    agent_depth: depth,
    root_correlation_id: session,
  };
}

function metricsOf(request: MeasuredRequest, { settings }: AiperfResults): JsonObject {
  const measured = (request.succeeded ? REQUEST_METRICS : [ERROR_ISL]).flatMap(
    ({ tag, unit, read }) => {
      const value = read(request);
      return value === null ? [] : [[tag, { value, unit }]];
    },
  );
  const goodput = request.succeeded &&
    settings.goodput && {
      good_request_count: { value: Number(isGood(request, settings.goodput)), unit: 'requests' },
    };
  return { ...Object.fromEntries(measured), ...goodput };
}

function errorOf({ succeeded, record }: MeasuredRequest): JsonObject | undefined {
  return succeeded ? undefined : errorDetails(record);
}

export async function* recordLines(results: AiperfResults): AsyncGenerator<string> {
  for await (const sent of sentRequests(results.run.plan, results.requests)) {
    const metrics = metricsOf(sent.request, results);
    yield `${exactJson({ metadata: metadataOf(sent, results), metrics, error: errorOf(sent.request) })}\n`;
  }
}

async function payloadOf(sent: Sent): Promise<unknown> {
  const text = await sent.payload();
  return text && (tryParseJson(text) ?? text);
}

/** The times are true, but the chunks are made again from the reply's text. */
function responsesOf(request: MeasuredRequest, { settings }: AiperfResults): JsonObject[] {
  if (!request.succeeded) return [];
  const isStreamed = request.ttftMs !== null;
  return replyEvents(request).map(({ atUs, text }) => {
    const value = JSON.stringify(replyBody(settings.type.name, text, isStreamed));
    const content = isStreamed ? { packets: [{ name: 'data', value }] } : { text: value };
    return { perf_ns: Math.round(atUs * 1000), ...content };
  });
}

export async function* rawLines(results: AiperfResults): AsyncGenerator<string> {
  for await (const sent of sentRequests(results.run.plan, results.requests)) {
    const { request } = sent;
    const line = exactJson({
      metadata: metadataOf(sent, results),
      start_perf_ns: Math.round(request.startUs * 1000),
      payload: await payloadOf(sent),
      status: request.record.status,
      responses: responsesOf(request, results),
      error: errorOf(request),
    });
    yield `${line}\n`;
  }
}

/** The first body of each distinct conversation. Later ones repeat its history. */
export async function* distinctInputs(results: AiperfResults): AsyncGenerator<JsonObject> {
  const seen = new Set<string>();
  const firstTurns = results.requests.filter((request) => {
    const id = conversationId(results, request);
    return !seen.has(id) && seen.add(id);
  });
  for await (const sent of sentRequests(results.run.plan, firstTurns)) {
    yield { session_id: conversationId(results, sent.request), payloads: [await payloadOf(sent)] };
  }
}
