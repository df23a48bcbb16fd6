/** The Linux system calls that Node does not expose, called through the optional package koffi. */
import { createRequire } from 'node:module';
import { getSystemErrorName } from 'node:util';

const require = createRequire(import.meta.url);

/** Where the structures have the 64-bit little-endian layout, and the constants the usual values. */
const ARCHITECTURES = ['x64', 'arm64', 'riscv64', 'loong64'];

export const SOL_SOCKET = 1;
export const SO_TIMESTAMPNS = 35;
export const CLOCK_REALTIME = 0;
export const CLOCK_MONOTONIC = 1;
export const O_CLOEXEC = 0x80000;
export const MSG_NOSIGNAL = 0x4000;
export const SIOCOUTQNSD = 0x894b;
const IPPROTO_TCP = 6;
const TCP_INFO = 11;
/** The word of a `tcp_info` that holds the round trip. */
const RTT_WORD = 17;
const SCHED_OTHER = 0;
const SLICE_NS = 500_000;

/** The part of koffi that is used. Its own types are absent when it is not installed. */
interface Koffi {
  load(path: string | null): { func<Call>(declaration: string): Call };
  errno(): number;
  address(memory: ArrayBufferView): bigint;
}

type Memory = ArrayBufferView | null;

/** Each call returns -1 on failure, and `errno` then gives the cause. */
export interface Libc {
  epollCreate(flags: number): number;
  epollControl(epoll: number, operation: number, fd: number, event: Memory): number;
  epollWait(epoll: number, events: Memory, capacity: number, timeoutMs: number): number;
  setSocketOption(fd: number, level: number, name: number, value: Memory, size: number): number;
  getSocketOption(fd: number, level: number, name: number, value: Memory, size: Memory): number;
  receiveMessage(fd: number, message: Memory, flags: number): number;
  send(fd: number, bytes: Memory, length: number, flags: number): number;
  control(fd: number, request: number, value: Memory): number;
  readClock(clock: number, timespec: Memory): number;
  timerCreate(clock: number, flags: number): number;
  timerSet(fd: number, flags: number, setting: Memory, previous: null): number;
  pipe(ends: Memory, flags: number): number;
  close(fd: number): number;
  systemCall(number: number, first: number, memory: Memory, third: number, fourth: number): number;
  errno(): number;
  addressOf(memory: ArrayBufferView): bigint;
}

function loadKoffi(): Koffi {
  try {
    return require('koffi');
  } catch {
    throw new Error('the optional package koffi is not installed, or does not load');
  }
}

/** Throws, with the reason as a clause, where the host cannot make these calls. */
export function loadLibc(): Libc {
  if (process.platform !== 'linux') throw new Error('this system is not Linux');
  if (!ARCHITECTURES.includes(process.arch)) throw new Error(`${process.arch} is not supported`);

  const koffi = loadKoffi();
  // The process's own symbols, so that glibc and musl need no separate names.
  const symbols = koffi.load(null);
  return {
    epollCreate: symbols.func('int epoll_create1(int)'),
    epollControl: symbols.func('int epoll_ctl(int, int, int, void *)'),
    epollWait: symbols.func('int epoll_wait(int, void *, int, int)'),
    setSocketOption: symbols.func('int setsockopt(int, int, int, void *, int)'),
    getSocketOption: symbols.func('int getsockopt(int, int, int, void *, void *)'),
    receiveMessage: symbols.func('long recvmsg(int, void *, int)'),
    send: symbols.func('long send(int, void *, size_t, int)'),
    control: symbols.func('int ioctl(int, unsigned long, void *)'),
    readClock: symbols.func('int clock_gettime(int, void *)'),
    timerCreate: symbols.func('int timerfd_create(int, int)'),
    timerSet: symbols.func('int timerfd_settime(int, int, void *, void *)'),
    pipe: symbols.func('int pipe2(void *, int)'),
    close: symbols.func('int close(int)'),
    systemCall: symbols.func('long syscall(long, long, void *, long, long)'),
    errno: koffi.errno,
    addressOf: koffi.address,
  };
}

/** The error of the last call, in the form of Node's own: `read ECONNRESET`, with a `code`. */
export function lastError(libc: Libc, syscall: string): NodeJS.ErrnoException {
  const code = getSystemErrorName(-libc.errno());
  return Object.assign(new Error(`${syscall} ${code}`), { code, syscall });
}

export function checked(libc: Libc, syscall: string, result: number): number {
  if (result < 0) throw lastError(libc, syscall);
  return result;
}

const tcpInfo = new Uint32Array(RTT_WORD + 1);
const tcpInfoBytes = new Uint32Array(1);

/** Read it before the first write: later samples include the peer's delayed acknowledgements. */
export function handshakeRoundTripUs(libc: Libc, fd: number): number | null {
  tcpInfoBytes[0] = tcpInfo.byteLength;
  const isRead = libc.getSocketOption(fd, IPPROTO_TCP, TCP_INFO, tcpInfo, tcpInfoBytes) === 0;
  return (isRead && tcpInfo[RTT_WORD]) || null;
}

/**
 * Asks for short time slices for this thread, which changes when it runs and not how much. From
 * Linux 6.12 on it then gets its core as soon as it wakes, in place of at the next tick. Older
 * kernels ignore the setting.
 */
export function requestShortSlices(libc: Libc): void {
  const [setAttributes, getAttributes] = process.arch === 'x64' ? [314, 315] : [274, 275];
  // A `sched_attr`, whose second word is the policy and whose seventh is the slice in nanoseconds.
  const attributes = new Uint32Array(12);
  const isRead = libc.systemCall(getAttributes, 0, attributes, attributes.byteLength, 0) === 0;
  if (!isRead || attributes[1] !== SCHED_OTHER) return;
  attributes[6] = SLICE_NS;
  libc.systemCall(setAttributes, 0, attributes, 0, 0);
}
