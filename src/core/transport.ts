import type { Endpoint, Secrets, Target } from './plan.js';

/** A request ready for the wire: the final path, every header and the body's bytes. */
export interface OutgoingRequest {
  readonly method: string;
  readonly path: string;
  /** By lower-case name. */
  readonly headers: Readonly<Record<string, string>>;
  /** For gRPC, one message without its length prefix. */
  readonly body: Uint8Array | null;
}

export type ResponseHeaders = Readonly<Record<string, string | string[] | undefined>>;

/** When some bytes arrived. The object is reused, so it is valid only during the call. */
export interface Stamp {
  /** The kernel's receive timestamp or, without one, the time of the read. */
  atUs: number;
  /** How much earlier than `atUs` any of the bytes can have arrived. */
  windowUs: number;
  /** True when `atUs` is the arrival time of the last of these bytes. */
  isExact: boolean;
  isKernel: boolean;
}

/**
 * How soon a socket's bytes are read. A read has only the timestamp of its last segment, so an
 * event has a time of its own only if it is read before the next one arrives.
 * - `urgent`: before all others.
 * - `normal`: in turn.
 * - `deferred`: a few times a second.
 * - `idle`: nothing is expected but a close.
 */
export type ReadPriority = 'urgent' | 'normal' | 'deferred' | 'idle';

/** How often a `deferred` socket is read. */
export const DEFERRED_READ_US = 200_000;

/** A request that has been written. */
export interface RequestHandle {
  /** Time spent waiting for a new connection; 0 on one that was open. */
  readonly connectUs: number;
  /** The connection's round trip, where the kernel gives it. */
  readonly roundTripUs?: number | null;
  /** Ends the request. What is reported afterwards is ignored. */
  abort(): void;
  /** Delivers the bytes that have arrived and are still unread. */
  readNow(): void;
  /** How much of the request has not left this host yet. Absent if the transport cannot tell. */
  unsentBytes?(): number;
  /** Whether this process still holds some of those bytes, so that its pauses delay them. */
  isWriting?(): boolean;
  /** A request starts as `urgent`. */
  setPriority(priority: ReadPriority): void;
}

/** Receives the events of one request. Instants are readings of `nowUs`. */
export interface Receiver {
  /** True once the request has timed out or been cancelled. It must then not be written. */
  readonly abandoned: boolean;
  /** The write of the request began at `atUs`, and took `writeUs`. */
  onSent(atUs: number, writeUs: number, handle: RequestHandle): void;
  /** The server closed the connection without starting the request, which will be written again. */
  onResend?(): void;
  onHead(status: number, headers: ResponseHeaders): void;
  /** Body bytes, valid only during the call. For gRPC they keep their length prefixes. */
  onData(bytes: Buffer, start: number, end: number, stamp: Stamp): void;
  onEnd(atUs: number): void;
  onError(error: unknown): void;
}

/** An error that a transport has already classified, such as `grpc-8` or `proxy`. */
export class TransportError extends Error {
  readonly kind: string;

  constructor(kind: string, message: string) {
    super(message);
    this.kind = kind;
  }
}

/** Moves bytes to and from one endpoint. It never queues, sets a deadline or repeats started work. */
export interface Transport {
  readonly connectionsOpened: number;
  /** Opens connections for this many requests ahead of need. A failure here is ignored. */
  preconnect(requests: number, withinMs: number): Promise<void>;
  send(request: OutgoingRequest, receiver: Receiver): void;
  close(): Promise<void>;
}

export interface TransportSettings {
  readonly endpoint: Endpoint;
  readonly target: Pick<
    Target,
    'caCertificates' | 'insecure' | 'proxy' | 'connectTimeoutMs' | 'connectionReuse'
  >;
  readonly secrets: Pick<Secrets, 'proxyAuthorization'>;
  /** The worker's number over all hosts, so that workers start at different addresses. */
  readonly firstAddress?: number;
}
