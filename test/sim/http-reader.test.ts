import fc from 'fast-check';
import { expect, test } from 'vitest';
import { HttpReader } from '../../src/sim/http-reader.js';

function readAll(pieces) {
  const reader = new HttpReader(() => {});
  const requests = [];
  for (const piece of pieces) {
    reader.push(Buffer.from(piece));
    for (let request = reader.next(); request; request = reader.next()) {
      requests.push([request.path, request.body.toString()]);
    }
  }
  return requests;
}

test('finds the same requests wherever the network cuts them', () => {
  const bytes = Buffer.from(
    'POST /a?x=1 HTTP/1.1\r\nContent-Length: 6\r\n\r\nnaïve' +
      'POST /b HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nab\r\n3;x\r\n\r\nc\r\n0\r\nT: 1\r\n\r\n' +
      'GET /c HTTP/1.1\r\nHost: here\r\n\r\n',
  );
  const property = fc.property(fc.array(fc.nat(bytes.length), { maxLength: 40 }), (cuts) => {
    const edges = [0, ...cuts.sort((left, right) => left - right)];
    expect(readAll(edges.map((edge, at) => bytes.subarray(edge, edges[at + 1])))).toEqual([
      ['/a', 'naïve'],
      ['/b', 'ab\r\nc'],
      ['/c', ''],
    ]);
  });
  fc.assert(property, { seed: 1, numRuns: 300 });
});

test.each([
  ['hello\r\n\r\n', 'not HTTP'],
  ['\x16\x03\x01', 'not HTTPS'],
  ['POST / HTTP/1.1\r\ncontent-length: -1\r\n\r\n', 'not a number'],
  ['POST / HTTP/1.1\r\ncontent-length: 99999999\r\n\r\n', '64 MiB'],
  ['POST / HTTP/1.1\r\ntransfer-encoding: chunked\r\n\r\nfffffff\r\n', '64 MiB'],
  [`GET / HTTP/1.1\r\nlong: ${'x'.repeat(70_000)}`, '64 KiB'],
])('refuses malformed or oversized request %#', (text, message) => {
  expect(() => readAll([text])).toThrow(message);
});
