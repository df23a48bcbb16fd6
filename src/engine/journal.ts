import type { JournalEntry } from '../core/run-data.js';
import type { Progress } from '../core/runner.js';
import { storedJournalEntry } from '../results/store/blocks.js';
import { LogWriter } from '../results/store/log-file.js';
import { cpuQuota, throttledUs } from './cgroup.js';
import type { AdmissionController } from './schedule/admission.js';
import type { Scheduler } from './scheduler.js';

const ENTRY_INTERVAL_MS = 500;
/** Open requests are counted this far in the past, so that all completions are reported. */
const OPEN_COUNT_LAG_US = 250_000;

/** Periodically reports progress and saves the scheduler's counts, so they survive a crash. */
export class Journal {
  private readonly file: LogWriter;
  private readonly quota = cpuQuota();
  private cpuAtStart = process.cpuUsage();
  private throttledAtStart: Promise<number | null> = Promise.resolve(null);
  private throttledUs: number | null = null;
  private timer: NodeJS.Timeout | undefined;

  constructor(
    path: string,
    private readonly admission: AdmissionController,
  ) {
    this.file = new LogWriter(path);
  }

  start(scheduler: Scheduler, onProgress?: (progress: Progress) => void): void {
    this.cpuAtStart = process.cpuUsage();
    this.throttledAtStart = throttledUs(this.quota);
    this.timer = setInterval(() => {
      void this.sampleThrottling();
      const entry = this.entry(scheduler.atUs, OPEN_COUNT_LAG_US);
      this.file.append(storedJournalEntry(entry));

      const { counters } = scheduler;
      const recent = counters.takeRecent();
      const isDraining =
        scheduler.stop !== null || this.admission.arrivalsEndUs(entry.atUs) !== null;
      onProgress?.({
        phase: entry.atUs < 0 ? 'warm-up' : isDraining ? 'drain' : 'load',
        elapsedS: entry.atUs / 1e6,
        started: entry.started,
        open: entry.open,
        waiting: entry.waiting,
        succeeded: counters.succeeded,
        failed: counters.failed,
        outputTokens: counters.outputTokens,
        recent,
        lastError: counters.lastError,
        ...counters.takeWorkloads(),
      });
    }, ENTRY_INTERVAL_MS);
  }

  /** Writes the last entry, and returns it. */
  async close(atUs: number, end: JournalEntry['end']): Promise<JournalEntry> {
    clearInterval(this.timer);
    await this.sampleThrottling();
    const entry = { ...this.entry(atUs, 0), end };
    this.file.append(storedJournalEntry(entry));
    await this.file.close();
    return entry;
  }

  private async sampleThrottling(): Promise<void> {
    const [startUs, totalUs] = await Promise.all([this.throttledAtStart, throttledUs(this.quota)]);
    if (startUs !== null && totalUs !== null) this.throttledUs = totalUs - startUs;
  }

  private entry(atUs: number, lagUs: number): JournalEntry {
    const { admission } = this;
    const { user, system } = process.cpuUsage(this.cpuAtStart);
    return {
      atUs: Math.round(atUs),
      started: admission.started,
      unsent: admission.unsent,
      waiting: admission.waiting(atUs),
      ...admission.concurrency.at(atUs - lagUs),
      lastDueUs: admission.lastDueUs,
      cpuUs: user + system,
      throttledUs: this.throttledUs,
    };
  }
}
