/**
 * Reads a dataset once, validating every row, and writes its index: each row's entry (preceded by a
 * copy of its text if it cannot be read in place), then a table of entry offsets and arrival times.
 */

import type { VerbatimBody } from '../../core/turn.js';
import type { DatasetSpec } from '../../core/workload.js';
import { type CachedFile, CacheWriter } from '../cache-file.js';
import { type MediaFacts, MediaIndexer } from '../media/dataset-media.js';
import type { RecordedGraph } from '../replay/recorded.js';
import { ambiguousDataset, BadRows } from './bad-rows.js';
import { checkBlocks } from './blocks.js';
import { openDatasetTable } from './dataset-table.js';
import { encodeEntry, type TextLocation } from './entry.js';
import { type DatasetFiles, datasetDigest } from './folder.js';
import { requestsIn } from './messages.js';
import { NumberList } from './number-list.js';
import type { Row } from './row.js';
import { rowReader } from './row-reader.js';
import { AmbiguousValue, type ByteRange, type RawRow, type RowPlace, type Table } from './table.js';
import { TimeColumn, type TimeFacts } from './times.js';
import { kindByName, type UnsentCount, type UnsentPart, UnsentTally } from './unsent.js';

export const NUMBER_BYTES = 8;
const BUFFER_BYTES = 1024 * 1024;
const MAX_MODELS = 4096;
/** Each tenant has histograms of its own on every worker. */
export const MAX_TENANTS = 100;
export const OTHER_TENANTS = '(others)';

/** Where the index has a verbatim body. */
export interface StoredBody extends ByteRange {
  readonly isLimited: boolean;
}

/** A row's text as the index holds it. */
export type CopiedRow = [Row['messages'], Row['body'], Row['columns'], StoredBody[]?];

export interface IndexFacts {
  /** The dataset's `fileStamp` when it was indexed. */
  readonly stamp: string;
  readonly digest: string;
  /** For a folder, how many of its files were read and how many were not. */
  readonly files?: { readonly read: number; readonly skipped: number };
  readonly format: string;
  readonly column: string | null;
  readonly titleLines: number;
  readonly headerDoubt: string | null;
  readonly encodingDoubt: string | null;
  readonly rows: number;
  readonly messages: number;
  /** The most turns in a row. */
  readonly mostTurns: number;
  /** Rows of which only the first turn is sent without `--multi-turn`. */
  readonly withLaterTurns: number;
  readonly unsent: readonly UnsentCount[];
  /** The largest input plus output length; null if any row has text or lacks a length. */
  readonly longest: number | null;
  /** Rows with neither an output length nor a reply. */
  readonly withoutOutput: number;
  readonly models: readonly string[];
  readonly tenants: readonly string[];
  /** Rows that name no tenant. */
  readonly withoutTenant: number;
  readonly media?: MediaFacts;
  readonly badRows: number;
  readonly badExamples: readonly string[];
  readonly time: TimeFacts | null;
  /** The table's offset, in 8-byte numbers. It has two numbers for each row. */
  readonly tableAt: number;
}

/** Buffers small writes, and keeps everything aligned to 8 bytes. */
class IndexOutput {
  private readonly buffer = Buffer.allocUnsafe(BUFFER_BYTES);
  private used = 0;

  constructor(private readonly file: CacheWriter) {}

  get position(): number {
    return this.file.position + this.used;
  }

  number(value: number): void {
    if (this.used === BUFFER_BYTES) this.flush();
    this.used = this.buffer.writeDoubleLE(value, this.used);
  }

  /** Returns the length without its padding. */
  text(text: string): number {
    const length = Buffer.byteLength(text);
    const padded = text + ' '.repeat((NUMBER_BYTES - (length % NUMBER_BYTES)) % NUMBER_BYTES);
    if (this.used + length > BUFFER_BYTES) this.flush();
    if (length > BUFFER_BYTES) this.file.append(Buffer.from(padded));
    else this.used += this.buffer.write(padded, this.used);
    return length;
  }

  flush(): void {
    this.file.append(this.buffer.subarray(0, this.used));
    this.used = 0;
  }
}

type RowOrigin = Omit<RawRow, 'value'>;

