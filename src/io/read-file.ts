import { resolve } from 'node:path';
import type { DecoderStream } from 'iconv-lite';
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

export async function isEncoding(name: string): Promise<boolean> {
  return (await import('iconv-lite')).default.encodingExists(name);
}

/** Short texts are too often mistaken for other legacy encodings, so those are not candidates. */
const ENCODINGS = ['ascii', 'utf-8', 'utf-16', 'utf-16-le', 'utf-16-be', 'windows-1252'];

/** The encoding of a user's file, as named or else judged by some of its bytes, and a decoder for it. */
export async function decoderFor(
  bytes: Buffer,
  named?: string,
): Promise<{ encoding: string; decoder: DecoderStream }> {
  const iconv = await import('iconv-lite');
  const options = { includeEncodings: ENCODINGS, maxBytes: bytes.length + 1 };
  const encoding =
    named ?? (await import('jschardet')).chardet.detect(bytes, options).encoding ?? 'utf-8';
  return { encoding, decoder: iconv.default.getDecoder(encoding) };
}
