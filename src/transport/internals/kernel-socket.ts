import { Socket } from 'node:net';
import { constants } from 'node:os';
import { nowUs } from '../../core/clock.js';
import type { ReadPriority, Stamp } from '../../core/transport.js';
import {
  checked,
  handshakeRoundTripUs,
  type Libc,
  lastError,
  MSG_NOSIGNAL,
  SIOCOUTQNSD,
  SO_TIMESTAMPNS,
  SOL_SOCKET,
} from '../socket/libc.js';
import type { MessageBuffer } from '../socket/message-buffer.js';
import type { QueuedSocket, ReadQueue } from '../socket/read-queues.js';
import { type NewSocket, NO_LISTENER, READ_BYTES, type StampedSocket } from '../socket/socket.js';
import type { WallClock } from '../socket/wall-clock.js';

const { EAGAIN, EINTR } = constants.errno;
const ENABLED = Int32Array.of(1);
const queuedBytes = new Int32Array(1);
/** A stream that brings this much in one deferred read could fill its window, and slow the server. */
const MAX_DEFERRED_BYTES = 16 * 1024;

/** What the sockets of one thread share. */
export interface KernelContext {
  readonly libc: Libc;
  readonly message: MessageBuffer;
  readonly wallClock: WallClock;
  readonly stamp: Stamp;
  /** When the latest batch of reads began, cached to save a clock call per read. */
  readonly startUs: number;
  readonly queues: Readonly<Record<Exclude<ReadPriority, 'idle'>, ReadQueue>>;
  countActive(change: number): void;
}

/** Reports a close before the descriptor is released, since any thread may reuse it at once. */
class TcpSocket extends Socket {
  declare readonly _handle: { readonly fd: number };
  beforeClose: ((error: Error | null) => void) | null = null;

  override _destroy(error: Error | null, callback: (error?: Error | null) => void): void {
    this.beforeClose?.(error);
    super._destroy(error, callback);
  }
}

/** Node opens and closes the socket, and finishes long writes. All reads are `recvmsg` calls. */
export class KernelSocket implements NewSocket, StampedSocket, QueuedSocket {
  listener = NO_LISTENER;
  isOpen = false;
  fd = -1;
  roundTripUs: number | null = null;
  /** Paused, so that Node never starts to read it. */
  readonly tcp = new TcpSocket().pause();
  private queue: ReadQueue;
  private joinedUs = 0;
  /** Everything that arrived before this instant has been read. */
  private emptyUs = nowUs();
  private isActive = false;
  private isTooFastToDefer = false;
  private pendingWrites = 0;

  constructor(private readonly context: KernelContext) {
    this.queue = context.queues.urgent;
  }

  start(): this {
    const { libc } = this.context;
    this.fd = this.tcp._handle.fd;
    const result = libc.setSocketOption(this.fd, SOL_SOCKET, SO_TIMESTAMPNS, ENABLED, 4);
    checked(libc, 'setsockopt', result);
    this.roundTripUs = handshakeRoundTripUs(libc, this.fd);
    this.queue.add(this);
    this.joinedUs = nowUs();
    this.isOpen = true;
    this.tcp.beforeClose = (error) => {
      // A server may answer and close before it has taken the whole request.
      if (this.isOpen) this.read(false);
      this.end(error);
    };
    return this;
  }

  write(bytes: Buffer): void {
    if (!this.isOpen) return;
    const { libc } = this.context;
    const atUs = nowUs();
    const written =
      this.pendingWrites > 0 ? 0 : libc.send(this.fd, bytes, bytes.length, MSG_NOSIGNAL);
    const writeUs = nowUs() - atUs;
    this.listener.onWritten(atUs, writeUs);
    if (written === bytes.length || !this.isOpen) return;

    // Node waits for room in the socket, or meets the same error and reports it.
    this.pendingWrites++;
    this.tcp.write(Buffer.from(bytes.subarray(Math.max(0, written))), () => this.pendingWrites--);
  }

  unsentBytes(): number {
    if (!this.isOpen) return 0;
    // Not the unacknowledged bytes: a server may delay its last acknowledgement by 40 ms.
    const result = this.context.libc.control(this.fd, SIOCOUTQNSD, queuedBytes);
    return this.tcp.writableLength + (result === 0 ? (queuedBytes[0] as number) : 0);
  }

  isWriting(): boolean {
    return this.pendingWrites > 0;
  }

  setPriority(priority: ReadPriority): void {
    if (!this.isOpen) return;
    const { queues } = this.context;
    this.setActive(priority !== 'idle');
    if (priority === 'idle') {
      this.isTooFastToDefer = false;
      if (this.queue === queues.deferred) this.moveTo(queues.normal);
    } else {
      this.moveTo(queues[priority === 'deferred' && this.isTooFastToDefer ? 'normal' : priority]);
    }
  }

  readNow(): void {
    if (this.isOpen) this.read(false);
  }

  destroy(): void {
    if (this.isOpen) this.queue.remove(this);
    this.isOpen = false;
    this.setActive(false);
    this.tcp.destroy();
  }

  read(isClosing: boolean): void {
    const { libc, message, queues } = this.context;
    do {
      const length = message.receive(this.fd);
      if (length <= 0) {
        const errno = length === 0 ? 0 : libc.errno();
        if (errno === EINTR) this.requeue();
        else if (errno !== EAGAIN) this.end(length === 0 ? null : lastError(libc, 'read'));
        return;
      }

      const stamp = this.stampRead();
      if (length < READ_BYTES) this.emptyUs = Math.max(this.context.startUs, stamp.atUs);
      if (length > MAX_DEFERRED_BYTES) {
        this.isTooFastToDefer = true;
        if (this.queue === queues.deferred) this.moveTo(queues.normal);
        else if (length === READ_BYTES) this.requeue();
      }
      this.listener.onBytes(message.bytes, length, stamp);
    } while (isClosing && this.isOpen);
  }

  private get lastEmptyUs(): number {
    const { emptyUs } = this.queue;
    return emptyUs >= this.joinedUs && emptyUs > this.emptyUs ? emptyUs : this.emptyUs;
  }

  private stampRead(): Stamp {
    const { message, wallClock, stamp } = this.context;
    const sinceUs = this.lastEmptyUs;
    const kernelUs = message.hasTimestamp
      ? wallClock.toMonotonicUs(message.seconds, message.nanoseconds, sinceUs, this.context.startUs)
      : Number.NaN;

    stamp.isKernel = !Number.isNaN(kernelUs);
    // A segment that waited for a retransmission of an earlier one is older than its readability.
    stamp.isExact = kernelUs >= sinceUs;
    stamp.atUs = stamp.isKernel ? Math.max(kernelUs, sinceUs) : nowUs();
    stamp.windowUs = Math.abs((stamp.isKernel ? kernelUs : stamp.atUs) - sinceUs);
    return stamp;
  }

  private moveTo(queue: ReadQueue): void {
    if (queue === this.queue) return;
    this.emptyUs = this.lastEmptyUs;
    this.queue.remove(this);
    this.queue = queue;
    queue.add(this);
    this.joinedUs = nowUs();
  }

  /** An edge-triggered set reports bytes that were left unread only to a socket that joins it. */
  private requeue(): void {
    this.queue.remove(this);
    this.queue.add(this);
    this.joinedUs = nowUs();
  }

  private setActive(isActive: boolean): void {
    if (isActive !== this.isActive) this.context.countActive(isActive ? 1 : -1);
    this.isActive = isActive;
  }

  private end(error: Error | null): void {
    if (!this.isOpen) return;
    this.destroy();
    this.listener.onClose(error);
  }
}
