import { createSecureContext, type SecureContext } from 'node:tls';
import type { TransportSettings } from '../core/transport.js';
import { trustedCertificates } from '../io/certificates.js';

/** Shared by all of a thread's endpoints, since it takes tens of milliseconds to build. */
let systemContext: SecureContext | undefined;

/** The TLS context that trusts `--ca-file`, or else the system's authorities. */
export function secureContextFor(target: TransportSettings['target']): SecureContext {
  if (target.insecure) return createSecureContext();
  if (target.caCertificates !== null) return createSecureContext({ ca: target.caCertificates });
  systemContext ??= createSecureContext({ ca: trustedCertificates() });
  return systemContext;
}
