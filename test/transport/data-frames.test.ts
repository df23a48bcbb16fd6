import fc from 'fast-check';
import { expect, test } from 'vitest';
import { DataFrameSplitter } from '../../src/transport/grpc/data-frames.js';

function frameOf({ type, flags, id, payload }) {
  const header = Buffer.from([0, 0, 0, type, flags, 0, 0, 0, id]);
  header.writeUIntBE(payload.length, 0, 3);
  return Buffer.concat([header, payload]);
}

/** Stream 1 takes its frames, stream 3 does not yet, and stream 5 is unknown. */
function split(reads) {
  const seen = { taken: [], forwarded: [], written: [] };
  const splitter = new DataFrameSplitter(
    { write: (bytes) => seen.written.push(bytes) },
    { onBytes: (bytes) => seen.forwarded.push(bytes) },
  );
  const onData = (bytes, start, end) => seen.taken.push(bytes.subarray(start, end));
  splitter.sinks.set(1, { takesFrames: true, forwardedBytes: 0, onData });
  splitter.sinks.set(3, { takesFrames: false, forwardedBytes: 0, onData });
  for (const read of reads) splitter.onBytes(read, read.length, {});
  return seen;
}

const data = (payload) => frameOf({ type: 0, flags: 0, id: 1, payload });

test('takes the plain DATA frames of its calls, wherever the network cuts the stream', () => {
  const frame = fc.record({
    type: fc.constantFrom(0, 0, 1, 6),
    flags: fc.constantFrom(0, 0, 1, 8),
    id: fc.constantFrom(1, 1, 3, 5),
    payload: fc.uint8Array({ maxLength: 20 }),
  });
  const property = fc.property(fc.array(frame), fc.integer({ min: 1, max: 40 }), (frames, size) => {
    const stream = Buffer.concat(frames.map(frameOf));
    const reads = Array.from({ length: Math.ceil(stream.length / size) }, (_, index) =>
      stream.subarray(index * size, (index + 1) * size),
    );
    const isTaken = ({ type, flags, id }) => type === 0 && flags === 0 && id === 1;

    const { taken, forwarded } = split(reads);
    expect(Buffer.concat(taken)).toEqual(
      Buffer.concat(frames.filter(isTaken).map(({ payload }) => payload)),
    );
    expect(Buffer.concat(forwarded)).toEqual(
      Buffer.concat(frames.filter((each) => !isTaken(each)).map(frameOf)),
    );
  });
  fc.assert(property, { seed: 8, numRuns: 300 });
});

test('sends a window update for the bytes that it consumed', () => {
  const { written } = split(Array(1025).fill(data(Buffer.alloc(16_384))));
  expect(written.map((frame) => frame.toString('hex'))).toEqual(['00000408000000000001000000']);
});
