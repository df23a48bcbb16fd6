import { once } from 'node:events';
import { createServer, request as send } from 'node:http';
import { setTimeout as delay } from 'node:timers/promises';

/**
 * A gateway on loopback that holds each request for `delayMs` and streams the reply back.
 * `rewrite(body, open)` gives the body to pass on. `replies` keeps what the server sent, and
 * `heldMs` how long each request was really held.
 */
export async function startGateway(upstream, { delayMs = 0, rewrite = (body) => body } = {}) {
  const replies = [];
  const heldMs = [];
  let open = 0;

  const server = createServer({ noDelay: true }, async (request, response) => {
    const startMs = performance.now();
    open++;
    response.on('close', () => open--);
    const body = rewrite(Buffer.concat(await request.toArray()), open);
    await delay(delayMs);
    heldMs.push(performance.now() - startMs);

    const options = {
      method: request.method,
      headers: { 'content-type': 'application/json' },
      agent: false,
    };
    const forwarded = send(upstream + request.url, options, (reply) => {
      const at = replies.push('') - 1;
      response.writeHead(reply.statusCode, { 'content-type': reply.headers['content-type'] });
      reply.on('data', (bytes) => {
        replies[at] += bytes;
      });
      reply.pipe(response);
    });
    forwarded.on('error', () => response.destroy()).end(body);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');

  const stop = () => {
    server.closeAllConnections();
    server.close();
  };
  return { url: `http://127.0.0.1:${server.address().port}`, replies, heldMs, stop };
}
