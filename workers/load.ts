/** The piscina task. It lasts for the whole run, and takes its orders through a port. */
import { loadBackend } from '../src/backends/load.js';
import { nowUs } from '../src/core/clock.js';
import { UserError } from '../src/core/errors.js';
import type { FromWorker, ToWorker, WorkerTask } from '../src/core/messages.js';
import type { Transport } from '../src/core/transport.js';
import { openTransport } from '../src/exchange/request.js';
import type { WorkerResult } from '../src/metrics/part.js';
import { inbox } from '../src/transport/inbox.js';
import { loopWatch } from '../src/transport/loop-watch.js';
import { openWorkload } from '../src/workload/open.js';
import { Bodies } from './bodies.js';
import { type Equipment, Player } from './player.js';
import { Recorder } from './recorder.js';

function connectionsOf(transports: readonly Transport[]): number {
  return transports.reduce((sum, transport) => sum + transport.connectionsOpened, 0);
}

/** Plays orders until it is told to finish. Returns the run's time at the end. */
function serve(equipment: Equipment): Promise<number> {
  const { task, transports, bodies, recorder } = equipment;
  const post = (message: FromWorker): void => task.port.postMessage(message);
  let player: Player | null = null;
  let zeroUs = nowUs();
  let stopWatch = (): void => {};

  return new Promise((resolve) => {
    task.port.on('message', (message: ToWorker) => {
      if (Array.isArray(message)) {
        player?.take(message);
      } else if (message.kind === 'warm') {
        const each = Math.ceil(message.requests / transports.length);
        const warmed = transports.map((transport) => transport.warm(each));
        void Promise.allSettled(warmed).then(() => post({ kind: 'warmed' }));
      } else if (message.kind === 'start') {
        zeroUs = message.zeroUs;
        player = new Player(equipment, zeroUs);
        stopWatch = loopWatch.start((lateUs) => {
          recorder.onBeat(nowUs() - zeroUs, lateUs);
          bodies.topUp();
        });
      } else {
        inbox.parseAll();
        player?.finish();
        stopWatch();
        resolve(nowUs() - zeroUs);
      }
    });
    post({ kind: 'ready' });
  });
}

async function work(task: WorkerTask): Promise<WorkerResult> {
  const { plan, secrets } = task;
  const { target } = plan;
  const [backend, workload] = await Promise.all([loadBackend(target, secrets), openWorkload(plan)]);
  const transports = await Promise.all(
    target.endpoints.map((endpoint) => openTransport(backend.framing, endpoint, target, secrets)),
  );
  const bodies = new Bodies(task, backend, workload);
  await bodies.fill();
  const recorder = new Recorder(plan, task.file, () => connectionsOf(transports));

  const endUs = await serve({ task, backend, transports, bodies, recorder });
  const diskTrouble = await recorder.close(endUs);
  await Promise.allSettled([workload.close(), ...transports.map((transport) => transport.close())]);
  return { tally: recorder.tally.toData(), diskTrouble };
}

export async function load(task: WorkerTask): Promise<WorkerResult> {
  try {
    return await work(task);
  } catch (error) {
    if (error instanceof UserError) {
      const { code, problem, evidence, fix, exitCode } = error;
      const explanation = { problem, evidence, fix };
      task.port.postMessage({ kind: 'refused', code, explanation, exitCode } satisfies FromWorker);
    }
    throw error;
  }
}
