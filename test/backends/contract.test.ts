import { setImmediate as nextTurn } from 'node:timers/promises';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { BACKEND_NAMES } from '../../src/backends/catalog.js';
import { loadBackend } from '../../src/backends/load.js';
import { NO_SECRETS } from '../../src/core/secrets.js';
import { Reply } from '../../src/engine/exchange/reply.js';
import { mockServer } from '../support/mock-server.js';
import { mockTriton, VLLM_MODEL } from '../support/triton.js';
import { probe, targetOf, turnOf } from './probe.js';
import { STREAMS, TEXT, WHOLES, WORDS } from './wire-samples.js';

const SEEN = { inputTokens: 7, outputTokens: 3, finishReason: 'length' };

/** Answers one request with `pieces`, over HTTP or gRPC, and then ends, hangs or breaks off. */
async function exchange(sample, pieces, { status = 200, ending = 'end', timeoutMs } = {}) {
  const write = async (out, breakOff) => {
    for (const piece of pieces) await new Promise((done) => out.write(piece, done)).then(nextTurn);
    if (ending === 'end') out.end();
    if (ending === 'break') breakOff();
  };
  const overGrpc = (_request, stream) => {
    const head = { ':status': status, 'content-type': 'application/grpc' };
    stream.respond(head, { waitForTrailers: true });
    stream.on('wantTrailers', () => stream.sendTrailers({ 'grpc-status': 0 }));
    return write(stream, () => stream.session.destroy());
  };
  const overHttp = (_request, response) =>
    write(response.writeHead(status), () => response.socket.end());

  const isGrpc = sample.target.backend === 'triton-grpc';
  const models = { m: { ...VLLM_MODEL, decoupled: sample.path.includes('Stream') } };
  const mock = isGrpc ? await mockTriton({ models, handle: overGrpc }) : await mockServer(overHttp);
  const result = await probe(mock.url + (sample.route ?? ''), { ...sample.target, timeoutMs });

  const [request] = mock.requests;
  const got = isGrpc ? { url: request?.headers[':path'], body: request?.inputs } : request;
  return { ...result, requests: mock.requests.length, path: got?.url, body: got?.body };
}

test('every back end that generates text has a contract sample', () => {
  const covered = [...Object.values(STREAMS), ...Object.values(WHOLES)].map(
    (sample) => sample.target.backend,
  );
  expect(BACKEND_NAMES.filter((name) => !covered.includes(name))).toEqual([
    'openai-embeddings',
    'openai-transcriptions',
    'tei-embeddings',
    'rerank',
    'tei-rerank',
  ]);
});

