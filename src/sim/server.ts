import { once } from 'node:events';
import { type AddressInfo, createServer, isIPv6 } from 'node:net';
import { EXIT, errorCode, errorMessage, type UserError, userError } from '../core/errors.js';
import { printable } from '../io/text.js';
import { SimConnection } from './connection.js';
import { Fleet } from './fleet.js';
import { makeHandler } from './routes.js';
import type { SimSettings } from './settings.js';

/** The kernel lowers this to its own limit. Node's 511 would drop a burst of new streams. */
const BACKLOG = 65_535;

function cannotListen(error: unknown, { host, port }: SimSettings): UserError {
  const isBusy = errorCode(error) === 'EADDRINUSE';
  const explanation = isBusy
    ? {
        problem: `Port ${port} on ${printable(host)} is already in use.`,
        fix: 'Choose another with --port, or let --port 0 pick a free one.',
      }
    : {
        problem: `The simulator cannot listen on ${printable(host)}, port ${port}.`,
        evidence: printable(errorMessage(error)),
        fix: 'Give --host an address of this machine, and --port a port that you may use.',
      };
  return userError(isBusy ? 'port-in-use' : 'cannot-listen', explanation, EXIT.failed);
}

/** Serves in this process until it ends, and returns the URL. */
export async function serveSimulator(settings: SimSettings): Promise<string> {
  const fleet = new Fleet(settings);
  const handle = makeHandler(fleet, settings);
  const server = createServer({ noDelay: true }, (socket) => {
    fleet.ledger.countConnection();
    new SimConnection(socket, handle);
  });

  server.listen({ host: settings.host, port: settings.port, backlog: BACKLOG });
  await once(server, 'listening').catch((error: unknown) => {
    throw cannotListen(error, settings);
  });
  // A failed accept loses one connection, which its client reports; the open ones carry on.
  server.on('error', () => {});

  const { address, port } = server.address() as AddressInfo;
  return `http://${isIPv6(address) ? `[${address}]` : address}:${port}`;
}
