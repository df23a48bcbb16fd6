import fc from 'fast-check';
import { expect, test } from 'vitest';
import { loadBackend } from '../../src/backends/load.js';
import { Reply } from '../../src/exchange/reply.js';
import { readTarget } from '../../src/plan/target.js';
import { DONE, event, token, usage } from '../support/mock-server.js';

const { target, secrets } = readTarget({ url: 'host' });
const openAi = await loadBackend(target, secrets);

function hear(backend, reads) {
  const reply = new Reply(backend, { outputTokens: 100 }, true);
  reads.forEach((read, index) => {
    const bytes = Buffer.from(`....${read}....`);
    reply.push(bytes, 4, bytes.length - 4, index, 0);
  });
  const { replyText, asideText, events, outputTokens, finishReason } = reply;
  const times = [...reply.eventsUs.subarray(0, events)];
  return { failure: reply.judge(), replyText, asideText, times, outputTokens, finishReason };
}

const text = fc.oneof(
  fc.constantFrom('a', 'id', 'm', 'content', '', '"', '\\', '\n'),
  fc.string({ unit: 'binary' }),
);
const chunk = (delta, rest = {}) =>
  event({ id: 'id', choices: [{ delta, finish_reason: null, ...rest }], model: 'm' });
const plain = text.map((content) => chunk({ content }));
/** Whatever bytes a hostile server might put where the text belongs. */
const forged = fc
  .array(
    fc.constantFrom(
      'a',
      '"',
      '\\',
      'n',
      'u',
      '0',
      '\n',
      '\r',
      '","x":"',
      '\\u00e9',
      '"}}]}\n\ndata: {"a":"',
    ),
  )
  .map((parts) => chunk({ content: '@' }).replace('@', parts.join('')));
const odd = fc.oneof(
  forged,
  text.map((reasoning) => chunk({ reasoning })),
  text.map((content) => chunk({ content, reasoning: content })),
  text.map((content) => chunk({ content }, { finish_reason: 'stop' })),
  fc.tuple(plain, plain).map((pair) => pair.join('')),
  plain.map((whole) => whole.slice(0, -1)),
  fc.constantFrom(': ping\n\n', 'event: error\n', 'data: {\n', '\r', usage(3), DONE),
);

test('recognising events by shape gives what parsing each of them gives', () => {
  const read = fc.oneof({ weight: 6, arbitrary: plain }, { weight: 1, arbitrary: odd });
  const property = fc.property(fc.array(read, { maxLength: 40, size: 'max' }), (reads) => {
    expect(hear({ ...openAi, stateless: true }, reads)).toEqual(
      hear({ ...openAi, stateless: false }, reads),
    );
  });
  fc.assert(property, { seed: 13, numRuns: 1000 });
});

test('parses few of the events of an ordinary stream', () => {
  let decoded = 0;
  const decode = (frame, reply) => {
    decoded++;
    openAi.decode(frame, reply);
  };
  const reads = Array.from({ length: 100 }, (_, index) => token(` é"${index}\n`));

  expect(hear({ ...openAi, decode }, [...reads, DONE]).times).toHaveLength(100);
  expect(decoded).toBe(4);
});
