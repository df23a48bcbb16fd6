import type {
  ClientHttp2Session,
  ClientHttp2Stream,
  IncomingHttpHeaders,
  OutgoingHttpHeaders,
} from 'node:http2';
import { constants } from 'node:http2';
import querystring from 'node:querystring';
import { nowUs } from '../core/clock.js';
import { errorMessage } from '../core/errors.js';
import { type OutgoingRequest, type Receiver, TransportError } from '../core/transport.js';
import { inbox, type Reader } from './inbox.js';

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
export class GrpcCall implements Reader {
  firstRead = -1;
  lastRead = -1;
  private readonly receiver: Receiver;
  private head: IncomingHttpHeaders | null = null;
  private trailers: IncomingHttpHeaders | null = null;
  private error: unknown = null;

  constructor(receiver: Receiver) {
    this.receiver = receiver;
  }

  /** `onClosed` is called when the stream's place on the connection is free again. */
  start(
    session: ClientHttp2Session,
    request: OutgoingRequest,
    connectUs: number,
    onClosed: () => void,
  ): void {
    const stream = session.request(grpcHeaders(request));
    stream.on('response', (head) => {
      this.head = head;
      this.receiver.onHead(Number(head[':status']), head);
    });
    stream.on('data', (bytes: Buffer) => this.stamp(bytes));
    stream.on('trailers', (trailers: IncomingHttpHeaders) => {
      this.trailers = trailers;
    });
    stream.on('error', (error) => {
      this.error = error;
    });
    stream.on('close', () => {
      onClosed();
      this.finish(stream);
    });

    stream.end(withPrefix(request.body));
    this.receiver.onSent(nowUs(), connectUs, () => stream.close(constants.NGHTTP2_CANCEL));
  }

  parse(bytes: Buffer, start: number, end: number, atUs: number, waitUs: number): void {
    this.receiver.onData(bytes, start, end, atUs, waitUs);
  }

  private stamp(bytes: Buffer): void {
    for (let start = 0; start < bytes.length; ) {
      const length = bytes.copy(inbox.readBuffer, 0, start);
      inbox.accept(this, length, false);
      start += length;
    }
  }

  private finish(stream: ClientHttp2Stream): void {
    const atUs = nowUs();
    inbox.flush(this);
    const failure = this.failure(stream.rstCode);
    if (failure === null) this.receiver.onEnd(atUs);
    else this.receiver.onError(failure);
  }

  private failure(resetCode: number): TransportError | null {
    // A call that fails at once has its status in the head.
    const ending = this.trailers ?? this.head ?? {};
    const status = ending['grpc-status'];
    if (status === '0') return null;
    if (status !== undefined) {
      const message =
        querystring.unescape(String(ending['grpc-message'] ?? '')) || 'The status had no message';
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
