import type { JournalEntry } from '../core/run-data.js';
import type { Progress } from '../core/runner.js';
import { storedJournalEntry } from '../results/store/blocks.js';
import { LogWriter } from '../results/store/log-file.js';
import { cpuQuota, throttledUs } from './cgroup.js';
import type { AdmissionController } from './schedule/admission.js';
import type { Scheduler } from './scheduler.js';

const ENTRY_MS = 500;
/** Open requests are counted this far back, by when every ending has been read and reported. */
const OPEN_COUNT_LAG_US = 250_000;

/** Writes the scheduler's counts as the run goes, so that they outlive a crash, and reports them. */
export class Journal {
  private readonly file: LogWriter;
  private readonly quota = cpuQuota();
  private cpuAtStart = process.cpuUsage();
  private throttledAtStart: Promise<number | null> = Promise.resolve(null);
  private throttledUs: number | null = null;
  private timer: NodeJS.Timeout | undefined;

  constructor(path: string) {
    this.file = new LogWriter(path);
  }

  follow(
    gate: AdmissionController,
    scheduler: Scheduler,
    onProgress?: (progress: Progress) => void,
  ): void {
    this.cpuAtStart = process.cpuUsage();
    this.throttledAtStart = throttledUs(this.quota);
    this.timer = setInterval(() => {
      void this.sampleThrottling();
      const entry = this.entry(gate, scheduler.atUs, OPEN_COUNT_LAG_US);
      this.file.append(storedJournalEntry(entry));

      const { scoreboard } = scheduler;
      const recent = scoreboard.takeRecent();
      const isDraining = scheduler.stop !== null || gate.arrivalsEndUs(entry.atUs) !== null;
      onProgress?.({
        phase: entry.atUs < 0 ? 'warm-up' : isDraining ? 'drain' : 'load',
        elapsedS: entry.atUs / 1e6,
        started: entry.started,
        open: entry.open,
        waiting: entry.waiting,
        succeeded: scoreboard.succeeded,
        failed: scoreboard.failed,
        outputTokens: scoreboard.outputTokens,
        recent,
        lastError: scoreboard.lastError,
      });
    }, ENTRY_MS);
  }

  /** Writes the last entry, and returns it. */
  async close(
    gate: AdmissionController,
    atUs: number,
    end: JournalEntry['end'],
  ): Promise<JournalEntry> {
    clearInterval(this.timer);
    await this.sampleThrottling();
    const entry = { ...this.entry(gate, atUs, 0), end };
    this.file.append(storedJournalEntry(entry));
    await this.file.close();
    return entry;
  }

  private async sampleThrottling(): Promise<void> {
    const [startUs, totalUs] = await Promise.all([this.throttledAtStart, throttledUs(this.quota)]);
    if (startUs !== null && totalUs !== null) this.throttledUs = totalUs - startUs;
  }

  private entry(gate: AdmissionController, atUs: number, lagUs: number): JournalEntry {
    const { user, system } = process.cpuUsage(this.cpuAtStart);
    return {
      atUs: Math.round(atUs),
      started: gate.started,
      unsent: gate.unsent,
      waiting: gate.waiting(atUs),
      ...gate.concurrency.at(atUs - lagUs),
      lastDueUs: gate.lastDueUs,
      cpuUs: user + system,
      throttledUs: this.throttledUs,
    };
  }
}
