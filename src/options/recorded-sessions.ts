/** The defaults that a dataset of recorded sessions changes. */
import { userError } from '../core/errors.js';
import type { DatasetSpec, SessionFormat, WorkloadEntry } from '../core/workload.js';
import { SESSION_FORMATS } from '../workload/replay/formats.js';
import { describesAgent } from './agent.js';
import { isGiven, type ParsedOptions } from './parse.js';

/** With `--no-multi-turn`, rows that are whole requests are read as an ordinary dataset. */
export function recordedSessionsOf(
  options: ParsedOptions,
  format: SessionFormat | undefined,
): Pick<DatasetSpec, 'sessions' | 'blockTokens'> {
  if (format === undefined) return { blockTokens: options.traceBlockTokens };

  const { hasPlainRows, blockTokens: usual } = SESSION_FORMATS[format];
  const isBlockGiven = isGiven(options.given, 'traceBlockTokens');
  if (isBlockGiven && !hasPlainRows) {
    throw userError('idle-flag', {
      problem:
        '--trace-block-tokens has no effect on this dataset, which has no hash ids or states their size.',
      fix: 'Leave it out.',
    });
  }
  const blockTokens = isBlockGiven || usual === undefined ? options.traceBlockTokens : usual;
  return hasPlainRows && options.multiTurn === false
    ? { blockTokens }
    : { sessions: format, blockTokens };
}

/** Scripted tool results answer scripted replies, so those are the default where there are both. */
export function historyOf(
  options: ParsedOptions,
  dataset: DatasetSpec | null,
): WorkloadEntry['history'] {
  if (describesAgent(options.given) && !isGiven(options.given, 'history')) return 'scripted';
  if (dataset?.sessions === undefined) return options.history;
  const { name, replies, hasPlainRows } = SESSION_FORMATS[dataset.sessions];
  if (!isGiven(options.given, 'history')) return replies === 'live' ? 'live' : 'scripted';
  if (replies !== 'hashed' || options.history === 'scripted') return options.history;
  // The first release took the flag for rows that it could read, so it is only noted as idle.
  if (hasPlainRows) return 'scripted';
  throw userError('idle-flag', {
    problem: `--history live cannot change a ${name} trace, whose hash ids give each prompt whole.`,
    fix: 'Leave it out.',
  });
}
