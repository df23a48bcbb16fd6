/** The piscina task. It lasts for the whole run and receives commands through a message port. */

import { loadBackend } from '../src/backends/load.js';
import { nowUs } from '../src/core/clock.js';
import { UserError } from '../src/core/errors.js';
import type { FromWorker, ToWorker, WorkerTask } from '../src/core/worker-messages.js';
import { openTransport } from '../src/engine/exchange/request.js';
import type { WorkerResult } from '../src/results/metrics/run-metrics.js';
import { type OpenReader, openReader } from '../src/transport/socket/open-reader.js';
import { openWorkload } from '../src/workload/open.js';
import { RequestPrefetcher } from './prefetcher.js';
import { Recorder } from './recorder.js';
import { DirectBuilder, loadTenants } from './request-builder.js';
import { RequestSender, type WorkerContext } from './request-sender.js';
import { needsThread, ThreadedBuilder } from './threaded-builder.js';
import { warmUp } from './warm-up.js';

/** Handles the scheduler's messages until `finish`. Resolves to the run's elapsed time. */
function serve(context: WorkerContext, timestampsFallback: string | null): Promise<number> {
  const { task, transports, reader } = context;
  const post = (message: FromWorker): void => task.port.postMessage(message);
  let sender: RequestSender | null = null;
  let zeroUs = nowUs();

  return new Promise((resolve) => {
    task.port.on('message', (message: ToWorker) => {
      if (Array.isArray(message)) {
        sender?.queue.enqueue(message);
      } else if (message.kind === 'preconnect') {
        const share = Math.ceil(message.requests / transports.length);
        const opening = transports.map((each) => each.preconnect(share, message.withinMs));
        void Promise.allSettled(opening).then(() => post({ kind: 'connected' }));
      } else if (message.kind === 'start') {
        zeroUs = message.zeroUs;
        sender = new RequestSender(context, zeroUs);
      } else {
        sender?.finish();
        resolve(nowUs() - zeroUs);
      }
    });
    post({ kind: 'ready', timestamps: reader.source, timestampsFallback });
  });
}

async function work(task: WorkerTask, opened: OpenReader): Promise<WorkerResult> {
  const { reader, fallbackReason } = opened;
  const { plan, secrets, shard } = task;
  const { target } = plan;
  const backend = await loadBackend(target, secrets);
  const tenants = await loadTenants(task);
  const builder = needsThread(plan, backend)
    ? new ThreadedBuilder(task)
    : new DirectBuilder(task, backend, await openWorkload(plan), tenants);
  const firstAddress = task.index * shard.count + shard.index;
  const transports = await Promise.all(
    target.endpoints.map((endpoint) =>
      openTransport(backend.framing, { endpoint, target, secrets, firstAddress }, reader),
    ),
  );
  const prefetcher = new RequestPrefetcher(task, builder);
  await prefetcher.fill();
  if (backend.framing !== 'grpc') await warmUp(task, reader);
  const recorder = new Recorder(plan, task.file, transports);
  const checker = plan.answers && (await import('./answer-checker.js')).AnswerChecker.open(task);

  const context = {
    task,
    backend,
    tenants,
    transports,
    reader,
    prefetcher,
    recorder,
    checker: await checker,
  };
  const endUs = await serve(context, fallbackReason);
  const writeError = await recorder.close(endUs);
  await Promise.allSettled([builder.close(), ...transports.map((transport) => transport.close())]);
  return { metrics: recorder.metrics.toData(), writeError };
}

export async function load(task: WorkerTask): Promise<WorkerResult> {
  try {
    const opened = await openReader(task.plan.timestamps);
    return await work(task, opened).finally(opened.close);
  } catch (error) {
    if (error instanceof UserError) {
      const { code, problem, evidence, fix, exitCode } = error;
      const explanation = { problem, evidence, fix };
      task.port.postMessage({ kind: 'refused', code, explanation, exitCode } satisfies FromWorker);
    }
    throw error;
  }
}
