import { once } from 'node:events';
import { Worker } from 'node:worker_threads';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { nowUs } from '../../src/core/clock.js';
import { loadLibc } from '../../src/transport/socket/libc.js';
import { openReader } from '../../src/transport/socket/open-reader.js';
import { hasKernelTimestamps, reader } from '../support/reader.js';
import { block, socketPairs } from '../support/socket-pair.js';

const until = (condition) => vi.waitUntil(condition, { timeout: 30_000, interval: 2 });
/** The 32-bit word of a message that holds its timestamp's seconds. */
const STAMP_SECONDS = 24;
const SLACK_US = 100;

/** Writes, and gives the instants between which the bytes must have arrived. */
function write(peer, text) {
  const fromUs = nowUs() - SLACK_US;
  peer.write(text);
  return [fromUs, nowUs() + SLACK_US];
}

function expectWithin({ atUs }, [fromUs, toUs]) {
  expect(atUs).toBeGreaterThan(fromUs);
  expect(atUs).toBeLessThan(toUs);
}

async function readerOn(changes) {
  const libc = loadLibc();
  const opened = await openReader('auto', () => ({ ...libc, ...changes(libc) }));
  onTestFinished(() => opened.close());
  return opened;
}

test('kernel timestamps work on Linux, except in a sandbox or without koffi', async () => {
  const { fallbackReason, close } = await openReader('auto');
  close();
  expect(fallbackReason ?? 'none').toMatch(
    hasKernelTimestamps ? /^none$/ : /not Linux|not supported|sandbox|not installed/,
  );
});

test('falls back with the reason, or fails when they were required', async () => {
  const missing = () => {
    throw new Error('this system is not Linux');
  };
  expect(await openReader('auto', missing)).toMatchObject({
    reader: { source: 'user' },
    fallbackReason: 'this system is not Linux',
  });
  await expect(openReader('kernel', missing)).rejects.toMatchObject({
    code: 'no-kernel-timestamps',
    exitCode: 1,
  });
});

describe.skipIf(!hasKernelTimestamps)('with kernel timestamps', () => {
  test.each(['urgent', 'normal', 'deferred'])(
    'a late %s read has the arrival time',
    async (priority) => {
      const { socket, peer, heard } = await (await socketPairs(reader))();
      socket.setPriority(priority);
      const arrival = write(peer, 'token');
      block(80);

      await until(() => heard.text === 'token');
      expectWithin(heard.stamps[0], arrival);
      expect(heard.stamps[0]).toMatchObject({ isExact: true, isKernel: true });
    },
  );

  test('urgent sockets are read before those that were ready earlier', async () => {
    const open = await socketPairs(reader);
    const pairs = [];
    for (let count = 0; count < 100; count++) pairs.push(await open());
    const order = [];
    for (const [index, { socket }] of pairs.entries()) {
      socket.setPriority(index === 99 ? 'urgent' : 'normal');
      socket.listener = { ...socket.listener, onBytes: () => order.push(index) };
    }
    for (const { peer } of pairs) peer.write('x');

    await until(() => order.length === 100);
    expect(order[0]).toBe(99);
  });

  test.each([3600, -3600, 1, -1])(
    'a step of the wall clock by %i s corrupts no time',
    async (stepS) => {
      const clock = { stepS: 0, stampStepS: 0 };
      const stepped = await readerOn((libc) => ({
        readClock(id, timespec) {
          libc.readClock(id, timespec);
          timespec[0] += clock.stepS;
        },
        receiveMessage(fd, words, flags) {
          const length = libc.receiveMessage(fd, words, flags);
          words[STAMP_SECONDS] += clock.stampStepS;
          return length;
        },
      }));
      const { peer, heard } = await (await socketPairs(stepped.reader))();

      // Stamped before the step and read after it; then stamped after it.
      const before = write(peer, 'a');
      clock.stepS = stepS;
      block(30);
      await until(() => heard.text === 'a');
      clock.stampStepS = stepS;
      const after = write(peer, 'b');
      block(30);
      await until(() => heard.text === 'ab');

      expectWithin(heard.stamps[0], before);
      expectWithin(heard.stamps[1], after);
    },
  );

  test('a read without a timestamp has the time of the read, and says so', async () => {
    let isStamping = true;
    const flaky = await readerOn((libc) => ({
      setSocketOption: (...call) => (isStamping ? libc.setSocketOption(...call) : 0),
    }));
    isStamping = false;
    const { peer, heard } = await (await socketPairs(flaky.reader))();
    const [, toUs] = write(peer, 'token');
    block(30);

    await until(() => heard.text === 'token');
    const [{ atUs, windowUs, ...kind }] = heard.stamps;
    expect(kind).toEqual({ isExact: false, isKernel: false });
    expect([atUs > toUs, atUs - windowUs < toUs]).toEqual([true, true]);
  });

  test('a kernel that accepts the option and never stamps is detected', async () => {
    const { reader, fallbackReason } = await readerOn(() => ({ setSocketOption: () => 0 }));
    expect([reader.source, fallbackReason]).toEqual(['user', expect.stringMatching(/sandbox/)]);
  });

  test('a thread can be terminated in the middle of its reads', async () => {
    const built = new URL('../../dist/src/transport/socket/open-reader.js', import.meta.url);
    const code = `import('${built}').then(async ({ openReader }) => {
      const alarm = (await openReader('kernel')).reader.createAlarm(() => alarm.set(0));
      alarm.set(0);
      require('node:worker_threads').parentPort.postMessage('reading');
    })`;
    for (let round = 0; round < 3; round++) {
      const worker = new Worker(code, { eval: true });
      await once(worker, 'message');
      expect(await worker.terminate()).toBe(1);
    }
  });
});
