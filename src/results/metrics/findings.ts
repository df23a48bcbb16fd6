/** Findings about the server and the workload. Those about the client are in `client-audit.ts`. */

import { type Finding, findingsIn } from '../../core/finding.js';
import { userOutputLimit } from '../../core/output-limit.js';
import type { Plan } from '../../core/plan.js';
import type { TpotObstacle } from '../../core/record.js';
import type { RequestCounts } from '../../core/summary.js';
import { counted, formatFigure, formatMs, formatNumber, formatShare } from '../../io/text.js';
import { fitLine } from '../stats/statistics.js';
import type { RunMetrics } from './run-metrics.js';

interface FindingInputs {
  readonly plan: Plan;
  readonly metrics: RunMetrics;
  readonly requests: RequestCounts;
  /** Requests that were still waiting for a slot when the run ended. */
  readonly stillQueued: number;
  /** True when the client was limited, so that a delay cannot be blamed on the server. */
  readonly isDistorted: boolean;
}

function capLimited({ plan, metrics, requests, stillQueued }: FindingInputs): string | null {
  const waited = metrics.evidence.waitedForSlot + stillQueued;
  if (waited === 0 || waited < requests.due * 0.01) return null;

  const { maxConcurrency, maxConversations } = plan.load;
  const caps = [
    maxConcurrency === null ? '' : `--max-concurrency ${maxConcurrency}`,
    maxConversations === null || plan.load.sessions
      ? ''
      : `--max-conversations ${maxConversations}`,
  ].filter(Boolean);
  const wait = metrics.all.series.cap_wait.statistics();
  const cost = wait
    ? ` The mean wait was ${formatMs(wait.mean)}, the longest ${formatMs(wait.max)}.`
    : '';
  return (
    `${formatShare(waited / requests.due)} of requests waited in the client behind ` +
    `${caps.join(' and ') || 'the cap'}, so the server saw less load than was offered.${cost} ` +
    'ttft and e2e exclude that wait; ttft_from_due and e2e_from_due include it.'
  );
}

/**
 * A linear rise in the time from sending to the first output. Unlike the tests in `queue-growth.ts`,
 * it leaves out waits in the client, so it can blame the server, and it needs no stored records.
 */
function risingLatency({ plan, metrics, requests }: FindingInputs): string | null {
  const count = requests.succeeded;
  if (plan.load.kind === 'closed' || count < 10 || metrics.sentSpan === null) return null;

  const { slope, fit } = fitLine(count, metrics.evidence);
  const riseMs = (slope * (metrics.sentSpan[1] - metrics.sentSpan[0])) / 1000;
  const meanMs = (metrics.evidence.sumY / count) * 1000;
  if (!(slope > 0.02 && fit > 0.4 && riseMs > Math.max(200, meanMs * 0.75))) return null;
  return `its time to the first output rose by ${formatMs(slope * 1000)} every second`;
}

/** Under a concurrency cap the server's queue cannot grow, and shows as a high median TTFT. */
function standingQueue({ plan, metrics }: FindingInputs): string | null {
  const ttft = metrics.all.series.ttft.statistics();
  const isCapped = plan.load.kind === 'closed' || metrics.evidence.waitedForSlot > 0;
  if (!isCapped || ttft === null || ttft.p50 < Math.max(1000, ttft.min * 20)) return null;
  return `its median TTFT was ${formatMs(ttft.p50)}, against ${formatMs(ttft.min)} at best`;
}

function refusals({ metrics, requests }: FindingInputs): string | null {
  const refused = metrics.errors.countOf((kind) => /^(http-(429|503|529)|grpc-8)$/.test(kind));
  if (refused === 0 || refused < requests.due * 0.01) return null;
  return `it rejected ${formatShare(refused / requests.due)} of requests because of overload or a rate limit`;
}

function serverSaturated(run: FindingInputs): string | null {
  const queue = run.isDistorted ? null : (risingLatency(run) ?? standingQueue(run));
  const signs = [queue, refusals(run)].filter(Boolean);
  if (signs.length === 0) return null;
  return (
    `The server did not keep up: ${signs.join(', and ')}. ` +
    'Its latencies describe a queue, and would differ in a longer or a lighter run.'
  );
}

function fewSamples({ requests: { succeeded } }: FindingInputs): string | null {
  if (succeeded === 0 || succeeded >= 100) return null;
  const unresolved = [90, 95, 99].filter((percent) => succeeded < 100 / (100 - percent));
  return (
    `With ${counted(succeeded, 'successful request')}, ` +
    `${unresolved.map((percent) => `p${percent}`).join(', ')} can only be the slowest request. ` +
    'A p99 needs 100 requests at least, and settles at about 1,000.'
  );
}

function describeLengths({ metrics }: FindingInputs): string {
  const { outputTokens, askedTokens, succeeded } = metrics.all.counts;
  const reasons = [...metrics.finishReasons].map(
    ([name, count]) => `${name} ${formatNumber(count)}`,
  );
  return (
    `a mean of ${formatFigure(outputTokens / succeeded)} tokens against ` +
    `${formatFigure(askedTokens / succeeded)} asked (finish reasons: ${reasons.join(', ')})`
  );
}

function hasOutputLimit({ plan }: FindingInputs): boolean {
  // A recorded body's limit, if it has one, is not a length that the run planned.
  if (plan.workload.parts.some((part) => part.dataset?.verbatim)) return false;
  return userOutputLimit(plan.target) !== Number.POSITIVE_INFINITY;
}

