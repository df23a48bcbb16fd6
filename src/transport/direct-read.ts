/**
 * Node's own read callback visits half a dozen objects of each socket. With a thousand streams
 * none is in the CPU's cache, and that costs more than all that we do with a read. This goes around
 * it, past Node's public interface. Where the socket's handle is not as expected, nothing changes.
 */
import type { Socket } from 'node:net';

/** Hears of each read into the buffer that its socket was given as `onread`. */
export interface ReadListener {
  /** Belongs to `readDirectly`, and starts as 0. */
  bytesHeard: number;
  onRead(length: number): void;
}

type ReadCallback = (this: Handle, buffer?: ArrayBuffer) => unknown;

interface Handle {
  readonly bytesRead: number;
  onread: ReadCallback;
  listener: ReadListener;
  ordinaryOnread: ReadCallback;
}

function onread(this: Handle, buffer?: ArrayBuffer): unknown {
  const { listener, bytesRead } = this;
  const length = bytesRead - listener.bytesHeard;
  // The end of the stream, or an error.
  if (length === 0) return this.ordinaryOnread(buffer);
  listener.bytesHeard = bytesRead;
  return listener.onRead(length);
}

/** For an open socket that was made with `onread`, whose callback `listener` then replaces. */
export function readDirectly(socket: Socket, listener: ReadListener): void {
  const handle = (socket as Socket & { _handle?: Handle | null })._handle;
  if (typeof handle?.onread !== 'function' || typeof handle.bytesRead !== 'number') return;
  listener.bytesHeard = handle.bytesRead;
  handle.listener = listener;
  handle.ordinaryOnread = handle.onread;
  handle.onread = onread;
}
