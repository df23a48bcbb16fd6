import { closeSync, openSync, read, readSync } from 'node:fs';
import { basename } from 'node:path';
import { promisify } from 'node:util';
import type { VerbatimBody } from '../../core/turn.js';
import type { DatasetSpec } from '../../core/workload.js';
import { printable } from '../../io/text.js';
import { type CachedFile, cacheName, openCached, readAt } from '../cache-file.js';
import { locateMedia, type MediaFile, mediaFolder } from '../media/dataset-media.js';
import type { RecordedGraph } from '../replay/recorded.js';
import { decodeEntry, type IndexEntry, type TextLocation } from './entry.js';
import { datasetFiles, datasetStamp } from './folder.js';
import {
  type CopiedRow,
  type IndexFacts,
  NUMBER_BYTES,
  type StoredBody,
  writeIndex,
} from './index-writer.js';
import type { Row } from './row.js';
import { parseRowJson } from './row-json.js';
import { rowReader } from './row-reader.js';
import { type ByteRange, badDataset } from './table.js';

const PAGE_BYTES = 4096;
const PAGE_NUMBERS = PAGE_BYTES / NUMBER_BYTES;
const PAGES = 256;

const readInto = promisify(read);

/** Progress reporting and cancellation for slow work on a dataset. */
export interface DatasetProgress {
  readonly signal?: AbortSignal;
  status(message: string): void;
}

type RowContent = Pick<Row, 'messages' | 'body' | 'columns'> & {
  readonly verbatim?: readonly StoredBody[];
};

/**
 * Random access to a dataset's rows in fixed memory. Entries are read with small blocking calls,
 * which take microseconds because the checksum pass has just put the index in the page cache.
 */
export class DatasetIndex {
  readonly facts: IndexFacts;
  /** Read when it is sent, since the bodies of a session each repeat its history. */
  verbatimBody({ offset, length, isLimited }: StoredBody): VerbatimBody {
    return { text: readAt(this.indexFd, offset, length).toString(), isLimited };
  }

  /** Where the paths of its media start. */
  readonly folder: string;
  private readonly pages = Buffer.allocUnsafe(PAGES * PAGE_BYTES);
  private readonly cachedPages = new Float64Array(PAGES).fill(-1);
  private readonly readRow: (value: unknown) => Row;
  private readonly indexFd: number;
  private readonly datasetFd: number;

  constructor(
    private readonly dataset: DatasetSpec,
    file: CachedFile<IndexFacts>,
  ) {
    this.facts = file.facts;
    this.folder = mediaFolder(dataset);
    this.indexFd = file.fd;
    this.datasetFd = openSync(dataset.path, 'r');
    this.readRow = rowReader({ ...dataset, decimalMark: '.' });
  }

  entry(row: number): IndexEntry {
    let at = this.number(this.facts.tableAt + 2 * row);
    return decodeEntry(() => this.number(at++));
  }

  /** The time since the first row, in the file's own unit. */
  time(row: number): number {
    return this.number(this.facts.tableAt + 2 * row + 1);
  }

  graph({ offset, length }: ByteRange): RecordedGraph {
    return JSON.parse(readAt(this.indexFd, offset, length).toString());
  }

  /** Blocking: use before the load. */
  contentSync(location: TextLocation): RowContent {
    return this.parse(location, readAt(this.fdOf(location), location.offset, location.length));
  }

  async content(location: TextLocation): Promise<RowContent> {
    const { offset, length } = location;
    const bytes = Buffer.allocUnsafe(length);
    const { bytesRead } = await readInto(this.fdOf(location), bytes, 0, length, offset);
    return this.parse(location, bytes.subarray(0, bytesRead));
  }

  mediaFiles(): MediaFile[] {
    const files = this.facts.media?.files;
    return files ? JSON.parse(readAt(this.indexFd, files.offset, files.length).toString()) : [];
  }

  close(): void {
    closeSync(this.indexFd);
    closeSync(this.datasetFd);
  }

  private fdOf(location: TextLocation): number {
    return location.isCopy ? this.indexFd : this.datasetFd;
  }

  private parse(location: TextLocation, bytes: Buffer): RowContent {
    const value = parseRowJson(bytes.toString());
    if (value === undefined) throw changed(this.dataset.path);
    if (!location.isCopy) return { ...this.readRow(value), verbatim: undefined };
    const [messages, body, sent, verbatim] = value as CopiedRow;
    const columns = sent ?? undefined;
    if (this.facts.media === undefined) return { messages, body, columns, verbatim };
    return { messages: locateMedia(messages, this.folder, this.indexFd), body, columns };
  }

  private number(at: number): number {
    const page = Math.floor(at / PAGE_NUMBERS);
    const slot = page % PAGES;
    if (this.cachedPages[slot] !== page) {
      readSync(this.indexFd, this.pages, slot * PAGE_BYTES, PAGE_BYTES, page * PAGE_BYTES);
      this.cachedPages[slot] = page;
    }
    return this.pages.readDoubleLE(slot * PAGE_BYTES + (at % PAGE_NUMBERS) * NUMBER_BYTES);
  }
}

function changed(path: string): Error {
  return badDataset(path, {
    problem: 'has changed since the run was planned',
    fix: 'Start again, and leave the file alone until the run ends.',
  });
}

/** The settings that affect how a file is parsed into rows. */
export function readingKey(dataset: DatasetSpec): unknown[] {
  const { container, column, replay, blockTokens, encoding, skipsMedia, task, columns } = dataset;
  const rows = [container, column, encoding, skipsMedia, task, columns, dataset.sessions];
  const log = [dataset.fields, dataset.verbatim];
  const leftOut = [dataset.isTextOnly, ...(dataset.uncarriedMedia ?? [])];
  return [...rows, ...log, replay !== null, blockTokens, ...leftOut];
}

/** Opens the cached index, or builds it if it is missing or stale. */
export async function openIndex(
  dataset: DatasetSpec,
  progress: DatasetProgress,
): Promise<DatasetIndex> {
  const { path, digest } = dataset;
  const files = await datasetFiles(path);
  const stamp = await datasetStamp(files);
  const name = cacheName('index', [path, ...readingKey(dataset)]);
  let file = openCached<IndexFacts>(name, (facts) => facts.stamp === stamp);
  if (file === null) {
    const isLarge = Number.parseInt(stamp, 10) > 8 * 1024 * 1024;
    if (isLarge)
      progress.status(`Reading ${printable(basename(path))}; later runs will start sooner.`);
    file = await writeIndex(dataset, files, name, stamp, progress.signal);
  }
  if (digest === null || digest === file.facts.digest) return new DatasetIndex(dataset, file);
  closeSync(file.fd);
  throw changed(path);
}
