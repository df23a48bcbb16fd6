/** What the replies of embedding and rerank servers have in common. */
import type { ReplySink } from '../core/backend.js';
import { batchSizeOf } from '../core/batch.js';
import type { Turn } from '../core/turn.js';
import { asCount, asObject, readEvent, reportedError, unexpectedFrame } from './frame.js';
import { parseOutline } from './outline.js';
import type { BackendSettings } from './settings.js';

/** A field of the body that the user set, which wins over the back end's own. */
export function userField(name: string, turn: Turn, { extraBody }: BackendSettings): unknown {
  return name in extraBody ? extraBody[name] : turn.body?.[name];
}

/** How many texts the request held in `field`. A list of numbers is one text, as token ids. */
export function sentCount(field: string, turn: Turn, settings: BackendSettings): number {
  const given = userField(field, turn, settings);
  if (given === undefined || given === null) return batchSizeOf(turn);
  return Array.isArray(given) && typeof given[0] !== 'number' ? given.length : 1;
}

export interface ResultForm {
  /** Such as `an embedding`. */
  readonly name: string;
  /** Where the list may be, unless it is the whole reply. */
  readonly fields: readonly string[];
  isResult(item: unknown): boolean;
}

/** Reports the usage, and returns the number of results. Null after an error in the reply. */
export function countResults(frame: Buffer, reply: ReplySink, form: ResultForm): number | null {
  const root = parseOutline(frame);
  const answer = asObject(root);
  const list = [root, ...form.fields.map((field) => answer[field])].find(Array.isArray);
  if (list === undefined || reportedError(answer) !== null) {
    // The outline would lack a long error message.
    if (readEvent(frame, reply) === null) return null;
  }
  if (list === undefined || !list.every(form.isResult)) throw unexpectedFrame(form.name);

  const usage = asObject(answer.usage);
  const cohereTokens = asObject(asObject(answer.meta).tokens).input_tokens;
  reply.usage(asCount(usage.prompt_tokens) || asCount(usage.total_tokens ?? cohereTokens));
  return list.length;
}
