import { randomBytes } from 'node:crypto';
import { PassThrough } from 'node:stream';
import { connect } from 'node:tls';
import { expect, test, vi } from 'vitest';
import { nowUs } from '../../src/core/clock.js';
import { readInto } from '../../src/transport/internals/tls-socket.js';
import { reader } from '../support/reader.js';
import { block, socketPairs } from '../support/socket-pair.js';

const until = (condition) => vi.waitUntil(condition, { timeout: 30_000, interval: 2 });

test.each(['urgent', 'normal', 'deferred', 'idle'])(
  'delivers the last bytes and then the close, at %s priority',
  async (priority) => {
    const { socket, peer, heard } = await (await socketPairs(reader))();
    socket.setPriority(priority);
    peer.end('last words');

    await until(() => heard.closes.length > 0);
    expect(heard).toMatchObject({ text: 'last words', closes: [null] });
    expect(socket.isOpen).toBe(false);
  },
);

test('reports a reset once, as an error', async () => {
  const { peer, heard } = await (await socketPairs(reader))();
  peer.write('begun');
  await until(() => heard.text === 'begun');
  peer.resetAndDestroy();

  await until(() => heard.closes.length > 0);
  expect(heard.closes).toEqual(['ECONNRESET']);
});

test('moves more than a socket holds, in order, both ways', async () => {
  const { socket, peer, heard } = await (await socketPairs(reader))();
  const pieces = [randomBytes(12_000_000), randomBytes(10), randomBytes(300_000)];
  const whole = Buffer.concat(pieces).toString('latin1');
  peer.pipe(peer);
  for (const piece of pieces) {
    socket.write(piece);
    piece.fill(0);
  }

  await until(() => heard.text.length === whole.length);
  expect(heard.text === whole).toBe(true);
});

test('gives no bytes to the wrong socket when descriptors are reused', async () => {
  const open = await socketPairs(reader);
  const descriptors = new Set();
  for (let round = 0; round < 40; round++) {
    const [closed, kept] = [await open(), await open()];
    descriptors.add(kept.socket.tcp._handle.fd);
    closed.socket.setPriority(['urgent', 'normal', 'deferred'][round % 3]);
    closed.peer.write('stale');
    closed.socket.destroy();
    kept.peer.end(`round ${round}`);

    await until(() => kept.heard.closes.length > 0);
    expect([kept.heard.text, closed.heard.text, closed.heard.closes]).toEqual([
      `round ${round}`,
      '',
      [],
    ]);
  }
  expect(descriptors.size).toBeLessThan(20);
});

test('bounds how long bytes waited unread while the thread was blocked', async () => {
  const { peer, heard } = await (await socketPairs(reader))();
  const beforeUs = nowUs();
  peer.write('first');
  const afterUs = nowUs();
  block(60);
  peer.write('second');
  block(60);

  await until(() => heard.text === 'firstsecond');
  const [{ atUs, windowUs }] = heard.stamps;
  expect(atUs - beforeUs).toBeGreaterThan(59_000);
  expect(atUs - windowUs).toBeLessThanOrEqual(afterUs);
});

test('fires an alarm once, and never early', async () => {
  const latenessUs = [];
  let dueUs = 0;
  const setNext = () => {
    dueUs = nowUs() + 130 * latenessUs.length;
    alarm.set(dueUs);
  };
  const alarm = reader.createAlarm(() => latenessUs.push(nowUs() - dueUs) < 30 && setNext());
  setNext();

  await until(() => latenessUs.length >= 30);
  await new Promise((resolve) => setTimeout(resolve, 20));
  alarm.close();
  expect(latenessUs).toHaveLength(30);
  expect(Math.min(...latenessUs)).toBeGreaterThanOrEqual(0);
});

test('this Node lets TLS read into our buffer, and another kind of socket is left alone', () => {
  const tls = connect({ socket: new PassThrough() }).on('error', () => {});
  expect(readInto(tls, Buffer.alloc(16), () => {})).toBe(true);
  tls.destroy();

  const other = { _handle: {} };
  expect([readInto(other, Buffer.alloc(16), () => {}), other]).toEqual([false, { _handle: {} }]);
});
