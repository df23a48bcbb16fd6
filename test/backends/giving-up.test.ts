import { expect, test } from 'vitest';
import { DONE, event, token } from '../support/mock-server.js';
import { fileWith, replay } from './probe.js';

const finish = (finish_reason, index = 0) =>
  event({ choices: [{ index, delta: {}, finish_reason }] });
const failure = (message) => ({ kind: 'stream-error', message: expect.stringContaining(message) });

test.each([
  'insufficient_system_resource',
  'aborted',
  'network_error',
  'ERROR_LIMIT',
  'MALFORMED_FUNCTION_CALL',
  'not_finished',
  'timeout',
])('the finish reason %s is a failure', async (reason) => {
  expect((await replay([token('a'), finish(reason), DONE])).failure).toEqual(failure(reason));
});

test.each([
  ['model_context_window_exceeded', 'length'],
  ['model_length', 'length'],
  ['MAX_TOKENS', 'length'],
  ['eos', 'stop'],
  ['content_filter', 'content_filter'],
  ['tool_calls', 'tool_calls'],
])('the finish reason %s is a success, recorded as %s', async (reason, finishReason) => {
  const result = await replay([token('a'), finish(reason), DONE]);
  expect(result).toMatchObject({ failure: null, finishReason });
});

test.each([
  ['event: error\n: boom\n\n', 'boom'],
  [': boom\nevent: error\ndata:\n\n', 'boom'],
  [': ping\n\nevent: error\n\n', 'without a message'],
  ['{"error":{"message":"boom"}}\n\n', 'boom'],
  [finish({ error: 'boom' }), 'boom'],
  [event({ choices: [{ delta: {}, finish_reason: 'error', error: { message: 'boom' } }] }), 'boom'],
  [event({ choices: [], base_resp: { status_code: 1002, status_msg: 'boom' } }), 'boom'],
])('%j after a token is a failure with its cause', async (error, message) => {
  expect((await replay([token('a'), error, DONE])).failure).toEqual(failure(message));
});

test('a stream that closes when only one of its choices has finished was cut', async () => {
  const second = event({ choices: [{ index: 1, delta: { content: 'b' } }] });
  const pieces = [token('a'), second, finish('stop')];

  expect((await replay(pieces)).failure.kind).toBe('truncated');
  expect(await replay([...pieces, finish('stop', 1)])).toMatchObject({ failure: null, choices: 2 });
});

test.each([
  ['ollama', { response: 'a', done: false }, '"done": false'],
  ['openai-responses', { status: 'in_progress', output: [{ content: [{ text: 'a' }] }] }, 'status'],
])('an unstreamed %s reply that is unfinished is a failure', async (backend, body, message) => {
  const result = await replay([JSON.stringify(body)], { backend, stream: false });
  expect(result.failure).toEqual(failure(message));
});

test("a module's finish reason is judged like any other", async () => {
  const backend = fileWith(
    'backend.mjs',
    `export default {
      framing: 'ndjson',
      encode: () => ({ path: '/' }),
      decode(frame, reply) { reply.text('a'); reply.finish(frame.toString()); },
    };`,
  );
  expect((await replay(['abort\n'], { backend })).failure).toEqual(failure('abort'));
});
