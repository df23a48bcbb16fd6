import type { ErrorCode } from '../core/codes.js';
import { EXIT, type Explanation, type UserError, userError } from '../core/errors.js';
import type { Notifier } from '../core/finding.js';

export interface PreflightSettings {
  readonly notifier: Notifier;
  /** How long to keep trying a server that is starting; 0 tries once. */
  readonly waitMs: number;
  /** Shows each probe and the start of its reply. */
  readonly verbose: boolean;
  /** Also probes for facts that the run does not need, as `loadgen check` does. */
  readonly thorough?: boolean;
  /** Ends preflight at once, which then throws the signal's reason. */
  readonly signal?: AbortSignal;
}

/** An error caused by the server or this host. It exits with 1, whereas bad input exits with 2. */
export function preflightError(code: ErrorCode, explanation: Explanation): UserError {
  return userError(code, explanation, EXIT.failed);
}