class Indexer {
  private readonly entries = new NumberList();
  private readonly models = new Map<string, number>();
  private readonly tenants = new Map<string, number>();
  private readonly times: TimeColumn | null;
  private readonly read: (value: unknown) => Row;
  private readonly bad: BadRows;
  private readonly unsent = new UnsentTally();
  private readonly media: MediaIndexer;
  private first: Row | null = null;
  private messages = 0;
  private mostTurns = 1;
  private withLaterTurns = 0;
  private withoutOutput = 0;
  private withoutTenant = 0;
  private longest: number | null = 0;

  constructor(
    private readonly dataset: DatasetSpec,
    private readonly table: Table,
    private readonly output: IndexOutput,
  ) {
    this.read = rowReader({ ...dataset, decimalMark: table.decimalMark });
    this.times = dataset.replay === null ? null : new TimeColumn(table.decimalMark);
    this.media = new MediaIndexer(dataset, (text) => ({
      offset: output.position,
      length: output.text(text),
    }));
    this.bad = new BadRows(dataset.path, dataset.container);
  }

  add(raw: RawRow): void {
    try {
      this.addRow(this.read(raw.value), raw);
    } catch (error) {
      this.bad.add(error, raw, this.entries.length + this.bad.count + 1);
    }
  }

  /** Throws `BadRow` for a row that cannot be used. */
  addRow(read: Row, origin: RowOrigin): void {
    const hasMedia = read.messages.some((message) => message.media !== undefined);
    const row = hasMedia ? this.media.add(read, origin.line) : read;
    checkBlocks(row, this.dataset.blockTokens);
    this.times?.add(row, origin.line);
    const copy = row.sendMode === 'lengths' || (origin.span && !hasMedia) ? null : this.copyOf(row);
    this.write(row, this.placeText(origin, copy));
    this.count(row);
    this.unsent.addRow(this.unsentParts(origin, row));
  }

  reject(error: unknown, place: RowPlace): void {
    this.bad.add(error, place);
  }

  finish(encodingDoubt: string | null): Omit<IndexFacts, 'stamp' | 'digest'> {
    const { first, bad, messages, mostTurns, longest } = this;
    const rows = this.entries.length;
    if (first === null || bad.count > rows) throw bad.refusal(rows, encodingDoubt);

    const media = this.media.finish();
    const tableAt = this.output.position / NUMBER_BYTES;
    const time = this.writeTable();
    const { format, column } = first;
    return {
      ...{ format, column, rows, messages, mostTurns, longest, time, tableAt },
      withLaterTurns: this.withLaterTurns,
      withoutOutput: this.withoutOutput,
      unsent: this.unsent.counts(),
      media,
      encodingDoubt,
      headerDoubt: this.table.headerDoubt ?? null,
      titleLines: this.table.titleLines ?? 0,
      models: [...this.models.keys()],
      tenants: [...this.tenants.keys()],
      withoutTenant: this.withoutTenant,
      badRows: bad.count,
      badExamples: bad.examples(),
    };
  }

  private unsentParts(
    { outerFields = [] }: RowOrigin,
    { unsent, time, isTrace }: Row,
  ): UnsentPart[] {
    const parts = [...unsent, ...outerFields.map((name) => ({ kind: kindByName(name), name }))];
    // A trace is replayed unless the user chose otherwise.
    if (time !== null && this.times === null) {
      parts.push({ kind: isTrace ? 'label' : 'time', name: time.column });
    }
    return parts;
  }

  private copyOf({ messages, body, columns, verbatim }: Row): string {
    const copy: CopiedRow = [messages, body, columns];
    const store = ({ text, isLimited }: VerbatimBody): StoredBody => {
      const offset = this.output.position;
      return { offset, length: this.output.text(text), isLimited };
    };
    if (verbatim !== undefined) copy.push(verbatim.map(store));
    return JSON.stringify(copy);
  }

  private tenantIndex(given: string | undefined): number | null {
    if (given === undefined) {
      this.withoutTenant++;
      return null;
    }
    const hasRoom = this.tenants.has(given) || this.tenants.size < MAX_TENANTS;
    const name = hasRoom ? given : OTHER_TENANTS;
    if (!this.tenants.has(name)) this.tenants.set(name, this.tenants.size);
    return this.tenants.get(name) ?? null;
  }

