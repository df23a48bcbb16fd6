/** A run folder, opened for several passes over its records. */
import { stat } from 'node:fs/promises';
import type { Finding } from '../../core/finding.js';
import type { Plan } from '../../core/plan.js';
import type { Block, JournalEntry } from '../../core/run-data.js';
import type { Summary } from '../../core/summary.js';
import { formatNumber, printable } from '../../io/text.js';
import type { StoredShard } from '../store/run-folder.js';
import { listShards, readBlocks, readJournal, readPlan } from '../store/run-folder.js';

/** Files up to this size are decoded once and kept; larger ones are read again for each pass. */
const LARGEST_KEPT_BYTES = 4 * 1024 * 1024;
const MOST_JOURNAL_ENTRIES = 4096;

/** A stretch of the run, from its start. `fromUs` is inside it and `toUs` is not. */
export interface Window {
  readonly fromUs: number;
  readonly toUs: number;
  /** How much later its requests end, on average. Throughput is counted over that later stretch. */
  readonly lagUs?: number;
}

export interface StoredRun {
  readonly plan: Plan;
  /** The scheduler's counts for each host, thinned in a long run. The last entry is always kept. */
  readonly journals: readonly (readonly JournalEntry[])[];
  /** When the last request was due. */
  readonly lastDueUs: number;
  /** When the run ended, after its drain. */
  readonly endUs: number;
  blocks(): AsyncIterable<Block> | Iterable<Block>;
}

async function thinnedJournal(part: StoredShard): Promise<JournalEntry[]> {
  let kept: JournalEntry[] = [];
  let last: JournalEntry | undefined;
  let stride = 1;
  let seen = 0;
  for await (const entry of readJournal(part)) {
    last = entry;
    if (seen++ % stride === 0) kept.push(entry);
    if (kept.length <= MOST_JOURNAL_ENTRIES) continue;
    kept = kept.filter((_, index) => index % 2 === 0);
    stride *= 2;
  }
  return last === undefined || kept.at(-1) === last ? kept : [...kept, last];
}

/** A run's page is made right after its analysis, and need not decode the same files again. */
let latest: { readonly key: string; readonly blocks: WeakRef<Block[]> } | undefined;

async function blocksIfFew(parts: readonly StoredShard[]): Promise<Block[] | null> {
  const paths = parts.flatMap((part) => part.workerFiles);
  const files = await Promise.all(paths.map((path) => stat(path)));
  if (files.reduce((sum, file) => sum + file.size, 0) > LARGEST_KEPT_BYTES) return null;

  const key = JSON.stringify([paths, files.map(({ ino, size, mtimeMs }) => [ino, size, mtimeMs])]);
  const known = latest?.key === key ? latest.blocks.deref() : undefined;
  if (known !== undefined) return known;
  const blocks: Block[] = [];
  for await (const block of readBlocks(parts)) blocks.push(block);
  latest = { key, blocks: new WeakRef(blocks) };
  return blocks;
}

export async function openRun(folder: string): Promise<StoredRun> {
  const plan = await readPlan(folder);
  const parts = await listShards(folder);
  const journals = await Promise.all(parts.map(thinnedJournal));
  const kept = await blocksIfFew(parts);
  const lasts = journals.flatMap((journal) => journal.slice(-1));
  return {
    plan,
    journals,
    lastDueUs: Math.max(0, ...lasts.map((entry) => entry.lastDueUs)),
    endUs: Math.max(0, ...lasts.map((entry) => entry.atUs)),
    blocks: () => kept ?? readBlocks(parts),
  };
}

/** A warning if fewer records could be read than the summary counts. */
export function missingRecords(folder: string, read: number, { requests }: Summary): Finding[] {
  const expected = requests.succeeded + requests.failed;
  const message =
    `Only ${formatNumber(read)} of the ${formatNumber(expected)} records of ${printable(folder)} ` +
    'could be read. Its summary counts them all; charts and comparisons lack the rest.';
  return read < expected ? [{ code: 'records-damaged', message }] : [];
}

/** The window that every request of the run was due in. */
export function wholeRun(run: StoredRun): Window {
  return { fromUs: 0, toUs: run.lastDueUs + 1 };
}

/** A count of the journal at any instant, along a straight line between its entries. */
function countAt(
  journal: readonly JournalEntry[],
  atUs: number,
  read: (entry: JournalEntry) => number,
): number {
  const next = journal.findIndex((entry) => entry.atUs >= atUs);
  const after = journal.at(next);
  if (after === undefined || atUs <= 0) return 0;
  if (next === -1) return read(after);
  const before = journal[next - 1];
  const [fromUs, from] = before && before.atUs > 0 ? [before.atUs, read(before)] : [0, 0];
  return from + ((read(after) - from) * (atUs - fromUs)) / (after.atUs - fromUs);
}

/** How many requests due before this instant never got a slot, as slots go to the oldest first. */
export function strandedBefore(run: StoredRun, atUs: number): number {
  const untilUs = atUs > run.lastDueUs ? Number.POSITIVE_INFINITY : atUs;
  return run.journals.reduce((sum, journal) => {
    const due = countAt(journal, untilUs, (entry) => entry.started + entry.waiting);
    return sum + Math.max(0, due - (journal.at(-1)?.started ?? 0));
  }, 0);
}

/** The same, with the turns that were given up. None of these has a record. */
export function unsentBefore(run: StoredRun, atUs: number): number {
  const untilUs = atUs > run.lastDueUs ? Number.POSITIVE_INFINITY : atUs;
  return run.journals.reduce(
    (sum, journal) => sum + countAt(journal, untilUs, (entry) => entry.unsent),
    strandedBefore(run, atUs),
  );
}
