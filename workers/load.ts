/** The piscina task. It lasts for the whole run, and takes its orders through a port. */
import { loadBackend } from '../src/backends/load.js';
import { nowUs } from '../src/core/clock.js';
import { UserError } from '../src/core/errors.js';
import type { Transport } from '../src/core/transport.js';
import type { FromWorker, ToWorker, WorkerTask } from '../src/core/worker-messages.js';
import { openTransport } from '../src/engine/exchange/request.js';
import type { WorkerResult } from '../src/results/metrics/shard-result.js';
import { type OpenReader, openReader } from '../src/transport/socket/open-reader.js';
import { openWorkload } from '../src/workload/open.js';
import { RequestPrefetcher } from './prefetcher.js';
import { Recorder } from './recorder.js';
import { RequestSender, type WorkerContext } from './request-sender.js';
import { warmUp } from './warm-up.js';

function connectionsOf(transports: readonly Transport[]): number {
  return transports.reduce((sum, transport) => sum + transport.connectionsOpened, 0);
}

/** Follows the scheduler's messages until it is told to finish. Returns the run's time at the end. */
function serve(equipment: WorkerContext, timestampsFallback: string | null): Promise<number> {
  const { task, transports, reader } = equipment;
  const post = (message: FromWorker): void => task.port.postMessage(message);
  let player: RequestSender | null = null;
  let zeroUs = nowUs();

  return new Promise((resolve) => {
    task.port.on('message', (message: ToWorker) => {
      if (Array.isArray(message)) {
        player?.orders.take(message);
      } else if (message.kind === 'preconnect') {
        const each = Math.ceil(message.requests / transports.length);
        const opening = transports.map((transport) => transport.preconnect(each, message.withinMs));
        void Promise.allSettled(opening).then(() => post({ kind: 'connected' }));
      } else if (message.kind === 'start') {
        zeroUs = message.zeroUs;
        player = new RequestSender(equipment, zeroUs);
      } else {
        player?.finish();
        resolve(nowUs() - zeroUs);
      }
    });
    post({ kind: 'ready', timestamps: reader.source, timestampsFallback });
  });
}

async function work(
  task: WorkerTask,
  { reader, fallbackReason }: OpenReader,
): Promise<WorkerResult> {
  const { plan, secrets, shard } = task;
  const { target } = plan;
  const [backend, workload] = await Promise.all([loadBackend(target, secrets), openWorkload(plan)]);
  const firstAddress = task.index * shard.count + shard.index;
  const transports = await Promise.all(
    target.endpoints.map((endpoint) =>
      openTransport(backend.framing, { endpoint, target, secrets, firstAddress }, reader),
    ),
  );
  const bodies = new RequestPrefetcher(task, backend, workload);
  await bodies.fill();
  if (backend.framing !== 'grpc') await warmUp(task, reader);
  const recorder = new Recorder(plan, task.file, () => connectionsOf(transports));

  const equipment = { task, backend, transports, reader, bodies, recorder };
  const endUs = await serve(equipment, fallbackReason);
  const diskTrouble = await recorder.close(endUs);
  await Promise.allSettled([workload.close(), ...transports.map((transport) => transport.close())]);
  return { tally: recorder.tally.toData(), diskTrouble };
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
