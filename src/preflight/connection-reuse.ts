import { generatesText } from '../core/batch.js';
import type { Plan } from '../core/plan.js';

export const NO_REUSE_NOTE =
  'llama.cpp closes a connection after each stream, so every request opens its own. ' +
  'Behind a gateway that keeps connections, give --connection-reuse pooled.';

/**
 * llama.cpp announces keep-alive, but closes the connection just after a stream ends. A request that
 * is written in between is reset, though the server could have served it. TLS or a proxy usually means
 * that the connection ends elsewhere.
 */
export function closesAfterStreams({ server, target }: Plan): boolean {
  const isDirect =
    target.proxy === null && target.endpoints.every(({ origin }) => origin.startsWith('http:'));
  return server?.kind === 'llama.cpp' && isDirect && target.stream && generatesText(target);
}
