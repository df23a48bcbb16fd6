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

/** Hears of one request. Instants are `nowUs` at the system call, not at the callback. */
export interface Receiver {
  /** True once the request has timed out or been cancelled. It must then not be written. */
  readonly abandoned: boolean;
  /** The request is being written. `abort` ends it; what is reported afterwards is ignored. */
  onSent(atUs: number, connectUs: number, abort: () => void): void;
  onHead(status: number, headers: ResponseHeaders): void;
  /**
   * Body bytes, valid only during the call. `waitUs` bounds how long they lay unread.
   * For gRPC they keep their length prefixes.
   */
  onData(bytes: Buffer, start: number, end: number, atUs: number, waitUs: number): void;
  onEnd(atUs: number): void;
  onError(error: unknown): void;
}

/** An error that a transport has already named, such as `grpc-8` or `proxy`. */
export class TransportError extends Error {
  readonly kind: string;

  constructor(kind: string, message: string) {
    super(message);
    this.kind = kind;
  }
}

/** Moves bytes to and from one endpoint. It never queues, retries or sets a deadline on a reply. */
export interface Transport {
  readonly connectionsOpened: number;
  /** Opens connections for this many requests ahead of need. Failures are left to the requests. */
  warm(requests: number): Promise<void>;
  send(request: OutgoingRequest, receiver: Receiver): void;
  close(): Promise<void>;
}

export interface TransportSettings {
  readonly endpoint: Endpoint;
  readonly target: Pick<Target, 'caCertificates' | 'insecure' | 'proxy' | 'connectTimeoutMs'>;
  readonly secrets: Pick<Secrets, 'proxyAuthorization'>;
}
