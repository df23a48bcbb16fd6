/** The orders in which kernel-stamped sockets are read. */
import { nowUs } from '../../core/clock.js';
import { DEFERRED_READ_US } from '../../core/transport.js';
import { checked, type Libc, O_CLOEXEC } from './libc.js';

const EPOLL_CTL = { add: 1, remove: 2 } as const;
const EPOLLIN = 0x1;
const EPOLLRDHUP = 0x2000;
const EPOLLET = 0x80000000;
/** `epoll_event` is packed on x86-64 alone. */
const EVENT_WORDS = process.arch === 'x64' ? 3 : 4;
const DATA_WORD = EVENT_WORDS - 2;
const MAX_EVENTS = 16_384;

export interface QueuedSocket {
  readonly fd: number;
  /** Reads once, or to the end of the stream when `isClosing`. */
  read(isClosing: boolean): void;
}

export interface ReadQueue {
  /** What arrived before this instant, on a socket that was a member by then, has been read. */
  readonly emptyUs: number;
  add(socket: QueuedSocket): void;
  remove(socket: QueuedSocket): void;
}

/** Sockets that are read when they have bytes: an edge-triggered epoll set. */
export class EpollQueue implements ReadQueue {
  readonly fd: number;
  emptyUs = Number.NEGATIVE_INFINITY;
  /** By descriptor. An event for one that has been closed and reused costs only an empty read. */
  private readonly members: (QueuedSocket | undefined)[] = [];
  private readonly request = new Uint32Array(new ArrayBuffer(EVENT_WORDS * 4));
  private readonly events = new Uint32Array(MAX_EVENTS * EVENT_WORDS);
  private ready = 0;
  private next = 0;
  private polledUs = 0;

  constructor(private readonly libc: Libc) {
    this.fd = checked(libc, 'epoll_create1', libc.epollCreate(O_CLOEXEC));
    this.request[0] = EPOLLIN + EPOLLRDHUP + EPOLLET;
  }

  /** Whether sockets that were found ready are still unread. */
  get hasBacklog(): boolean {
    return this.next < this.ready;
  }

  add(socket: QueuedSocket): void {
    checked(this.libc, 'epoll_ctl', this.control(EPOLL_CTL.add, socket));
    while (this.members.length <= socket.fd) this.members.push(undefined);
    this.members[socket.fd] = socket;
  }

  remove(socket: QueuedSocket): void {
    this.members[socket.fd] = undefined;
    this.control(EPOLL_CTL.remove, socket);
  }

  /** Reads up to `limit` sockets, polling first if there is no backlog. Returns how many. */
  read(limit: number): number {
    const { events, members } = this;
    if (!this.hasBacklog) {
      this.polledUs = nowUs();
      this.ready = this.libc.epollWait(this.fd, events, MAX_EVENTS, 0);
      this.next = 0;
    }

    let count = 0;
    for (; count < limit && this.hasBacklog; count++) {
      const at = this.next++ * EVENT_WORDS;
      members[events[at + DATA_WORD] as number]?.read(events[at] !== EPOLLIN);
    }
    const isComplete = this.next === this.ready && this.ready < MAX_EVENTS;
    if (isComplete) this.emptyUs = this.polledUs;
    return count;
  }

  private control(operation: number, { fd }: QueuedSocket): number {
    this.request[DATA_WORD] = fd;
    return this.libc.epollControl(this.fd, operation, fd, this.request);
  }
}

/** Sockets that are read at a fixed interval, so that one system call brings many events. */
export class DeferredQueue implements ReadQueue {
  readonly emptyUs = Number.NEGATIVE_INFINITY;
  /** When each is next read. A Map keeps the order of insertion, which is the order of time. */
  private readonly dueUs = new Map<QueuedSocket, number>();
  private firstDueUs = 0;

  add(socket: QueuedSocket): void {
    const dueUs = nowUs() + DEFERRED_READ_US;
    if (this.dueUs.size === 0) this.firstDueUs = dueUs;
    this.dueUs.set(socket, dueUs);
  }

  remove(socket: QueuedSocket): void {
    this.dueUs.delete(socket);
  }

  /** Reads up to `limit` sockets that are due. Returns how many. */
  read(limit: number): number {
    if (this.dueUs.size === 0) return 0;
    const atUs = nowUs();
    if (atUs < this.firstDueUs) return 0;

    let count = 0;
    for (const [socket, dueUs] of this.dueUs) {
      this.firstDueUs = dueUs;
      if (dueUs > atUs || count === limit) break;
      count++;
      this.dueUs.delete(socket);
      this.dueUs.set(socket, atUs + DEFERRED_READ_US);
      socket.read(false);
    }
    return count;
  }
}
