import type { JsonObject } from './json.js';

export interface Message {
  readonly role: string;
  readonly content: string;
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
