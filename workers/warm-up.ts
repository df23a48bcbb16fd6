/**
 * Runs the request path against a stub on loopback, so that the first requests of the load do not
 * wait for its code to be compiled. The server under test sees nothing of this.
 */
import { once } from 'node:events';
import { type AddressInfo, createServer, type Socket } from 'node:net';
import { setTimeout as delay } from 'node:timers/promises';
import { MessageChannel } from 'node:worker_threads';
import { openAiChat } from '../src/backends/openai.js';
import { nowUs } from '../src/core/clock.js';
import { DEFAULT_DIALECT } from '../src/core/dialect.js';
import type { Plan } from '../src/core/plan.js';
import { NO_SECRETS } from '../src/core/secrets.js';
import { COMPLETION, type FromWorker, type WorkerTask } from '../src/core/worker-messages.js';
import type { Conversation, Workload } from '../src/core/workload.js';
import { openTransport } from '../src/engine/exchange/request.js';
import type { SocketReader } from '../src/transport/socket/socket.js';
import { LONE_REQUEST } from '../src/workload/sessions/graph.js';
import { RequestPrefetcher } from './prefetcher.js';
import { Recorder } from './recorder.js';
import { DirectBuilder } from './request-builder.js';
import { RequestSender } from './request-sender.js';

/** A few requests get the code compiled. A high rate needs it optimized, which takes thousands. */
const REQUESTS = { usual: 4, highRate: 4000 };
const HIGH_RATE = 1000;
const TIMEOUT_MS = 5000;
const BATCH_SIZE = 50;
const SPACING_US = 250;

const STUB_FORMAT = {
  stream: true,
  dialect: DEFAULT_DIALECT,
  route: null,
  requiresIgnoreEos: false,
  extraBody: {},
};
const CONVERSATION: Conversation = {
  workload: null,
  usesReplies: false,
  counted: false,
  graph: () => LONE_REQUEST,
  turn: (turn) => ({
    conversation: 0,
    turn,
    model: 'stub',
    messages: [{ role: 'user', content: 'Hello' }],
    tools: undefined,
    prompt: 'Hello',
    inputTokens: 1,
    outputTokens: 2,
    body: undefined,
    headers: undefined,
  }),
};
const WORKLOAD: Workload = { conversation: () => CONVERSATION, close: async () => {} };

function stubReply(): [head: Buffer, body: Buffer] {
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
  return [Buffer.from(`${head}\r\n\r\n`), Buffer.from(`${chunks.join('')}0\r\n\r\n`)];
}

/** The run's plan, with the stub in place of the server under test. */
function stubPlan(plan: Plan, port: number): Plan {
  const endpoints = [{ origin: `http://127.0.0.1:${port}`, base: '', route: null, query: '' }];
  return {
    ...plan,
    load: { ...plan.load, kind: 'open', rate: 1, warmupMs: 0, requests: null },
    target: { ...plan.target, endpoints, proxy: null, connectionReuse: 'pooled' },
  };
}

async function sendAll(
  stubTask: WorkerTask,
  reader: SocketReader,
  requests: number,
): Promise<void> {
  const { port1, port2: port } = new MessageChannel();
  const singleWorker = { shard: { index: 0, count: 1 }, index: 0, workers: 1 };
  const task = { ...stubTask, ...singleWorker, port, secrets: NO_SECRETS };
  const { plan, secrets } = task;
  const { target } = plan;
  const backend = openAiChat(STUB_FORMAT);
  const transports = await Promise.all(
    target.endpoints.map((endpoint) => openTransport('sse', { endpoint, target, secrets }, reader)),
  );
  const prefetcher = new RequestPrefetcher(task, new DirectBuilder(task, backend, WORKLOAD));
  const recorder = new Recorder(plan, null, []);
  const sender = new RequestSender({ task, backend, transports, reader, prefetcher, recorder }, 0);

  let [sent, completed] = [0, 0];
  const sendBatch = (): void => {
    const batch: number[] = [];
    for (let index = 0; index < BATCH_SIZE && sent < requests; index++) {
      const dueUs = Math.round(nowUs() + index * SPACING_US);
      batch.push(sent++, 0, 1, dueUs, dueUs);
    }
    sender.queue.enqueue(batch);
  };
  const allCompleted = new Promise<void>((resolve) => {
    port1.on('message', (message: FromWorker) => {
      if (Array.isArray(message)) completed += message.length / COMPLETION.size;
      if (completed >= requests) resolve();
      else if (sent - completed < BATCH_SIZE) sendBatch();
    });
  });
  sendBatch();
  await Promise.race([allCompleted, delay(TIMEOUT_MS, null, { ref: false })]);

  sender.finish();
  port1.close();
  await Promise.all(transports.map((transport) => transport.close()));
}

function requestsFor({ plan: { load }, workers, shard }: WorkerTask): number {
  const allWorkers = workers * shard.count;
  const firstRate = load.rate ?? load.stages[0]?.rate?.from ?? 0;
  const isLong = (load.requests ?? Number.POSITIVE_INFINITY) / allWorkers > REQUESTS.highRate;
  // A rate that is high for each slot stays at the cap, and runs like a closed loop.
  const isHeldByCap = firstRate / (load.maxConcurrency ?? Number.POSITIVE_INFINITY) > HIGH_RATE;
  const isHighRate = firstRate / allWorkers >= HIGH_RATE && !isHeldByCap;
  return isLong && isHighRate ? REQUESTS.highRate : REQUESTS.usual;
}

/** Skipped on a host without loopback. */
export async function warmUp(task: WorkerTask, reader: SocketReader): Promise<void> {
  const [head, body] = stubReply();
  const answer = (socket: Socket): void => {
    socket.write(head);
    setTimeout(() => socket.write(body), 1);
  };
  const server = createServer({ noDelay: true }, (socket) => {
    socket.on('data', () => answer(socket)).on('error', () => {});
  });
  try {
    await once(server.listen(0, '127.0.0.1'), 'listening');
  } catch {
    return;
  }

  const plan = stubPlan(task.plan, (server.address() as AddressInfo).port);
  await sendAll({ ...task, plan }, reader, requestsFor(task));
  server.close();
}
