/** Opens the rows of a whole dataset, which may be many files. */
import { relative } from 'node:path';
import type { DatasetSpec } from '../../core/workload.js';
import { printable } from '../../io/text.js';
import { SESSION_FORMATS, sessionFormatOf } from '../replay/formats.js';
import { checkSize, type DatasetFile, openDatasetFile } from './bytes.js';
import { detectContainer, openTable } from './container.js';
import type { DatasetFiles } from './folder.js';
import { headerHint } from './log-entry.js';
import { asLog } from './log-table.js';
import { badDataset, type RawRow, type Table } from './table.js';

export interface DatasetTable extends Table {
  /** Why the text that has been read so far may be garbled. */
  encodingDoubt(): string | null;
}

interface OpenFile {
  readonly file: DatasetFile;
  readonly table: Table;
}

async function openFile(
  path: string,
  dataset: DatasetSpec,
  signal?: AbortSignal,
): Promise<OpenFile> {
  const file = await openDatasetFile(path, dataset.encoding);
  const hint = headerHint(dataset.column, dataset);
  const container = path === dataset.path ? dataset.container : await detectContainer(file, hint);
  if (container !== 'parquet') await checkSize(file, signal);
  return { file, table: await openTable(file, container, hint) };
}

/** Refuses a folder whose files differ in something that is decided once for a dataset. */
class Uniformity {
  private readonly firsts = new Map<string, { readonly value: string; readonly name: string }>();

  constructor(private readonly folder: string) {}

  check(trait: string, value: string, name: string): void {
    const first = this.firsts.get(trait) ?? { value, name };
    this.firsts.set(trait, first);
    if (first.value === value) return;
    throw badDataset(this.folder, {
      problem: `has files that differ in their ${trait}`,
      evidence: printable(`${first.name} has ${first.value}, and ${name} has ${value}.`, 400),
      fix: 'Put each kind in a folder of its own. A mix of workloads can then send both.',
    });
  }
}

function kindOf(rows: readonly RawRow[]): string {
  const format = sessionFormatOf(rows.map(({ value }) => value));
  const isOwnKind = format !== null && !SESSION_FORMATS[format].hasPlainRows;
  return isOwnKind ? SESSION_FORMATS[format].name : 'ordinary rows';
}

async function openFiles(
  dataset: DatasetSpec,
  { paths, isFolder }: DatasetFiles,
  signal?: AbortSignal,
): Promise<DatasetTable> {
  const first = await openFile(paths[0] ?? dataset.path, dataset, signal);
  if (!isFolder) return { ...first.table, encodingDoubt: () => first.file.encodingDoubt };

  let encodingDoubt: string | null = null;
  async function* batches(): AsyncGenerator<RawRow[]> {
    const uniformity = new Uniformity(dataset.path);
    for (const path of paths) {
      const { file, table } =
        path === first.file.path ? first : await openFile(path, dataset, signal);
      const name = relative(dataset.path, path);
      if (table.decimalMark) uniformity.check('decimal mark', `"${table.decimalMark}"`, name);

      let isFirst = true;
      for await (const batch of table.batches) {
        if (isFirst && batch.length > 0) uniformity.check('kind of rows', kindOf(batch), name);
        isFirst &&= batch.length === 0;
        // Without a span, a row's text is copied into the index, so a run holds only one file open.
        yield batch.map(({ span, ...row }) => ({ ...row, file: name }));
      }
      encodingDoubt ??= file.encodingDoubt && `In ${printable(name)}: ${file.encodingDoubt}`;
    }
  }
  return { ...first.table, batches: batches(), encodingDoubt: () => encodingDoubt };
}

export async function openDatasetTable(
  dataset: DatasetSpec,
  files: DatasetFiles,
  signal?: AbortSignal,
): Promise<DatasetTable> {
  return asLog(await openFiles(dataset, files, signal), dataset);
}
