/**
 * Node has no way to wait on a bare descriptor, and koffi's aborts the process when a worker is
 * terminated. This reaches past Node's public interface: a pipe handle with no room to read into
 * calls back for as long as its descriptor is readable. The probe at start-up checks that it does.
 */
import { Socket } from 'node:net';
import { checked, type Libc, O_CLOEXEC } from '../socket/libc.js';

/** It owns the descriptor, which closes with it, or with the thread. */
export interface DescriptorWatch {
  readStart(): void;
  readStop(): void;
  close(): void;
}

interface PipeHandle extends DescriptorWatch {
  onread: () => void;
  open(fd: number): number;
  useUserBuffer(buffer: Buffer): void;
}

type PipeClass = new (type: 0) => PipeHandle;

const NO_ROOM = Buffer.alloc(0);
let Pipe: PipeClass | null = null;

function findPipeClass(libc: Libc): PipeClass {
  const ends = new Int32Array(2);
  checked(libc, 'pipe2', libc.pipe(ends, O_CLOEXEC));
  libc.close(ends[0] as number);
  const socket = new Socket({ fd: ends[1], readable: false });
  const { _handle: handle } = socket as Socket & { _handle: object };
  socket.destroy();
  return handle.constructor as PipeClass;
}

export function watchDescriptor(libc: Libc, fd: number, onReadable: () => void): DescriptorWatch {
  Pipe ??= findPipeClass(libc);
  const handle = new Pipe(0);
  if (handle.open(fd) !== 0) throw new Error('Node cannot watch a descriptor here');
  handle.useUserBuffer(NO_ROOM);
  handle.onread = onReadable;
  handle.readStart();
  return handle;
}
