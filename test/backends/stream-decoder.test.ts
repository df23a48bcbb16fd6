import fc from 'fast-check';
import { expect, test } from 'vitest';
import { MESSAGES } from '../../src/backends/triton/messages.js';
import { StreamDecoder } from '../../src/backends/triton/stream-decoder.js';

const tensor = fc.record({ name: fc.constantFrom('a', 'b'), datatype: fc.constant('BYTES') });
const response = fc.record({
  parameters: fc.boolean().map((flag) => ({ triton_final_response: { flag } })),
  outputs: fc.array(tensor, { maxLength: 2 }),
  raw: fc.array(fc.uint8Array({ maxLength: 200, size: 'max' }), { maxLength: 2 }),
});
const frame = fc
  .record({ error: fc.constantFrom(undefined, undefined, undefined, 'failed'), response })
  .map((message) => Buffer.from(MESSAGES.streamResponse.encode(message).finish()));
const cut = fc.tuple(frame, fc.nat()).map(([bytes, at]) => bytes.subarray(0, at % bytes.length));

function outcome(decode, bytes) {
  try {
    const { error, response } = decode(bytes);
    return JSON.stringify([error, response?.parameters, response?.outputs, response?.raw]);
  } catch {
    return 'refused';
  }
}

test('reusing the names of tensors gives what decoding each response in full gives', () => {
  const frames = fc.array(fc.oneof({ weight: 5, arbitrary: frame }, cut), { minLength: 10 });
  const property = fc.property(frames, (all) => {
    const decoder = new StreamDecoder();
    expect(all.map((bytes) => outcome((each) => decoder.decode(each), bytes))).toEqual(
      all.map((bytes) => outcome((each) => MESSAGES.streamResponse.decode(each), bytes)),
    );
  });
  fc.assert(property, { seed: 4, numRuns: 200 });
});
