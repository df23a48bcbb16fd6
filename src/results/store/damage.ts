/** Finds what a run folder has lost, and what was put into it. Nothing here writes. */
import { existsSync } from 'node:fs';
import { readdir } from 'node:fs/promises';
import { basename, join } from 'node:path';
import { EXIT, userError } from '../../core/errors.js';
import { type Finding, findingsIn } from '../../core/finding.js';
import type { RequestRecord } from '../../core/record.js';
import type { Block, JournalEntry } from '../../core/run-data.js';
import { formatNumber, printable } from '../../io/text.js';
import { readBlockFile, readJournal } from './blocks.js';
import { ignoreDamage } from './json-file.js';
import * as layout from './layout.js';
import type { Damage } from './log-file.js';
import { listShards, readSummary, type StoredShard } from './run-folder.js';

/** A worker writes a block four times a second, even an empty one, so this is far past any delay. */
const MAX_SILENCE_US = 5_000_000;
const MAX_NAMED_FAULTS = 5;

const DAMAGE: Record<Damage, string> = {
  torn: 'ends in the middle of a block',
  corrupt: 'has a damaged block',
};

/** Reads one shard's journal and records. Its fields are complete once `blocks` has ended. */
export class ShardReader {
  last: JournalEntry | null = null;
  /** A sentence for each damaged file. */
  readonly faults: string[] = [];
  /** Whether more is gone than a crash explains, which is the open requests and the last block. */
  hasLostRecords = false;
  records = 0;

  constructor(private readonly shard: StoredShard) {}

  async *blocks(): AsyncGenerator<Block> {
    await this.readLastEntry();
    for (let worker = 0; worker < this.shard.host.workers; worker++) {
      yield* this.workerBlocks(layout.workerFile(this.shard.path, worker));
    }

    const end = this.last?.end;
    if (end === undefined || this.records >= this.expectedRecords) return;
    if (end.diskTrouble !== null) {
      this.noteLoss(this.shard.path, `could not all be written (${printable(end.diskTrouble)})`);
    } else if (end.recorded !== undefined || end.stop === null) {
      this.noteShortfall();
    }
  }

  /** A request that was open at a crash, or unwritten when the drain ended, never had a record. */
  get expectedRecords(): number {
    const { started = 0, open = 0, end } = this.last ?? {};
    return end?.recorded ?? started - open;
  }

  /** For a file that was cut between two blocks, which shows only in a count. */
  noteShortfall(): void {
    if (!this.hasLostRecords) this.noteLoss(this.shard.path, 'holds too few records');
  }

  /** Names a file by its place in the run folder, so that a saved finding survives a move. */
  private note(path: string, fault: string): void {
    const folder = `parts/${basename(this.shard.path)}`;
    const name = path === this.shard.path ? folder : `${folder}/${basename(path)}`;
    this.faults.push(`${name} ${fault}.`);
  }

  private noteLoss(path: string, fault: string): void {
    this.note(path, fault);
    this.hasLostRecords = true;
  }

  private async readLastEntry(): Promise<void> {
    const path = layout.journalFile(this.shard.path);
    if (!existsSync(path)) this.note(path, 'is missing');
    const onDamage = (damage: Damage): void => this.note(path, DAMAGE[damage]);
    for await (const entry of readJournal(this.shard, onDamage)) this.last = entry;
  }

  private async *workerBlocks(path: string): AsyncGenerator<Block> {
    if (!existsSync(path)) return this.noteLoss(path, 'is missing');

    const end = this.last?.end;
    const mayBeTorn = end === undefined || end.stop?.cause === 'broke';
    const onDamage = (damage: Damage): void => {
      if (damage === 'torn' && mayBeTorn) this.note(path, DAMAGE[damage]);
      else this.noteLoss(path, DAMAGE[damage]);
    };
    let writtenUs = 0;
    for await (const block of readBlockFile(path, onDamage)) {
      this.records += block.records.length;
      writtenUs = block.atUs;
      yield block;
    }

    const isSilent = end === undefined && (this.last?.atUs ?? 0) - writtenUs > MAX_SILENCE_US;
    if (isSilent) this.noteLoss(path, 'stops long before the run did, as on a full disk');
  }
}