function shortOutputs(run: FindingInputs): string | null {
  const share = run.metrics.evidence.short / run.requests.succeeded;
  if (!(share >= 0.05 && hasOutputLimit(run))) return null;
  const isEvents = run.metrics.all.counts.outputFromEvents > 0;
  return (
    `${formatShare(share)} of replies were shorter than asked: ${describeLengths(run)}. ` +
    (isEvents
      ? 'These are counts of events, which may hold several tokens each; add --tokenizer for exact counts.'
      : 'The server did less work than planned.')
  );
}

function longOutputs(run: FindingInputs): string | null {
  const share = run.metrics.evidence.long / run.requests.succeeded;
  if (!(share >= 0.05 && hasOutputLimit(run))) return null;
  return `${formatShare(share)} of replies exceeded the output limit: ${describeLengths(run)}.`;
}

function bufferedStream({ metrics: { evidence } }: FindingInputs): string | null {
  if (evidence.oneRead === 0 || evidence.oneRead < evidence.severalEvents / 2) return null;
  return (
    `${formatShare(evidence.oneRead / evidence.severalEvents)} of streams arrived in a single read. ` +
    'If a proxy buffers them, ttft is the time of the whole reply, and itl and tpot mean nothing.'
  );
}

function packedEvents({ metrics: { evidence } }: FindingInputs): string | null {
  const tokensPerEvent = evidence.streamedTokens / evidence.events;
  if (!(tokensPerEvent >= 1.25)) return null;
  return (
    `An event carried ${formatFigure(tokensPerEvent)} tokens on average, so itl is the gap between ` +
    'chunks of tokens. tpot is the time per token.'
  );
}

const TPOT_OBSTACLES: readonly (readonly [TpotObstacle, string])[] = [
  ['fewer-tokens', 'the server counted fewer tokens than it sent events'],
  [
    'hidden-tokens',
    'an unknown number of tokens, such as hidden reasoning, had no event of their own',
  ],
  ['uncounted', 'events held several tokens and the server gave no count, which --tokenizer would'],
];

/** Why streams with several token events have no TPOT, or null if all have one. */
export function tpotObstacles({ evidence }: RunMetrics): string | null {
  const causes = TPOT_OBSTACLES.filter(([obstacle]) => evidence[obstacle] > 0).map(
    ([obstacle, cause]) => `in ${counted(evidence[obstacle], 'stream')}, ${cause}`,
  );
  if (causes.length === 0) return null;
  return `The time span and the token count do not describe the same tokens: ${causes.join('; ')}`;
}

function tpotUnmeasured({ metrics }: FindingInputs): string | null {
  const obstacles = tpotObstacles(metrics);
  return obstacles && `${obstacles}. tpot leaves those out; itl has the gaps between their events.`;
}

function requestsResent({ metrics: { evidence } }: FindingInputs): string | null {
  if (evidence.resends === 0) return null;
  return (
    `The server closed connections (GOAWAY) before starting some calls, which took ` +
    `${counted(evidence.resends, 'resend')}. The delay is in connect and in the times from due.`
  );
}

/** Up to this many tokens of a prompt may be a chat template that preflight did not measure. */
const UNKNOWN_TEMPLATE_TOKENS = 64;

function inputMismatch({ plan, metrics: { evidence } }: FindingInputs): string | null {
  if (plan.workload.tokenizer === null || evidence.bothCounted === 0) return null;
  const server = evidence.serverInput / evidence.bothCounted;
  const client = evidence.clientInput / evidence.bothCounted;
  const isTemplateKnown = !plan.workload.multiTurn && plan.server?.templateTokens != null;
  const allowance = isTemplateKnown ? (plan.server?.templateTokens ?? 0) : UNKNOWN_TEMPLATE_TOKENS;
  if (server >= client * 0.95 && server <= (client + allowance) * 1.1) return null;
  return (
    `The server counted ${formatFigure(server)} input tokens a request, and the tokenizer ` +
    `${formatFigure(client)}. The server's count is reported. The tokenizer may be another ` +
    "model's, or the server may truncate prompts."
  );
}

/** When the request count is known in advance, the plan already has a more detailed finding. */
function promptsReused({ plan, requests }: FindingInputs): string | null {
  const { reusedAfter } = plan.workload;
  const sent = requests.due - requests.unsent;
  if (reusedAfter === null || sent <= reusedAfter) return null;
  if (plan.findings.some(({ code }) => code === 'prompts-reused')) return null;
  return (
    `${counted(reusedAfter, 'unique prompt')} served ${counted(sent, 'request')}, ` +
    "so the server's prefix cache may have answered the repeats."
  );
}

export function findingsOf(run: FindingInputs): Finding[] {
  return findingsIn({
    'cap-limited': capLimited(run),
    'server-saturated': serverSaturated(run),
    'short-outputs': shortOutputs(run),
    'long-outputs': longOutputs(run),
    'buffered-stream': bufferedStream(run),
    'packed-events': packedEvents(run),
    'tpot-unmeasured': tpotUnmeasured(run),
    'requests-resent': requestsResent(run),
    'tokenizer-mismatch': inputMismatch(run),
    'prompts-reused': promptsReused(run),
    'few-samples': fewSamples(run),
  });
}
