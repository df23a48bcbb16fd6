import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { drawGamma, keyedRandom } from '../../src/core/random.js';
import { virtualReplica, words } from './virtual-time.js';

const TEN_MS_STEPS = { stepTime: '10ms', batchCost: 0, prefillCost: 0 };

describe('continuous batching', () => {
  test('the defaults hold about 1,550 streams at 200 requests/s, with no queue', () => {
    const { replica, send } = virtualReplica({});
    const random = keyedRandom(1, 'gaps');
    const open = [];
    let longestQueue = 0;
    for (let atMs = 0, number = 0; atMs < 90_000; atMs += 5 * drawGamma(random, 1)) {
      send(atMs, `${number++} ${words(514)}`, 128);
      if (atMs > 30_000) open.push(replica.running + replica.waiting);
      longestQueue = Math.max(longestQueue, replica.waiting);
    }

    const mean = open.reduce((sum, count) => sum + count) / open.length;
    expect(mean).toBeGreaterThan(1500);
    expect(mean).toBeLessThan(1600);
    expect(longestQueue).toBeLessThan(50);
    expect(replica.preemptions).toBe(0);
  });

  test('one request alone gets a token every 5.75 ms, after its prefill', () => {
    const { send, runUntil } = virtualReplica({});
    const request = send(0, words(500), 3);
    runUntil();
    expect(request.tokensMs).toEqual([6.75, 12.5, 18.25]);
  });

  test('a long prompt is split over steps, and slows the other streams in the batch', () => {
    const options = { ...TEN_MS_STEPS, prefillCost: '1ms', stepTokens: 101 };
    const { send, runUntil } = virtualReplica(options);
    const short = send(0, 'short', 5);
    const long = send(1, words(250), 1);
    runUntil();
    expect(short.tokensMs).toEqual([11, 121, 231, 291, 301]);
    expect(long.tokensMs).toEqual([291]);
  });

  test('requests past the batch size wait their turn, unless cancelled', () => {
    const { send, runUntil } = virtualReplica({ ...TEN_MS_STEPS, maxBatch: 1 });
    const requests = ['a', 'b', 'c'].map((text) => send(0, text, 2));
    requests[1].cancel();
    runUntil();
    expect(requests.map(({ tokensMs }) => tokensMs)).toEqual([[10, 20], [], [30, 40]]);
  });

  test('a cached prefix costs no prefill, and the least recently used goes first', () => {
    const options = { ...TEN_MS_STEPS, prefillCost: '1ms', kvTokens: 80, context: 80 };
    const { send, runUntil } = virtualReplica(options);
    const requests = [...'abacab'].map((word, at) => send(at * 100, words(33, word), 1));
    runUntil();
    expect(requests.map(({ cached }) => cached)).toEqual([0, 0, 32, 0, 32, 0]);
    expect(requests[1].tokensMs).toEqual([143]);
    expect(requests[2].tokensMs).toEqual([211]);
  });

  test('throughput peaks at a batch size that KV memory can hold', () => {
    const endMs = (maxBatch) => {
      const memory = { kvTokens: 8192, context: 1024, prefixCache: false };
      const { send, runUntil } = virtualReplica({ ...memory, maxBatch, prefillCost: '200us' });
      const requests = Array.from({ length: 128 }, () => send(0, words(64), 192));
      runUntil();
      return Math.max(...requests.map(({ tokensMs }) => tokensMs.at(-1)));
    };
    expect(endMs(32)).toBeLessThan(endMs(8));
    expect(endMs(32)).toBeLessThan(endMs(128));
  });

  test('under any memory pressure, each request gets its tokens and all memory is freed', () => {
    const size = fc.integer({ min: 1, max: 60 });
    const shape = fc.tuple(fc.constantFrom('a', 'b', 'c'), size, size, fc.boolean());
    const property = fc.property(fc.array(shape, { maxLength: 25 }), size, (shapes, stepTokens) => {
      const options = { kvTokens: 128, context: 128, stepTokens };
      const { replica, send, runUntil } = virtualReplica(options);
      const requests = shapes.map(([word, input, output], at) =>
        send(at, words(input, word), output),
      );
      runUntil(150);
      for (const [at, [, , , isCancelled]] of shapes.entries()) {
        if (isCancelled) requests[at].cancel();
      }
      runUntil();

      for (const [at, [, , output, isCancelled]] of shapes.entries()) {
        if (!isCancelled) expect(requests[at].tokensMs).toHaveLength(output);
      }
      expect([replica.running, replica.waiting, replica.cache.usedShare]).toEqual([0, 0, 0]);
    });
    fc.assert(property, { seed: 1, numRuns: 200 });
  });
});

describe('fixed timing', () => {
  test('each stream keeps its own timing', () => {
    const { send, runUntil } = virtualReplica({ ttft: '100ms', itl: '20ms' });
    const requests = [send(0, 'a', 3), send(7, 'b', 2)];
    runUntil();
    expect(requests.map(({ tokensMs }) => tokensMs)).toEqual([
      [100, 120, 140],
      [107, 127],
    ]);
  });

  test('late timers do not lower the capacity of the slots', () => {
    const { send, runUntil } = virtualReplica({ ttft: '6ms', itl: '2ms', slots: 2 }, 3);
    const requests = Array.from({ length: 200 }, () => send(0, 'a', 3));
    runUntil();
    const expected = requests.map((_, at) => (Math.floor(at / 2) + 1) * 10 + 3);
    expect(requests.map(({ tokensMs }) => tokensMs.at(-1))).toEqual(expected);
  });
});
