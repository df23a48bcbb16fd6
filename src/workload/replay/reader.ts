import type { JsonObject } from '../../core/json.js';
import type { Row } from '../dataset/row.js';
import type { DecimalMark, RowPlace } from '../dataset/table.js';
import type { SessionBuilder } from './builder.js';

export interface SessionRow {
  readonly value: JsonObject;
  readonly place: RowPlace;
}

interface RowLinks {
  /** Absent for a row that nothing can refer to. */
  readonly id?: string;
  /** The ids of its parent or of its children. */
  readonly refersTo?: readonly string[];
}

export interface ReadContext {
  readonly session: SessionBuilder;
  readonly blockTokens: number;
  readonly decimalMark: DecimalMark | null;
  /** Interprets a row as an ordinary dataset does. */
  readRow(value: unknown): Row;
}

/** Reads one format of recorded sessions. Each method throws `BadRow` for what it cannot use. */
export interface SessionReader {
  /** Splits a record of the file that holds many rows. */
  split?(record: JsonObject): JsonObject[];
  /**
   * What makes rows one session: the same id, a chain of parents, or a row that no other names with
   * all its descendants. Absent if each row is a whole session.
   */
  readonly grouping?: {
    readonly by: 'id' | 'parent' | 'children';
    linksOf(row: JsonObject): RowLinks;
  };
  /** The rows are in the file's order, except that a root comes first and a parent before its child. */
  read(rows: readonly SessionRow[], context: ReadContext): void;
}
