import { type Libc, SO_TIMESTAMPNS, SOL_SOCKET } from './libc.js';
import { READ_BYTES } from './socket.js';

/** Offsets in 32-bit words: a `msghdr`, its one `iovec`, and a `cmsghdr` with a `timespec`. */
const HEADER = { vector: 4, vectorCount: 6, control: 8, controlSize: 10 } as const;
const VECTOR = { base: 16, size: 18 } as const;
const CONTROL = { start: 20, level: 22, type: 23, seconds: 24, nanoseconds: 26, end: 28 } as const;
const CONTROL_BYTES = (CONTROL.end - CONTROL.start) * 4;

/** The memory of one `recvmsg` call, which every read of a thread reuses. */
export class MessageBuffer {
  readonly bytes = Buffer.allocUnsafeSlow(READ_BYTES);
  private readonly words = new Uint32Array(new ArrayBuffer(CONTROL.end * 4));

  constructor(private readonly libc: Libc) {
    const fields = new BigUint64Array(this.words.buffer);
    const address = libc.addressOf(this.words);
    fields[HEADER.vector / 2] = address + BigInt(VECTOR.base * 4);
    fields[HEADER.vectorCount / 2] = 1n;
    fields[HEADER.control / 2] = address + BigInt(CONTROL.start * 4);
    fields[VECTOR.base / 2] = libc.addressOf(this.bytes);
    fields[VECTOR.size / 2] = BigInt(READ_BYTES);
  }

  /** Reads into `bytes`. Gives the length, 0 at the end of the stream, or -1. */
  receive(fd: number): number {
    this.words[HEADER.controlSize] = CONTROL_BYTES;
    return this.libc.receiveMessage(fd, this.words, 0);
  }

  get hasTimestamp(): boolean {
    const { words } = this;
    return (
      words[HEADER.controlSize] === CONTROL_BYTES &&
      words[CONTROL.level] === SOL_SOCKET &&
      words[CONTROL.type] === SO_TIMESTAMPNS
    );
  }

  get seconds(): number {
    return this.words[CONTROL.seconds] as number;
  }

  get nanoseconds(): number {
    return this.words[CONTROL.nanoseconds] as number;
  }
}
