import fc from 'fast-check';
import { expect, test } from 'vitest';
import { createFramer } from '../../src/transport/framing/framing.js';
import { ChunkReader } from '../../src/transport/http/chunks.js';

const SEEDED = { seed: 7, numRuns: 300 };
const cutPoints = fc.array(fc.nat(), { maxLength: 12 });

function cutUp(bytes, points) {
  const cuts = [0, ...points.map((point) => point % (bytes.length + 1)), bytes.length];
  cuts.sort((first, second) => first - second);
  return cuts.slice(1).map((end, index) => bytes.subarray(cuts[index], end));
}

/** Each piece lies in a larger buffer that is wiped afterwards, as the read buffer is reused. */
function framesOf(framing, pieces) {
  const frames = [];
  const framer = createFramer(framing, {
    onFrame: (bytes, start, end, event) => frames.push([event, bytes.toString('utf8', start, end)]),
  });
  for (const piece of pieces) {
    const arena = Buffer.concat([Buffer.from('\n\r'), Buffer.from(piece), Buffer.from('\n\n')]);
    framer.push(arena, 2, arena.length - 2);
    arena.fill('#');
  }
  framer.end();
  return frames;
}

test('large bodies that overlap in time stay apart, although their buffers are reused', () => {
  for (const size of [200_000, 40_000, 900_000, 50_000]) {
    const frames = [];
    const onFrame = (bytes, start, end) => frames.push(bytes.toString('latin1', start, end));
    const framers = [createFramer('json', { onFrame }), createFramer('json', { onFrame })];
    for (const letter of 'abcd') {
      framers[letter.charCodeAt(0) % 2].push(Buffer.alloc(size, letter), 0, size);
    }
    for (const framer of framers) framer.end();

    const whole = (letters) => [...letters].map((letter) => letter.repeat(size)).join('');
    expect(frames.join() === [whole('bd'), whole('ac')].join()).toBe(true);
  }
});

const lineText = fc.string({ unit: 'grapheme', minLength: 1 }).map((text) => `x${text}\u2028y`);

test('finds the same events under any line ending, spacing and cut', () => {
  const event = fc.record({
    name: fc.constantFrom('', 'message_delta'),
    lines: fc.array(lineText, { minLength: 1, maxLength: 3 }),
    space: fc.constantFrom('', ' '),
    noise: fc.constantFrom([], [':'], [': ping', ''], ['id: 4'], ['retry: 10']),
  });
  const ending = fc.constantFrom('\n', '\r\n', '\r');
  const mark = fc.constantFrom('', '\uFEFF');

  const property = fc.property(
    fc.array(event),
    ending,
    mark,
    cutPoints,
    (events, eol, bom, points) => {
      const lines = events.flatMap(({ name, lines, space, noise }) => [
        ...noise,
        ...(name ? [`event:${space}${name}`] : []),
        ...lines.map((line) => `data:${space}${line}`),
        '',
      ]);
      const bytes = Buffer.from(bom + lines.map((line) => line + eol).join(''));

      const expected = events.map(({ name, lines }) => [name, lines.join('\n')]);
      expect(framesOf('sse', cutUp(bytes, points))).toEqual(expected);
    },
  );
  fc.assert(property, SEEDED);
});

test.each(['\n', '\r\n', '\r'])('keeps characters whole at every cut, with endings %j', (eol) => {
  const bytes = Buffer.from(`data: 日🙂${eol}${eol}data:[DONE]${eol}${eol}`);
  const expected = [
    ['', '日🙂'],
    ['', '[DONE]'],
  ];

  for (let cut = 0; cut <= bytes.length; cut++) {
    expect(framesOf('sse', cutUp(bytes, [cut])), `cut at ${cut}`).toEqual(expected);
  }
  expect(
    framesOf(
      'sse',
      [...bytes].map((byte) => [byte]),
    ),
  ).toEqual(expected);
});

test('reads a last event that lacks its blank line, an error field, and a plain JSON body', () => {
  expect(framesOf('sse', ['data: [DONE]'])).toEqual([['', '[DONE]']]);
  expect(framesOf('sse', ['error: {"a":1}\n\n'])).toEqual([['error', '{"a":1}']]);
  expect(framesOf('sse', ['\n{"a":\n', '\n1}'])).toEqual([['', '{"a":\n\n1}']]);
});

test('finds the same lines, messages and text at any cut', () => {
  const property = fc.property(fc.array(lineText), cutPoints, (texts, points) => {
    const expected = texts.map((text) => ['', text]);
    const lines = texts.map((text, index) => text + ['\n', '\0', '\r\n'][index % 3]).join('');
    const messages = texts.flatMap((text) => {
      const prefix = Buffer.alloc(5);
      prefix.writeUInt32BE(Buffer.byteLength(text), 1);
      return [prefix, Buffer.from(text)];
    });

    expect(framesOf('ndjson', cutUp(Buffer.from(lines), points))).toEqual(expected);
    expect(framesOf('grpc', cutUp(Buffer.concat(messages), points))).toEqual(expected);
    const pieces = framesOf('text', cutUp(Buffer.from(lines), points));
    expect(pieces.map(([, text]) => text).join('')).toBe(lines);
  });
  fc.assert(property, SEEDED);
});

test('takes the data out of chunks at any cut, and stops after the last size line', () => {
  const chunk = fc.record({
    data: fc.uint8Array({ minLength: 1, maxLength: 300 }),
    note: fc.constantFrom('', ';a=b'),
  });

  const property = fc.property(fc.array(chunk), cutPoints, (chunks, points) => {
    const framed = chunks.flatMap(({ data, note }) => [
      Buffer.from(`${data.length.toString(16).toUpperCase()}${note}\r\n`),
      data,
      Buffer.from('\r\n'),
    ]);
    const reader = new ChunkReader();
    const found = [];
    const sink = { onChunkData: (bytes, start, end) => found.push(bytes.subarray(start, end)) };
    const pieces = cutUp(Buffer.concat([...framed, Buffer.from('0\r\n')]), points).filter(
      (piece) => piece.length > 0,
    );
    const stops = pieces.map((piece) => reader.push(piece, 0, piece.length, sink));

    expect(Buffer.concat(found)).toEqual(Buffer.concat(chunks.map(({ data }) => data)));
    expect(stops).toEqual(
      pieces.map((piece, index) => (index === pieces.length - 1 ? piece.length : -1)),
    );
  });
  fc.assert(property, SEEDED);
});

test.each(['zz\r\n', '\r\n', '1\r\nabc', `${'f'.repeat(20)}\r\n`])(
  'refuses the chunk %j',
  (text) => {
    const bytes = Buffer.from(text);
    expect(() => new ChunkReader().push(bytes, 0, bytes.length, { onChunkData() {} })).toThrow(
      /malformed/,
    );
  },
);
