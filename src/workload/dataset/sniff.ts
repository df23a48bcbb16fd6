import type { Container } from '../../core/workload.js';
import { BadRows } from './bad-rows.js';
import { openDatasetFile } from './bytes.js';
import { detectContainer, openTable } from './container.js';
import { rowReader } from './row.js';

/** Enough to get past a damaged start, and few enough to reject a wrong file quickly. */
const MAX_ROWS_TRIED = 1000;

export interface Sniffed {
  readonly container: Container;
  readonly hasTimes: boolean;
}

/** Detects the kind of dataset from its first good rows. */
export async function sniffDataset(path: string, column: string | null): Promise<Sniffed> {
  const file = await openDatasetFile(path);
  const container = await detectContainer(file, column);
  const table = await openTable(file, container, column);
  const read = rowReader({ column, decimalMark: table.decimalMark });
  const bad = new BadRows(path, container);

  for await (const batch of table.batches) {
    const rows = batch.slice(0, MAX_ROWS_TRIED).flatMap(({ line, value }) => {
      try {
        return [read(value)];
      } catch (error) {
        bad.add(error, line);
        return [];
      }
    });
    if (rows.length > 0) {
      const hasTimes = rows.filter((row) => row.time !== null).length * 2 >= rows.length;
      return { container, hasTimes };
    }
    if (bad.count >= MAX_ROWS_TRIED) break;
  }
  throw bad.refusal(0);
}
