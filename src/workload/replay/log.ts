/** Replays the rows of a log that `--dataset-field session` links. */
import type { LogEntry } from '../dataset/log-entry.js';
import { readLogEntry } from '../dataset/log-row.js';
import type { Row } from '../dataset/row.js';
import { TimeColumn } from '../dataset/times.js';
import { segmentsOf, stepOf } from './linked-rows.js';
import type { ReadContext, SessionReader, SessionRow } from './reader.js';
import type { RecordedStep } from './recorded.js';
import { stepTimes } from './step-times.js';

interface LoggedRequest extends SessionRow {
  readonly row: Row;
}

/** A gateway writes a row when its reply ends, which is not the order in which requests began. */
function inTimeOrder(
  requests: readonly LoggedRequest[],
  { decimalMark }: ReadContext,
): readonly LoggedRequest[] {
  if (requests.length === 1 || requests.some(({ row }) => row.time === null)) return requests;
  const column = new TimeColumn(decimalMark);
  for (const { row, place } of requests) column.add(row, place.line);
  const { times } = column.finish();
  return requests
    .map((request, index) => ({ request, time: times[index] ?? 0 }))
    .sort((one, other) => one.time - other.time)
    .map(({ request }) => request);
}

/** A lone prompt is added to the history. Anything else is a whole request. */
function addPrompt(
  row: Row,
  previous: number | undefined,
  key: number,
  context: ReadContext,
): Pick<RecordedStep, 'last' | 'written'> {
  const { session } = context;
  if (row.sendMode === 'lengths') {
    return { last: session.generated(null, 'user', segmentsOf(row, key, context)) };
  }

  const reply = row.sendMode === 'request' ? undefined : row.messages.at(-1);
  const hasReply = reply?.role === 'assistant';
  const asked = hasReply ? row.messages.slice(0, -1) : row.messages;
  const isAdded = row.format === 'prompts' && previous !== undefined;
  const last = isAdded
    ? session.appendAll(session.replyTo(previous), asked.slice(-1))
    : session.appendAll(null, asked);
  return { last, written: hasReply ? [session.text(reply)] : undefined };
}

export const LOG_READER: SessionReader = {
  grouping: { by: 'id', linksOf: (entry) => ({ id: (entry as LogEntry).session }) },
  read(rows, context) {
    const { session, readRow } = context;
    const read = rows.map(({ value, place }) => {
      session.place = place;
      return { value, place, row: readLogEntry(value, readRow) };
    });
    const requests = inTimeOrder(read, context);
    const times = stepTimes(
      requests.map(({ row }) => row.time),
      context,
    );

    const { key } = session.ownSegment(0);
    let previous: number | undefined;
    for (const [index, request] of requests.entries()) {
      const { row, place } = request;
      session.place = place;
      session.unsent.push(...row.unsent);
      session.verbatim.push(...(row.verbatim ?? []));
      session.tenant ??= row.tenant;

      const { last, written } = addPrompt(row, previous, key, context);
      const step = stepOf({ ...request, at: times[index] }, last, previous);
      previous = session.step({ ...step, written, body: row.body ?? undefined });
    }
  },
};
