/** Classifies and describes a failed probe, from its status and the server's message. */

import { asList, asObject } from '../../backends/frame.js';
import { isJsonObject, tryParseJson } from '../../core/json.js';
import type { ProbeResult } from '../../core/probe.js';
import type { Failure } from '../../core/record.js';
import type { LengthLimits } from '../../core/server-facts.js';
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

/** The wordings of vLLM and OpenAI, SGLang, llama.cpp, TGI and MII. */
const CONTEXT_LIMIT_PATTERNS = [
  /maximum context length (?:is|of) (?:only )?(\d+)/i,
  /max_(?:model_len|total_tokens)=(\d+)/i,
  /maximum model length (?:of|is) (\d+)/i,
  /context (?:length|size|window|limit) (?:\(|is (?:only )?|of )(\d+)/i,
  /`max_new_tokens` must be <= (\d+)\. Given: \d+ `inputs`/i,
  /max_length \((\d+)\) must be greater than prompt_length/i,
];

/** The wordings of TGI, TensorRT-LLM and SGLang, Anthropic, and LiteLLM. */
const INPUT_LIMIT_PATTERNS = [
  /`inputs` must have less than (\d+) tokens/i,
  /maximum (?:input|allowed) length \((\d+)/i,
  /tokens > (\d+) maximum/i,
  /Max Input Tokens=(\d+)/i,
];

function firstNumber(message: string, patterns: readonly RegExp[]): number | null {
  const plain = message.replace(/(?<=\d),(?=\d{3}\b)/g, '');
  for (const pattern of patterns) {
    const limit = Number(pattern.exec(plain)?.[1]);
    if (Number.isSafeInteger(limit) && limit > 0) return limit;
  }
  return null;
}

/** The limits that an error message states. */
export function statedLimits(message: string): LengthLimits {
  return {
    contextLimit: firstNumber(message, CONTEXT_LIMIT_PATTERNS),
    inputLimit: firstNumber(message, INPUT_LIMIT_PATTERNS),
  };
}

export function isTooLong({ failure, status }: FailedProbe): boolean {
  const pattern =
    /context[ _](length|size|window|limit)|too long|too many tokens|too large to process/i;
  const { contextLimit, inputLimit } = statedLimits(failure.message);
  return status === 413 || (contextLimit ?? inputLimit) !== null || pattern.test(failure.message);
}

/** Whether the server asks for a higher output limit. */
export function isLimitTooLow(result: FailedProbe): boolean {
  const field = /max_(\w+_)?tokens|output limit/i;
  const tooLow =
    /at least|be greater|greater than or equal|higher|minimum|>=|too (small|low)|was reached/i;
  const { message } = result.failure;
  const isTooHigh = isTooLong(result) || /not be greater/i.test(message);
  return isRefusal(result) && field.test(message) && tooLow.test(message) && !isTooHigh;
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
