/** Tells the formats of recorded sessions by their fields. The readers are loaded only when needed. */
import { isJsonObject, type JsonObject } from '../../core/json.js';
import type { SessionFormat } from '../../core/workload.js';
import { findColumns } from '../dataset/columns.js';
import type { SessionReader } from './reader.js';

interface FormatFacts {
  readonly name: string;
  /**
   * Where the replies in a history come from: the file, the server, or nowhere, since hash ids give
   * each prompt whole.
   */
  readonly replies: 'recorded' | 'live' | 'hashed';
  /** Whether the time of a session is an arrival, a date that can be replayed on request, or absent. */
  readonly times: 'arrivals' | 'dates' | 'none';
  /** Whether `--no-multi-turn` can read its rows as an ordinary dataset. */
  readonly hasPlainRows: boolean;
  readonly blockTokens?: number;
  matches(row: JsonObject): boolean;
  reader(): Promise<SessionReader>;
}

function hasAny(row: JsonObject, ...names: string[]): boolean {
  return names.some((name) => row[name] !== undefined && row[name] !== null);
}

function hasItemWith(list: unknown, ...names: string[]): boolean {
  return Array.isArray(list) && list.some((item) => isJsonObject(item) && hasAny(item, ...names));
}

function isSpan(row: JsonObject): boolean {
  return (
    hasAny(row, 'span_id', 'spanId', 'context') && hasAny(row, 'start_time', 'startTimeUnixNano')
  );
}

function isMooncakeTurn(row: JsonObject): boolean {
  if (hasAny(row, 'input_length', 'text_input', 'payload')) {
    // A trace with another name for its time is not Mooncake's, and its rows are whole requests.
    return !Object.keys(row).some((name) => /time|arriv/i.test(name) && name !== 'timestamp');
  }
  return hasAny(row, 'messages') && hasAny(row, 'timestamp', 'delay', 'output_length');
}

/** The first that any row matches is the file's format. */
export const SESSION_FORMATS: Readonly<Record<SessionFormat, FormatFacts>> = {
  weka: {
    name: 'WEKA',
    replies: 'hashed',
    times: 'none',
    hasPlainRows: false,
    matches: (row) => hasItemWith(row.requests, 't'),
    reader: async () => (await import('./weka.js')).WEKA_READER,
  },
  otel: {
    name: 'OpenTelemetry spans',
    replies: 'recorded',
    times: 'dates',
    hasPlainRows: false,
    matches: (row) =>
      hasAny(row, 'resourceSpans', 'resource_spans') ||
      hasItemWith(row.spans, 'attributes') ||
      isSpan(row),
    reader: async () => (await import('./otel.js')).OTEL_READER,
  },
  mlperf: {
    name: 'MLPerf agent rows',
    replies: 'recorded',
    times: 'none',
    hasPlainRows: false,
    matches: (row) => ['conversation_id', 'turn', 'role'].every((name) => hasAny(row, name)),
    reader: async () => (await import('./mlperf.js')).MLPERF_READER,
  },
  'aiperf-dag': {
    name: 'AIPerf DAG',
    replies: 'live',
    times: 'none',
    hasPlainRows: false,
    matches: (row) => row.orchestrator === true || hasItemWith(row.turns, 'messages'),
    reader: async () => (await import('./aiperf.js')).DAG_READER,
  },
  'aiperf-turns': {
    name: 'AIPerf multi-turn',
    replies: 'live',
    times: 'arrivals',
    hasPlainRows: true,
    matches: (row) =>
      hasItemWith(row.turns, 'text', 'texts') && !hasItemWith(row.turns, 'from', 'speaker'),
    reader: async () => (await import('./aiperf.js')).TURNS_READER,
  },
  bailian: {
    name: 'Bailian',
    replies: 'hashed',
    times: 'arrivals',
    hasPlainRows: true,
    blockTokens: 16,
    matches: (row) =>
      hasAny(row, 'chat_id') && hasAny(row, 'parent_chat_id') && 'input_length' in row,
    reader: async () => (await import('./linked-rows.js')).BAILIAN_READER,
  },
  mooncake: {
    name: 'Mooncake',
    replies: 'live',
    times: 'arrivals',
    hasPlainRows: true,
    matches: (row) => hasAny(row, 'session_id') && isMooncakeTurn(row),
    reader: async () => (await import('./linked-rows.js')).MOONCAKE_READER,
  },
  log: {
    name: 'logged requests',
    replies: 'live',
    times: 'arrivals',
    hasPlainRows: true,
    // Only `--dataset-field session` chooses it.
    matches: () => false,
    reader: async () => (await import('./log.js')).LOG_READER,
  },
};

/** Null if these are ordinary rows. */
export function sessionFormatOf(values: readonly unknown[]): SessionFormat | null {
  const rows = values.filter(isJsonObject);
  const formats = Object.keys(SESSION_FORMATS) as SessionFormat[];
  return formats.find((format) => rows.some(SESSION_FORMATS[format].matches)) ?? null;
}

/** As with ordinary rows, the time of a Mooncake row with text and no output length is a date and no arrival. */
export function hasArrivals(format: SessionFormat, values: readonly unknown[]): boolean {
  if (format !== 'mooncake') return SESSION_FORMATS[format].times === 'arrivals';
  return values.filter(isJsonObject).some((row) => {
    const { prompt, messages, outputTokens } = findColumns(Object.keys(row));
    return !hasAny(row, ...prompt, ...messages) || hasAny(row, ...outputTokens);
  });
}

/** Whether the sessions that begin with these rows have a time. */
export function hasSessionTimes(format: SessionFormat, values: readonly unknown[]): boolean {
  const { times } = SESSION_FORMATS[format];
  if (times !== 'arrivals') return times === 'dates';
  const isTimed = (row: JsonObject): boolean =>
    hasAny(row, 'timestamp') || hasItemWith(row.turns, 'timestamp');
  return values.filter(isJsonObject).some(isTimed);
}
