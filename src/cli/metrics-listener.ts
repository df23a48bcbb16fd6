import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { errorMessage, userError } from '../core/errors.js';
import { badValue, readText } from '../io/values.js';
import { Exposition } from '../report/exposition.js';
import type { Watcher } from '../terminal/present.js';
import { printNotice } from '../terminal/print.js';

const FLAG = '--metrics-listen';

function readAddress(typed: unknown): { host: string; port: number } {
  const [, host, port] = /^(?:\[?([\w.:-]+?)\]?:)?(\d+)$/.exec(readText(FLAG, typed)) ?? [];
  if (!(Number(port) <= 65_535))
    throw badValue(FLAG, typed, 'a port, or a host and a port such as 0.0.0.0:9464');
  return { host: host ?? '127.0.0.1', port: Number(port) };
}

/** Serves the run's own figures at `/metrics`, until the process ends. */
export async function listenForScrapes(typed: unknown): Promise<Watcher> {
  const { host, port } = readAddress(typed);
  let exposition: Exposition | undefined;
  const server = createServer((request, response) => {
    const isPage = request.url?.split('?')[0] === '/metrics';
    response.writeHead(isPage ? 200 : 404, { 'content-type': 'text/plain; version=0.0.4' });
    response.end(isPage ? exposition?.text() : 'Try /metrics\n');
  });
  server.on('connection', (socket) => socket.unref());

  await once(server.listen(port, host), 'listening').catch((error: unknown) => {
    throw userError('cannot-listen', {
      problem: `${FLAG} cannot listen on ${host}, port ${port}.`,
      evidence: errorMessage(error),
      fix: 'Choose a free port, or 0 for any.',
    });
  });
  // A connection that cannot be accepted is no reason to lose a run.
  server.unref().on('error', () => {});
  const bound = (server.address() as AddressInfo).port;
  printNotice(`Metrics at http://${host.includes(':') ? `[${host}]` : host}:${bound}/metrics`);
  return {
    onPlan(plan) {
      exposition = new Exposition(plan.target.simulated);
    },
    onProgress: (progress) => exposition?.add(progress),
  };
}
