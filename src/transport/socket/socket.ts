/** The interface between the protocols and the two sources of receive times. */
import type { Socket } from 'node:net';
import type { TimestampSource } from '../../core/plan.js';
import type { ReadPriority, Stamp } from '../../core/transport.js';

export const READ_BYTES = 256 * 1024;

export interface SocketListener {
  /** The first `length` bytes, which are valid only during the call. */
  onBytes(bytes: Buffer, length: number, stamp: Stamp): void;
  /** A write to the network, after any encryption, began at `atUs` and took `writeUs`. */
  onWritten(atUs: number, writeUs: number): void;
  /** Called once, unless `destroy` came first. The error is null when the peer closed cleanly. */
  onClose(error: Error | null): void;
}

export const NO_LISTENER: SocketListener = { onBytes() {}, onWritten() {}, onClose() {} };

/** An open connection whose reads carry their arrival times. It starts as `idle`. */
export interface StampedSocket {
  listener: SocketListener;
  readonly isOpen: boolean;
  /** The round trip of the TCP handshake. Only a kernel socket knows it. */
  readonly roundTripUs?: number | null;
  /** The caller may reuse the bytes after the call. */
  write(bytes: Buffer): void;
  /** Written bytes that are still queued. Only a kernel socket sees the kernel's own queue. */
  unsentBytes(): number;
  /** Whether the kernel has yet to accept some of them. */
  isWriting(): boolean;
  setPriority(priority: ReadPriority): void;
  /** Delivers the bytes that have arrived and are still unread, where that is possible. */
  readNow(): void;
  destroy(): void;
}

export interface NewSocket {
  /** Not yet connected. Use it only to connect. */
  readonly tcp: Socket;
  /** To be called once `tcp` has connected. */
  start(): StampedSocket;
}

/** A one-shot timer on the clock of `nowUs`. It never fires early. */
export interface Alarm {
  /** Replaces any earlier setting. */
  set(atUs: number): void;
  close(): void;
}

/** Reads all the sockets of one thread. */
export interface SocketReader {
  readonly source: TimestampSource;
  createSocket(): NewSocket;
  createAlarm(onTime: () => void): Alarm;
  /** To be called after every socket has been destroyed. */
  close(): void;
}
