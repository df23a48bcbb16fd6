import type { ServerReport } from '../../core/record.js';
import type { ServerCounts } from './tpot-basis.js';

/** Some servers send zeros before their real counts, or instead of any. */
function countOr(count: unknown, earlier: number | null, minimum: number): number | null {
  return Number.isSafeInteger(count) && (count as number) >= minimum ? (count as number) : earlier;
}

const REPORT_FIELDS: readonly (keyof ServerReport)[] = [
  'loadUs',
  'queueUs',
  'prefillUs',
  'draftSteps',
  'draftTokens',
  'acceptedTokens',
];

/** What the server says of one reply. Each figure is checked here, as a user's back end may give it. */
export class ServerFigures implements ServerCounts {
  input: number | null = null;
  output: number | null = null;
  cached: number | null = null;
  reasoning: number | null = null;
  atFirstEvent: number | null = null;
  hidesReasoning = false;
  report: ServerReport | null = null;

  addUsage(input: unknown, output: unknown, cached: unknown, reasoning: unknown): void {
    this.input = countOr(input, this.input, 1);
    this.output = countOr(output, this.output, 1);
    this.cached = countOr(cached, this.cached, 0);
    this.reasoning = countOr(reasoning, this.reasoning, 0);
  }

  addReport(report: ServerReport): void {
    for (const field of REPORT_FIELDS) {
      const given = report[field];
      const value = typeof given === 'number' ? countOr(Math.round(given), null, 0) : null;
      if (value !== null) this.report = { ...this.report, [field]: value };
    }
  }
}
