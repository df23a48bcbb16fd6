/** The Linux path: the kernel stamps each segment as it arrives, so a late read is still exact. */
import { nowUs } from '../../core/clock.js';
import type { Stamp } from '../../core/transport.js';
import { type DescriptorWatch, watchDescriptor } from '../internals/descriptor-watch.js';
import { type KernelContext, KernelSocket } from '../internals/kernel-socket.js';
import { CLOCK_MONOTONIC, checked, type Libc, O_CLOEXEC } from './libc.js';
import { MessageBuffer } from './message-buffer.js';
import { DeferredQueue, EpollQueue } from './read-queues.js';
import type { Alarm, NewSocket, SocketReader } from './socket.js';
import { WallClock } from './wall-clock.js';

/** One core cannot serve this many streams at gaps so short that the longer tick would merge them. */
const TICK = { ms: 1, crowdedMs: 2, crowdedFrom: 400 };
/** Reads between two turns of the event loop, in which requests are sent: about 0.5 ms of work. */
const SLICE = { urgent: 32, normal: 48, deferred: 16 };
/** With more active sockets than this, a wake-up for each segment would cost more than its read. */
const MAX_WATCHED = 32;

/** Polls on a timer while requests are open, and also on readiness while they are few. */
export class KernelReader implements SocketReader, KernelContext {
  readonly source = 'kernel';
  readonly message: MessageBuffer;
  readonly wallClock: WallClock;
  readonly stamp: Stamp = { atUs: 0, windowUs: 0, isExact: false, isKernel: false };
  readonly queues: { urgent: EpollQueue; normal: EpollQueue; deferred: DeferredQueue };
  startUs = nowUs();
  private readonly watches: readonly DescriptorWatch[];
  private isWatching = true;
  private active = 0;
  private timer: NodeJS.Timeout | null = null;
  private tickMs = TICK.ms;
  private nextSlice: NodeJS.Immediate | null = null;

  constructor(readonly libc: Libc) {
    this.message = new MessageBuffer(libc);
    this.wallClock = new WallClock(libc);
    const [urgent, normal] = [new EpollQueue(libc), new EpollQueue(libc)];
    this.queues = { urgent, normal, deferred: new DeferredQueue() };
    this.watches = [urgent, normal].map(({ fd }) => watchDescriptor(libc, fd, this.poll));
  }

  createSocket(): NewSocket {
    return new KernelSocket(this);
  }

  /** A timerfd, which unlike Node's timers is not rounded to milliseconds. */
  createAlarm(onTime: () => void): Alarm {
    const { libc } = this;
    const fd = checked(libc, 'timerfd_create', libc.timerCreate(CLOCK_MONOTONIC, O_CLOEXEC));
    // An `itimerspec`: an interval of zero, then the seconds and nanoseconds of the delay.
    const setting = new Uint32Array(new ArrayBuffer(32));
    let isSet = false;
    const arm = (afterUs: number): void => {
      setting[4] = afterUs / 1e6;
      setting[6] = (afterUs % 1e6) * 1000;
      libc.timerSet(fd, 0, setting, null);
    };
    const watch = watchDescriptor(libc, fd, () => {
      isSet = false;
      onTime();
      // The descriptor stays readable until it is set again. A delay of zero disarms it.
      if (!isSet) arm(0);
    });
    return {
      set(atUs) {
        isSet = true;
        arm(Math.max(0, atUs - nowUs()) + 1);
      },
      close() {
        // The descriptor may be reused from here on, so it must not be disarmed.
        isSet = true;
        watch.close();
      },
    };
  }

  close(): void {
    this.stopTicking();
    clearImmediate(this.nextSlice ?? undefined);
    for (const watch of this.watches) watch.close();
  }

  countActive(change: number): void {
    this.active += change;
    if (this.active > 0) this.timer ??= setInterval(this.onTick, this.tickMs);
  }

  private stopTicking(): void {
    clearInterval(this.timer ?? undefined);
    this.timer = null;
  }

  private readonly onTick = (): void => {
    this.poll();
    const tickMs = this.active < TICK.crowdedFrom ? TICK.ms : TICK.crowdedMs;
    if (this.active === 0 || tickMs !== this.tickMs) {
      this.tickMs = tickMs;
      this.stopTicking();
      this.countActive(0);
    }

    const shouldWatch = this.active <= MAX_WATCHED;
    if (shouldWatch === this.isWatching) return;
    this.isWatching = shouldWatch;
    for (const watch of this.watches) {
      if (shouldWatch) watch.readStart();
      else watch.readStop();
    }
  };

  private readonly poll = (): void => {
    if (this.nextSlice === null) this.readSlice();
  };

  private readonly readSlice = (): void => {
    const { urgent, normal, deferred } = this.queues;
    this.nextSlice = null;
    this.startUs = this.wallClock.synchronize();

    urgent.read(SLICE.urgent);
    // The others go on, slowly, even when urgent reads alone fill the thread.
    normal.read(urgent.hasBacklog ? SLICE.normal / 8 : SLICE.normal);
    const hasDeferredBacklog = deferred.read(SLICE.deferred) === SLICE.deferred;
    if (urgent.hasBacklog || normal.hasBacklog || hasDeferredBacklog) {
      this.nextSlice = setImmediate(this.readSlice);
    }
  };
}
