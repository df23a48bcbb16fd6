import type { Plan } from '../src/core/plan.js';
import type { RequestRecord } from '../src/core/record.js';
import type { Block, Labels } from '../src/core/run-data.js';
import { SparseSeries } from '../src/metrics/series.js';
import { Tally } from '../src/metrics/tally.js';
import { storedBlock } from '../src/store/blocks.js';
import { LogWriter } from '../src/store/log-file.js';

/** Blocks are small, so that closing one is a short task and a crash loses little. */
const BLOCK_US = 250_000;
const BLOCK_RECORDS = 48;

/** Gathers ended requests into blocks, and gives each block to the histograms and to the disk. */
export class Recorder {
  readonly tally: Tally;
  private readonly file: LogWriter;
  private readonly countConnections: () => number;
  private records: RequestRecord[] = [];
  private readonly gaps = new Map<string, { labels: Labels; series: SparseSeries }>();
  private loopDelay = new SparseSeries();
  private closedUs = 0;
  private connectionsWritten = 0;

  constructor(plan: Plan, path: string, countConnections: () => number) {
    this.tally = new Tally(plan);
    this.file = new LogWriter(path);
    this.countConnections = countConnections;
  }

  /** `eventsUs` holds the instants of the record's token events, on any clock. */
  add(record: RequestRecord, eventsUs: Float64Array): void {
    this.records.push(record);
    if (record.outcome !== 'succeeded' || record.events < 2) return;

    const series = this.gapSeries(record);
    for (let event = 1; event < record.events; event++) {
      series.record(Math.round((eventsUs[event] as number) - (eventsUs[event - 1] as number)));
    }
  }

  onBeat(atUs: number, lateUs: number): void {
    if (atUs < 0) return;
    this.loopDelay.record(Math.round(lateUs));
    if (this.records.length >= BLOCK_RECORDS || atUs - this.closedUs >= BLOCK_US) this.flush(atUs);
  }

  /** Returns why some blocks are not on disk, or null. */
  async close(atUs: number): Promise<string | null> {
    this.flush(atUs);
    await this.file.close();
    return this.file.trouble;
  }

  private gapSeries({ model, replica, turn, stage, workload }: Labels): SparseSeries {
    const key = `${replica}\0${turn}\0${stage}\0${workload}\0${model}`;
    let cell = this.gaps.get(key);
    if (cell === undefined) {
      cell = { labels: { model, replica, turn, stage, workload }, series: new SparseSeries() };
      this.gaps.set(key, cell);
    }
    return cell.series;
  }

  private flush(atUs: number): void {
    const connections = this.countConnections();
    const block: Block = {
      atUs: Math.round(atUs),
      records: this.records,
      gaps: [...this.gaps.values()].map(({ labels, series }) => ({
        labels,
        series: series.toData(),
      })),
      loopDelay: this.loopDelay.toData(),
      connectionsOpened: connections - this.connectionsWritten,
    };
    this.records = [];
    this.gaps.clear();
    this.loopDelay = new SparseSeries();
    this.closedUs = atUs;
    this.connectionsWritten = connections;

    this.tally.addBlock(block);
    this.file.append(storedBlock(block));
  }
}
