/** Replays traces whose rows are requests, linked by a session's id or by a parent's. */
import type { JsonObject } from '../../core/json.js';
import { blockSegments, checkBlocks } from '../dataset/blocks.js';
import type { Row } from '../dataset/row.js';
import { holdsSomething } from '../dataset/unsent.js';
import type { TextSegment } from '../sessions/script.js';
import { amountIn, nameIn, outputTokensIn, required, without } from './fields.js';
import type { ReadContext, SessionReader, SessionRow } from './reader.js';
import type { RecordedStep } from './recorded.js';
import { stepTimes } from './step-times.js';

interface Request extends SessionRow {
  readonly row: Row;
  readonly at: number | undefined;
}

/** `own` are the fields that link the rows, and that an ordinary dataset does not know. */
function readRequests(
  rows: readonly SessionRow[],
  own: readonly string[],
  context: ReadContext,
): Request[] {
  const { session, blockTokens, readRow } = context;
  const requests = rows.map(({ value, place }) => {
    session.place = place;
    // Beside a whole request, the output length is the only field that changes it.
    const isPayload = holdsSomething(value.payload);
    const read = readRow(without(value, isPayload ? [...own, 'output_length'] : own));
    const outputTokens = isPayload ? outputTokensIn(value, 'output_length') : undefined;
    const row = { ...read, outputTokens: outputTokens ?? read.outputTokens };
    checkBlocks(row, blockTokens);
    session.unsent.push(...row.unsent);
    return { value, place, row };
  });
  const times = stepTimes(
    requests.map(({ row }) => row.time),
    context,
  );
  return requests.map((request, index) => ({ ...request, at: times[index] }));
}

export function stepOf(
  { row, at }: Request,
  last: number,
  parent: number | undefined,
): RecordedStep {
  return {
    last,
    after: parent === undefined ? [] : [parent],
    at,
    outputTokens: row.outputTokens ?? undefined,
    model: row.model ?? undefined,
  };
}

/** `key` gives the text of a row without hash ids. */
export function segmentsOf(row: Row, key: number, { blockTokens }: ReadContext): TextSegment[] {
  const tokens = row.inputTokens ?? 1;
  return row.hashIds.length > 0
    ? blockSegments(row.hashIds, tokens, blockTokens)
    : [{ key, tokens }];
}

/**
 * Messages and payloads are whole requests, and text or a length is added to the history. A row whose
 * hash ids begin as the last one's do has its history in them already.
 */
function addMooncakePrompt(
  { value, row }: Request,
  previous: { readonly row: Row; readonly step: number } | undefined,
  context: ReadContext,
): number {
  const { session } = context;
  const [firstId] = row.hashIds;
  const hasHistory = firstId !== undefined && firstId === previous?.row.hashIds[0];
  const isWhole = hasHistory || row.sendMode === 'request' || Boolean(value.messages);
  const history = isWhole || previous === undefined ? null : session.replyTo(previous.step);

  if (row.sendMode === 'lengths') {
    return session.generated(history, 'user', segmentsOf(row, session.ownSegment(0).key, context));
  }
  return session.appendAll(history, row.messages);
}

export const MOONCAKE_READER: SessionReader = {
  grouping: { by: 'id', linksOf: (row) => ({ id: nameIn(row, 'session_id') }) },
  read(rows, context) {
    const { session } = context;
    let previous: { row: Row; step: number } | undefined;
    for (const request of readRequests(rows, ['session_id', 'delay', 'extra'], context)) {
      const { value, place, row } = request;
      session.place = place;
      const step = session.step({
        ...stepOf(request, addMooncakePrompt(request, previous, context), previous?.step),
        pauseMs: amountIn(value, 'delay'),
        body: session.body('extra', withBody(row, value)),
      });
      previous = { row, step };
    }
  },
};

function withBody({ body }: Row, { extra }: JsonObject): unknown {
  return body !== null && typeof (extra ?? {}) === 'object' ? { ...body, ...(extra ?? {}) } : extra;
}

function parentOf(row: JsonObject): string[] {
  const parent = nameIn(row, 'parent_chat_id') ?? '-1';
  return parent === '-1' ? [] : [parent];
}

/** A row's length and hash ids cover its whole prompt, with the history. */
export const BAILIAN_READER: SessionReader = {
  grouping: {
    by: 'parent',
    linksOf: (row) => ({
      id: required('chat_id', nameIn(row, 'chat_id')),
      refersTo: parentOf(row),
    }),
  },
  read(rows, context) {
    const { session } = context;
    const { key } = session.ownSegment(0);
    const steps = new Map<string | undefined, number>();
    for (const request of readRequests(
      rows,
      ['chat_id', 'parent_chat_id', 'turn', 'type'],
      context,
    )) {
      const { value, place, row } = request;
      session.place = place;
      if ('type' in value) session.unsent.push({ kind: 'label', name: 'type' });
      const last = session.generated(null, 'user', segmentsOf(row, key, context));
      const step = session.step(stepOf(request, last, steps.get(parentOf(value)[0])));
      steps.set(nameIn(value, 'chat_id'), step);
    }
  },
};
