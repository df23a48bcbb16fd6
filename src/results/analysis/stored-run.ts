/** A run folder, opened for several passes over its records. */
import { stat } from 'node:fs/promises';
import type { Finding } from '../../core/finding.js';
import type { Plan } from '../../core/plan.js';
import type { Block, JournalEntry } from '../../core/run-data.js';
import type { Summary } from '../../core/summary.js';
import { formatNumber, printable } from '../../io/text.js';
import { sumBy, sumOf } from '../stats/statistics.js';
import { readJournal } from '../store/blocks.js';
import { listShards, readBlocks, readPlan, type StoredShard } from '../store/run-folder.js';

/** Record files up to this total size are cached; larger ones are decoded again for each pass. */
const MAX_CACHED_BYTES = 4 * 1024 * 1024;
const MAX_JOURNAL_ENTRIES = 4096;

/** A time range, measured from the run's start. It includes `fromUs` and excludes `toUs`. */
export interface Window {
  readonly fromUs: number;
  readonly toUs: number;
  /** Its requests' mean latency. Throughput is counted over the window shifted by this much. */
  readonly lagUs?: number;
}

export interface StoredRun {
  readonly plan: Plan;
  /** The scheduler's counts for each host, downsampled in a long run. The last entry is kept. */
  readonly journals: readonly (readonly JournalEntry[])[];
  /** When the last request was due. */
  readonly lastDueUs: number;
  /** When the run ended, after its drain. */
  readonly endUs: number;
  blocks(): AsyncIterable<Block> | Iterable<Block>;
}

async function downsampledJournal(shard: StoredShard): Promise<JournalEntry[]> {
  let kept: JournalEntry[] = [];
  let last: JournalEntry | undefined;
  let stride = 1;
  let seen = 0;
  for await (const entry of readJournal(shard)) {
    last = entry;
    if (seen++ % stride === 0) kept.push(entry);
    if (kept.length <= MAX_JOURNAL_ENTRIES) continue;
    kept = kept.filter((_, index) => index % 2 === 0);
    stride *= 2;
  }
  return last === undefined || kept.at(-1) === last ? kept : [...kept, last];
}

/** A run's HTML page is built right after its analysis, and reuses the decoded blocks. */
let cache: { readonly key: string; readonly blocks: WeakRef<Block[]> } | undefined;

async function cachedBlocks(shards: readonly StoredShard[]): Promise<Block[] | null> {
  const paths = shards.flatMap((shard) => shard.workerFiles);
  const files = await Promise.all(paths.map((path) => stat(path)));
  if (sumBy(files, (file) => file.size) > MAX_CACHED_BYTES) return null;

  const key = JSON.stringify([paths, files.map(({ ino, size, mtimeMs }) => [ino, size, mtimeMs])]);
  const known = cache?.key === key ? cache.blocks.deref() : undefined;
  if (known !== undefined) return known;
  const blocks: Block[] = [];
  for await (const block of readBlocks(shards)) blocks.push(block);
  cache = { key, blocks: new WeakRef(blocks) };
  return blocks;
}

export async function openRun(folder: string): Promise<StoredRun> {
  const plan = await readPlan(folder);
  const shards = await listShards(folder);
  const journals = await Promise.all(shards.map(downsampledJournal));
  const cached = await cachedBlocks(shards);
  const lasts = journals.flatMap((journal) => journal.slice(-1));
  return {
    plan,
    journals,
    lastDueUs: Math.max(0, ...lasts.map((entry) => entry.lastDueUs)),
    endUs: Math.max(0, ...lasts.map((entry) => entry.atUs)),
    blocks: () => cached ?? readBlocks(shards),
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

/** A journal count at any instant, linearly interpolated between entries. */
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

/** How many requests due before this instant were never admitted. Admission is oldest first. */
export function neverAdmittedBefore(run: StoredRun, atUs: number): number {
  const untilUs = atUs > run.lastDueUs ? Number.POSITIVE_INFINITY : atUs;
  return sumBy(run.journals, (journal) => {
    const due = countAt(journal, untilUs, (entry) => entry.started + entry.waiting);
    return Math.max(0, due - (journal.at(-1)?.started ?? 0));
  });
}

/** `neverAdmittedBefore` plus the abandoned conversation turns. None of these has a record. */
export function unsentBefore(run: StoredRun, atUs: number): number {
  const untilUs = atUs > run.lastDueUs ? Number.POSITIVE_INFINITY : atUs;
  const abandoned = run.journals.map((journal) =>
    countAt(journal, untilUs, (entry) => entry.unsent),
  );
  return sumOf([neverAdmittedBefore(run, atUs), ...abandoned]);
}
