/** Connections that are opened before the load, for the pool to take as it grows. */
import { nowUs } from '../../core/clock.js';
import type { HttpConnection } from './connection.js';

/** vLLM and others close idle connections after 5 s; a request that crosses that close is lost. */
export const KEEP_ALIVE_MS = 4000;
/** Under the 60 s that nginx and most load balancers wait for a first request. */
const MAX_AGE_MS = 50_000;
/** Fewer spares than this are cheap to open again, and are not worth a sentinel. */
const MIN_SPARES_FOR_SENTINEL = 64;
const SAFE_SHARE_OF_TIMEOUT = 0.7;
const SWEEP_MS = 250;

interface Spare {
  readonly connection: HttpConnection;
  readonly openedUs: number;
}

/**
 * Spares are used oldest first. A server with a thread for each connection serves them in that
 * order, so an unused one never holds up a used one.
 *
 * A load that builds up slowly needs them for longer than some servers keep them. The oldest one,
 * the sentinel, is therefore never used: its close shows the server's idle timeout before the
 * others reach it.
 */
export class SpareConnections {
  private size = 0;
  private readonly byAddress = new Map<string, Spare[]>();
  private sentinel: Spare | null = null;
  private usesSentinel = false;
  private maxAgeUs = KEEP_ALIVE_MS * 1000;
  private timer: NodeJS.Timeout | undefined;

  /** Sets how many will be needed, and returns how many remain to be opened. */
  expect(count: number): number {
    if (count >= MIN_SPARES_FOR_SENTINEL && !this.usesSentinel) {
      this.usesSentinel = true;
      this.maxAgeUs = MAX_AGE_MS * 1000;
    }
    return count - this.size + Number(this.usesSentinel && this.sentinel === null);
  }

  add(connection: HttpConnection): void {
    const spare = { connection, openedUs: nowUs() };
    this.timer ??= setInterval(() => this.dropOlderThan(this.maxAgeUs), SWEEP_MS).unref();
    connection.onUnusedClose = () => {
      const timeoutUs = nowUs() - spare.openedUs;
      this.maxAgeUs = Math.min(this.maxAgeUs, timeoutUs * SAFE_SHARE_OF_TIMEOUT);
    };

    if (this.usesSentinel && this.sentinel === null) {
      this.sentinel = spare;
      return;
    }
    const spares = this.byAddress.get(connection.address) ?? [];
    this.byAddress.set(connection.address, spares);
    spares.push(spare);
    this.size++;
  }

  take(address: string): HttpConnection | null {
    const spares = this.byAddress.get(address) ?? [];
    for (let spare = spares.shift(); spare !== undefined; spare = spares.shift()) {
      const { connection, openedUs } = spare;
      this.size--;
      connection.onUnusedClose = null;
      if (connection.socket.isOpen && nowUs() - openedUs < this.maxAgeUs) return connection;
      connection.pooled.destroy();
    }
    return null;
  }

  dropAll(): void {
    this.dropOlderThan(Number.NEGATIVE_INFINITY);
  }

  private dropOlderThan(ageUs: number): void {
    const beforeUs = nowUs() - ageUs;
    for (const spares of this.byAddress.values()) {
      const kept = spares.findIndex(({ openedUs }) => openedUs >= beforeUs);
      for (const { connection } of spares.splice(0, kept === -1 ? spares.length : kept)) {
        this.size--;
        connection.pooled.destroy();
      }
    }
    if (this.size > 0) return;
    this.sentinel?.connection.pooled.destroy();
    this.sentinel = null;
    clearInterval(this.timer);
    this.timer = undefined;
  }
}
