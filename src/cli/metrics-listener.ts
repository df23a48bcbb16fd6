import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { errorMessage, userError } from '../core/errors.js';
import { Exposition } from '../report/exposition.js';
import type { RunObserver } from '../terminal/present.js';
import { printNotice } from '../terminal/print.js';

/** Serves the client's metrics at `/metrics`, until the process ends. */
export async function listenForScrapes(host: string, port: number): Promise<RunObserver> {
  let exposition: Exposition | undefined;
  const server = createServer((request, response) => {
    const isPage = request.url?.split('?')[0] === '/metrics';
    response.writeHead(isPage ? 200 : 404, { 'content-type': 'text/plain; version=0.0.4' });
    response.end(isPage ? exposition?.text() : 'Try /metrics\n');
  });
  server.on('connection', (socket) => socket.unref());

  await once(server.listen(port, host), 'listening').catch((error: unknown) => {
    throw userError('cannot-listen', {
      problem: `--metrics-listen cannot listen on ${host}, port ${port}.`,
      evidence: errorMessage(error),
      fix: 'Choose a free port, or 0 for any.',
    });
  });
  // A failed accept must not crash the run.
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
