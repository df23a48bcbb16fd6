/** A server that the study starts for each setting, such as `vllm serve` or `llama-server`. */
import { once } from 'node:events';
import { type AddressInfo, connect, createServer } from 'node:net';
import { EXIT, userError } from '../../../core/errors.js';
import { waitUntil } from '../../../io/wait.js';
import type { RunOptions } from '../../../options/parse.js';
import { readTarget } from '../../../options/target.js';
import { placeholdersIn } from '../placeholders.js';
import { appliedPlaceholders, type StartSection } from '../server-section.js';
import { SAMPLE_PORT } from '../trial-options.js';
import { launch, scriptOf, secretsIn } from './program.js';
import { SettingError, type TunedServer } from './server.js';

/** How long the server of a killed study may take to release its port. */
const PORT_RELEASE_MS = 20_000;
const POLL_MS = 200;
const SIGKILL_EXIT_CODE = 137;

async function freePort(): Promise<number> {
  const server = createServer().listen(0, '127.0.0.1');
  await once(server, 'listening');
  const { port } = server.address() as AddressInfo;
  await once(server.close(), 'close');
  return port;
}

async function isListening(origin: string): Promise<boolean> {
  const { hostname, port, protocol } = new URL(origin);
  const defaultPort = protocol === 'https:' ? 443 : 80;
  const socket = connect(Number(port) || defaultPort, hostname.replace(/^\[|\]$/g, ''));
  try {
    await once(socket, 'connect', { signal: AbortSignal.timeout(2000) });
    return true;
  } catch {
    return false;
  } finally {
    socket.destroy();
  }
}

/** If another server held the port, every setting would be credited with its performance. */
async function awaitFreePort(
  origin: string,
  timeoutMs: number,
  signal: AbortSignal,
): Promise<void> {
  const isFree = async (): Promise<boolean> => !(await isListening(origin));
  if (await waitUntil(isFree, { intervalMs: POLL_MS, timeoutMs, signal })) return;

  const problem = `Something already listens at ${origin}, where the tuned server is to start.`;
  const fix = 'Stop it, or pass "{port}" to the server and leave run.url out.';
  throw userError('port-in-use', { problem, fix }, EXIT.failed);
}

export function choosesPort(section: StartSection): boolean {
  return appliedPlaceholders(section).includes('port');
}

export function startedServer(section: StartSection, run: RunOptions): TunedServer {
  const isUrlFixed = placeholdersIn(run.url).length === 0;
  const endpoints = isUrlFixed ? readTarget(run).target.endpoints : [];
  const portWaitMs = Math.min(PORT_RELEASE_MS, section.startMs);
  return {
    original: null,
    secrets: secretsIn(section, [section.start]),
    async apply(setting, _backupFolder, log, signal) {
      for (const { origin } of endpoints) await awaitFreePort(origin, portWaitMs, signal);
      const values = { port: await freePort(), ...setting };
      const program = launch(section, { role: 'server', argv: section.start, values, log });
      const exit = new AbortController();
      void program.ended.then((code) => {
        const cause =
          code === SIGKILL_EXIT_CODE
            ? 'was killed, as the kernel does when out of memory'
            : `exited with code ${code}`;
        exit.abort(new SettingError('crashed', `The server ${cause}.`));
      });
      return { values, exited: exit.signal, release: program.stop };
    },
    files: async (setting) => ({
      'start.sh': scriptOf(section, [section.start], { ...SAMPLE_PORT, ...setting }),
    }),
  };
}