  private placeText({ span }: RowOrigin, copy: string | null): TextLocation | null {
    const firstMessage = this.messages;
    if (copy === null) return span === undefined ? null : { ...span, isCopy: false, firstMessage };
    const offset = this.output.position;
    return { offset, length: this.output.text(copy), isCopy: true, firstMessage };
  }

  private modelIndex(name: string | null): number | null {
    if (name === null) return null;
    if (!this.models.has(name) && this.models.size < MAX_MODELS) {
      this.models.set(name, this.models.size);
    }
    return this.models.get(name) ?? null;
  }

  private write(row: Row, text: TextLocation | null): void {
    const offset = this.output.position;
    const graph = row.graph && { offset, length: this.output.text(JSON.stringify(row.graph)) };
    this.entries.push(this.output.position / NUMBER_BYTES);
    const location = row.sendMode === 'lengths' ? null : text;
    const names = { model: this.modelIndex(row.model), tenant: this.tenantIndex(row.tenant) };
    const numbers = encodeEntry(row, names, location, graph);
    for (const number of numbers) this.output.number(number);
  }

  private countSession({ steps }: RecordedGraph): void {
    for (const { model = null } of steps) this.modelIndex(model);
    if (steps.some((step) => (step.outputTokens ?? step.written) === undefined))
      this.withoutOutput++;
    this.mostTurns = Math.max(this.mostTurns, steps.length);
    this.longest = null;
  }

  private count(row: Row): void {
    this.first ??= row;
    this.messages += row.messages.length;
    if (row.graph !== undefined) {
      this.countSession(row.graph);
      return;
    }

    const turns = requestsIn(row.messages);
    const isAnswered =
      row.sendMode === 'conversation' && row.messages.some((it) => it.role === 'assistant');
    if (row.outputTokens === null && !isAnswered) this.withoutOutput++;
    if (row.sendMode === 'conversation' && turns > 1) this.withLaterTurns++;
    if (row.sendMode !== 'request') this.mostTurns = Math.max(this.mostTurns, turns);
    this.longest =
      this.longest === null || row.inputTokens === null || row.outputTokens === null
        ? null
        : Math.max(this.longest, row.inputTokens + row.outputTokens);
  }

  /** A trace's rows are sorted by time, whatever their order in the file. */
  private writeTable(): TimeFacts | null {
    const { times, facts } = this.times?.finish() ?? {};
    const entries = this.entries.view();
    const timeOf = (row: number): number => times?.[row] ?? 0;
    const order = new Uint32Array(entries.length).map((_, row) => row);
    if (order.some((row) => row > 0 && timeOf(row) < timeOf(row - 1))) {
      order.sort((one, other) => timeOf(one) - timeOf(other) || one - other);
    }
    for (const row of order) {
      this.output.number(entries[row] ?? 0);
      this.output.number(timeOf(row));
    }
    this.output.flush();
    return facts ?? null;
  }
}

export async function writeIndex(
  dataset: DatasetSpec,
  files: DatasetFiles,
  name: string,
  stamp: string,
  signal?: AbortSignal,
): Promise<CachedFile<IndexFacts>> {
  const { path, sessions } = dataset;
  const table = await openDatasetTable(dataset, files, signal);
  const file = new CacheWriter(name);
  try {
    const indexer = new Indexer(dataset, table, new IndexOutput(file));
    if (sessions === undefined) {
      for await (const batch of table.batches) {
        signal?.throwIfAborted();
        for (const raw of batch) indexer.add(raw);
      }
    } else {
      const { gatherSessions } = await import('../replay/gather.js');
      await gatherSessions(dataset, sessions, table, indexer, signal);
    }

    const facts = indexer.finish(table.encodingDoubt());
    const counts = files.isFolder
      ? { read: files.paths.length, skipped: files.skipped }
      : undefined;
    return file.commit({ ...facts, stamp, files: counts, digest: await datasetDigest(files) });
  } catch (error) {
    file.abandon();
    throw error instanceof AmbiguousValue ? ambiguousDataset(path, error) : error;
  }
}
