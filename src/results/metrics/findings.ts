/** What the numbers of a run mean, other than the client's audit of itself. */

import type { Finding } from '../../core/finding.js';
import { findingsIn } from '../../core/finding.js';
import { userOutputLimit } from '../../core/output-limit.js';
import type { Plan } from '../../core/plan.js';
import type { RequestCounts } from '../../core/summary.js';
import { counted, formatFigure, formatMs, formatNumber, formatShare } from '../../io/text.js';
import type { RunMetrics } from './run-metrics.js';

export interface Outcomes {
  readonly plan: Plan;
  readonly tally: RunMetrics;
  readonly requests: RequestCounts;
  /** Requests that were still waiting for a slot when the run ended. */
  readonly stranded: number;
  /** True when the client was limited, so that a delay cannot be blamed on the server. */
  readonly isDistorted: boolean;
}

function capLimited({ plan, tally, requests, stranded }: Outcomes): string | null {
  const waited = tally.evidence.waitedForSlot + stranded;
  if (waited === 0 || waited < requests.due * 0.01) return null;

  const { maxConcurrency, maxConversations } = plan.load;
  const caps = [
    maxConcurrency === null ? '' : `--max-concurrency ${maxConcurrency}`,
    maxConversations === null ? '' : `--max-conversations ${maxConversations}`,
  ].filter(Boolean);
  const wait = tally.all.series.cap_wait.statistics();
  const cost = wait
    ? ` The mean wait was ${formatMs(wait.mean)}, the longest ${formatMs(wait.max)}.`
    : '';
  return (
    `${formatShare(waited / requests.due)} of requests waited in the client behind ` +
    `${caps.join(' and ') || 'the cap'}, so the server saw less load than was offered.${cost} ` +
    'ttft and e2e leave that wait out; ttft_from_due and e2e_from_due hold it.'
  );
}

/** A queue that grows shows as a straight rise of the time to the first output. */
function risingLatency({ plan, tally, requests }: Outcomes): string | null {
  const { sumX, sumY, sumXX, sumXY, sumYY } = tally.evidence;
  const count = requests.succeeded;
  if (plan.load.kind === 'closed' || count < 10 || tally.sentSpan === null) return null;

  const spreadX = sumXX - sumX ** 2 / count;
  const together = sumXY - (sumX * sumY) / count;
  const slope = together / spreadX;
  const fit = together ** 2 / (spreadX * (sumYY - sumY ** 2 / count));
  const riseMs = (slope * (tally.sentSpan[1] - tally.sentSpan[0])) / 1000;
  const meanMs = (sumY / count) * 1000;
  if (!(slope > 0.02 && fit > 0.4 && riseMs > Math.max(200, meanMs * 0.75))) return null;
  return `its time to the first output rose by ${formatMs(slope * 1000)} every second`;
}

/** Behind a cap, the server's queue stops growing, and shows as a wait that few requests escape. */
function standingQueue({ plan, tally }: Outcomes): string | null {
  const ttft = tally.all.series.ttft.statistics();
  const isHeld = plan.load.kind === 'closed' || tally.evidence.waitedForSlot > 0;
  if (!isHeld || ttft === null || ttft.p50 < Math.max(1000, ttft.min * 20)) return null;
  return `its median TTFT was ${formatMs(ttft.p50)}, against ${formatMs(ttft.min)} at best`;
}

function refusals({ tally, requests }: Outcomes): string | null {
  const refused = tally.errors
    .list()
    .filter(({ kind }) => /^(http-(429|503|529)|grpc-8)$/.test(kind))
    .reduce((sum, error) => sum + error.count, 0);
  if (refused === 0 || refused < requests.due * 0.01) return null;
  return `it refused ${formatShare(refused / requests.due)} of requests as too many`;
}

function serverSaturated(run: Outcomes): string | null {
  const queue = run.isDistorted ? null : (risingLatency(run) ?? standingQueue(run));
  const signs = [queue, refusals(run)].filter(Boolean);
  if (signs.length === 0) return null;
  return (
    `The server did not keep up: ${signs.join(', and ')}. ` +
    'Its latencies describe a queue, and would differ in a longer or a lighter run.'
  );
}

function fewSamples({ requests: { succeeded } }: Outcomes): string | null {
  if (succeeded === 0 || succeeded >= 100) return null;
  const weak = [90, 95, 99].filter((percent) => succeeded < 100 / (100 - percent));
  return (
    `With ${counted(succeeded, 'successful request')}, ` +
    `${weak.map((percent) => `p${percent}`).join(', ')} can only be the slowest request. ` +
    'A p99 needs 100 requests at least, and settles at about 1,000.'
  );
}

