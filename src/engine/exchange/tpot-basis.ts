/** Finds a time span and a token count that describe the same tokens, or the reason there is none. */
import type { TpotBasis } from '../../core/record.js';
import { type EventRun, eventsIn, hasText, type TokenRuns } from './token-events.js';

/** From this many tokens an event, a stream is taken to pack them. */
const PACKED_TOKENS_PER_EVENT = 1.25;
/** Text averages 3 to 6 bytes a token, so events that average more than this hold several. */
const MAX_BYTES_PER_TOKEN = 20;

/** What the server said about the tokens of a reply. */
export interface ServerCounts {
  readonly output: number | null;
  readonly reasoning: number | null;
  /** Its running count at the first token event. */
  readonly atFirstEvent: number | null;
  /** True when it said that it withheld or summarized reasoning. */
  readonly hidesReasoning: boolean;
}

/** Counts may differ a little without either being wrong: a stop token, a tool call's opening. */
function exceeds(count: number, other: number): boolean {
  return count > other * 1.05 + 1;
}

function isOneTokenEach(events: number, tokens: number): boolean {
  return tokens < events * PACKED_TOKENS_PER_EVENT && !exceeds(events, tokens);
}

const isReasoning = (run: EventRun): boolean => run.kind === 'reasoning';

function bytesIn(runs: readonly EventRun[]): number {
  return runs.reduce((sum, run) => sum + run.bytes, 0);
}

/** The server's count, less reasoning of which no event came. */
export function streamedTokens(runs: readonly EventRun[], counts: ServerCounts): number | null {
  const { output, reasoning } = counts;
  if (output === null || !reasoning || runs.some(isReasoning)) return output;

  // Some servers count reasoning that they stream as ordinary text.
  const events = eventsIn(runs.filter(hasText));
  const isInline = exceeds(events, output - reasoning) && isOneTokenEach(events, output);
  return isInline ? output : Math.max(0, output - reasoning);
}

/** Each choice is timed from its own first event to its own last. */
function measure(runs: readonly EventRun[], timesUs: readonly number[]) {
  const latestUs = new Map<number, number>();
  let spanUs = 0;
  let firstBytes = 0;
  for (const run of runs) {
    const endUs = timesUs[run.start + run.events - 1] as number;
    if (!latestUs.has(run.choice)) firstBytes += run.firstBytes;
    spanUs += endUs - (latestUs.get(run.choice) ?? (timesUs[run.start] as number));
    latestUs.set(run.choice, endUs);
  }
  return { spanUs: Math.round(spanUs), choices: latestUs.size, firstBytes };
}

/** `tokens` were generated up to the last of these events, and `leading` empty events came first. */
function basisOf(
  runs: readonly EventRun[],
  timesUs: readonly number[],
  tokens: number,
  leading = 0,
): TpotBasis {
  const events = eventsIn(runs);
  if (exceeds(events, tokens)) return 'fewer-tokens';

  const held = tokens - Math.max(0, Math.min(leading, tokens - events));
  const isPacked = held >= events * PACKED_TOKENS_PER_EVENT;
  // Beside packed events, the count cannot show how many tokens the leading ones held.
  if (isPacked && exceeds(tokens, held)) return 'hidden-tokens';

  // A token with text has at least one byte.
  const bytes = bytesIn(runs);
  const textTokens = (held * eventsIn(runs.filter(hasText))) / events;
  if (exceeds(textTokens, bytes)) return 'hidden-tokens';

  // The first event's tokens were generated before the span began.
  const { spanUs, choices, firstBytes } = measure(runs, timesUs);
  const gaps = events - choices;
  const firstTokens = isPacked ? Math.round((textTokens * firstBytes) / bytes) : choices;
  const before = Math.max(choices, Math.min(firstTokens, held - gaps));
  return { spanUs, tokens: held - before, gaps };
}

/** Without the server's count, each event is taken as one token. */
function uncountedBasis(runs: readonly EventRun[], timesUs: readonly number[]): TpotBasis | null {
  const events = eventsIn(runs);
  const { spanUs, choices } = measure(runs, timesUs);
  const isPlain = choices === 1 && runs.every(hasText);
  if (bytesIn(runs) > events * MAX_BYTES_PER_TOKEN) return isPlain ? 'uncounted' : 'hidden-tokens';
  return isPlain ? null : { spanUs, tokens: events - choices, gaps: events - choices };
}

/** The runs from each choice's first answer text on; null if reasoning comes among them. */
function answerRuns(runs: readonly EventRun[]): EventRun[] | null {
  const answering = new Set<number>();
  const answer = runs.filter((run) => {
    if (hasText(run) && !isReasoning(run)) answering.add(run.choice);
    return answering.has(run.choice);
  });
  return answer.some(isReasoning) ? null : answer;
}

/** Null means the plain definition, which a tokenizer's later count can still be applied to. */
export function findTpotBasis(
  { runs, leading, isEndUnknown }: TokenRuns,
  timesUs: readonly number[],
  counts: ServerCounts,
): TpotBasis | null {
  const { output, reasoning, atFirstEvent, hidesReasoning } = counts;
  const events = eventsIn(runs);
  if (events < 2) return null;
  if (isEndUnknown) return 'fewer-tokens';

  // Reasoning with fewer events than tokens may be a summary, so the answer alone is timed.
  const reasoningEvents = eventsIn(runs.filter(isReasoning));
  if (output && reasoning && reasoningEvents > 0 && !isOneTokenEach(reasoningEvents, reasoning)) {
    const answer = answerRuns(runs);
    if (answer && eventsIn(answer) >= 2) return basisOf(answer, timesUs, output - reasoning);
  }
  if (hidesReasoning && (reasoningEvents > 0 || (output && !reasoning))) return 'hidden-tokens';

  const tokens = streamedTokens(runs, counts);
  if (tokens === null) return uncountedBasis(runs, timesUs);
  if (tokens === events && tokens === output && runs.length === 1) return null;

  // A running count says exactly how many tokens came after the first event.
  const later = (output ?? 0) - (atFirstEvent ?? Number.POSITIVE_INFINITY);
  const isExact = later >= events - 1 && later < tokens && runs.every((run) => run.choice === 0);
  if (!isExact) return basisOf(runs, timesUs, tokens, leading);
  const basis = basisOf(runs, timesUs, later + 1);
  return typeof basis === 'string' ? basis : { ...basis, tokens: later };
}
