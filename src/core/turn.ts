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

/** Equal values give equal bytes. */
export interface SyntheticImage {
  readonly from: 'image';
  readonly key: number;
  readonly width: number;
  readonly height: number;
  readonly format: 'jpeg' | 'png';
}

export interface SyntheticAudio {
  readonly from: 'audio';
  readonly key: number;
  readonly samples: number;
  readonly sampleRate: number;
}

/** Where a part's bytes come from. `index` is a `data:` URI in an open dataset index. */
export type MediaSource =
  | SyntheticImage
  | SyntheticAudio
  | { readonly from: 'file'; readonly path: string }
  | {
      readonly from: 'index';
      readonly fd: number;
      readonly offset: number;
      readonly length: number;
    };

export interface MediaPart {
  readonly kind: 'image' | 'audio' | 'video';
  /** A `data:` URI, or an address that the server fetches. */
  readonly url: string;
  /** How many characters of the message's `content` come after it. The default is none. */
  readonly textAfter?: number;
  /** OpenAI's choice of an image's resolution, if a dataset gives one. */
  readonly detail?: string;
  /** The length of a clip of audio, if it is known. */
  readonly seconds?: number;
  /** Present, and `url` empty, until the bytes are loaded. A back end never sees it. */
  readonly source?: MediaSource;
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

/** A recorded body, which is sent in place of the one that the back end writes. */
export interface VerbatimBody {
  readonly text: string;
  /** Whether it has an output limit. If not, `Turn.outputTokens` is only an estimate. */
  readonly isLimited: boolean;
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
  readonly verbatim?: VerbatimBody;
  /** The values of `Backend.columns` in the dataset's row. */
  readonly columns?: JsonObject;
  /** Headers of this request alone, such as a session id. */
  readonly headers?: Readonly<Record<string, string>>;
}
