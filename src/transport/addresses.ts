import dns, { type LookupAddress } from 'node:dns';
import { isIP } from 'node:net';
import { nowUs } from '../core/clock.js';

/** A headless Service gains and loses pods during a run. */
const REFRESH_US = 5_000_000;
/** How long an address that failed to connect is left out. */
const EXCLUSION_US = 30_000_000;

/** Placeholder for any address, used until one has accepted a connection. */
const ANY_ADDRESS = '';

/**
 * Round robin over the addresses of one host name. Only the first address family to accept a
 * connection is used: the other usually leads to the same servers.
 */
export class AddressRotation {
  private all: readonly LookupAddress[] = [];
  private inUse: readonly string[] = [];
  private family: number | null = null;
  private readonly failedUs = new Map<string, number>();
  private lookup: Promise<void> | null = null;
  private refreshUs = Number.POSITIVE_INFINITY;

  constructor(
    private readonly host: string,
    private position = 0,
  ) {
    if (isIP(host) === 0) return;
    this.all = [{ address: host, family: isIP(host) }];
    this.accepted(host);
  }

  get size(): number {
    return this.inUse.length;
  }

  next(): string {
    this.refresh();
    return this.inUse[this.position++ % this.inUse.length] ?? ANY_ADDRESS;
  }

  /** Looks the name up again in the background, if that is due. */
  refresh(): void {
    if (nowUs() > this.refreshUs) this.resolve().catch(() => {});
  }

  /** Every address, in the order in which to try them for a connection to `preferred`. */
  async candidates(preferred: string): Promise<string[]> {
    if (this.all.length === 0) await this.resolve();
    const [first] = this.all;
    const otherFamily = this.all.find(({ family }) => family !== first?.family);
    const position = this.position % Math.max(1, this.inUse.length);
    const ordered = [
      preferred,
      ...this.inUse.slice(position),
      ...this.inUse,
      ...[first, otherFamily, ...this.all].map((entry) => entry?.address ?? ANY_ADDRESS),
    ];
    return [...new Set(ordered)].filter((address) => address !== ANY_ADDRESS);
  }

  accepted(address: string): void {
    if (this.inUse.includes(address)) return;
    this.family = isIP(address);
    this.failedUs.delete(address);
    this.updateInUse();
  }

  failed(address: string): void {
    if (this.all.length < 2) return;
    this.failedUs.set(address, nowUs());
    this.updateInUse();
  }

  private updateInUse(): void {
    const isUsable = ({ address, family }: LookupAddress): boolean =>
      family === this.family &&
      (this.failedUs.get(address) ?? Number.NEGATIVE_INFINITY) + EXCLUSION_US < nowUs();
    // Sorted, since a resolver may shuffle them on every lookup.
    this.inUse = [...new Set(this.all.filter(isUsable).map(({ address }) => address))].sort();
  }

  /** A refresh that fails leaves the known addresses in use. */
  private resolve(): Promise<void> {
    this.refreshUs = nowUs() + REFRESH_US;
    this.lookup ??= new Promise<void>((resolve, reject) => {
      const hints = process.platform === 'win32' ? 0 : dns.ADDRCONFIG;
      dns.lookup(this.host, { all: true, hints }, (error, found) => {
        if (error !== null) return reject(error);
        this.all = found;
        this.updateInUse();
        resolve();
      });
    }).finally(() => {
      this.lookup = null;
    });
    return this.lookup;
  }
}
