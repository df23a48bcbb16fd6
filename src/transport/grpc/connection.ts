import { type ClientHttp2Session, connect } from 'node:http2';
import type { Socket } from 'node:net';
import { type Stamp, TransportError } from '../../core/transport.js';
import type { StampedSocket } from '../socket/socket.js';
import { SocketStream, type StreamObserver } from '../socket/socket-stream.js';
import { DataFrameSplitter, type DataSink } from './data-frames.js';

/**
 * The most calls on one connection, even where the server allows more. Calls on a connection share
 * a TCP window and often one server thread, which separate users would not, and a read of it has
 * one timestamp for them all.
 */
export const CALLS_PER_CONNECTION = 16;
/** So large that flow control never holds a reply back. */
const WINDOW_BYTES = 2 ** 30;
/** Node resets streams once a connection buffers this many megabytes. Its default is 10. */
const SESSION_MEGABYTES = 4096;

type WriteListener = (atUs: number, writeUs: number) => void;

/** An HTTP/2 session on a stamped socket. */
export class GrpcConnection implements StreamObserver {
  readonly session: ClientHttp2Session;
  private readonly splitter: DataFrameSplitter;
  private readonly stream: SocketStream;
  /** The server's GOAWAY promises that it has not started, and will not start, any later stream. */
  lastStartedId = Number.POSITIVE_INFINITY;
  private urgentCalls = 0;
  private unwritten: WriteListener[] = [];

  constructor(
    private readonly origin: string,
    readonly socket: StampedSocket,
    readonly address: string,
  ) {
    this.stream = new SocketStream(socket, this);
    this.splitter = new DataFrameSplitter(socket, this.stream);
    socket.listener = this.splitter;
    this.session = connect(origin, {
      createConnection: () => this.stream as unknown as Socket,
      maxSessionMemory: SESSION_MEGABYTES,
      settings: { enablePush: false, initialWindowSize: WINDOW_BYTES },
    });
    this.session.on('goaway', (_code, lastStreamId) => {
      this.lastStartedId = lastStreamId;
    });
  }

  get isOpen(): boolean {
    return !this.session.closed && !this.session.destroyed && this.socket.isOpen;
  }

  get openCalls(): number {
    return this.splitter.sinks.size;
  }

  /** The server may change its limit at any time. */
  get callLimit(): number {
    const allowed = this.session.remoteSettings.maxConcurrentStreams ?? CALLS_PER_CONNECTION;
    return Math.min(allowed, CALLS_PER_CONNECTION);
  }

  /** The timestamp of the latest read that had frames for Node. */
  get stamp(): Stamp {
    return this.stream.stamp;
  }

  readNow(): void {
    this.socket.readNow();
  }

  /** Resolves once the server's settings have come, since they hold its limit on streams. */
  awaitSettings(timeoutMs: number): Promise<void> {
    const { session, origin } = this;
    return new Promise((resolve, reject) => {
      const refuse = (): void => {
        clearTimeout(timer);
        this.destroy();
        const message = `${origin} did not answer in HTTP/2. Check that this is the gRPC port (8001 on Triton), and whether it needs https://`;
        reject(new TransportError('bad-http', message));
      };
      const timer = setTimeout(refuse, timeoutMs);

      // These listeners stay attached. Once the session is open, calls get errors on their streams.
      session.on('error', refuse).on('close', refuse);
      session.once('remoteSettings', () => {
        clearTimeout(timer);
        session.setLocalWindowSize(WINDOW_BYTES);
        resolve();
      });
    });
  }

  /** HTTP/2 writes a call asynchronously; `onWritten` receives the time of the write. */
  beginCall(id: number, sink: DataSink, onWritten: WriteListener): void {
    this.splitter.sinks.set(id, sink);
    this.unwritten.push(onWritten);
    this.countUrgent(1);
  }

  endCall(id: number): void {
    this.splitter.sinks.delete(id);
    this.countUrgent(0);
  }

  /** The connection is as urgent as the most urgent of its calls. */
  countUrgent(change: number): void {
    this.urgentCalls += change;
    const priority = this.urgentCalls > 0 ? 'urgent' : 'normal';
    this.socket.setPriority(this.openCalls === 0 ? 'idle' : priority);
  }

  onWritten(atUs: number, writeUs: number): void {
    const listeners = this.unwritten;
    this.unwritten = [];
    for (const listener of listeners) listener(atUs, writeUs);
  }

  destroy(): void {
    this.stream.destroy();
    this.session.destroy();
  }
}
