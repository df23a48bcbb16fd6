/** Interprets the entries of a log, with the ordinary reader for their content. */
import type { JsonObject } from '../../core/json.js';
import { findNumber, LIMIT_FIELDS } from '../../core/output-limit.js';
import type { Message } from '../../core/turn.js';
import { printable } from '../../io/text.js';
import { MAX_TOKENS } from '../sessions/script.js';
import { idNumber } from './ids.js';
import type { LogEntry } from './log-entry.js';
import type { Row } from './row.js';
import { BadRow } from './table.js';

const MAX_TENANT_CHARACTERS = 100;

type Read = (value: unknown) => Row;

/** A body is sent even if its prompt cannot be read. Its whole text then stands for its length. */
function messagesOf(body: JsonObject, text: string, read: Read): readonly Message[] {
  const fields = Object.entries(body).filter(([name]) => !LIMIT_FIELDS.test(name));
  try {
    const { messages } = read({ body: Object.fromEntries(fields) });
    // Media is sent inside the body, so there is none to load.
    if (messages.length > 0) return messages.map(({ media, ...message }) => message);
  } catch (error) {
    if (!(error instanceof BadRow)) throw error;
  }
  return [{ role: 'user', content: text }];
}

function verbatimRow(body: JsonObject, text: string, read: Read): Row {
  const { tools, ...settings } = body;
  const limit = findNumber(settings, LIMIT_FIELDS) ?? 0;
  const isLimited = limit >= 1;
  return {
    format: 'verbatim bodies',
    column: null,
    sendMode: 'request',
    messages: messagesOf(body, text, read),
    body: null,
    verbatim: [{ text, isLimited }],
    inputTokens: null,
    outputTokens: isLimited ? Math.min(Math.floor(limit), MAX_TOKENS) : null,
    hashIds: [],
    model: typeof body.model === 'string' ? body.model : null,
    session: null,
    isTrace: true,
    time: null,
    unsent: [],
  };
}

export function readLogEntry(value: unknown, read: Read): Row {
  if (value instanceof BadRow) throw value;
  const { content, verbatim, time, session, tenant, unsent } = value as LogEntry;
  const row =
    verbatim === undefined
      ? read(content)
      : verbatimRow(content.body as JsonObject, verbatim, read);
  return {
    ...row,
    format: row.format === 'OpenAI batch' ? 'request bodies' : row.format,
    time,
    session: session === undefined ? row.session : idNumber(session),
    tenant: tenant === undefined ? undefined : printable(tenant, MAX_TENANT_CHARACTERS),
    unsent: [...row.unsent, ...unsent],
  };
}
