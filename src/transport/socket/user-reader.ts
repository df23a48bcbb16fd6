/** The portable path: Node reads the sockets, and a read's time is the moment of its callback. */
import { Socket } from 'node:net';
import { nowUs } from '../../core/clock.js';
import type { ReadPriority, Stamp } from '../../core/transport.js';
import {
  type Alarm,
  type NewSocket,
  NO_LISTENER,
  READ_BYTES,
  type SocketReader,
  type StampedSocket,
} from './socket.js';

const TICK_MS = 1;

class UserSocket implements StampedSocket {
  listener = NO_LISTENER;
  isOpen = true;
  readonly tcp: Socket;
  private isActive = false;
  /** Everything that arrived before this instant has been read. */
  private emptyUs = nowUs();

  constructor(private readonly reader: UserReader) {
    // Node's types list `onread` only for `connect`, which hands it to this constructor.
    const options = {
      allowHalfOpen: false,
      onread: { buffer: reader.buffer, callback: this.onRead },
    };
    this.tcp = new Socket(options);
  }

  start(): this {
    this.tcp.on('end', () => this.end(null)).on('error', (error) => this.end(error));
    return this;
  }

  write(bytes: Buffer): void {
    const copy = Buffer.from(bytes);
    const atUs = nowUs();
    this.tcp.write(copy);
    this.listener.onWritten(atUs, nowUs() - atUs);
  }

  unsentBytes(): number {
    return this.tcp.writableLength;
  }

  isWriting(): boolean {
    return this.tcp.writableLength > 0;
  }

  /** A late read would be a late timestamp, so every socket is read as soon as it can be. */
  setPriority(priority: ReadPriority): void {
    const isActive = this.isOpen && priority !== 'idle';
    if (isActive !== this.isActive) this.reader.countActive(isActive ? 1 : -1);
    this.isActive = isActive;
  }

  readNow(): void {}

  destroy(): void {
    this.isOpen = false;
    this.setPriority('idle');
    this.tcp.destroy();
  }

  private readonly onRead = (length: number): boolean => {
    const { buffer, stamp, emptyUs } = this.reader;
    stamp.atUs = nowUs();
    stamp.windowUs = stamp.atUs - Math.max(emptyUs, this.emptyUs);
    if (length < buffer.length) this.emptyUs = stamp.atUs;
    this.listener.onBytes(buffer, length, stamp);
    return true;
  };

  private end(error: Error | null): void {
    if (!this.isOpen) return;
    this.destroy();
    this.listener.onClose(error);
  }
}

/**
 * Between a timer and the `setImmediate` that it sets, the event loop reads every socket that has
 * bytes. A timer of one millisecond therefore bounds how long a read can have waited, whether the
 * thread was busy or had no core.
 */
export class UserReader implements SocketReader {
  readonly source = 'user';
  readonly buffer = Buffer.allocUnsafeSlow(READ_BYTES);
  readonly stamp: Stamp = { atUs: 0, windowUs: 0, isExact: false, isKernel: false };
  /** Everything that arrived on any socket before this instant has been read. */
  emptyUs = nowUs();
  private tickUs = 0;
  private active = 0;
  private timer: NodeJS.Timeout | null = null;

  createSocket(): NewSocket {
    return new UserSocket(this);
  }

  createAlarm(onTime: () => void): Alarm {
    let timer: NodeJS.Timeout | undefined;
    const set = (atUs: number): void => {
      clearTimeout(timer);
      // Node's timers count whole milliseconds, and can fire up to one early.
      const fire = (): void => (nowUs() < atUs ? set(atUs) : onTime());
      timer = setTimeout(fire, Math.max(1, Math.ceil((atUs - nowUs()) / 1000)));
    };
    return { set, close: () => clearTimeout(timer) };
  }

  close(): void {
    clearInterval(this.timer ?? undefined);
    this.timer = null;
  }

  countActive(change: number): void {
    this.active += change;
    if (this.active > 0) this.timer ??= setInterval(this.onTick, TICK_MS);
  }

  private readonly onTick = (): void => {
    this.tickUs = nowUs();
    setImmediate(this.onPolled);
    if (this.active === 0) this.close();
  };

  private readonly onPolled = (): void => {
    this.emptyUs = this.tickUs;
  };
}
