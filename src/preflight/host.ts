import type { Notifier } from '../core/finding.js';
import type { Load, Plan } from '../core/plan.js';
import { readOrEmpty } from '../engine/cgroup.js';
import { formatMs, formatNumber } from '../io/text.js';
import { preflightError } from './settings.js';

/** Node's own descriptors, and for each worker its event loop, its files and a spare socket. */
const PROCESS_DESCRIPTORS = 32;
const WORKER_DESCRIPTORS = 12;
/** Replies commonly take this long under load. */
const ORDINARY_REPLY_MS = 60_000;

/** The system's limits on this process's connections. Null where one cannot be read. */
export interface HostLimits {
  readonly descriptors: number | null;
  /** Local ports, which bound the connections to one address. */
  readonly ports: number | null;
}

function numbersIn(file: string, pattern: RegExp): number[] {
  return pattern.exec(readOrEmpty(file))?.slice(1).map(Number) ?? [];
}

/** For systems without /proc. A diagnostic report takes some milliseconds to make. */
function reportedDescriptors(): number | null {
  const report: { userLimits?: { open_files?: { soft?: unknown } } } = process.report.getReport();
  const soft = report.userLimits?.open_files?.soft;
  return typeof soft === 'number' ? soft : null;
}

/** Node raises its soft limit at startup, so read this process's limit and not the shell's. */
function readHostLimits(): HostLimits {
  const [descriptors] = numbersIn('/proc/self/limits', /^Max open files\s+(\d+)/m);
  const [low, high] = numbersIn('/proc/sys/net/ipv4/ip_local_port_range', /(\d+)\s+(\d+)/);
  return {
    descriptors: descriptors ?? reportedDescriptors(),
    ports: low === undefined || high === undefined ? null : high - low + 1,
  };
}

/** The highest concurrency limit of the run, or null when some stage has none. */
function highestCap({ stages, maxConcurrency }: Load): number | null {
  const caps =
    stages.length > 0
      ? stages.map((stage) => stage.maxConcurrency ?? maxConcurrency)
      : [maxConcurrency];
  return caps.every((cap) => cap !== null) ? Math.max(...caps) : null;
}

/** An upper bound on the number of requests that are open at once. */
function maxOpen(load: Load): number {
  const requests = load.warmupMs > 0 ? null : load.requests;
  const bounds = [highestCap(load), load.maxConversations, requests];
  return Math.min(...bounds.map((bound) => bound ?? Number.POSITIVE_INFINITY));
}

/** How many connections this host can hold for a plan, and what descriptors alone would allow. */
export function connectionCapacity(
  { target }: Plan,
  workers: number,
  limits: HostLimits = readHostLimits(),
): { capacity: number; descriptorCapacity: number; reserved: number } {
  const reserved = PROCESS_DESCRIPTORS + workers * WORKER_DESCRIPTORS;
  const descriptorCapacity = Math.max(
    0,
    (limits.descriptors ?? Number.POSITIVE_INFINITY) - reserved,
  );
  const portCapacity = (limits.ports ?? Number.POSITIVE_INFINITY) * target.endpoints.length;
  return { capacity: Math.min(descriptorCapacity, portCapacity), descriptorCapacity, reserved };
}

/**
 * Rejects a concurrency limit that this host cannot reach, and notes when an unlimited run may run
 * out of connections.
 */
export function checkHost(
  plan: Plan,
  workers: number,
  notifier: Notifier,
  limits: HostLimits = readHostLimits(),
): void {
  const { load, target } = plan;
  // gRPC carries many requests on each connection.
  if (target.backend === 'triton-grpc') return;

  const open = maxOpen(load);
  const { capacity, descriptorCapacity, reserved } = connectionCapacity(plan, workers, limits);
  if (open <= capacity) return;

  if (highestCap(load) === null) {
    const fillMs = load.rate === null ? Number.POSITIVE_INFINITY : (capacity / load.rate) * 1000;
    if (fillMs >= Math.min(ORDINARY_REPLY_MS, load.timeoutMs, load.durationMs ?? fillMs + 1))
      return;
    notifier.note(
      `This host can hold ${formatNumber(capacity)} connections. This rate uses them all if replies take ` +
        `${formatMs(fillMs)}. Set --max-concurrency${capacity === descriptorCapacity ? ', or raise `ulimit -n`' : ''}.`,
    );
    return;
  }

  const problem = `This host cannot hold ${formatNumber(open)} requests open: each needs a connection.`;
  const lower = capacity > 0 ? `, or use --max-concurrency ${capacity}` : '';
  if (capacity === descriptorCapacity) {
    const wanted = 2 ** Math.ceil(Math.log2(2 * open + reserved));
    throw preflightError('descriptor-limit', {
      problem,
      evidence: `The limit on open files (ulimit -n) is ${limits.descriptors}, and loadgen needs about ${reserved} for itself.`,
      fix: `Raise it with \`ulimit -n ${wanted}\` (in Docker, --ulimit nofile=${wanted})${lower}.`,
    });
  }
  throw preflightError('port-limit', {
    problem,
    evidence: `net.ipv4.ip_local_port_range gives ${formatNumber(limits.ports ?? 0)} ports for each address.`,
    fix: `Widen that range, spread the load over several hosts${lower}.`,
  });
}
