import type { Backend } from './backend.js';
import type { Failure, Observation } from './record.js';
import type { ResponseHeaders } from './transport.js';
import type { Turn } from './turn.js';

export interface ProbeOptions {
  readonly timeoutMs: number;
  /** Disconnects after this many token events. The outcome is then `cancelled`. */
  readonly stopAfterEvents?: number;
}

/** One request through the run's own request path. Everything here is free of secrets. */
export interface ProbeResult extends Observation {
  readonly url: string;
  readonly method: string;
  readonly requestHeaders: Readonly<Record<string, string>>;
  readonly requestBody: string;
  readonly responseHeaders: ResponseHeaders;
  /** The start of the raw reply, up to 64 KiB. */
  readonly responseBody: string;
  readonly eventsUs: readonly number[];
  readonly text: string;
}

export interface SideRequest {
  /** Joined to the endpoint's base, unless `fromRoot`. */
  readonly route: string;
  readonly fromRoot?: boolean;
  /** GET unless given. */
  readonly method?: string;
  readonly body?: string | Uint8Array;
  readonly headers?: Readonly<Record<string, string>>;
  /** The back end whose way of sending the API key is used, if not as a bearer token. */
  readonly backend?: Backend;
  /** Sends the body as one gRPC message. The reply's `bytes` keep their length prefixes. */
  readonly grpc?: boolean;
  readonly timeoutMs: number;
}

export interface SideReply {
  readonly url: string;
  /** Null when no HTTP response arrived. */
  readonly status: number | null;
  readonly headers: ResponseHeaders;
  readonly bytes: Buffer;
  /** The body as text, without secrets. */
  readonly text: string;
  /** Set for anything but a complete 2xx response. */
  readonly failure: Failure | null;
}

/** Single requests to one endpoint, with the run's keys, headers, proxy and TLS. Never throws. */
export interface Prober {
  probe(backend: Backend, turn: Turn, options: ProbeOptions): Promise<ProbeResult>;
  fetch(request: SideRequest): Promise<SideReply>;
  close(): Promise<void>;
}
