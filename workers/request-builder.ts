import { crc32 } from 'node:zlib';
import { loadBackend } from '../src/backends/load.js';
import type { Backend } from '../src/core/backend.js';
import { errorMessage } from '../src/core/errors.js';
import { countMedia, hasMedia, type MediaCounts } from '../src/core/media.js';
import {
  type Endpoint,
  hasSessions,
  type Plan,
  type Secrets,
  type Target,
} from '../src/core/plan.js';
import type { Failure } from '../src/core/record.js';
import { tenantViews } from '../src/core/tenant.js';
import type { OutgoingRequest } from '../src/core/transport.js';
import type { Message, Turn } from '../src/core/turn.js';
import type { Conversation, SessionGraph, Workload } from '../src/core/workload.js';
import { addSecrets, encodeTurn } from '../src/engine/exchange/request.js';
import { replicaOf } from '../src/engine/schedule/shards.js';

export type Replies = readonly (Message | undefined)[];

/** A turn, encoded and ready to send. It is plain data, so it can pass between threads. */
export interface PreparedRequest
  extends Pick<Conversation, 'workload' | 'usesReplies' | 'counted'> {
  /** Given with the first turn of a session, else null. */
  readonly graph: SessionGraph | null;
  readonly turn: Turn;
  readonly replica: number;
  /** A failure when the back end could not encode this turn. */
  readonly request: OutgoingRequest | Failure;
  readonly bytes: number;
  readonly checksum: number;
  readonly media?: MediaCounts;
}

export type Building = PreparedRequest | Promise<PreparedRequest>;

/** Renders and encodes requests. */
export interface RequestBuilder {
  /** Whether the work is done on another thread, one request at a time. */
  readonly isThreaded: boolean;
  build(conversation: number, turn: number, replies: Replies): Building;
  /** Frees what is kept of a session that has ended. */
  forget(conversation: number): void;
  close(): Promise<void>;
}

export interface BuilderSettings {
  readonly plan: Plan;
  readonly secrets: Secrets;
}

/** How the requests of one workload are written and read. */
export interface Tenant {
  readonly backend: Backend;
  readonly secrets: Secrets;
}

/** The workloads that have an identity of their own, by name. */
export type Tenants = ReadonlyMap<string | null, Tenant>;

/** A back end holds the fields that it adds to a body, so each tenant has its own. */
export async function loadTenants(
  { plan, secrets }: BuilderSettings,
  adapt = (target: Target): Target => target,
): Promise<Tenants> {
  const tenants = new Map<string, Tenant>();
  for (const { name, ...view } of tenantViews(plan, secrets)) {
    if (name === null) continue;
    const backend = await loadBackend(adapt(view.plan.target), view.secrets);
    tenants.set(name, { backend, secrets: view.secrets });
  }
  return tenants;
}

type Encoded = Pick<PreparedRequest, 'request' | 'bytes' | 'checksum'>;

function notEncoded(error: unknown): Encoded {
  const request = { kind: 'client-error', message: `Encoding failed: ${errorMessage(error)}` };
  return { request, bytes: 0, checksum: 0 };
}

/** Builds on the calling thread. It waits only for a dataset's row, and for media. */
export class DirectBuilder implements RequestBuilder {
  readonly isThreaded = false;
  /** Null without sessions. */
  private readonly open: Map<number, Conversation> | null;
  /** For the workloads that have no identity of their own. */
  private readonly run: Tenant;

  constructor(
    private readonly settings: BuilderSettings,
    backend: Backend,
    private readonly workload: Workload,
    private readonly tenants?: Tenants,
  ) {
    this.run = { backend, secrets: settings.secrets };
    this.open = hasSessions(settings.plan) ? new Map() : null;
  }

  build(index: number, turn: number, replies: Replies): Building {
    const conversation = this.open?.get(index) ?? this.workload.conversation(index);
    if (!(conversation instanceof Promise)) return this.prepare(conversation, turn, replies);
    return conversation.then((loaded) => this.prepare(loaded, turn, replies));
  }

  forget(conversation: number): void {
    this.open?.delete(conversation);
  }

  close(): Promise<void> {
    return this.workload.close();
  }

  private prepare(conversation: Conversation, index: number, replies: Replies): Building {
    const { endpoints, requestIdHeader } = this.settings.plan.target;
    let turn = conversation.turn(index, replies);
    if (requestIdHeader !== null) {
      const id = `${turn.conversation}-${turn.turn}`;
      turn = { ...turn, headers: { ...turn.headers, [requestIdHeader]: id } };
    }

    this.open?.set(turn.conversation, conversation);
    const graph = this.open !== null && index === 0 ? conversation.graph() : null;
    const { workload, usesReplies, counted } = conversation;
    const replica = replicaOf(turn.conversation, endpoints.length);
    const endpoint = endpoints[replica] as Endpoint;
    const tenant = this.tenants?.get(workload) ?? this.run;
    if (hasMedia(turn)) {
      const described = { workload, usesReplies, counted, graph, turn, replica };
      return this.encodeWithMedia(turn, endpoint, tenant).then((encoded) => ({
        ...described,
        ...encoded,
      }));
    }
    const { request, bytes, checksum } = this.encode(turn, endpoint, tenant);
    return { workload, usesReplies, counted, graph, turn, replica, request, bytes, checksum };
  }

  private encode(turn: Turn, endpoint: Endpoint, { backend, secrets }: Tenant): Encoded {
    try {
      let wire = encodeTurn(backend, endpoint, turn);
      const { fillBody } = this.workload;
      if (fillBody && typeof wire.body === 'string' && turn.verbatim === undefined) {
        wire = { ...wire, body: fillBody(wire.body) };
      }
      const request = addSecrets(wire, secrets, backend);
      const bytes = request.body?.length ?? request.path.length;
      return { request, bytes, checksum: crc32(request.body ?? wire.path) };
    } catch (error) {
      return notEncoded(error);
    }
  }

  private async encodeWithMedia(
    turn: Turn,
    endpoint: Endpoint,
    tenant: Tenant,
  ): Promise<Encoded & { media?: MediaCounts }> {
    const { loadMedia } = await import('../src/workload/media/load.js');
    try {
      const loaded = await loadMedia(turn);
      return { ...this.encode(loaded, endpoint, tenant), media: countMedia(loaded) };
    } catch (error) {
      return notEncoded(error);
    }
  }
}
