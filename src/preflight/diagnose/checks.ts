/** The extra, slower probes that `loadgen check` sends after a run's preflight. */

import { loadBackend } from '../../backends/load.js';
import { type Finding, findingsIn } from '../../core/finding.js';
import { probeLimit } from '../../core/output-limit.js';
import type { Plan, Secrets } from '../../core/plan.js';
import type { ProbeResult } from '../../core/probe.js';
import { counted, formatMs, formatNumber, printable } from '../../io/text.js';
import { contentCoding } from '../../transport/http/decompressor.js';
import { hasFailed, isTooLong } from '../probes/failure.js';
import {
  exceedsLimit,
  LONG_ANSWER_PROMPT,
  outputLength,
  tokensPerChoice,
} from '../probes/handshake.js';
import { probeTurn, uniquePrompt } from '../probes/probe-turn.js';
import { type Replica, withReplicas } from '../replica.js';
import type { PreflightSettings } from '../settings.js';

const STREAM_TOKENS = 32;
/** What browsers and most SDKs send, unlike a run. */
const ACCEPT_COMPRESSION = { 'accept-encoding': 'gzip, deflate, br' };
const SHORT_ANSWER_PROMPT = 'Reply with the one word yes, and nothing else.';
/** Below this many events, a burst is no evidence of buffering. */
const MIN_EVENTS = 8;
/** No model generates tokens this fast, so closer events were buffered and released together. */
const BURST_GAP_US = 200;
/** A reply this fast can arrive in one read even without a buffering proxy. */
const INSTANT_REPLY_MS = 50;
const LONGEST_PROBE_TOKENS = 300_000;
/** The relative error of a token count that is estimated from words. */
const COUNT_TOLERANCE = 0.1;

/** The result of one check. `value` is null when the probes were inconclusive. */
export interface CheckAnswer {
  readonly value: boolean | null;
  readonly evidence: string;
}

export interface Diagnosis {
  /** The request URL, without its query string. */
  readonly url: string;
  readonly streams: CheckAnswer;
  readonly buffered: CheckAnswer;
  readonly bufferedIfCompressed: CheckAnswer;
  readonly countsTokens: CheckAnswer;
  readonly keepsOutputLimit: CheckAnswer;
  readonly reachesOutputLimit: CheckAnswer;
  readonly truncatesPrompts: CheckAnswer;
}

const unknown = (evidence: string): CheckAnswer => ({ value: null, evidence });

function failedProbe({ failure }: ProbeResult): CheckAnswer {
  return unknown(`its probe failed: ${printable(failure?.message ?? '', 200)}`);
}

function sinceSentMs(result: ProbeResult, atUs: number | null): number {
  return ((atUs ?? result.endUs) - (result.sentUs ?? result.endUs)) / 1000;
}

function judgeStreaming(result: ProbeResult): CheckAnswer {
  if (result.firstUs === null) {
    const evidence = `the reply came in one piece after ${formatMs(sinceSentMs(result, result.lastUs))}, so TTFT and ITL cannot be measured`;
    return { value: false, evidence };
  }
  const first = formatMs(sinceSentMs(result, result.firstUs));
  const last = formatMs(sinceSentMs(result, result.lastUs));
  return { value: true, evidence: `first token after ${first}, last after ${last}` };
}

function judgeBuffering(result: ProbeResult): CheckAnswer {
  const { events, reads, eventsUs, outputTokens } = result;
  if (result.firstUs === null) return unknown('it does not stream');
  if (events === 1 && (outputTokens ?? 0) - (result.reasoningTokens ?? 0) >= MIN_EVENTS) {
    return { value: true, evidence: `all ${outputTokens} tokens came in one event` };
  }
  if (events < MIN_EVENTS) return unknown('the reply was too short to tell');

  const evidence = `${events} token events came in ${counted(reads, 'read')}`;
  const bursts = eventsUs.filter(
    (atUs, at) => atUs - (eventsUs[at - 1] ?? Number.NEGATIVE_INFINITY) > BURST_GAP_US,
  ).length;
  if (bursts > events / 4) return { value: false, evidence };
  const isInstant = sinceSentMs(result, result.lastUs) < INSTANT_REPLY_MS;
  return isInstant ? unknown('the reply was too quick to tell') : { value: true, evidence };
}

