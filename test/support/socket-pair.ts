import { once } from 'node:events';
import { createServer } from 'node:net';
import { onTestFinished } from 'vitest';

/** Returns a function that opens a timestamped socket. `heard` collects what the socket reads. */
export async function socketPairs(reader) {
  const server = createServer({ noDelay: true }).listen(0, '127.0.0.1');
  onTestFinished(() => void server.close());
  await once(server, 'listening');

  return async () => {
    const fresh = reader.createSocket();
    fresh.tcp.on('error', () => {}).connect(server.address().port, '127.0.0.1');
    const [[peer]] = await Promise.all([once(server, 'connection'), once(fresh.tcp, 'connect')]);
    const socket = fresh.start();
    onTestFinished(() => {
      socket.destroy();
      peer.destroy();
    });

    const heard = { text: '', stamps: [], closes: [] };
    socket.listener = {
      onBytes(bytes, length, stamp) {
        heard.text += bytes.toString('latin1', 0, length);
        heard.stamps.push({ ...stamp });
      },
      onWritten() {},
      onClose: (error) => heard.closes.push(error?.code ?? null),
    };
    socket.setPriority('urgent');
    return { socket, peer: peer.on('error', () => {}), heard };
  };
}

/** Blocks this thread, as a long garbage collection or CPU contention does. */
export function block(ms) {
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, ms);
}
