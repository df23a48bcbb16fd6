import type { RequestRecord } from '../../core/record.js';
import type { SpeculationSummary } from '../../core/summary.js';
import { rounded } from '../stats/histogram.js';

export const NO_DRAFTS = { requests: 0, steps: 0, drafted: 0, accepted: 0 };

export type DraftCounts = typeof NO_DRAFTS;

export function addDrafts(counts: DraftCounts, { serverReport }: RequestRecord): void {
  if (!serverReport?.draftSteps || !serverReport.draftTokens) return;
  const { draftSteps, draftTokens, acceptedTokens } = serverReport;
  if (typeof acceptedTokens !== 'number') return;
  counts.requests++;
  counts.steps += draftSteps;
  counts.drafted += draftTokens;
  counts.accepted += acceptedTokens;
}

/** Ratios of totals, so that each step weighs the same, whatever the length of its reply. */
export function summarizeDrafts(counts: DraftCounts): SpeculationSummary | null {
  const { requests, steps, drafted, accepted } = counts;
  if (requests === 0) return null;
  return {
    requests,
    acceptance_length: rounded(1 + accepted / steps),
    acceptance_rate: rounded(accepted / drafted),
  };
}
