import { expect, test } from 'vitest';
import { loadBackend } from '../../src/backends/load.js';
import { NO_SECRETS } from '../../src/core/secrets.js';
import { Reply } from '../../src/engine/exchange/reply.js';
import { targetOf, turnOf } from '../backends/probe.js';

const CALL = { tool_calls: [{ function: { name: 'f', arguments: '{}' } }] };

/** The index of the event that starts the answer. Each event arrives at its index in µs. */
function answerEvent(backend, pieces) {
  const reply = new Reply(backend, turnOf(), false);
  pieces.forEach((piece, atUs) => {
    const delta = typeof piece === 'string' ? { content: piece } : piece;
    // Go's servers escape angle brackets.
    const json = JSON.stringify({ choices: [{ delta }] }).replaceAll('>', '\\u003e');
    const bytes = Buffer.from(`data: ${json}\n\n`);
    reply.push(bytes, 0, bytes.length, { atUs, windowUs: 0, isExact: true, isKernel: false });
  });
  reply.tokens.settle(reply.figures, false);
  return reply.tokens.answerUs;
}

test.each([
  [['<think>', 'Hm', '</think>', '\n\n', 'Yes', '.'], 4],
  [['\n', '<th', 'ink>a</', 'thi', 'nk', '>Yes'], 5],
  [['<think></think>Yes', '.'], 0],
  [['<think>', 'Hm', '</think>', CALL], 3],
  [['<think>', 'Hm', '</think>', '\n'], null],
  [['<think>', 'Hm', 'm'], null],
  [['<', 'thing>', 'a'], 0],
  [['Use ', '<think>', 'a', '</think>', 'b'], 0],
])('the answer of %j starts at event %s, parsed or matched', async (pieces, expected) => {
  const backend = await loadBackend(targetOf('http://127.0.0.1'), NO_SECRETS);
  expect(answerEvent({ ...backend, stateless: false }, pieces)).toBe(expected);

  // This teaches the back end's template.
  answerEvent(backend, ['a', 'b']);
  expect(answerEvent(backend, pieces)).toBe(expected);
});
