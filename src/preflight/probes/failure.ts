/** Classifies and describes a failed probe, from its status and the server's message. */

import { asList, asObject } from '../../backends/frame.js';
import { isJsonObject, tryParseJson } from '../../core/json.js';
import type { ProbeResult } from '../../core/probe.js';
import type { Failure } from '../../core/record.js';
import type { Turn } from '../../core/turn.js';
import { printable } from '../../io/text.js';
import type { Replica } from '../replica.js';
import type { Listing } from './model-list.js';

export type FailedProbe = ProbeResult & { readonly failure: Failure };

/** A failed probe, with what is needed to explain it. */
export interface FailureContext {
  readonly replica: Replica;
  readonly listing: Listing | null;
  readonly turn: Turn;
  readonly result: FailedProbe;
}

export function hasFailed(result: ProbeResult): result is FailedProbe {
  return result.failure !== null && result.outcome === 'failed';
}

/** The wordings of vLLM and OpenAI, SGLang, llama.cpp, TGI, TensorRT-LLM, Anthropic and MII. */
const LIMIT_PATTERNS = [
  /maximum context length (?:is|of) (?:only )?(\d+)/i,
  /max_(?:model_len|total_tokens)=(\d+)/i,
  /maximum model length (?:of|is) (\d+)/i,
  /context (?:length|size|window|limit) (?:\(|is (?:only )?|of )(\d+)/i,
  /`max_new_tokens` must be <= (\d+)\. Given: \d+ `inputs`/i,
  /`inputs` must have less than (\d+) tokens/i,
  /maximum input length \((\d+)\)/i,
  /tokens > (\d+) maximum/i,
  /max_length \((\d+)\) must be greater than prompt_length/i,
];

/** The context limit that an error message states, else null. */
export function statedContextLimit(message: string): number | null {
  const plain = message.replace(/(?<=\d),(?=\d{3}\b)/g, '');
  for (const pattern of LIMIT_PATTERNS) {
    const limit = Number(pattern.exec(plain)?.[1]);
    if (Number.isSafeInteger(limit) && limit > 0) return limit;
  }
  return null;
}

export function isTooLong({ failure, status }: FailedProbe): boolean {
  const pattern =
    /context[ _](length|size|window|limit)|too long|too many tokens|too large to process/i;
  return (
    status === 413 || statedContextLimit(failure.message) !== null || pattern.test(failure.message)
  );
}

export function isModelError({ failure }: FailedProbe): boolean {
  const after = /\bmodel\b.{0,200}(not (be )?found|not exist|is not (served|available|loaded))/i;
  const before = /(unknown|invalid|no such|unsupported) model|^model: /i;
  return after.test(failure.message) || before.test(failure.message);
}

/** Whether the server rejected the request's content. */
export function isRefusal({ failure, status }: FailedProbe): boolean {
  return status === 400 || status === 422 || failure.kind === 'stream-error';
}

export function isNotReady({ kind }: Failure): boolean {
  return /^(http-50[234]|grpc-14)$/.test(kind);
}

/** Whether the same request may well succeed a moment later. */
export function isTransient(result: FailedProbe): boolean {
  const kinds = /^(http-(408|429|500|502|503|504|529)|stream-error|truncated|connection-reset)$/;
  return kinds.test(result.failure.kind) && !isTooLong(result) && !isModelError(result);
}

export interface MissingField {
  /** FastAPI's location of the field, such as `body`, `query` or `header`. */
  readonly place: string;
  /** Empty when the whole body is missing. */
  readonly path: readonly string[];
}

/** The missing fields in a FastAPI validation error. */
export function missingFields(responseBody: string): MissingField[] {
  const faults = asList(asObject(tryParseJson(responseBody)).detail);
  return faults.filter(isJsonObject).flatMap(({ type, loc }) => {
    if (!/(^|\.)missing$/.test(String(type)) || !Array.isArray(loc)) return [];
    const [place, ...path] = loc.map(String);
    return place === undefined ? [] : [{ place, path }];
  });
}

/** The URL is shortened, because a prompt in the query string would swamp the message. */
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
