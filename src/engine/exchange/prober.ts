import type { Backend, WireRequest } from '../../core/backend.js';
import { LIMITS } from '../../core/limits.js';
import { withoutMedia } from '../../core/media.js';
import type { Endpoint, Secrets, Target } from '../../core/plan.js';
import type {
  ProbeOptions,
  ProbeResult,
  Prober,
  SideReply,
  SideRequest,
} from '../../core/probe.js';
import type { Observation } from '../../core/record.js';
import {
  REDACTED,
  type Redact,
  redactor,
  redactQuery,
  replyRedactor,
  shownHeaders,
} from '../../core/secrets.js';
import type {
  OutgoingRequest,
  Receiver,
  ResponseHeaders,
  Transport,
  TransportSettings,
} from '../../core/transport.js';
import type { Turn } from '../../core/turn.js';
import { sidePath } from '../../core/url.js';
import type { SocketReader } from '../../transport/socket/socket.js';
import { UserReader } from '../../transport/socket/user-reader.js';
import { Exchange } from './exchange.js';
import { Reply } from './reply.js';
import { addSecrets, encodeTurn, openTransport } from './request.js';

/** Accepts any body as a complete reply. */
const RAW_BACKEND: Backend = {
  framing: 'json',
  generates: false,
  encode: () => ({ path: '/' }),
  decode: (_frame, reply) => reply.end(),
};

const NO_TURN: Turn = {
  conversation: 0,
  turn: 0,
  model: '',
  messages: [],
  prompt: '',
  inputTokens: null,
  outputTokens: 1,
};

interface CapturedExchange {
  readonly observation: Observation;
  readonly headers: ResponseHeaders;
  readonly bytes: Buffer;
}

/** Runs an exchange while keeping the response's headers and its first `keepBytes`. */
function capture(
  transport: Transport,
  request: OutgoingRequest,
  reply: Reply,
  options: ProbeOptions & { redact: (text: string) => string; keepBytes: number },
): Promise<CapturedExchange> {
  return new Promise((resolve) => {
    let headers: ResponseHeaders = {};
    const chunks: Buffer[] = [];
    let size = 0;

    const exchange = new Exchange(reply, options, (observation) => {
      const bytes = Buffer.concat(chunks).subarray(0, options.keepBytes);
      resolve({ observation, headers, bytes });
    });
    const tap: Receiver = {
      get abandoned() {
        return exchange.abandoned;
      },
      onSent: (atUs, writeUs, handle) => exchange.onSent(atUs, writeUs, handle),
      onResend: () => exchange.onResend(),
      onHead(status, received) {
        headers = received;
        exchange.onHead(status, received);
      },
      onData(bytes, start, end, stamp) {
        if (size < options.keepBytes) chunks.push(Buffer.from(bytes.subarray(start, end)));
        size += end - start;
        exchange.onData(bytes, start, end, stamp);
        if (
          reply.tokens.events >=
          (options.stopAfterEvents ?? Number.POSITIVE_INFINITY) * reply.choices.count
        )
          exchange.cancel();
      },
      onEnd: (atUs) => exchange.onEnd(atUs),
      onError: (error) => exchange.onError(error),
    };
    exchange.start(transport, request, tap);
  });
}

class EndpointProber implements Prober {
  private readonly transports = new Map<'grpc' | 'json', Promise<Transport>>();
  private readonly redact: Redact;

  constructor(
    private readonly settings: TransportSettings & {
      readonly target: Target;
      readonly secrets: Secrets;
    },
    private readonly reader: SocketReader,
  ) {
    this.redact = redactor(settings.secrets);
  }

  async probe(backend: Backend, turn: Turn, options: ProbeOptions): Promise<ProbeResult> {
    const { endpoint, secrets } = this.settings;
    const redact = redactor(secrets, backend);
    const wire = encodeTurn(backend, endpoint, turn);
    const request = addSecrets(wire, secrets, backend);
    const reply = new Reply(backend, turn, true);
    const transport = await this.transport(backend.framing === 'grpc');
    const limits = { ...options, redact, keepBytes: LIMITS.errorBodyBytes };
    const { observation, headers, bytes } = await capture(transport, request, reply, limits);

    const redactBody = this.bodyRedactor(observation, backend);
    return {
      ...observation,
      url: endpoint.origin + redactQuery(wire.path, redact),
      method: request.method,
      requestHeaders: shownHeaders(request.headers, secrets),
      requestBody: redact(withoutMedia(request.body ?? '', turn)),
      responseHeaders: this.redactHeaders(headers, redact),
      responseBody: redactBody(bytes.toString()),
      eventsUs: reply.tokens.times.atUs.slice(0, observation.events),
      text: redactBody(reply.kept?.all ?? ''),
    };
  }

  async fetch(side: SideRequest): Promise<SideReply> {
    const { settings } = this;
    const endpoint = side.fromRoot ? { ...settings.endpoint, base: '' } : settings.endpoint;
    const wire: WireRequest = {
      method: side.method ?? (side.grpc ? 'POST' : 'GET'),
      path: sidePath(endpoint, side.route),
      headers: side.headers,
      body: side.body,
    };
    const { observation, headers, bytes } = await capture(
      await this.transport(side.grpc === true),
      addSecrets(wire, settings.secrets, side.backend),
      new Reply(RAW_BACKEND, NO_TURN, false),
      { timeoutMs: side.timeoutMs, redact: this.redact, keepBytes: LIMITS.bodyBytes },
    );
    return {
      url: endpoint.origin + wire.path,
      status: observation.status,
      headers: this.redactHeaders(headers),
      bytes,
      text: this.bodyRedactor(observation)(bytes.toString()),
      failure: observation.failure?.kind === 'empty' ? null : observation.failure,
    };
  }

  async close(): Promise<void> {
    for (const transport of this.transports.values()) await (await transport).close();
  }

  private transport(isGrpc: boolean): Promise<Transport> {
    const framing = isGrpc ? 'grpc' : 'json';
    const opened =
      this.transports.get(framing) ?? openTransport(framing, this.settings, this.reader);
    this.transports.set(framing, opened);
    return opened;
  }

  private bodyRedactor({ failure }: Observation, backend?: Backend): Redact {
    const { secrets, target } = this.settings;
    if (failure !== null) return redactor(secrets, backend);
    const modelNames = target.models.map(({ name }) => name);
    return replyRedactor(secrets, backend, modelNames);
  }

  private redactHeaders(headers: ResponseHeaders, redact = this.redact): ResponseHeaders {
    const entries = Object.entries(headers).map(([name, value]) => [
      name,
      name === 'set-cookie' ? REDACTED : redact(String(value)),
    ]);
    return Object.fromEntries(entries);
  }
}

/** Closing the prober fails its open requests. */
export function openProber(
  target: Target,
  secrets: Secrets,
  endpoint: Endpoint,
  reader: SocketReader = new UserReader(),
): Prober {
  return new EndpointProber({ target, secrets, endpoint }, reader);
}
