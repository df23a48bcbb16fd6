import {
  type ClientHttp2Stream,
  constants,
  type IncomingHttpHeaders,
  type OutgoingHttpHeaders,
} from 'node:http2';
import querystring from 'node:querystring';
import { nowUs } from '../../core/clock.js';
import { errorMessage } from '../../core/errors.js';
import {
  type OutgoingRequest,
  type ReadPriority,
  type Receiver,
  type RequestHandle,
  type Stamp,
  TransportError,
} from '../../core/transport.js';
import type { GrpcConnection } from './connection.js';
import type { DataSink } from './data-frames.js';

const PREFIX_BYTES = 5;

/** HTTP/2 forbids these. `host` travels as `:authority`. */
const HTTP1_HEADERS = ['host', 'connection', 'keep-alive', 'transfer-encoding', 'upgrade'];

function grpcHeaders({ path, headers }: OutgoingRequest): OutgoingHttpHeaders {
  return {
    ':method': 'POST',
    ':path': path,
    ...(headers.host !== undefined && { ':authority': headers.host }),
    ...Object.fromEntries(
      Object.entries(headers).filter(([name]) => !HTTP1_HEADERS.includes(name)),
    ),
    'content-type': 'application/grpc',
    te: 'trailers',
  };
}

function withPrefix(message: Uint8Array | null): Buffer {
  const bytes = Buffer.allocUnsafe(PREFIX_BYTES + (message?.length ?? 0));
  bytes[0] = 0;
  bytes.writeUInt32BE(bytes.length - PREFIX_BYTES, 1);
  if (message) bytes.set(message, PREFIX_BYTES);
  return bytes;
}

/** One call: a single message out, and every message back until the status. */
export class GrpcCall implements RequestHandle, DataSink {
  forwardedBytes = 0;
  private isUrgent = true;
  private isOpenEnded = false;
  private isResent = false;
  private readonly stream: ClientHttp2Stream;
  private head: IncomingHttpHeaders | null = null;
  /** Node reports a head on the next tick, so data of the same read comes before it. */
  private beforeHead: { bytes: Buffer; stamp: Stamp }[] = [];
  private trailers: IncomingHttpHeaders | null = null;
  private trailersUs: number | null = null;
  private error: unknown = null;

  constructor(
    private readonly connection: GrpcConnection,
    private readonly request: OutgoingRequest,
    private readonly receiver: Receiver,
    readonly connectUs: number,
  ) {
    this.stream = connection.session.request(grpcHeaders(request));
  }

  get roundTripUs(): number | null | undefined {
    return this.connection.socket.roundTripUs;
  }

  /** Node validates a Content-Length against the frames it sees, so such replies go through it. */
  get takesFrames(): boolean {
    return this.isOpenEnded && this.forwardedBytes === 0;
  }

  /**
   * `onClosed` is called when the stream's place on the connection is free again. `resend` is called
   * if the server never started the call, and returns whether it has taken the call over.
   */
  start(onClosed: () => void, resend: () => boolean): void {
    const { stream, connection, receiver } = this;
    const id = stream.id as number;
    stream.on('response', (head) => this.onHead(head));
    stream.on('data', (bytes: Buffer) => {
      const { stamp } = connection;
      this.forwardedBytes -= bytes.length;
      if (this.head === null) this.beforeHead.push({ bytes, stamp: { ...stamp } });
      else receiver.onData(bytes, 0, bytes.length, stamp);
    });
    stream.on('trailers', (trailers: IncomingHttpHeaders) => {
      this.trailers = trailers;
      this.trailersUs = connection.stamp.atUs;
    });
    stream.on('error', (error) => {
      this.error = error;
    });
    stream.on('close', () => {
      this.setPriority('idle');
      connection.endCall(id);
      onClosed();
      this.isResent = this.head === null && id > connection.lastStartedId && resend();
      if (this.isResent) return;

      const failure = this.failure(stream.rstCode);
      if (failure === null) receiver.onEnd(this.trailersUs ?? nowUs());
      else receiver.onError(failure);
    });

    connection.beginCall(id, this, (atUs, writeUs) => {
      if (this.isResent) return;
      if (receiver.abandoned) this.abort();
      else receiver.onSent(atUs, writeUs, this);
    });
    stream.end(withPrefix(this.request.body));
  }

  onData(bytes: Buffer, start: number, end: number, stamp: Stamp): void {
    this.receiver.onData(bytes, start, end, stamp);
  }

  abort(): void {
    this.stream.close(constants.NGHTTP2_CANCEL);
  }

  readNow(): void {
    this.connection.readNow();
  }

  setPriority(priority: ReadPriority): void {
    const isUrgent = priority === 'urgent' && !this.stream.closed;
    if (isUrgent !== this.isUrgent) this.connection.countUrgent(isUrgent ? 1 : -1);
    this.isUrgent = isUrgent;
  }

  private onHead(head: IncomingHttpHeaders): void {
    this.head = head;
    this.isOpenEnded = head['content-length'] === undefined;
    this.receiver.onHead(Number(head[':status']), head);
    for (const { bytes, stamp } of this.beforeHead.splice(0)) {
      this.receiver.onData(bytes, 0, bytes.length, stamp);
    }
  }

  private failure(resetCode: number): TransportError | null {
    // A call that fails at once has its status in the head.
    const statusHeaders = this.trailers ?? this.head ?? {};
    const status = statusHeaders['grpc-status'];
    if (status === '0') return null;
    if (status !== undefined) {
      const message =
        querystring.unescape(String(statusHeaders['grpc-message'] ?? '')) ||
        'The status had no message';
      return new TransportError(`grpc-${Number(status)}`, message);
    }

    const type = this.head?.['content-type'] ?? '';
    if (this.head !== null && !type.startsWith('application/grpc')) {
      return new TransportError('bad-frame', `The reply is not gRPC but "${type}"`);
    }
    const cause = this.error === null ? `HTTP/2 code ${resetCode}` : errorMessage(this.error);
    return new TransportError('connection-reset', `The call ended without a status (${cause})`);
  }
}
