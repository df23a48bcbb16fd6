/** A server that the study starts for each setting, such as `vllm serve` or `llama-server`. */

import { once } from 'node:events';
import { type AddressInfo, connect, createServer } from 'node:net';
import { setTimeout as delay } from 'node:timers/promises';
import { EXIT, userError } from '../../../core/errors.js';
import type { RunOptions } from '../../../options/parse.js';
import { readTarget } from '../../../options/target.js';
import { placeholdersIn } from '../placeholders.js';
import { applyingWords, type StartSection } from '../server-section.js';
import { launch, scriptOf, secretsIn } from './program.js';
import { SettingError, type TunedServer } from './server.js';

/** The server of a study that was killed gets this long to end. */
const VACATE_MS = 20_000;
const POLL_MS = 200;
const KILLED = 137;
const USUAL_PORT = 8000;

async function freePort(): Promise<number> {
  const server = createServer().listen(0, '127.0.0.1');
  await once(server, 'listening');
  const { port } = server.address() as AddressInfo;
  await once(server.close(), 'close');
  return port;
}

async function isListening(origin: string): Promise<boolean> {
  const { hostname, port, protocol } = new URL(origin);
  const socket = connect(
    Number(port) || (protocol === 'https:' ? 443 : 80),
    hostname.replace(/^\[|\]$/g, ''),
  );
  const connected = once(socket, 'connect', { signal: AbortSignal.timeout(2000) });
  return connected
    .then(
      () => true,
      () => false,
    )
    .finally(() => socket.destroy());
}

/** Or every setting would be credited with what some other server does. */
async function awaitVacant(origin: string, waitMs: number, signal: AbortSignal): Promise<void> {
  for (const deadline = performance.now() + waitMs; await isListening(origin); ) {
    if (performance.now() > deadline) {
      const problem = `Something already listens at ${origin}, where the tuned server is to start.`;
      const fix = 'Stop it, or pass "{port}" to the server and leave run.url out.';
      throw userError('port-in-use', { problem, fix }, EXIT.failed);
    }
    await delay(POLL_MS, null, { signal });
  }
}

export function choosesPort(section: StartSection): boolean {
  return placeholdersIn(applyingWords(section)).includes('port');
}

export function startedServer(section: StartSection, run: RunOptions): TunedServer {
  const origins =
    placeholdersIn(run.url).length > 0
      ? []
      : readTarget(run).target.endpoints.map(({ origin }) => origin);
  return {
    original: null,
    secrets: secretsIn(section, [section.start]),
    async apply(setting, _original, log, signal) {
      for (const origin of origins)
        await awaitVacant(origin, Math.min(VACATE_MS, section.startMs), signal);
      const values = { port: await freePort(), ...setting };
      const program = launch(section, { role: 'server', words: section.start, values, log });
      const death = new AbortController();
      void program.ended.then((code) => {
        const cause =
          code === KILLED
            ? 'was killed, as the kernel does when out of memory'
            : `exited with code ${code}`;
        death.abort(new SettingError('crashed', `The server ${cause}.`));
      });
      return { values, died: death.signal, release: program.stop };
    },
    files: async (setting) => ({
      'start.sh': scriptOf(section, [section.start], { port: USUAL_PORT, ...setting }),
    }),
  };
}
