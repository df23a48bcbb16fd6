/** Turns a recorded session into a script. Random draws are keyed by its row, as for any row. */
import { keyedRandom } from '../../core/random.js';
import { sumBy } from '../../results/stats/statistics.js';
import type { IndexEntry } from '../dataset/entry.js';
import { type RowContext, storedMessage } from '../dataset/row-script.js';
import { drawAmount, drawCount } from '../distribution.js';
import {
  type ConversationScript,
  DEFAULT_OUTPUT_TOKENS,
  inlineMessage,
  MAX_TOKENS,
  type MessageSpec,
  type ScriptTurn,
  segmentKey,
  syntheticMessage,
  type TextSegment,
} from '../sessions/script.js';
import { SESSION_LIMITS } from '../sessions/validate.js';
import { withPrefix } from '../synthetic/source.js';
import type { RecordedGraph, RecordedMessage, RecordedStep, RoundPause } from './recorded.js';

/** The call in a generated reply. A trace records neither the tool nor its arguments. */
const GENERATED_CALL = { name: 'tool', arguments: '{}' };

interface Session {
  readonly entry: IndexEntry;
  readonly graph: RecordedGraph;
  readonly row: number;
  readonly context: RowContext;
}

function outputTokensOf({ entry, graph, row, context }: Session): number[] {
  const { part, seed, lengths } = context;
  const random = keyedRandom(seed, 'output', row);
  return graph.steps.map(({ outputTokens, written }) => {
    if (part.output !== null) return drawCount(part.output, random, MAX_TOKENS);
    const counted = written && sumBy(written, (text) => lengths.tokens(entry, text));
    return outputTokens ?? counted ?? DEFAULT_OUTPUT_TOKENS;
  });
}

function generatedMessage(
  { role, segments = [], callId }: RecordedMessage,
  session: Session,
): MessageSpec {
  const { graph, row, context } = session;
  const purpose = `block ${context.part.name}`;
  const keyed = segments.map(([id, tokens]): TextSegment => {
    const isShared = graph.sharesIds && id >= 0;
    return {
      key: segmentKey(purpose, Math.abs(id), isShared ? 0 : row + 1, Number(id < 0)),
      tokens,
    };
  });
  if (callId === undefined) return syntheticMessage(role, keyed);

  const link =
    role === 'tool' ? { toolCallId: callId } : { toolCalls: [{ ...GENERATED_CALL, id: callId }] };
  return inlineMessage({ role, content: '', ...link }, 0, keyed);
}

function messageOf(
  message: RecordedMessage,
  outputs: readonly number[],
  session: Session,
): MessageSpec {
  const { entry, row, context } = session;
  if (message.stored !== undefined) return storedMessage(entry, row, message.stored, context);
  if (message.replyTo === undefined) return generatedMessage(message, session);

  const key = segmentKey(`reply ${context.part.name}`, row, message.replyTo);
  return syntheticMessage('assistant', [{ key, tokens: outputs[message.replyTo] ?? 1 }]);
}

function drawRoundPauseMs(pause: RoundPause, { row, context }: Session): number {
  const { round, medianMs, sigma, leastMs, mostMs } = pause;
  const mean = medianMs * Math.exp(sigma ** 2 / 2);
  const deviation = mean * Math.sqrt(Math.expm1(sigma ** 2));
  const random = keyedRandom(context.seed, 'round', row, round);
  const drawn =
    deviation > 0 ? drawAmount({ kind: 'lognormal', mean, deviation }, random) : medianMs;
  return Math.min(Math.max(drawn, leastMs), mostMs ?? Number.POSITIVE_INFINITY);
}

/** Without a recorded pause or time, a step pauses for `--think-time`. */
function timingOf(
  step: RecordedStep,
  session: Session,
): Pick<ScriptTurn, 'pauseMs' | 'notBeforeMs'> {
  const { part, unitMs } = session.context;
  const speed = part.dataset?.replay?.speed ?? 1;
  const notBeforeMs =
    step.at === undefined || unitMs === null ? undefined : (step.at * unitMs) / speed;
  if ((step.pauseMs ?? step.roundPause ?? notBeforeMs) === undefined) return {};

  const roundMs = step.roundPause ? drawRoundPauseMs(step.roundPause, session) : 0;
  return { pauseMs: ((step.pauseMs ?? 0) + roundMs) / speed, notBeforeMs };
}

/** Every prompt of a session gets the shared prefix, and its agents begin with different messages. */
function withPrefixes(script: ConversationScript, { row, context }: Session): ConversationScript {
  if (context.part.prefix === null) return script;
  let { prefix } = script;
  const messages = script.messages.map((message) => {
    if (message.parent !== null) return message;
    const prefixed = withPrefix(
      { ...script, messages: [message] },
      context.part,
      context.seed,
      row,
    );
    prefix = prefixed.prefix;
    return prefixed.messages[0] ?? message;
  });
  return { ...script, messages, prefix };
}

export function sessionScript(
  entry: IndexEntry,
  graph: RecordedGraph,
  row: number,
  context: RowContext,
): ConversationScript {
  const session = { entry, graph, row, context };
  const outputs = outputTokensOf(session);

  const replies = new Map<number | undefined, number>();
  const messages = graph.messages.map((message, place): MessageSpec => {
    const { parent, replyTo } = message;
    const copyOf = replies.get(replyTo);
    if (replyTo !== undefined && copyOf === undefined) replies.set(replyTo, place);
    return { ...messageOf(message, outputs, session), parent, copyOf };
  });

  const { turns } = context.part;
  const random = keyedRandom(context.seed, 'turns', row);
  const most =
    turns === null ? SESSION_LIMITS.steps : drawCount(turns, random, SESSION_LIMITS.steps);
  const steps = graph.steps.slice(0, most).map((step, turn): ScriptTurn => {
    const { after, depth, model, body } = step;
    const prompt = { upTo: step.last + 1, from: 0, cutTo: null, recorded: turn };
    const reply = { outputTokens: outputs[turn] ?? 1, reply: replies.get(turn) ?? null };
    return { ...prompt, ...reply, ...timingOf(step, session), after, depth, model, body };
  });

  const answer = Math.min(graph.answer ?? most, steps.length - 1);
  const script = { messages, steps, answer, row, prefix: null, model: null, session: null };
  return withPrefixes(script, session);
}
