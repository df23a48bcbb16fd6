import type { JsonObject } from './json.js';

/** A function that the model may call. */
export interface ToolDefinition {
  readonly name: string;
  readonly description?: string;
  /** The JSON Schema of its arguments. */
  readonly parameters?: JsonObject;
  readonly strict?: boolean;
}

export interface ToolCall {
  readonly id: string;
  readonly name: string;
  /** The JSON text of an object. */
  readonly arguments: string;
}

export interface MediaPart {
  readonly kind: 'image' | 'audio' | 'video';
  /** A `data:` URI, or an address that the server fetches. */
  readonly url: string;
}

export interface Message {
  /** `system`, `developer`, `user`, `assistant`, or `tool` for the result of one call. */
  readonly role: string;
  /** May be empty beside tool calls or media. */
  readonly content: string;
  /** The calls that an `assistant` message makes. Their results follow it. */
  readonly toolCalls?: readonly ToolCall[];
  /** The `id` of the call that a `tool` message answers. */
  readonly toolCallId?: string;
  readonly media?: readonly MediaPart[];
}

/** One request to make. A single request is a conversation of one turn. */
export interface Turn {
  /** Counts from 0. Warm-up conversations count down from -1. */
  readonly conversation: number;
  /** Counts from 0 within the conversation. */
  readonly turn: number;
  /** Empty for a server that has no model names. */
  readonly model: string;
  readonly messages: readonly Message[];
  readonly tools?: readonly ToolDefinition[];
  /** The messages as one text, for back ends without roles. */
  readonly prompt: string;
  /** The client's token count of the text, without a chat template; null if unknown. */
  readonly inputTokens: number | null;
  /** The output limit to ask for. */
  readonly outputTokens: number;
  /** Body fields of this request alone, as in a batch file. `--extra-body` wins over them. */
  readonly body?: JsonObject;
  /** Headers of this request alone, such as a session id. */
  readonly headers?: Readonly<Record<string, string>>;
}