function judgeCompression(result: ProbeResult): CheckAnswer {
  const coding = contentCoding(result.responseHeaders);
  if (coding === null) return { value: false, evidence: 'the reply is not compressed' };
  const { value, evidence } = judgeBuffering(result);
  return { value, evidence: `compressed with ${printable(coding, 40)}, ${evidence}` };
}

function judgeCounts({ inputTokens, outputTokens, outcome }: ProbeResult): CheckAnswer {
  const counts = [];
  if (inputTokens) counts.push(`${inputTokens} input`);
  if (outputTokens) counts.push(`${outputTokens} output`);
  if (counts.length > 0)
    return { value: true, evidence: `${counts.join(' and ')} tokens in a probe` };
  if (outcome === 'cancelled') return unknown('the probe was cancelled before its end');
  return { value: false, evidence: 'add --tokenizer to have them counted after the run' };
}

function judgeLimit(result: ProbeResult, limit: number): CheckAnswer {
  const length = tokensPerChoice(result);
  const evidence = `asked for ${formatNumber(limit)}, it sent ${outputLength(result)}`;
  if (exceedsLimit(result, limit)) return { value: false, evidence };
  if (length === 0) return unknown('it reports no output token count');
  if (result.outcome === 'cancelled')
    return unknown('the limit in --extra-body is too high to wait for');
  return length >= limit || result.finishReason === 'length'
    ? { value: true, evidence }
    : unknown(evidence);
}

/** If a one-word answer runs to the output limit, the server most likely honours `ignore_eos`. */
function judgeReach(result: ProbeResult, limit: number): CheckAnswer {
  const length = tokensPerChoice(result);
  if (length === 0) return unknown('it reports no output token count');
  const evidence = `asked for one word within ${formatNumber(limit)} tokens, it sent ${outputLength(result)}`;
  if (result.outcome === 'cancelled') return unknown(evidence);
  return { value: length >= limit || result.finishReason === 'length', evidence };
}

/** The longest prompt that the server is known to take, else null. */
function promptLimit({ server }: Plan): number | null {
  return server?.inputLimit ?? server?.contextLimit ?? null;
}

/** An output limit of at least `wanted` that the server accepts. */
function acceptedLimit({ server, target }: Plan, wanted: number): number {
  return probeLimit(target, Math.max(wanted, server?.probeOutputTokens ?? 0));
}

/** Sends a prompt longer than the context or, if the limit is unknown, as long as the run's. */
async function testTruncation(replica: Replica, model: string): Promise<CheckAnswer> {
  const { server, target, workload } = replica.plan;
  const limit = promptLimit(replica.plan);
  const tooLong = limit === null ? null : Math.ceil(limit * (1 + 2 * COUNT_TOLERANCE)) + 16;
  const wanted = tooLong ?? workload.inputTokens;
  if (wanted > LONGEST_PROBE_TOKENS) return unknown('the probe would need too long a prompt');

  const words = Math.ceil(wanted / (server?.tokensPerWord ?? 1));
  const prompt = uniquePrompt(replica.plan, 'truncation', words);
  const turn = probeTurn(model, prompt, acceptedLimit(replica.plan, 1));
  const result = await replica.probe(target, turn, { stopAfterEvents: STREAM_TOKENS });
  const subject = `a prompt of about ${formatNumber(wanted)} tokens`;

  if (hasFailed(result) && isTooLong(result))
    return { value: false, evidence: `it refuses ${subject}` };
  if (result.inputTokens === null) {
    return hasFailed(result) ? failedProbe(result) : unknown('it reports no input token count');
  }
  const evidence = `it counted ${formatNumber(result.inputTokens)} of ${subject}`;
  // Trust the count only if earlier probes showed that it grows with the prompt, or the limit is
  // known.
  const isCounting = (server?.templateTokens ?? null) !== null || limit !== null;
  if (!isCounting) return unknown(evidence);
  return { value: result.inputTokens < wanted * (1 - COUNT_TOLERANCE), evidence };
}

