/**
 * Runs the request path against a stub on loopback, so that the first requests of the load do not
 * wait for its code to be compiled. The server under test sees nothing of this.
 */
import { once } from 'node:events';
import { type AddressInfo, createServer } from 'node:net';
import { openAiChat } from '../src/backends/openai.js';
import { DEFAULT_DIALECT } from '../src/core/dialect.js';
import type { Plan } from '../src/core/plan.js';
import { NO_SECRETS } from '../src/core/secrets.js';
import type { Turn } from '../src/core/turn.js';
import { Exchange } from '../src/exchange/exchange.js';
import { GapSampler } from '../src/exchange/gap-sampler.js';
import { Reply } from '../src/exchange/reply.js';
import { addSecrets, encodeTurn, openTransport } from '../src/exchange/request.js';
import type { SocketReader } from '../src/transport/socket/socket.js';

/** A few requests compile the code. A high rate also needs it optimized, which takes thousands. */
const REQUESTS = { usual: 8, highRate: 3000 };
const HIGH_RATE = 1000;
const AT_ONCE = 8;
const SETTINGS = { timeoutMs: 2000, redact: (text: string) => text };

const TURN: Turn = {
  conversation: 0,
  turn: 0,
  model: 'stub',
  messages: [{ role: 'user', content: 'Hello' }],
  prompt: 'Hello',
  inputTokens: 1,
  outputTokens: 2,
};

function stubReply(): Buffer {
  const choice = (delta: object, finish_reason: string | null = null): object => ({
    choices: [{ index: 0, delta, finish_reason }],
  });
  const events = [
    choice({ role: 'assistant', content: '' }),
    choice({ content: 'Good' }),
    choice({ content: ' day' }),
    choice({}, 'length'),
    { choices: [], usage: { prompt_tokens: 1, total_tokens: 3, completion_tokens: 2 } },
  ].map((fields) => JSON.stringify({ id: 'stub', created: 1, model: 'stub', ...fields }));
  const chunks = [...events, '[DONE]']
    .map((data) => `data: ${data}\n\n`)
    .map((event) => `${event.length.toString(16)}\r\n${event}\r\n`);
  const head = 'HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\ntransfer-encoding: chunked';
  return Buffer.from(`${head}\r\n\r\n${chunks.join('')}0\r\n\r\n`);
}

async function sendAll(port: number, reader: SocketReader, requests: number): Promise<void> {
  const endpoint = { origin: `http://127.0.0.1:${port}`, base: '', route: null, query: '' };
  const target = { caCertificates: null, insecure: false, proxy: null, connectTimeoutMs: 1000 };
  const transport = await openTransport('sse', { endpoint, target, secrets: NO_SECRETS }, reader);
  const backend = openAiChat({
    stream: true,
    dialect: DEFAULT_DIALECT,
    route: null,
    extraBody: {},
  });
  const sampler = new GapSampler(true);

  const sendOne = (): Promise<string> =>
    new Promise((resolve) => {
      const request = addSecrets(encodeTurn(backend, endpoint, TURN), NO_SECRETS);
      const sample = sampler.startStream(TURN.outputTokens, false);
      const reply = new Reply(backend, TURN, false);
      const exchange = new Exchange(reply, SETTINGS, ({ outcome }) => resolve(outcome), sample);
      exchange.start(transport, request);
    });
  let left = requests;
  const lanes = Array.from({ length: Math.min(AT_ONCE, requests / 4) }, async () => {
    while (left-- > 0 && (await sendOne()) === 'succeeded');
  });
  await Promise.all(lanes);
  await transport.close();
}

/** `workers` is the number over all hosts. A host without loopback goes without. */
export async function warmUp({ load }: Plan, workers: number, reader: SocketReader): Promise<void> {
  const reply = stubReply();
  const server = createServer({ noDelay: true }, (socket) => {
    socket.on('data', () => socket.write(reply)).on('error', () => {});
  });
  try {
    await once(server.listen(0, '127.0.0.1'), 'listening');
  } catch {
    return;
  }

  const firstRate = load.rate ?? load.stages[0]?.rate?.from ?? 0;
  const isLong = (load.requests ?? Number.POSITIVE_INFINITY) / workers > REQUESTS.highRate;
  const requests = isLong && firstRate / workers >= HIGH_RATE ? REQUESTS.highRate : REQUESTS.usual;
  await sendAll((server.address() as AddressInfo).port, reader, requests);
  server.close();
}
