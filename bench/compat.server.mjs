/** An OpenAI-style server, with SGLang's /generate too. It has fixed timing, and records every request body. */
import { once } from 'node:events';
import { createServer } from 'node:http';
import { text } from 'node:stream/consumers';
import { setTimeout as delay } from 'node:timers/promises';

export const MODEL = 'bench-model';
const TTFT_MS = 200;
const ITL_MS = 20;

const DCGM_PAGE = Object.entries({ GPU_UTIL: 80, POWER_USAGE: 250, FB_USED: 9000, FB_TOTAL: 46000 })
  .map(([name, value]) => `DCGM_FI_DEV_${name}{gpu="0",UUID="GPU-0"} ${value}\n`)
  .join('');

function tokenEvent(body, count, reason) {
  if (body.sampling_params) {
    const meta = { completion_tokens: count, finish_reason: reason && { type: reason } };
    return { text: ' word'.repeat(count), meta_info: meta };
  }
  const piece = body.messages ? { delta: { content: ' word' } } : { text: ' word' };
  return { choices: [{ index: 0, ...piece, finish_reason: reason }] };
}

async function generate(body, response) {
  const startMs = performance.now();
  const tokens =
    body.max_completion_tokens ?? body.max_tokens ?? body.sampling_params.max_new_tokens;
  const object = body.messages ? 'chat.completion.chunk' : 'text_completion';
  const send = (fields) => response.write(`data: ${JSON.stringify({ object, ...fields })}\n\n`);

  response.writeHead(200, { 'content-type': 'text/event-stream' });
  for (let at = 0; at < tokens && !response.destroyed; at++) {
    await delay(Math.max(0, startMs + TTFT_MS + at * ITL_MS - performance.now()));
    send(tokenEvent(body, at + 1, at === tokens - 1 ? 'length' : null));
  }
  if (body.stream_options) send({ choices: [], usage: { completion_tokens: tokens } });
  response.end('data: [DONE]\n\n');
}

/** Replies to a batch, by route. */
const BATCH_REPLIES = {
  '/v1/embeddings': ({ input }) => ({
    object: 'list',
    data: [input].flat().map((_, index) => ({ object: 'embedding', index, embedding: [0.6, 0.8] })),
  }),
  '/v1/ranking': ({ passages }) => ({
    rankings: passages.map((_, index) => ({ index, logit: -index })),
  }),
};

async function answerBatch(reply, response) {
  await delay(TTFT_MS);
  response.writeHead(200, { 'content-type': 'application/json' }).end(JSON.stringify(reply));
}

export async function startRecordingServer() {
  const bodies = [];
  const server = createServer(async (request, response) => {
    const sent = await text(request).catch(() => '');
    if (request.url === '/v1/models')
      return response.end(JSON.stringify({ data: [{ id: MODEL }] }));
    if (request.url === '/dcgm/metrics') return response.end(DCGM_PAGE);
    const batchReply = BATCH_REPLIES[request.url];
    const isServed = batchReply !== undefined || /\/(completions|generate)$/.test(request.url);
    if (!isServed || sent === '') return response.writeHead(404).end();
    bodies.push(JSON.parse(sent));
    if (batchReply) return answerBatch(batchReply(bodies.at(-1)), response);
    await generate(bodies.at(-1), response);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');

  const stop = () => server.close().closeAllConnections();
  return { url: `http://127.0.0.1:${server.address().port}`, bodies, stop };
}
