import { once } from 'node:events';
import { connect, createServer } from 'node:net';
import { expect, onTestFinished, test, vi } from 'vitest';
import { readDirectly } from '../../src/transport/direct-read.js';

/** A socket that has read `early` the ordinary way, and reads directly from then on. */
async function connected(early) {
  const server = createServer().listen(0, '127.0.0.1');
  onTestFinished(() => void server.close());
  await once(server, 'listening');

  const buffer = Buffer.alloc(4);
  const heard = { ordinary: '', direct: '' };
  const hear = (way) => (length) => {
    heard[way] += buffer.toString('latin1', 0, length);
  };
  const onread = { buffer, callback: hear('ordinary') };
  const socket = connect({ host: '127.0.0.1', port: server.address().port, onread });
  const [peer] = await once(server, 'connection');
  peer.write(early);
  await vi.waitUntil(() => heard.ordinary === early);
  readDirectly(socket, { bytesHeard: 0, onRead: hear('direct') });
  return { socket, peer, heard };
}

test("reads go around Node's callback, and the end still comes", async () => {
  const { socket, peer, heard } = await connected('first');
  peer.end('and then the rest');
  await once(socket, 'end');
  expect(heard).toEqual({ ordinary: 'first', direct: 'and then the rest' });
});

test('a reset is still an error', async () => {
  const { socket, peer } = await connected('first');
  peer.resetAndDestroy();
  expect(await once(socket, 'error')).toMatchObject([{ code: 'ECONNRESET' }]);
});

test('a socket of another make is left alone', () => {
  const socket = { _handle: { onread: 'unknown' } };
  readDirectly(socket, { bytesHeard: 0, onRead() {} });
  expect(socket).toEqual({ _handle: { onread: 'unknown' } });
});