/** Joins the first few sentences, since a run over many hosts can have hundreds. */
export function describeFaults(faults: readonly string[]): string {
  const rest = faults.length - MAX_NAMED_FAULTS;
  const more = rest > 0 ? [`There are ${formatNumber(rest)} more such faults.`] : [];
  return [...faults.slice(0, MAX_NAMED_FAULTS), ...more].join(' ');
}

async function namesIn(folder: string): Promise<string[]> {
  const names = await readdir(folder).catch(() => []);
  return names.filter((name) => !name.startsWith('.')).sort();
}

/** A sentence for each shard that has a journal, and no `host.json` to read it by. */
export async function unreadableShards(folder: string): Promise<string[]> {
  const isUnreadable = async (name: string): Promise<boolean> => {
    const path = join(layout.shardsFolder(folder), name);
    if (!layout.isShardName(name) || existsSync(layout.hostFile(path))) return false;
    for await (const _ of readJournal({ path })) return true;
    return false;
  };

  const faults: string[] = [];
  for (const name of await namesIn(layout.shardsFolder(folder))) {
    if (await isUnreadable(name)) faults.push(`parts/${name}/host.json is missing.`);
  }
  return faults;
}

/** A warning that names the files and folders under `parts` that no reader uses, such as copies. */
export async function strayFindings(folder: string): Promise<Finding[]> {
  const root = layout.shardsFolder(folder);
  const shards = await listShards(folder);
  const strays = (await namesIn(root)).filter((name) => {
    const isShard = shards.some(({ path }) => basename(path) === name);
    return !isShard && (!layout.isShardName(name) || existsSync(layout.hostFile(join(root, name))));
  });
  for (const { path, workerFiles } of shards) {
    const known = [...workerFiles, layout.journalFile(path)];
    const logs = (await namesIn(path)).filter((name) => name.endsWith('.msgpack'));
    const unknown = logs.filter((name) => !known.includes(join(path, name)));
    strays.push(...unknown.map((name) => join(basename(path), name)));
  }

  const sentences = strays.map((name) => `${printable(join(root, name))} is ignored.`);
  const message = `${describeFaults(sentences)} The run wrote nothing under such a name.`;
  return findingsIn({ 'stray-files': strays.length > 0 && message });
}

/**
 * For readers whose output would pass for the whole run: yields every block that can be read, and
 * then throws if any record is lost. Lesser faults, such as a crash's torn block, go to `onFault`.
 */
export async function* readWholeRun(
  folder: string,
  onFault: (sentence: string) => void = () => {},
): AsyncGenerator<Block> {
  const losses = await unreadableShards(folder);
  const shards = await listShards(folder);
  let records = 0;
  for (const shard of shards) {
    const reader = new ShardReader(shard);
    yield* reader.blocks();
    records += reader.records;
    if (reader.hasLostRecords) losses.push(...reader.faults);
    else reader.faults.forEach(onFault);
  }

  const { requests } = (await readSummary(folder).catch(ignoreDamage)) ?? {};
  const ended = (requests?.succeeded ?? 0) + (requests?.failed ?? 0);
  if (records < ended) losses.push(`The summary counts ${formatNumber(ended)} that ended.`);
  if (shards.length === 0) losses.push('There is no shard under parts/.');
  if (losses.length === 0) return;

  const explanation = {
    problem: `Records of ${printable(folder)} are lost: only ${formatNumber(records)} could be read.`,
    evidence: describeFaults(losses),
    fix: 'Restore the files from a copy, if there is one. loadgen report shows what is left.',
  };
  throw userError('records-lost', explanation, EXIT.failed);
}

/** The records of `readWholeRun`, one at a time. */
export async function* readRecords(folder: string): AsyncGenerator<RequestRecord> {
  for await (const block of readWholeRun(folder)) yield* block.records;
}
