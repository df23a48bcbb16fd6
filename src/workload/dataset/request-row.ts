/** Rows that hold a request's body, as in a batch file or a gateway's log. */

import { stringify } from 'lossless-json';
import type { JsonObject } from '../../core/json.js';
import { type Columns, readTime } from './columns.js';
import type { Row } from './row.js';
import { hasLargeInteger } from './row-json.js';
import { toolsMessage } from './tools.js';
import { kindByName, type UnsentPart, unusedFields } from './unsent.js';

/** The fields of a batch request that the run sets itself. */
const SET_BY_RUN =
  /^(model|messages|prompt|input|system|instructions|stream(_options)?|max_(completion_|output_)?tokens)$/;

/** A request is sent whole, so no message is left out and a list of inputs becomes one. */
function withinRequest(field: string, { kind, name }: UnsentPart): UnsentPart[] {
  if (kind === 'unasked' && !name.endsWith('assistant')) return [];
  const path = `${field}.${name}`;
  if (name.startsWith('stream')) return [{ kind: 'label', name: path }];
  return [{ kind: kind === 'turns' ? 'joined' : kind, name: path }];
}

/** `field` holds the body, and `read` interprets the part of it that the run sets. */
export function readRequestRow(
  outer: JsonObject,
  columns: Columns,
  field: string,
  read: (value: unknown) => Row,
  batchFields: readonly string[],
): Row {
  const isSetByRun = (name: string): boolean => SET_BY_RUN.test(name) || batchFields.includes(name);
  const entries = Object.entries(outer[field] as JsonObject);
  const row = read(Object.fromEntries(entries.filter(([name]) => isSetByRun(name))));
  const rest = entries.filter(([name]) => !isSetByRun(name));
  const time = readTime(outer, columns);

  const unsent = row.unsent.flatMap((part) => withinRequest(field, part));
  for (const name of unusedFields(outer, [field, time?.column])) {
    const isLabel = /^(method|url)$/i.test(name) || columns.reply.includes(name);
    const kind = isLabel ? 'label' : kindByName(name);
    unsent.push({ kind: columns.session.includes(name) ? 'session' : kind, name });
  }

  // Back ends serialise a body with JSON.stringify, which has no form for a bigint.
  const large = rest.filter(([, value]) => hasLargeInteger(value));
  for (const [name] of large) unsent.push({ kind: 'rounded', name: `${field}.${name}` });
  const exact = rest.length === 0 ? null : Object.fromEntries(rest);
  const body: JsonObject | null = large.length === 0 ? exact : JSON.parse(stringify(exact) ?? '');

  // Tools stay in the body as they were written. If all can be translated, they are a message too.
  let isTranslated = true;
  const tools = toolsMessage(body?.tools, () => {
    isTranslated = false;
  });
  const messages = isTranslated ? [...tools, ...row.messages] : row.messages;

  const request = { format: 'OpenAI batch', column: null, sendMode: 'request' } as const;
  return { ...row, ...request, messages, body, isTrace: false, time, unsent };
}
