import type { Plan } from '../src/core/plan.js';
import type { RequestRecord } from '../src/core/record.js';
import type { Block, Labels } from '../src/core/run-data.js';
import type { EventTimes } from '../src/engine/exchange/event-times.js';
import { RunMetrics } from '../src/results/metrics/run-metrics.js';
import { SparseHistogram } from '../src/results/stats/histogram.js';
import { storedBlock } from '../src/results/store/blocks.js';
import { LogWriter } from '../src/results/store/log-file.js';

/** Blocks are small, so that closing one is a short task and a crash loses little. */
const BLOCK_US = 250_000;
const BLOCK_RECORDS = 48;

interface GapCell {
  readonly labels: Labels;
  readonly series: SparseHistogram;
}

/** Gathers ended requests into blocks, and gives each block to the histograms and to the disk. */
export class Recorder {
  readonly tally: RunMetrics;
  private readonly file: LogWriter | null;
  private readonly countConnections: () => number;
  private records: RequestRecord[] = [];
  private readonly gaps = new Map<string, GapCell>();
  private lastCell: GapCell | null = null;
  private loopDelay = new SparseHistogram();
  private closedUs = 0;
  private connectionsWritten = 0;

  /** Without a path, nothing is saved. */
  constructor(plan: Plan, path: string | null, countConnections: () => number) {
    this.tally = new RunMetrics(plan);
    this.file = path === null ? null : new LogWriter(path);
    this.countConnections = countConnections;
  }

  add(record: RequestRecord, times: EventTimes): void {
    this.records.push(record);
    const { outcome, events, gapWeight = 1 } = record;
    if (outcome !== 'succeeded' || events < 2 || gapWeight === 0) return;

    const series = this.gapSeries(record);
    const timesUs = times.timedUs();
    for (let event = 1; event < events; event++) {
      const gapUs = (timesUs[event] as number) - (timesUs[event - 1] as number);
      if (gapUs >= 0) series.record(Math.round(gapUs), gapWeight);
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
    await this.file?.close();
    return this.file?.trouble ?? null;
  }

  private gapSeries({ model, replica, turn, stage, workload }: Labels): SparseHistogram {
    const last = this.lastCell;
    const isLast =
      last?.labels.model === model &&
      last.labels.replica === replica &&
      last.labels.turn === turn &&
      last.labels.stage === stage &&
      last.labels.workload === workload;
    if (isLast) return last.series;

    const key = `${replica}\0${turn}\0${stage}\0${workload}\0${model}`;
    const labels = { model, replica, turn, stage, workload };
    this.lastCell = this.gaps.get(key) ?? { labels, series: new SparseHistogram() };
    this.gaps.set(key, this.lastCell);
    return this.lastCell.series;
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
    this.lastCell = null;
    this.loopDelay = new SparseHistogram();
    this.closedUs = atUs;
    this.connectionsWritten = connections;

    this.tally.addBlock(block);
    const entry = storedBlock(block);
    this.file?.append(entry);
  }
}
