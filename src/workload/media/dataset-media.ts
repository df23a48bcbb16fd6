/**
 * A dataset's media in its index. Inline data is stored apart from its row, so that reading the row
 * on a timing thread stays quick. Files are listed, to be checked before every run.
 */

import { existsSync, statSync } from 'node:fs';
import { dirname, resolve } from 'node:path';
import { inlineData, MEDIA_LIMITS } from '../../core/media.js';
import type { MediaPart, Message } from '../../core/turn.js';
import type { DatasetMedia, DatasetSpec } from '../../core/workload.js';
import type { Row } from '../dataset/row.js';
import { BadRow, type ByteRange } from '../dataset/table.js';
import type { UnsentKind } from '../dataset/unsent.js';
import { type MarkedMessage, placeMedia } from './row-media.js';

export type MediaFile = readonly [path: string, kind: MediaPart['kind'], line: number];

export interface MediaFacts extends DatasetMedia {
  /** Where the index has the JSON of every `MediaFile`. */
  readonly files: ByteRange;
  /** The line of the first inline item that is over the limit, else null. */
  readonly oversizedLine: number | null;
}

function mapMedia(messages: readonly Message[], map: (part: MediaPart) => MediaPart): Message[] {
  return messages.map((message) =>
    message.media === undefined ? message : { ...message, media: message.media.map(map) },
  );
}

/** Where the paths in a dataset start. */
export function mediaFolder({ path }: DatasetSpec): string {
  return statSync(path).isDirectory() ? path : dirname(path);
}

/** macOS may store an accent apart from its letter, in a file's name or in a list of names. */
function spellingOnDisk(folder: string, path: string): string {
  const spellings = [...new Set([path, path.normalize('NFC'), path.normalize('NFD')])];
  if (spellings.length === 1) return path;
  return spellings.find((spelling) => existsSync(resolve(folder, spelling))) ?? path;
}

/** The row without the media that is not sent, which it then names. Its markers stay as text. */
function withSentMedia(row: Row, { skipsMedia, uncarriedMedia = [] }: DatasetSpec): Row {
  if (row.messages.every(({ media }) => media === undefined)) return row;

  const isSent = ({ kind }: MediaPart): boolean => !skipsMedia && !uncarriedMedia.includes(kind);
  const left = row.messages.flatMap(({ media }) => media ?? []).filter((part) => !isSent(part));

  const messages = row.messages.flatMap(({ media, written, ...message }: MarkedMessage) => {
    if (media === undefined) return message;
    const sent = media.filter(isSent);
    if (sent.length > 0) {
      const isWhole = written === undefined || sent.length === media.length;
      return isWhole
        ? { ...message, media: sent }
        : placeMedia([{ ...message, content: written }], sent);
    }
    if (/\S/.test(message.content)) return { ...message, content: written ?? message.content };
    const cause = skipsMedia
      ? '--no-dataset-media leaves that empty'
      : 'the back end cannot send it';
    throw new BadRow(`it has a message of media alone, and ${cause}`);
  });
  const kind: UnsentKind = skipsMedia ? 'mediaSkipped' : 'mediaUncarried';
  const unsent = left.map((part) => ({ kind, name: part.kind }));
  return { ...row, messages, unsent: [...row.unsent, ...unsent] };
}

export class MediaIndexer {
  private readonly kinds = new Set<MediaPart['kind']>();
  private readonly remoteKinds = new Set<MediaPart['kind']>();
  private readonly files = new Map<string, MediaFile>();
  private readonly folder: string;
  private oversizedLine: number | null = null;

  /** `store` appends text to the index. */
  constructor(
    private readonly dataset: DatasetSpec,
    private readonly store: (text: string) => ByteRange,
  ) {
    this.folder = mediaFolder(dataset);
  }

  /** The row as the index holds it. */
  add(given: Row, line: number): Row {
    const row = withSentMedia(given, this.dataset);
    return { ...row, messages: mapMedia(row.messages, (part) => this.addPart(part, line)) };
  }

  /** Undefined for a dataset without media. */
  finish(): MediaFacts | undefined {
    if (this.kinds.size === 0) return undefined;
    return {
      kinds: [...this.kinds],
      remoteKinds: [...this.remoteKinds],
      files: this.store(JSON.stringify([...this.files.values()])),
      oversizedLine: this.oversizedLine,
    };
  }

  private addPart(part: MediaPart, line: number): MediaPart {
    const { kind, source, url } = part;
    this.kinds.add(kind);
    if (source?.from === 'file') {
      const path = spellingOnDisk(this.folder, source.path);
      if (!this.files.has(path)) this.files.set(path, [path, kind, line]);
      return { ...part, source: { ...source, path } };
    }
    if (inlineData(part) === null) {
      this.remoteKinds.add(kind);
      return part;
    }
    if (Buffer.byteLength(url, 'base64') > MEDIA_LIMITS.itemBytes) this.oversizedLine ??= line;
    return { ...part, url: '', source: { from: 'index', fd: -1, ...this.store(url) } };
  }
}

/** Points the stored messages' media at the open index, and at the dataset's folder. */
export function locateMedia(messages: readonly Message[], folder: string, fd: number): Message[] {
  return mapMedia(messages, (part) => {
    const { source } = part;
    if (source?.from === 'index') return { ...part, source: { ...source, fd } };
    if (source?.from !== 'file') return part;
    return { ...part, source: { ...source, path: resolve(folder, source.path) } };
  });
}
