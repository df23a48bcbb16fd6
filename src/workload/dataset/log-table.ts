/** Presents a table's rows as the entries of a log. */
import { isJsonObject } from '../../core/json.js';
import type { DatasetSpec } from '../../core/workload.js';
import { type Field, fieldAt, fieldOf } from './field-path.js';
import { itemSources } from './json-source.js';
import { isLog, type LogSettings, logEntry, missingField } from './log-entry.js';
import { BadRow, badDataset, quoted, type RawRow, type Table } from './table.js';
import { holdsSomething } from './unsent.js';

type Batches = Table['batches'];

/** A logger that posts batches leaves a list of rows on each line. */
function unbatched(raw: RawRow): RawRow[] {
  const { value, source } = raw;
  const isBatch = Array.isArray(value) && !value.some((it) => !isJsonObject(it) || 'role' in it);
  if (!isBatch) return [raw];
  const sourceOf = itemSources(() => source?.());
  return value.map((row, index) => ({ ...raw, value: row, source: () => sourceOf(index) }));
}

function entryRow(raw: RawRow, settings: LogSettings): RawRow {
  const { line, file, outerFields } = raw;
  try {
    return { line, file, outerFields, value: logEntry(raw, settings) };
  } catch (error) {
    if (error instanceof BadRow) return { line, file, value: error };
    throw error;
  }
}

/** A row that is too deep to follow is reported when it is read. */
function hasPath(row: Field, path: string): boolean {
  try {
    return holdsSomething(fieldAt(row, path)?.value);
  } catch (error) {
    if (error instanceof BadRow) return false;
    throw error;
  }
}

/** Some rows may lack an optional role, but a path that no row fills is a mistake. */
async function* entries(
  batches: Batches,
  settings: LogSettings & Pick<DatasetSpec, 'path'>,
): AsyncGenerator<RawRow[]> {
  let unseen = Object.entries(settings.fields ?? {});
  let first: Field | undefined;
  for await (const batch of batches) {
    const raws = batch.flatMap(unbatched);
    const rows = raws.flatMap(({ value }) => (value instanceof BadRow ? [] : fieldOf(value)));
    first ??= rows[0];
    unseen = unseen.filter(([, path]) => !rows.some((row) => hasPath(row, path)));
    yield raws.map((raw) => entryRow(raw, settings));
  }

  const [missing] = unseen;
  if (missing === undefined || first === undefined) return;
  throw badDataset(settings.path, {
    problem: `has no row with a value in ${quoted(missing[1])}`,
    evidence: `In its first row, ${missingField(first, ...missing).message}.`,
    fix: `Correct --dataset-field ${missing[0]}, or leave it out.`,
  });
}

/** With `--dataset-field` or `--verbatim`, each row's value becomes a `LogEntry` or a `BadRow`. */
export function asLog<Rows extends Table>(
  table: Rows,
  settings: LogSettings & Pick<DatasetSpec, 'path'>,
): Rows {
  return isLog(settings) ? { ...table, batches: entries(table.batches, settings) } : table;
}
