/** Measures one load level. Where perf_analyzer would add windows, the run is made again. */
import { deriveSeed } from '../../core/random.js';
import { formatMs } from '../../io/text.js';
import type { FinishedRun } from '../../run/run.js';
import { runTranslation } from '../front-end.js';
import { readRequests, type TimedRequest } from '../requests.js';
import {
  type MeasuredSpan,
  spanOfCount,
  spanOfRun,
  spreadPercent,
  WINDOWS,
} from './analyzer-windows.js';
import { ANY_SPREAD_PERCENT, type GenaiCommand, translationAt } from './command.js';
import type { LoadLevel } from './config.js';
import { concurrencyOf, requestsPerWindow, type StopCondition } from './load.js';

const LEAST_COUNT_WINDOW_MS = 1000;

export interface LevelResult {
  readonly run: FinishedRun;
  readonly requests: readonly TimedRequest[];
  readonly span: MeasuredSpan;
}

export interface Measuring {
  readonly job: GenaiCommand;
  readonly maxWindows: number;
  /** The percentile that stands for latency; null for the mean. */
  readonly percent: number | null;
  readonly signal: AbortSignal;
}

export class Measurer {
  private runs = 0;

  constructor(private readonly settings: Measuring) {}

  /** Each run after the first has a folder and prompts of its own. */
  private async run(level: LoadLevel, ending: StopCondition): Promise<LevelResult> {
    const { options, spellings } = translationAt(this.settings.job, level, ending);
    const earlier = this.runs++;
    const apart = earlier > 0 && {
      seed: deriveSeed(Number(options.seed), 'level', earlier),
      out: options.out?.replace(/\/*$/, `-${earlier + 1}`),
    };
    const translation = { options: { ...options, ...apart }, spellings };
    const run = await runTranslation(translation, this.settings.signal);

    const requests = await readRequests(run.folder);
    if (ending.kind === 'count-windows') {
      const count = WINDOWS * requestsPerWindow(ending.count, concurrencyOf(level));
      return { run, requests, span: spanOfCount(requests, count) };
    }
    return { run, requests, span: spanOfRun(requests, run.plan.load.durationMs) };
  }

  async measure(level: LoadLevel): Promise<LevelResult> {
    const { job, maxWindows, percent } = this.settings;
    const { notifier } = job.lines;
    const allowed = job.artifacts.stabilityPercent;
    let { ending } = job;
    for (let windows = WINDOWS; ; windows += WINDOWS) {
      const measured = await this.run(level, ending);
      const { status, requests } = measured.run.summary;
      if (status === 'partial' || requests.succeeded === 0) return measured;

      const windowMs = measured.span.endUs / 1000 / WINDOWS;
      if (ending.kind === 'count-windows' && windowMs < LEAST_COUNT_WINDOW_MS) {
        notifier.note(`A window took ${formatMs(windowMs)}. Running again with windows of 1 s.`);
        ending = { kind: 'time-windows', windowMs: LEAST_COUNT_WINDOW_MS };
        continue;
      }

      const spread = spreadPercent(measured.span, percent);
      if (allowed >= ANY_SPREAD_PERCENT || spread <= allowed) return measured;
      const message = `The three windows differ by more than the --stability-percentage of ${allowed}`;
      if (windows + WINDOWS > maxWindows) {
        notifier.warn({ code: 'not-stable', message: `${message}, and no trial is left.` });
        return measured;
      }
      notifier.note(`${message}. Running again.`);
    }
  }
}
