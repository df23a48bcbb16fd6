/**
 * Streams the same tokens as OpenAI chat on one port and as Triton gRPC on another. Each reply
 * gives its serial number as its prompt's length, so that a client's row can be found again. When
 * stdin closes, it prints each request's true time to first token.
 */
import http from 'node:http';
import http2 from 'node:http2';
import { MESSAGES } from '../dist/src/backends/triton/messages.js';
import { tensorBytes } from '../dist/src/backends/triton/tensor-bytes.js';

const { ttftMs, itlMs, tokens } = JSON.parse(process.argv[2]);
const trueTtftsMs = [null];

function grpcFrame(outputs, flag) {
  const tensors = Object.entries(outputs).map(([name, value]) => {
    const datatype = typeof value === 'string' ? 'BYTES' : 'UINT32';
    return { name, datatype, shape: [1], data: [value] };
  });
  const parameters = { triton_final_response: { flag } };
  const response = { parameters, outputs: tensors, raw: tensors.map(tensorBytes) };
  const message = MESSAGES.streamResponse.encode({ response }).finish();
  const prefix = Buffer.alloc(5);
  prefix.writeUInt32BE(message.length, 1);
  return Buffer.concat([prefix, message]);
}

function chatEvent(fields) {
  const chunk = {
    id: 'chatcmpl-0',
    object: 'chat.completion.chunk',
    created: 0,
    model: 'm',
    ...fields,
  };
  return Buffer.from(`data: ${JSON.stringify(chunk)}\n\n`);
}

/** Paces one reply. `last(serial)` gives the bytes that end it. */
function serve(input, output, token, last) {
  const arrivedMs = performance.now();
  const serial = trueTtftsMs.push(null) - 1;
  let written = 0;
  const write = () => {
    if (written === 0) trueTtftsMs[serial] = performance.now() - arrivedMs;
    output.write(token(serial));
    if (++written < tokens) setTimeout(write, itlMs);
    else output.end(last(serial));
  };
  input.resume();
  setTimeout(write, ttftMs);
}

const CHAT_TOKEN = chatEvent({
  choices: [{ index: 0, delta: { content: ' word' }, finish_reason: null }],
});

const chat = http.createServer((request, response) => {
  response.writeHead(200, { 'content-type': 'text/event-stream' }).flushHeaders();
  const last = (serial) => {
    const usage = { prompt_tokens: serial, completion_tokens: tokens };
    return `${chatEvent({ choices: [], usage })}data: [DONE]\n\n`;
  };
  serve(request, response, () => CHAT_TOKEN, last);
});

const grpc = http2.createServer().on('stream', (stream) => {
  stream.respond({ ':status': 200, 'content-type': 'application/grpc' }, { waitForTrailers: true });
  stream.on('wantTrailers', () => stream.sendTrailers({ 'grpc-status': 0 }));

  // As from the vLLM back end, every response carries all four tensors.
  let frame;
  const token = (serial) => {
    const counts = { num_input_tokens: serial, num_output_tokens: 1 };
    frame ??= grpcFrame({ text_output: ' word', finish_reason: 'None', ...counts }, false);
    return frame;
  };
  serve(stream, stream, token, () => grpcFrame({}, true));
});

const listen = (server) =>
  new Promise((resolve) => {
    server.listen(0, '127.0.0.1', () => resolve(`http://127.0.0.1:${server.address().port}`));
  });

console.log(JSON.stringify({ chat: await listen(chat), grpc: await listen(grpc) }));
process.stdin.resume().on('end', () => {
  process.stdout.write(`${JSON.stringify(trueTtftsMs)}\n`, () => process.exit());
});
