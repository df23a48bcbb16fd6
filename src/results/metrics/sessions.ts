import type { RequestRecord } from '../../core/record.js';
import type { HistogramData } from '../../core/run-data.js';
import type { SessionsSummary } from '../../core/summary.js';
import type { WorkloadSpec } from '../../core/workload.js';
import { LatencyHistogram } from '../stats/histogram.js';
import { addCounts } from './group.js';

const ZERO_COUNTS = {
  started: 0,
  completed: 0,
  failed: 0,
  // The remaining counts cover successful requests only.
  firstSteps: 0,
  promptTokens: 0,
  historyTokens: 0,
};

export interface SessionMetricsData {
  readonly counts: Readonly<typeof ZERO_COUNTS>;
  readonly duration: HistogramData;
  readonly answer: HistogramData;
}

/** Names a range of context lengths. Each is twice as long as the last: `0-1k`, `1k-2k`, `2k-4k`. */
export function contextRange(tokens: number): string {
  if (tokens < 1000) return '0-1k';
  const thousands = 2 ** Math.floor(Math.log2(tokens / 1000));
  return `${thousands}k-${thousands * 2}k`;
}

/** Counts and times sessions from the marks on their requests' records. */
export class SessionMetrics {
  private readonly counts = { ...ZERO_COUNTS };
  private readonly duration = new LatencyHistogram();
  private readonly answer = new LatencyHistogram();

  add({ session, outcome, turn, promptTokens }: RequestRecord): void {
    if (!session) return;
    if (session.isFirst) this.counts.started++;
    if (session.outcome !== null) this.counts[session.outcome]++;
    this.duration.record(session.durationUs);
    this.answer.record(session.answerUs);

    if (outcome !== 'succeeded') return;
    if (turn === 0) this.counts.firstSteps++;
    this.counts.promptTokens += promptTokens ?? 0;
    this.counts.historyTokens += session.historyTokens;
  }

  merge(data: SessionMetricsData): void {
    addCounts(this.counts, data.counts);
    this.duration.merge(data.duration);
    this.answer.merge(data.answer);
  }

  toData(): SessionMetricsData {
    return { counts: this.counts, duration: this.duration.toData(), answer: this.answer.toData() };
  }

  /**
   * What a perfect cache could serve of the requests that succeeded. The plan's own prediction is
   * for whole sessions, whose later turns a short run never reaches.
   */
  predictedCachedShare({
    sharedTokensPerSession,
    predictedCachedShare,
  }: WorkloadSpec): number | null {
    const { firstSteps, promptTokens, historyTokens } = this.counts;
    if (sharedTokensPerSession === undefined || promptTokens === 0) return predictedCachedShare;
    const share = (historyTokens + firstSteps * sharedTokensPerSession) / promptTokens;
    return Math.min(1, Math.max(0, share));
  }

  summary(): SessionsSummary | null {
    const { started, completed, failed } = this.counts;
    if (started === 0) return null;
    return {
      started,
      completed,
      failed,
      unfinished: started - completed - failed,
      duration_ms: this.duration.statistics(),
      first_answer_ms: this.answer.statistics(),
    };
  }
}

/** Why `sessions` or its figures are null, by path. */
export function unmeasuredSessions(sessions: SessionsSummary | null): Record<string, string> {
  if (sessions === null) return { sessions: 'No session was recorded' };
  return {
    ...(sessions.duration_ms === null && {
      'sessions.duration_ms': 'No session ran from its first request to its last',
    }),
    ...(sessions.first_answer_ms === null && {
      'sessions.first_answer_ms': 'No session ran from its first request to its answer',
    }),
  };
}
