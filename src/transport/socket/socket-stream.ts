import { Duplex } from 'node:stream';
import type { Stamp } from '../../core/transport.js';
import type { SocketListener, StampedSocket } from './socket.js';

export interface StreamObserver extends Pick<SocketListener, 'onWritten'> {
  /** Called after the bytes of each read have been pushed. */
  afterRead?(): void;
}

/**
 * A stamped socket as a Node stream, for `tls.connect` and `http2.connect`. Both decode inside
 * `push`, so what they emit has the time that `stamp` then holds.
 */
export class SocketStream extends Duplex implements SocketListener {
  /** The timestamp of the latest read. */
  readonly stamp: Stamp = { atUs: 0, windowUs: 0, isExact: false, isKernel: false };
  isPushing = false;

  constructor(
    private readonly socket: StampedSocket,
    private readonly observer: StreamObserver,
  ) {
    super({ allowHalfOpen: false });
    socket.listener = this;
  }

  onBytes(bytes: Buffer, length: number, { atUs, windowUs, isExact, isKernel }: Stamp): void {
    const { stamp } = this;
    // Bytes that a paused consumer has not taken yet will come out under this later time.
    const heldUs = this.readableLength > 0 ? atUs - stamp.atUs + stamp.windowUs : 0;
    stamp.atUs = atUs;
    stamp.windowUs = Math.max(windowUs, heldUs);
    stamp.isExact = isExact;
    stamp.isKernel = isKernel;

    const copy = Buffer.allocUnsafe(length);
    bytes.copy(copy, 0, 0, length);
    this.isPushing = true;
    this.push(copy);
    this.isPushing = false;
    this.observer.afterRead?.();
  }

  onWritten(atUs: number, writeUs: number): void {
    this.observer.onWritten(atUs, writeUs);
  }

  onClose(error: Error | null): void {
    if (error === null) this.push(null);
    else this.destroy(error);
  }

  override _read(): void {}

  override _writev(pieces: { chunk: Buffer }[], done: () => void): void {
    const chunks = pieces.map(({ chunk }) => chunk);
    this.socket.write(chunks.length === 1 ? (chunks[0] as Buffer) : Buffer.concat(chunks));
    done();
  }

  override _destroy(error: Error | null, done: (error: Error | null) => void): void {
    this.socket.destroy();
    done(error);
  }
}
