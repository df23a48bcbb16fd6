import { errorCode, errorMessage } from '../../core/errors.js';
import type { Failure } from '../../core/record.js';
import { TransportError } from '../../core/transport.js';

const KINDS: readonly (readonly [codes: RegExp, kind: string])[] = [
  [/^(EMFILE|ENFILE)$/, 'client-descriptors'],
  [/^(EADDRNOTAVAIL|EADDRINUSE)$/, 'client-ports'],
  [/^(ENOMEM|ENOBUFS|UND_ERR_INVALID_ARG)$/, 'client-error'],
  [/^ECONNREFUSED$/, 'connection-refused'],
  [/^(ECONNRESET|EPIPE|UND_ERR_SOCKET|UND_ERR_RES_CONTENT_LENGTH_MISMATCH)$/, 'connection-reset'],
  [/^(ENOTFOUND|EAI_)/, 'dns'],
  [/CERT|SSL|TLS|^EPROTO$|^UNABLE_TO_/, 'tls'],
  [/^(HPE_|UND_ERR_HEADERS_OVERFLOW)/, 'bad-http'],
];

/** Classifies a network, framing or client-host error. */
export function describeError(error: unknown): Failure {
  const message = errorMessage(error);
  if (error instanceof TransportError) return { kind: error.kind, message };

  const code = errorCode(error) ?? '';
  const isParser = error instanceof Error && error.name === 'HTTPParserError';
  const kind = isParser
    ? 'bad-http'
    : (KINDS.find(([codes]) => codes.test(code))?.[1] ?? 'network');
  const omitsCode = code === '' || code.startsWith('UND_') || message.includes(code);
  return { kind, message: omitsCode ? message : `${message} (${code})` };
}
