import type { ErrorCode } from './codes.js';

export interface Explanation {
  /** What happened, as one sentence. */
  readonly problem: string;
  /** A URL, the server's message or a line of a file. */
  readonly evidence?: string;
  /** The next step. */
  readonly fix?: string;
}

export const EXIT = { done: 0, failed: 1, badInput: 2, sloMissed: 3, inconclusive: 4 } as const;

/** A failure that the user can act on. It is printed without a stack trace. */
export class UserError extends Error implements Explanation {
  override readonly name = 'UserError';
  /** Stable across releases, such as `model-not-served`. */
  readonly code: string;
  readonly problem: string;
  readonly evidence?: string;
  readonly fix?: string;
  /** 2 for bad flags or input; 1 when the server or the host is the cause. */
  readonly exitCode: number;

  constructor(code: string, explanation: Explanation, exitCode: number = EXIT.badInput) {
    const { problem, evidence, fix } = explanation;
    super([problem, evidence, fix].filter(Boolean).join('\n'));
    this.code = code;
    this.problem = problem;
    this.evidence = evidence;
    this.fix = fix;
    this.exitCode = exitCode;
  }
}

/** One of loadgen's own errors. The constructor takes any code, since users' back ends call it. */
export function userError(code: ErrorCode, explanation: Explanation, exitCode?: number): UserError {
  return new UserError(code, explanation, exitCode);
}

export function conflict(problem: string, fix: string): UserError {
  return userError('conflicting-flags', { problem, fix });
}

/** The system code of an error (`ECONNREFUSED`), looking through causes and aggregates. */
export function errorCode(error: unknown): string | null {
  if (!(error instanceof Error)) return null;
  const inner = errorCode(error instanceof AggregateError ? error.errors[0] : error.cause);
  const { code } = error as { code?: unknown };
  return inner ?? (typeof code === 'string' ? code : null);
}

/** The message of any thrown value. Node's aggregate connection errors have none of their own. */
export function errorMessage(error: unknown): string {
  if (error instanceof AggregateError && error.errors.length > 0) {
    return [...new Set(error.errors.map(errorMessage))].join('; ');
  }
  if (!(error instanceof Error)) return String(error);
  const cause = error.cause === undefined ? '' : errorMessage(error.cause);
  return error.message.includes(cause) ? error.message : `${error.message}: ${cause}`;
}

/** Names the workload of a mix that an error is about. */
export function inWorkload(name: string | null, error: unknown, advice?: string): unknown {
  if (name === null || !(error instanceof UserError)) return error;
  const { evidence } = error;
  const fix = advice ? [error.fix, advice].join('\n').trim() : error.fix;
  const problem = `Workload "${name}": ${error.problem}`;
  return new UserError(error.code, { problem, evidence, fix }, error.exitCode);
}
