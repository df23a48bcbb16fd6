import { expect, test } from 'vitest';
import { loadBackend } from '../../src/backends/load.js';
import { Reply } from '../../src/engine/exchange/reply.js';
import { readTarget } from '../../src/options/target.js';
import { DONE, delta, token } from '../support/mock-server.js';

const { target, secrets } = readTarget({ url: 'host' });
const openAi = await loadBackend(target, secrets);
const ROLE = delta({ role: 'assistant' });

/** A read is its bytes, its time and its window, in milliseconds. */
function decodeReads(backend, reads, isExact = true) {
  const reply = new Reply(backend, { outputTokens: 100 }, false);
  for (const [text, atMs, windowMs] of reads) {
    const bytes = Buffer.from(text);
    reply.push(bytes, 0, bytes.length, { atUs: atMs * 1000, windowUs: windowMs * 1000, isExact });
  }
  return reply.tokens;
}

const templated = { ...openAi };
decodeReads(
  templated,
  [ROLE, token('a'), DONE].map((text) => [text, 0, 0]),
);

test.each([
  ['alone', token('a'), true, 0],
  ['after its role', ROLE + token('a'), true, 0],
  ['before another token', token('a') + token('b'), true, 40_000],
  ['before half an event', `${token('a')}data: {`, true, 40_000],
  ['before the end marker', token('a') + DONE, true, 40_000],
  ['alone, but stamped in user space', token('a'), false, 40_000],
])('a first token that is read %s', (_, text, isExact, windowUs) => {
  for (const backend of [templated, { ...openAi, stateless: false }]) {
    expect(decodeReads(backend, [[text, 100, 40]], isExact).firstWindowUs).toBe(windowUs);
  }
});

test('events that a late read merged have no time, and those that came together keep theirs', () => {
  const tokens = (count) => token('a').repeat(count);
  const { times } = decodeReads(openAi, [
    [tokens(1), 100, 1],
    [tokens(2), 130, 1],
    [tokens(2), 160, 3],
    [tokens(3), 250, 80],
    [tokens(1), 280, 25],
  ]);

  expect(times.timedUs().map((us) => us / 1000)).toEqual([
    100,
    130,
    130,
    160,
    160,
    NaN,
    NaN,
    250,
    280,
  ]);
  expect(times.reads).toBe(5);
});
