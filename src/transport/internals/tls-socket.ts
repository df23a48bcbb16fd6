import { type ConnectionOptions, connect, type TLSSocket } from 'node:tls';
import type { ReadPriority } from '../../core/transport.js';
import { NO_LISTENER, READ_BYTES, type StampedSocket } from '../socket/socket.js';
import { SocketStream, type StreamObserver } from '../socket/socket-stream.js';

/** The largest TLS record. */
const RECORD_BYTES = 16 * 1024;
const record = Buffer.allocUnsafeSlow(RECORD_BYTES);
/** The plain text of the read that is being decrypted, with room for a record begun earlier. */
const plainText = Buffer.allocUnsafeSlow(READ_BYTES + 2 * RECORD_BYTES);

/**
 * Node ignores the `onread` option for TLS over a stream, and allocates a buffer for each record,
 * which costs more than decrypting it. This sets the option past Node's public interface. Where
 * that is not as expected nothing changes, and the plain text comes as `data` events.
 */
export function readInto(
  tls: TLSSocket,
  buffer: Buffer,
  onRead: (length: number) => void,
): boolean {
  const { _handle: handle } = tls as { _handle?: { useUserBuffer?(buffer: Buffer): void } };
  const [bufferKey, callbackKey] = ['kBuffer', 'kBufferCb'].map((name) =>
    Object.getOwnPropertySymbols(tls).find(({ description }) => description === name),
  );
  if (!handle?.useUserBuffer || !bufferKey || !callbackKey) return false;
  Object.assign(tls, { [bufferKey]: buffer, [callbackKey]: onRead });
  handle.useUserBuffer(buffer);
  return true;
}

/** TLS over a stamped socket. Plain text has the time of the read that completed its record. */
export class TlsSocket implements StampedSocket, StreamObserver {
  listener = NO_LISTENER;
  isOpen = true;
  readonly tls: TLSSocket;
  private readonly stream: SocketStream;
  private plainBytes = 0;

  constructor(
    private readonly socket: StampedSocket,
    options: ConnectionOptions,
  ) {
    this.stream = new SocketStream(socket, this);
    this.tls = connect({ ...options, socket: this.stream })
      .on('data', (bytes: Buffer) => this.onPlainText(bytes, bytes.length))
      .on('error', (error) => this.end(error))
      .on('end', () => this.end(null))
      .on('close', () => this.end(null));
    readInto(this.tls, record, (length) => this.onPlainText(record, length));
  }

  get roundTripUs(): number | null | undefined {
    return this.socket.roundTripUs;
  }

  write(bytes: Buffer): void {
    if (this.isOpen) this.tls.write(Buffer.from(bytes));
  }

  unsentBytes(): number {
    return this.tls.writableLength + this.socket.unsentBytes();
  }

  isWriting(): boolean {
    return this.tls.writableLength > 0 || this.socket.isWriting();
  }

  setPriority(priority: ReadPriority): void {
    this.socket.setPriority(priority);
  }

  readNow(): void {
    this.socket.readNow();
  }

  destroy(): void {
    this.isOpen = false;
    this.socket.destroy();
    this.tls.destroy();
  }

  onWritten(atUs: number, writeUs: number): void {
    this.listener.onWritten(atUs, writeUs);
  }

  afterRead(): void {
    const length = this.plainBytes;
    this.plainBytes = 0;
    if (length > 0 && this.isOpen) this.listener.onBytes(plainText, length, this.stream.stamp);
  }

  private onPlainText(bytes: Buffer, length: number): void {
    const { stream } = this;
    const isFull = this.plainBytes + length > plainText.length;
    if (isFull || !stream.isPushing) stream.stamp.isExact = false;
    if (isFull) this.afterRead();
    this.plainBytes += bytes.copy(plainText, this.plainBytes, 0, length);
    if (!stream.isPushing) this.afterRead();
  }

  private end(error: Error | null): void {
    this.afterRead();
    if (!this.isOpen) return;
    this.destroy();
    this.listener.onClose(error);
  }
}