describe.each(Object.entries(STREAMS))('%s, streamed', (_name, sample) => {
  const { opening, closing, error } = sample;
  const tokens = WORDS.map((word, index) => sample.token(word, index));
  const all = Buffer.concat([...opening, ...tokens, ...closing].map((piece) => Buffer.from(piece)));
  const good = { outcome: 'succeeded', text: TEXT, events: 3, ...SEEN, ...sample.seen };

  test('sends the prompt and the limit, and reads text, counts and times', async () => {
    const result = await exchange(sample, [...opening, ...tokens, ...closing]);

    expect(result).toMatchObject({ ...good, path: sample.path });
    expect(result.body).toEqual(sample.body);
    expect(result.firstUs).toBeGreaterThan(result.sentUs);
    expect(result.lastUs).toBe(result.eventsUs[2]);
  });

  test('reads the same from one write and from writes that cut characters', async () => {
    const slices = Array.from({ length: Math.ceil(all.length / 3) }, (_, at) =>
      all.subarray(at * 3, at * 3 + 3),
    );

    expect(await exchange(sample, [all])).toMatchObject(good);
    expect(await exchange(sample, slices)).toMatchObject(good);
  });

  test('fails on an error inside a 200 reply, first or later, and keeps its message', async () => {
    for (const before of [[], [...opening, tokens[0]]]) {
      const { failure } = await exchange(sample, [...before, error, ...closing]);
      expect(failure).toEqual({ kind: 'stream-error', message: 'boom' });
    }
  });

  test('fails when the connection breaks', async () => {
    const { failure } = await exchange(sample, [...opening, ...tokens], { ending: 'break' });
    expect(failure.kind).toBe('truncated');
  });

  if (closing.length > 0) {
    test('fails when the stream ends without its marker', async () => {
      expect((await exchange(sample, [...opening, ...tokens])).failure.kind).toBe('truncated');
    });
  }

  test('fails when no text comes', async () => {
    expect((await exchange(sample, [...opening, ...closing])).failure.kind).toBe('empty');
  });

  test('meets the deadline when the stream stalls', async () => {
    const stalled = await exchange(sample, [...opening, tokens[0]], {
      ending: 'hang',
      timeoutMs: 40,
    });
    expect(stalled.failure.kind).toBe('timeout');
  });

  test.each([429, 503])('counts a %i by its kind and does not retry', async (status) => {
    const result = await exchange(sample, ['{"error":"busy"}'], { status });
    expect(result).toMatchObject({
      failure: { kind: `http-${status}`, message: 'busy' },
      requests: 1,
    });
  });

  test('finds no text in JSON of another shape', async () => {
    const target = targetOf(`http://127.0.0.1${sample.route ?? ''}`, sample.target);
    const backend = await loadBackend(target, NO_SECRETS);
    const key = fc.constantFrom(
      'choices',
      'delta',
      'text',
      'token',
      'usage',
      'message',
      'type',
      'response',
      'done',
    );
    const { shape } = fc.letrec((tie) => ({
      shape: fc.oneof(
        { maxDepth: 4 },
        fc.constantFrom(null, -1, 1.5, true, ''),
        fc.array(tie('shape'), { maxLength: 2 }),
        fc.dictionary(key, tie('shape')),
      ),
    }));

    const holdsNoText = (value) => {
      const reply = new Reply(backend, turnOf(), true);
      const frame = Buffer.from(JSON.stringify(value));
      reply.onFrame(frame, 0, frame.length, '');
      return reply.kept.content === '' && reply.finalize() !== null;
    };
    fc.assert(fc.property(shape, holdsNoText), { seed: 4, numRuns: 100 });
  });
});

describe.each(Object.entries(WHOLES))('%s, unstreamed', (_name, sample) => {
  test('has an end-to-end time but no time to first token', async () => {
    const result = await exchange(sample, [sample.reply(TEXT)]);

    const seen = { ...SEEN, ...sample.seen };
    expect(result).toMatchObject({
      ...seen,
      failure: null,
      text: TEXT,
      firstUs: null,
      path: sample.path,
    });
    expect(result.lastUs).toBeGreaterThan(result.sentUs);
    expect(result.body?.stream).toBeFalsy();
    expect(result.body?.stream_options).toBeUndefined();
  });

  if (sample.error) {
    test('fails on an error inside a 200 reply', async () => {
      const { failure } = await exchange(sample, [sample.error]);
      expect(failure).toEqual({ kind: 'stream-error', message: 'boom' });
    });
  }

  test('fails on empty text, on no body and on half of one', async () => {
    expect((await exchange(sample, [sample.reply('')])).failure.kind).toBe('empty');
    expect((await exchange(sample, [])).failure.kind).toBe('empty');
    expect((await exchange(sample, [sample.reply(TEXT).slice(0, 12)])).outcome).toBe('failed');
  });

  if (sample.target.backend !== 'triton-grpc') {
    test('shows a reply of another format', async () => {
      const { failure } = await exchange(sample, ['{"answer":"hello"}']);
      expect(failure).toEqual({
        kind: 'bad-frame',
        message: expect.stringContaining('{"answer":"hello"}'),
      });
    });
  }
});
