/** The entries of a run's append-only files: record blocks, the journal and scrape rounds. */
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import type { RequestRecord } from '../../core/record.js';
import type { Block, JournalEntry } from '../../core/run-data.js';
import type { ScrapeRound } from '../../core/scrape.js';
import { checkFormat } from './json-file.js';
import { journalFile } from './layout.js';
import { type Damage, readLog } from './log-file.js';

const BLOCK_FORMAT = 1;
const SCRAPES_FORMAT = 1;

/** On disk, records are rows under one list of field names. */
interface StoredBlock extends Omit<Block, 'records'> {
  readonly format: number;
  readonly fields: readonly string[];
  readonly rows: readonly (readonly unknown[])[];
}

/** All records come from one constructor, so they have the same fields in the same order. */
export function storedBlock({ records, ...rest }: Block): StoredBlock {
  const fields = Object.keys(records[0] ?? {});
  return { format: BLOCK_FORMAT, ...rest, fields, rows: records.map(Object.values) };
}

export function storedJournalEntry(entry: JournalEntry): unknown {
  return { format: BLOCK_FORMAT, ...entry };
}

function toRecords({ fields, rows }: StoredBlock): RequestRecord[] {
  // V8 turns an object into a slow dictionary if it gains this many fields one by one; a copy stays
  // fast.
  const blank: Record<string, unknown> = Object.fromEntries(fields.map((field) => [field, null]));
  return rows.map((row) => {
    const record = { ...blank };
    for (let column = 0; column < fields.length; column++) {
      record[fields[column] as string] = row[column];
    }
    return record as unknown as RequestRecord;
  });
}

export async function* readBlockFile(
  path: string,
  onDamage?: (damage: Damage) => void,
): AsyncGenerator<Block> {
  for await (const value of readLog(path, onDamage)) {
    const stored = checkFormat(path, value, BLOCK_FORMAT) as unknown as StoredBlock;
    const { format, fields, rows, ...rest } = stored;
    yield { ...rest, records: toRecords(stored) };
  }
}

/** Yields nothing for a shard without a journal. */
export async function* readJournal(
  shard: { readonly path: string },
  onDamage?: (damage: Damage) => void,
): AsyncGenerator<JournalEntry> {
  const path = journalFile(shard.path);
  if (!existsSync(path)) return;
  for await (const value of readLog(path, onDamage)) {
    yield checkFormat(path, value, BLOCK_FORMAT) as unknown as JournalEntry;
  }
}

export const scrapesFile = (folder: string): string => join(folder, 'server-metrics.msgpack');

export function storedRound(readings: ScrapeRound): unknown {
  return { format: SCRAPES_FORMAT, readings };
}

/** Yields nothing for a run without scrapes. An incomplete last entry is dropped. */
export async function* readRounds(
  folder: string,
  onDamage?: (damage: Damage) => void,
): AsyncGenerator<ScrapeRound> {
  const path = scrapesFile(folder);
  if (!existsSync(path)) return;
  for await (const value of readLog(path, onDamage)) {
    yield checkFormat(path, value, SCRAPES_FORMAT).readings as ScrapeRound;
  }
}
