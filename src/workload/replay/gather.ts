/** Gathers the rows of each session, which may lie anywhere in a file or folder, and reads them. */
import { setImmediate } from 'node:timers/promises';
import { deserialize, serialize } from 'node:v8';
import { errorMessage, UserError } from '../../core/errors.js';
import { isJsonObject, type JsonObject } from '../../core/json.js';
import type { DatasetSpec, SessionFormat } from '../../core/workload.js';
import { CacheWriter } from '../cache-file.js';
import type { Row } from '../dataset/row.js';
import { EMPTY_ROW, rowReader } from '../dataset/row-reader.js';
import {
  BadRow,
  badDataset,
  describePlace,
  type RawRow,
  type RowPlace,
  type Table,
} from '../dataset/table.js';
import { inDependencyOrder, type NamedNode } from '../sessions/validate.js';
import { SessionBuilder } from './builder.js';
import { SESSION_FORMATS } from './formats.js';
import type { SessionReader, SessionRow } from './reader.js';

const SESSIONS_BETWEEN_YIELDS = 200;

/** A row that waits on disk for the rest of its session, since a file may exceed the memory. */
interface HeldRow extends NamedNode {
  readonly place: RowPlace;
  readonly offset: number;
  readonly length: number;
}

export interface SessionSink {
  /** May throw `BadRow`. */
  addRow(session: Row, place: RowPlace): void;
  reject(error: unknown, place: RowPlace): void;
}

function groupById(rows: readonly HeldRow[]): Iterable<HeldRow[]> {
  const groups = new Map<string, HeldRow[]>();
  for (const row of rows) {
    const group = groups.get(row.id) ?? [];
    group.push(row);
    groups.set(row.id, group);
  }
  return groups.values();
}

function groupByParent(rows: readonly HeldRow[]): HeldRow[][] {
  const groups: HeldRow[][] = [];
  const groupOf = new Map<string | undefined, HeldRow[]>();
  for (const row of inDependencyOrder(rows)) {
    const group = groupOf.get(row.after[0]) ?? [];
    if (group.length === 0) groups.push(group);
    group.push(row);
    groupOf.set(row.id, group);
  }
  return groups;
}

/** A child may belong to many sessions. */
function groupByChildren(rows: readonly HeldRow[]): HeldRow[][] {
  const byId = new Map(inDependencyOrder(rows).map((row) => [row.id, row]));
  const children = new Set(rows.flatMap((row) => row.after));
  const roots = rows.filter((row) => !children.has(row.id));
  return roots.map((root) => {
    const group = new Set([root]);
    for (const row of group) {
      for (const id of row.after) group.add(byId.get(id) ?? row);
    }
    return [...group];
  });
}

const GROUPINGS = {
  id: groupById,
  parent: groupByParent,
  children: groupByChildren,
};

class SessionGatherer {
  private readonly held: HeldRow[] = [];
  private readonly scratch = new CacheWriter('rows');
  private readonly readRow: (value: unknown) => Row;
  private records = 0;
  private rows = 0;
  private firstUnread: string | undefined;

  constructor(
    private readonly dataset: DatasetSpec,
    private readonly format: string,
    private readonly reader: SessionReader,
    private readonly table: Table,
    private readonly sink: SessionSink,
  ) {
    this.readRow = rowReader({ column: null, decimalMark: table.decimalMark });
  }

  add({ value, line, file }: RawRow): void {
    const place = { line, file };
    try {
      if (value instanceof BadRow) throw value;
      if (!isJsonObject(value)) throw new BadRow('it is not an object with fields');
      const rows = this.reader.split?.(value) ?? [value];
      this.records++;
      this.rows += rows.length;
      for (const row of rows) this.hold(row, place);
    } catch (error) {
      this.sink.reject(error, place);
      this.firstUnread ??= `${this.where(place)} was left out: ${errorMessage(error)}.`;
    }
  }

  async finish(signal?: AbortSignal): Promise<void> {
    if (this.records > 0 && this.rows === 0) {
      throw badDataset(this.dataset.path, {
        problem: 'has no request to replay',
        fix: 'Spans need "gen_ai." attributes, and an operation such as chat or text_completion.',
      });
    }

    let sessions = 0;
    for (const group of this.groups()) {
      const rows = group.map(({ offset, length, place }) => {
        return { value: deserialize(this.scratch.read(offset, length)), place };
      });
      this.read(rows);
      if (++sessions % SESSIONS_BETWEEN_YIELDS === 0) await setImmediate();
      signal?.throwIfAborted();
    }
  }

  close(): void {
    this.scratch.abandon();
  }

  private readonly where = (place: RowPlace): string => describePlace(this.dataset.path, place);

  /** A row that could not be read may be why a graph is broken. */
  private groups(): Iterable<HeldRow[]> {
    try {
      return GROUPINGS[this.reader.grouping?.by ?? 'id'](this.held);
    } catch (error) {
      if (!(error instanceof UserError) || this.firstUnread === undefined) throw error;
      const { problem, evidence = this.firstUnread, fix } = error;
      throw new UserError(error.code, { problem, evidence, fix }, error.exitCode);
    }
  }

  private hold(value: JsonObject, place: RowPlace): void {
    const links = this.reader.grouping?.linksOf(value);
    if (links === undefined) {
      this.read([{ value, place }]);
      return;
    }

    const { id = `(row ${this.held.length + 1})`, refersTo: after = [] } = links;
    const bytes = serialize(value);
    const stored = { offset: this.scratch.position, length: bytes.length };
    this.held.push({ id, after, where: this.where(place), place, ...stored });
    this.scratch.append(bytes);
  }

  /** One bad row leaves out its whole session, which would otherwise be replayed with a gap. */
  private read(rows: readonly SessionRow[]): void {
    const start = rows[0]?.place ?? { line: 0 };
    const session = new SessionBuilder(start, this.where);
    try {
      const { blockTokens } = this.dataset;
      const { decimalMark } = this.table;
      this.reader.read(rows, { session, blockTokens, decimalMark, readRow: this.readRow });
      const { texts: messages, graph } = session.finish();

      session.place = start;
      const { time, unsent, tenant } = session;
      const verbatim = this.dataset.verbatim && session.verbatim;
      const kind = { format: this.format, sendMode: 'session', isTrace: true } as const;
      const content = { messages, graph, verbatim };
      this.sink.addRow({ ...EMPTY_ROW, ...kind, ...content, time, tenant, unsent }, start);
    } catch (error) {
      this.sink.reject(error, session.place);
    }
  }
}

export async function gatherSessions(
  dataset: DatasetSpec,
  format: SessionFormat,
  table: Table,
  sink: SessionSink,
  signal?: AbortSignal,
): Promise<void> {
  const { name, reader } = SESSION_FORMATS[format];
  const gatherer = new SessionGatherer(dataset, name, await reader(), table, sink);
  try {
    for await (const batch of table.batches) {
      signal?.throwIfAborted();
      for (const raw of batch) gatherer.add(raw);
    }
    await gatherer.finish(signal);
  } finally {
    gatherer.close();
  }
}