function lengths({ tally }: Outcomes): string {
  const { outputTokens, askedTokens, succeeded } = tally.all.counts;
  const reasons = [...tally.finishReasons].map(([name, count]) => `${name} ${formatNumber(count)}`);
  return (
    `a mean of ${formatFigure(outputTokens / succeeded)} tokens against ` +
    `${formatFigure(askedTokens / succeeded)} asked (finish reasons: ${reasons.join(', ')})`
  );
}

function hasLimit({ plan }: Outcomes): boolean {
  return userOutputLimit(plan.target) !== Number.POSITIVE_INFINITY;
}

function shortOutputs(run: Outcomes): string | null {
  const share = run.tally.evidence.short / run.requests.succeeded;
  if (!(share >= 0.05 && hasLimit(run))) return null;
  const isEvents = run.tally.all.counts.outputFromEvents > 0;
  return (
    `${formatShare(share)} of replies were shorter than asked: ${lengths(run)}. ` +
    (isEvents
      ? 'These are counts of events, which may hold several tokens each; --tokenizer would tell.'
      : 'The server did less work than planned.')
  );
}

function longOutputs(run: Outcomes): string | null {
  const share = run.tally.evidence.long / run.requests.succeeded;
  if (!(share >= 0.05 && hasLimit(run))) return null;
  return `${formatShare(share)} of replies went past the output limit: ${lengths(run)}.`;
}

function bufferedStream({ tally: { evidence } }: Outcomes): string | null {
  if (evidence.oneRead === 0 || evidence.oneRead < evidence.severalEvents / 2) return null;
  return (
    `${formatShare(evidence.oneRead / evidence.severalEvents)} of streams arrived in a single read. ` +
    'If a proxy buffers them, ttft is the time of the whole reply, and itl and tpot mean nothing.'
  );
}

function packedEvents({ tally: { evidence } }: Outcomes): string | null {
  const tokensPerEvent = evidence.streamedTokens / evidence.events;
  if (!(tokensPerEvent >= 1.25)) return null;
  return (
    `An event held ${formatFigure(tokensPerEvent)} tokens on average, so itl is the gap between ` +
    'chunks of tokens. tpot is the time per token.'
  );
}

/** Up to this many tokens of a prompt may be a chat template that preflight did not measure. */
const UNKNOWN_TEMPLATE_TOKENS = 64;

function inputMismatch({ plan, tally: { evidence } }: Outcomes): string | null {
  if (plan.workload.tokenizer === null || evidence.bothCounted === 0) return null;
  const server = evidence.serverInput / evidence.bothCounted;
  const client = evidence.clientInput / evidence.bothCounted;
  const isPlain = !plan.workload.multiTurn && plan.server?.templateTokens != null;
  const allowance = isPlain ? (plan.server?.templateTokens ?? 0) : UNKNOWN_TEMPLATE_TOKENS;
  if (server >= client * 0.95 && server <= (client + allowance) * 1.1) return null;
  return (
    `The server counted ${formatFigure(server)} input tokens a request, and the tokenizer ` +
    `${formatFigure(client)}. The server's count is reported. The tokenizer may be another ` +
    "model's, or the server may cut prompts."
  );
}

/** Where the number of requests is known ahead, the survey has said this in more detail. */
function promptsReused({ plan, requests }: Outcomes): string | null {
  const { reusedAfter } = plan.workload;
  const sent = requests.due - requests.unsent;
  if (reusedAfter === null || sent <= reusedAfter) return null;
  if (plan.findings.some(({ code }) => code === 'prompts-reused')) return null;
  return (
    `${counted(reusedAfter, 'unique prompt')} served ${counted(sent, 'request')}, ` +
    "so the server's prefix cache may have answered the repeats."
  );
}

export function findingsOf(run: Outcomes): Finding[] {
  return findingsIn({
    'cap-limited': capLimited(run),
    'server-saturated': serverSaturated(run),
    'short-outputs': shortOutputs(run),
    'long-outputs': longOutputs(run),
    'buffered-stream': bufferedStream(run),
    'packed-events': packedEvents(run),
    'tokenizer-mismatch': inputMismatch(run),
    'prompts-reused': promptsReused(run),
    'few-samples': fewSamples(run),
  });
}