async function diagnoseReplica(replica: Replica): Promise<Diagnosis> {
  const { target } = replica.plan;
  const model = target.models[0]?.name ?? '';
  const limit = acceptedLimit(replica.plan, STREAM_TOKENS);
  const ask = (prompt: string, headers?: Record<string, string>): Promise<ProbeResult> =>
    replica.probe(
      target,
      { ...probeTurn(model, prompt, limit), headers },
      { stopAfterEvents: 2 * STREAM_TOKENS },
    );

  // One at a time, so that no probe disturbs the timing of another.
  const longReply = await ask(LONG_ANSWER_PROMPT);
  const judged = (judge: typeof judgeLimit, result = longReply): CheckAnswer =>
    hasFailed(result) ? failedProbe(result) : judge(result, limit);
  const backend = await loadBackend(target, replica.secrets);
  const generates = backend.generates !== false;
  const mayCompress = longReply.firstUs !== null && backend.framing !== 'grpc';
  const noText = unknown('it generates no text');
  return {
    url: longReply.url.split('?')[0] ?? '',
    streams: judged(judgeStreaming),
    buffered: judged(judgeBuffering),
    bufferedIfCompressed: mayCompress
      ? judged(judgeCompression, await ask(LONG_ANSWER_PROMPT, ACCEPT_COMPRESSION))
      : unknown('it does not stream over HTTP/1.1'),
    countsTokens: judged(judgeCounts),
    keepsOutputLimit: generates ? judged(judgeLimit) : noText,
    reachesOutputLimit: generates ? judged(judgeReach, await ask(SHORT_ANSWER_PROMPT)) : noText,
    truncatesPrompts: await testTruncation(replica, model),
  };
}

function bufferingMessage({ url, buffered, bufferedIfCompressed }: Diagnosis): string | null {
  if (buffered.value) {
    return (
      `The stream from ${url} is buffered: ${buffered.evidence}. TTFT and ITL would measure the buffer, not the model. ` +
      'Turn off buffering and compression in any proxy (in nginx, proxy_buffering off), or bypass it.'
    );
  }
  if (!bufferedIfCompressed.value) return null;
  return (
    `The stream from ${url} is buffered for clients that accept compression, as most do: ${bufferedIfCompressed.evidence}. ` +
    "A run does not see this delay unless you add --header 'Accept-Encoding: gzip'. Turn off the compression of streams in the proxy."
  );
}

function diagnosisFindings(diagnosis: Diagnosis, plan: Plan): Finding[] {
  const { url, truncatesPrompts } = diagnosis;
  return findingsIn({
    'buffered-stream': bufferingMessage(diagnosis),
    // When the context limit is known, the run's prompts have already been checked against it.
    'prompts-truncated':
      truncatesPrompts.value &&
      promptLimit(plan) === null &&
      `${url} silently truncates prompts: ${truncatesPrompts.evidence}. Raise its context limit, or lower --input-tokens.`,
  });
}

/** Checks each replica of a plan that has passed preflight, using the plan's first model. */
export function diagnose(
  plan: Plan,
  secrets: Secrets,
  settings: PreflightSettings,
): Promise<Diagnosis[]> {
  const diagnoseAndWarn = async (replica: Replica): Promise<Diagnosis> => {
    const diagnosis = await diagnoseReplica(replica);
    for (const finding of diagnosisFindings(diagnosis, plan)) settings.notifier.warn(finding);
    return diagnosis;
  };
  return withReplicas(plan, secrets, settings, (all) => Promise.all(all.map(diagnoseAndWarn)));
}
