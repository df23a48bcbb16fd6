import fc from 'fast-check';
import { expect, test } from 'vitest';
import { loadBackend } from '../../src/backends/load.js';
import { Reply } from '../../src/engine/exchange/reply.js';
import { readTarget } from '../../src/options/target.js';
import { DONE, event, usage } from '../support/mock-server.js';

const { target, secrets } = readTarget({ url: 'host' });
const openAi = await loadBackend(target, secrets);

function decodeReads(backend, reads) {
  const reply = new Reply(backend, { outputTokens: 100 }, true);
  reads.forEach((read, index) => {
    const bytes = Buffer.from(`....${read}....`);
    reply.push(bytes, 4, bytes.length - 4, {
      atUs: index,
      windowUs: 0,
      isExact: true,
      isKernel: true,
    });
  });
  const { content: replyText, all: allText } = reply.kept;
  const { output: outputTokens } = reply.figures;
  const { finishReason } = reply.choices;
  const times = reply.tokens.times.atUs;
  return { failure: reply.finalize(), replyText, allText, times, outputTokens, finishReason };
}

const text = fc.oneof(
  fc.constantFrom('a', 'id', 'm', 'content', '', '"', '\\', '\n'),
  fc.string({ unit: 'binary' }),
);
const chunk = (delta, rest = {}) =>
  event({ id: 'id', created: 1, choices: [{ delta, finish_reason: null, ...rest }], model: 'm' });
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
/** Other values, valid or not, where the fields that the back end ignores belong. */
const otherMetadata = fc
  .tuple(
    fc.constantFrom('', 'a-much-longer-id', 'x","error":"y', 'a\\', '\\u00zz', '\t', 'é'),
    fc.constantFrom('0', '17', '007', '', '1.5', '-1', '1,"error":"y"', 'null'),
  )
  .map(([id, created]) =>
    chunk({ content: 'a' }).replace(':"id"', `:"${id}"`).replace(':1,', `:${created},`),
  );
const odd = fc.oneof(
  otherMetadata,
  fc.constant(chunk({ role: 'assistant', content: '' })),
  forged,
  text.map((reasoning) => chunk({ reasoning })),
  text.map((content) => chunk({ content, reasoning: content })),
  text.map((content) => chunk({ content }, { finish_reason: 'stop' })),
  fc.tuple(plain, plain).map((pair) => pair.join('')),
  plain.map((whole) => whole.slice(0, -1)),
  fc.constantFrom(
    ': ping\n\n',
    'event: error\n',
    'data: {\n',
    '{}\n',
    '\ufeff',
    '\r',
    usage(3),
    DONE,
  ),
);

test('recognising events by template gives what parsing each of them gives', () => {
  const read = fc.oneof({ weight: 6, arbitrary: plain }, { weight: 1, arbitrary: odd });
  const property = fc.property(fc.array(read, { maxLength: 40, size: 'max' }), (reads) => {
    expect(decodeReads({ ...openAi, stateless: true }, reads)).toEqual(
      decodeReads({ ...openAi, stateless: false }, reads),
    );
  });
  fc.assert(property, { seed: 13, numRuns: 1000 });
});

test('parses no event of a stream that is like an earlier one, whatever its id', () => {
  let decoded = 0;
  const decode = (frame, reply) => {
    decoded++;
    openAi.decode(frame, reply);
  };
  const backend = { ...openAi, decode };
  const stream = (id) => {
    const one = (delta, finish_reason = null) =>
      event({ id, created: id.length, choices: [{ delta, finish_reason }] });
    const tokens = Array.from({ length: 100 }, (_, index) => one({ content: ` é"${index}\n` }));
    return [one({ role: 'assistant' }), ...tokens, one({}, 'length'), DONE];
  };

  const first = decodeReads(backend, stream('first'));
  expect([first.times.length, first.finishReason, decoded]).toEqual([100, 'length', 12]);
  expect(decodeReads(backend, stream('a second one'))).toEqual(first);
  expect(decoded).toBe(12);
});
