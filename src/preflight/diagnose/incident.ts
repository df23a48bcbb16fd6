import type { Turn } from '../../core/turn.js';
import { printable } from '../../io/text.js';
import type { Listing } from '../probes/model-list.js';
import type { FailedProbe } from '../probes/refusal.js';
import type { Replica } from '../replica.js';

/** A failed probe, with all that is known of it. */
export interface Incident {
  readonly replica: Replica;
  readonly listing: Listing | null;
  readonly turn: Turn;
  readonly result: FailedProbe;
}

/** A prompt in the query string would bury the rest of the message. */
export function requestLine(result: FailedProbe): string {
  return `${result.method} ${printable(result.url, 200)}`;
}

export function evidenceOf(result: FailedProbe): string {
  const { status, failure, responseBody } = result;
  const answer = `${requestLine(result)} answered ${status}`;
  if (status !== 200) return `${answer}: ${failure.message}`;
  const body = failure.kind === 'empty' ? printable(responseBody, 300) : '';
  return `${answer}, then: ${failure.message}${body && `\nIts reply: ${body}`}`;
}
