/** Chooses the source of receive times, by trying the kernel's on a loopback connection. */
import { once } from 'node:events';
import { type AddressInfo, createServer, type Socket } from 'node:net';
import { setTimeout as delay } from 'node:timers/promises';
import { EXIT, errorMessage, userError } from '../../core/errors.js';
import type { TimestampChoice } from '../../core/plan.js';
import { KernelReader } from './kernel-reader.js';
import { type Libc, loadLibc, requestShortSlices } from './libc.js';
import { NO_LISTENER, type SocketReader, type StampedSocket } from './socket.js';
import { UserReader } from './user-reader.js';

const LOOPBACK = '127.0.0.1';
/** The kernel turns stamping on a moment after the first socket asks for it. */
const PROBE_ATTEMPTS = 200;
const PROBE_INTERVAL_MS = 2;

export interface OpenReader {
  readonly reader: SocketReader;
  /** Why `auto` did not give kernel timestamps, as a clause; else null. */
  readonly fallbackReason: string | null;
  close(): void;
}

async function awaitTimestamp(socket: StampedSocket, peer: Socket): Promise<void> {
  let isStamped = false;
  socket.listener = {
    ...NO_LISTENER,
    onBytes(_bytes, _length, stamp) {
      isStamped = stamp.isKernel;
    },
  };
  for (let attempt = 0; attempt < PROBE_ATTEMPTS; attempt++) {
    peer.write('?');
    await delay(PROBE_INTERVAL_MS);
    if (isStamped) return;
  }
  throw new Error('the kernel did not stamp a loopback connection, as happens in a sandbox');
}

/** The probe's socket stays open, since the kernel stops stamping when the last one closes. */
async function openKernelReader(libc: Libc): Promise<OpenReader> {
  const reader = new KernelReader(libc);
  const server = createServer({ noDelay: true });
  const probe = reader.createSocket();
  let peer: Socket | undefined;
  const close = (): void => {
    probe.tcp.destroy();
    peer?.destroy();
    reader.close();
  };

  try {
    await once(server.listen(0, LOOPBACK), 'listening');
    probe.tcp.connect((server.address() as AddressInfo).port, LOOPBACK);
    [[peer]] = await Promise.all([once(server, 'connection'), once(probe.tcp, 'connect')]);
    for (const end of [probe.tcp, peer]) end?.on('error', () => {});
    await awaitTimestamp(probe.start(), peer as Socket);
    requestShortSlices(libc);
    return { reader, fallbackReason: null, close };
  } catch (error) {
    close();
    throw error;
  } finally {
    server.close();
  }
}

function openUserReader(fallbackReason: string | null): OpenReader {
  const reader = new UserReader();
  return { reader, fallbackReason, close: () => reader.close() };
}

export async function openReader(choice: TimestampChoice, load = loadLibc): Promise<OpenReader> {
  if (choice === 'user') return openUserReader(null);
  try {
    return await openKernelReader(load());
  } catch (error) {
    const reason = errorMessage(error);
    if (choice === 'auto') return openUserReader(reason);
    const explanation = {
      problem: `This host cannot give kernel receive timestamps: ${reason}.`,
      fix: 'Omit --timestamps kernel to use user-space timestamps instead.',
    };
    throw userError('no-kernel-timestamps', explanation, EXIT.failed);
  }
}
