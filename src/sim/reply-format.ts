import type { Route } from './completion-request.js';
import { httpChunk } from './connection.js';
import { REPLY_WORDS } from './prompt.js';

export type FinishReason = 'length' | 'stop';

export function usageJson(input: number, output: number, cached: number): string {
  return (
    `{"prompt_tokens":${input},"total_tokens":${input + output},"completion_tokens":${output},` +
    `"prompt_tokens_details":{"cached_tokens":${cached}}}`
  );
}

export function eventChunk(data: string): string {
  return httpChunk(`data: ${data}\n\n`);
}

/**
 * The replies of one model on one route. They all share an id, so that each word's event can be
 * built once. Reply text is plain words, and needs no escaping.
 */
export class ReplyFormat {
  /** The event that precedes a chat's first token. Empty for a completion. */
  readonly roleEvent: string;
  /** The whole HTTP chunk for each of `REPLY_WORDS`. */
  readonly wordEvents: readonly Buffer[];
  private readonly isChat: boolean;
  private readonly eventStart: string;
  private readonly bodyStart: string;

  constructor(
    private readonly route: Route,
    model: string,
  ) {
    this.isChat = route !== 'completions';
    const id = this.isChat ? 'chatcmpl-sim' : 'cmpl-sim';
    const created = Math.floor(Date.now() / 1000);
    const start = (object: string) => JSON.stringify({ id, object, created, model }).slice(0, -1);
    this.eventStart = start(this.isChat ? 'chat.completion.chunk' : 'text_completion');
    this.bodyStart = start(this.isChat ? 'chat.completion' : 'text_completion');

    const role = '"delta":{"role":"assistant","content":""}';
    this.roleEvent = this.isChat ? this.choiceEvent(role, null) : '';
    this.wordEvents = REPLY_WORDS.map((word) => Buffer.from(this.textEvent(` ${word}`, null)));
  }

  textEvent(text: string, reason: FinishReason | null): string {
    const field = this.isChat ? `"delta":{"content":"${text}"}` : `"text":"${text}"`;
    return this.choiceEvent(field, reason);
  }

  usageEvent(usage: string): string {
    return eventChunk(`${this.eventStart},"choices":[],"usage":${usage}}`);
  }

  unstreamedBody(text: string, reason: FinishReason, usage: string | null): string {
    if (this.route === 'transcriptions') return `{"text":"${text}"}`;
    const message = `"message":{"role":"assistant","content":"${text}"}`;
    const field = this.isChat ? message : `"text":"${text}"`;
    return `${this.bodyStart},${choices(field, reason)}${usage ? `,"usage":${usage}` : ''}}`;
  }

  private choiceEvent(field: string, reason: FinishReason | null): string {
    return eventChunk(`${this.eventStart},${choices(field, reason)}}`);
  }
}

function choices(field: string, reason: FinishReason | null): string {
  const finish = reason === null ? 'null' : `"${reason}"`;
  return `"choices":[{"index":0,${field},"logprobs":null,"finish_reason":${finish}}]`;
}
