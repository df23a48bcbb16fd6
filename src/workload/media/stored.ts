/** Reads a dataset's media. Types come from the bytes: names are often wrong, and servers check. */
import { readSync } from 'node:fs';
import { readFile } from 'node:fs/promises';
import { isAbsolute } from 'node:path';
import { fileTypeFromBuffer } from 'file-type';
import { inlineData } from '../../core/media.js';
import type { MediaPart, MediaSource } from '../../core/turn.js';

interface StoredMedia {
  readonly bytes: Buffer;
  readonly type: string;
  readonly seconds: number | undefined;
}

type StoredSource = Extract<MediaSource, { from: 'file' | 'index' }>;

/** The media type of a file that starts with these bytes. Null if it is not of this kind. */
export async function typeOf(bytes: Buffer, kind: MediaPart['kind']): Promise<string | null> {
  const [type = ''] = (await fileTypeFromBuffer(bytes))?.mime.split(';') ?? [];
  if (type.startsWith(`${kind}/`)) return type;
  // A container such as WebM or MP4 may hold sound alone.
  return kind === 'audio' && type.startsWith('video/') ? type.replace('video', kind) : null;
}

async function secondsOf(bytes: Buffer): Promise<number | undefined> {
  const { parseBuffer } = await import('music-metadata');
  const parsing = parseBuffer(bytes, undefined, { duration: true, skipCovers: true });
  const seconds = (await parsing.catch(() => null))?.format.duration;
  return Number.isFinite(seconds) ? seconds : undefined;
}

async function readSource(source: StoredSource): Promise<{ bytes: Buffer; declared: string }> {
  if (source.from === 'file') {
    // Only a path that was checked against the dataset's folder has been made absolute.
    if (!isAbsolute(source.path)) throw new Error(`${source.path} has no folder to be read from.`);
    return { bytes: await readFile(source.path), declared: '' };
  }
  const text = Buffer.allocUnsafe(source.length);
  const length = readSync(source.fd, text, 0, source.length, source.offset);
  const { type = '', base64 = '' } = inlineData({ url: text.toString('utf8', 0, length) }) ?? {};
  return { bytes: Buffer.from(base64, 'base64'), declared: type };
}

export async function readStored(
  source: StoredSource,
  kind: MediaPart['kind'],
): Promise<StoredMedia> {
  const { bytes, declared } = await readSource(source);
  const isValid = /^[\w.+-]+\/[\w.+-]+$/.test(declared);
  const type = (await typeOf(bytes, kind)) ?? (isValid ? declared : null);
  if (type === null) {
    const subject = source.from === 'file' ? source.path : "A row's base64";
    throw new Error(`${subject} is in no known ${kind} format.`);
  }
  return { bytes, type, seconds: kind === 'audio' ? await secondsOf(bytes) : undefined };
}
