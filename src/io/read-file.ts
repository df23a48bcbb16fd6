import { resolve } from 'node:path';
import { errorCode, errorMessage, type UserError, userError } from '../core/errors.js';
import { printable } from './text.js';

const REASONS: Readonly<Record<string, string>> = {
  ENOENT: 'does not exist',
  ENOTDIR: 'does not exist',
  EISDIR: 'is a folder, not a file',
  EACCES: 'may not be read by this user',
};

/** Explains why a file that the user named could not be read. `what` is like `config file`. */
export function unreadableFile(path: string, what: string, error: unknown): UserError {
  const reason = REASONS[errorCode(error) ?? ''];
  return userError('file-unreadable', {
    problem: `The ${what} ${printable(resolve(path))} ${reason ?? 'could not be read'}.`,
    evidence: reason === undefined ? printable(errorMessage(error)) : undefined,
    fix: 'Check the path.',
  });
}
