import { resolve } from 'node:path';
import { TextDecoder } from 'node:util';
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

/** A run of non-ASCII bytes with the text around it: the only bytes on which encodings differ. */
const EXCERPT = /[^\x80-\xff]{0,40}[\x80-\xff]+[^\x80-\xff]{0,40}/g;
const MAX_EXCERPTS = 64;

/**
 * A decoder for a user's file; its `encoding` is the name. `bytes` must not end inside a character.
 * Decode with `stream: true`, without which Node 20 reads Windows-1252 as Latin-1.
 * Throws a RangeError for an encoding that Node lacks, such as UTF-32.
 */
export async function decoderFor(bytes: Buffer): Promise<TextDecoder> {
  const { detect } = await import('chardet');
  const excerpts = bytes.toString('latin1').match(EXCERPT)?.slice(0, MAX_EXCERPTS) ?? [];
  // chardet can rank Latin-1 above valid UTF-8 until it has seen four multi-byte characters.
  const sample = Buffer.from(excerpts.join('').repeat(4), 'latin1');
  return new TextDecoder(detect(sample) ?? undefined);
}
