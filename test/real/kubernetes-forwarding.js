/**
 * The kubelet's side of `kubectl port-forward`, which is SPDY/3. There is one port to forward to,
 * so no header is read: a stream that carries data is a connection, and any other is ended.
 */
import { once } from 'node:events';
import { createServer } from 'node:https';
import { connect } from 'node:net';
import { constants, deflateRawSync, deflateSync } from 'node:zlib';

const FRAME = { open: 1, reply: 2, reset: 3, ping: 6 };
const CONTROL = 0x8003_0000;
const FIN = 1;
const UPGRADE = [
  'HTTP/1.1 101 Switching Protocols',
  'Connection: Upgrade',
  'Upgrade: SPDY/3.1',
  'X-Stream-Protocol-Version: portforward.k8s.io',
];

function forward(socket, port) {
  const streams = new Map();
  let deflate = deflateSync;
  const send = (first, flags, body = Buffer.alloc(0)) => {
    const head = Buffer.alloc(8);
    head.writeUInt32BE(first);
    head.writeUInt32BE(flags * 2 ** 24 + body.length, 4);
    socket.write(Buffer.concat([head, body]));
  };

  const onControl = (type, body) => {
    if (type === FRAME.ping) send(CONTROL + FRAME.ping, 0, body);
    if (type === FRAME.reset) streams.get(body.readUInt32BE())?.destroy();
    if (type !== FRAME.open) return;
    // The headers of all replies are one zlib stream, so only the first has the zlib header.
    const noHeaders = deflate(Buffer.alloc(4), { finishFlush: constants.Z_SYNC_FLUSH });
    deflate = deflateRawSync;
    send(CONTROL + FRAME.reply, 0, Buffer.concat([body.subarray(0, 4), noHeaders]));
  };
  const onData = (stream, flags, body) => {
    if (body.length > 0 && !streams.has(stream)) {
      const pod = connect(port, '127.0.0.1');
      pod.on('data', (bytes) => send(stream, 0, bytes));
      pod.on('error', () => socket.destroy()).on('close', () => send(stream, FIN));
      streams.set(stream, pod);
    }
    streams.get(stream)?.write(body);
    if (flags & FIN && streams.has(stream)) streams.get(stream).end();
    else if (flags & FIN) send(stream, FIN);
  };

  let buffered = Buffer.alloc(0);
  socket.on('data', (bytes) => {
    buffered = Buffer.concat([buffered, bytes]);
    while (buffered.length >= 8 && buffered.length >= 8 + buffered.readUIntBE(5, 3)) {
      const body = buffered.subarray(8, 8 + buffered.readUIntBE(5, 3));
      if (buffered[0] & 0x80) onControl(buffered.readUInt16BE(2), body);
      else onData(buffered.readUInt32BE(), buffered[4], body);
      buffered = buffered.subarray(8 + body.length);
    }
  });
  socket
    .on('error', () => {})
    .on('close', () => {
      for (const pod of streams.values()) pod.destroy();
    });
  socket.write(`${UPGRADE.join('\r\n')}\r\n\r\n`);
}

/** Returns the port that it listens on. It does not keep the process alive. */
export async function serveForwarding(tls, podPort) {
  const server = createServer(tls).on('upgrade', (_, socket) => forward(socket.unref(), podPort));
  await once(server.listen(0, '127.0.0.1').unref(), 'listening');
  return server.address().port;
}
