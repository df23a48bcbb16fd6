/** Replays OpenTelemetry GenAI spans. They record no dependencies, so those are inferred. */
import type { JsonObject } from '../../core/json.js';
import type { Message } from '../../core/turn.js';
import { asList, parseMessages } from '../dataset/messages.js';
import { BadRow } from '../dataset/table.js';
import { pairTools } from '../dataset/tool-pairs.js';
import { holdsSomething, unusedFields } from '../dataset/unsent.js';
import type { SessionBuilder } from './builder.js';
import { amountIn, countIn, listIn, nameIn, outputTokensIn } from './fields.js';
import type { SessionReader } from './reader.js';
import { type ModelSpan, modelSpans } from './spans.js';

const SENT_SETTINGS = ['temperature', 'top_p'];
const READ_SETTINGS = [...SENT_SETTINGS, 'model', 'max_tokens', 'stream'].map(
  (it) => `request.${it}`,
);

/** A model call. Its index among those of its session is its step. */
interface Call {
  readonly span: ModelSpan;
  readonly prompt: readonly Message[];
  readonly reply: Message | undefined;
  /** For each message of the prompt, the earlier call that wrote it, if any did. */
  readonly authors: readonly (number | undefined)[];
}

function messagesIn(attributes: JsonObject, name: string, session: SessionBuilder): Message[] {
  return parseMessages(listIn(attributes, name), session.reporter(`gen_ai.${name}[].`));
}

function promptOf({ attributes }: ModelSpan, session: SessionBuilder): Message[] {
  const report = session.reporter('gen_ai.input.messages[].');
  const messages = pairTools(messagesIn(attributes, 'input.messages', session), report);
  const { system_instructions: given } = attributes;
  if (messages.length === 0 || !holdsSomething(given)) return messages;

  const parts = asList(given);
  const system = parts === null ? { role: 'system', content: given } : { role: 'system', parts };
  return [...parseMessages([system], session.reporter('gen_ai.system_instructions.')), ...messages];
}

function replyOf({ attributes }: ModelSpan, session: SessionBuilder): Message | undefined {
  const text = nameIn(attributes, 'output.text');
  const [reply] = messagesIn(attributes, 'output.messages', session);
  return reply ?? (text === undefined ? undefined : { role: 'assistant', content: text });
}

/** Equal for a reply and its copy in a later prompt. */
function replyKey({ content, toolCalls = [] }: Message): string {
  const [call] = toolCalls;
  return call === undefined ? content.trim() : `${call.id} ${call.name}`;
}

/** `spans` are in order of their start. */
function readCalls(spans: readonly ModelSpan[], session: SessionBuilder): Call[] {
  const writers = new Map<string, number[]>();
  return spans.map((span, step) => {
    const hasEnded = (earlier: number): boolean => (spans[earlier]?.endMs ?? 0) <= span.startMs;
    const prompt = promptOf(span, session);
    const reply = replyOf(span, session);

    // Calls may give the same reply. Its copies in a prompt stand for the latest of them, in order.
    const seen = new Map<string, number>();
    const authors = prompt.toReversed().map((message) => {
      if (message.role !== 'assistant') return undefined;
      const key = replyKey(message);
      seen.set(key, (seen.get(key) ?? 0) + 1);
      return writers
        .get(key)
        ?.filter(hasEnded)
        .at(-(seen.get(key) ?? 1));
    });

    if (reply !== undefined) {
      writers.set(replyKey(reply), [...(writers.get(replyKey(reply)) ?? []), step]);
    }
    return { span, prompt, reply, authors: authors.reverse() };
  });
}

/**
 * A call waits for those whose replies are in its prompt. A reply that no prompt repeats went to
 * someone in another form, as a sub-agent's does, so the next call to start waits for it. A call with
 * neither waits for the last one that had ended.
 */
function findPrerequisites(calls: readonly Call[]): number[][] {
  const repeated = new Set(calls.flatMap(({ authors }) => authors));
  const endOf = (step: number): number => calls[step]?.span.endMs ?? 0;
  /** For each call, a bit for every call that ends before it can start. */
  const ancestors: bigint[] = [];
  let running: number[] = [];
  let lastEnded: number | undefined;

  return calls.map(({ span, authors }, step) => {
    const ended = running
      .filter((it) => endOf(it) <= span.startMs)
      .sort((a, b) => endOf(a) - endOf(b));
    running = [...running.filter((it) => endOf(it) > span.startMs), step];
    lastEnded = ended.at(-1) ?? lastEnded;

    const found = [...authors, ...ended.filter((it) => !repeated.has(it))].flatMap(
      (it) => it ?? [],
    );
    if (found.length === 0 && lastEnded !== undefined) found.push(lastEnded);

    // Going from the latest, leave out each that another already waits for.
    const direct: number[] = [];
    let bits = 0n;
    for (const earlier of found.sort((one, other) => other - one)) {
      if ((bits >> BigInt(earlier)) & 1n) continue;
      direct.unshift(earlier);
      bits |= (ancestors[earlier] ?? 0n) | (1n << BigInt(earlier));
    }
    ancestors.push(bits);
    return direct;
  });
}

function settingsOf({ attributes }: ModelSpan, session: SessionBuilder): JsonObject | undefined {
  for (const name of unusedFields(attributes, READ_SETTINGS)) {
    if (/^(request|prompt)\b/.test(name)) session.reporter('gen_ai.')('field', name);
  }
  const given = SENT_SETTINGS.filter((name) => holdsSomething(attributes[`request.${name}`]));
  const settings = given.map((name) => [name, amountIn(attributes, `request.${name}`)]);
  return session.body('gen_ai.request', Object.fromEntries(settings));
}

/** Without their text, a session's prompts have the recorded lengths and begin alike. */
function addPrompt({ span, prompt, authors }: Call, key: number, session: SessionBuilder): number {
  const { attributes } = span;
  let last = session.tools('gen_ai.tool.definitions', attributes['tool.definitions']);
  for (const [at, message] of prompt.entries()) last = session.append(last, message, authors[at]);
  if (last !== null && prompt.length > 0) return last;

  const tokens =
    countIn(attributes, 'usage.input_tokens') ?? countIn(attributes, 'usage.prompt_tokens');
  if (!tokens) throw new BadRow('a span has neither "gen_ai.input.messages" nor an input length');
  return session.generated(null, 'user', [{ key, tokens }]);
}

function addCalls(calls: readonly Call[], session: SessionBuilder): void {
  const prerequisites = findPrerequisites(calls);
  const originMs = calls[0]?.span.startMs ?? 0;
  const { key } = session.ownSegment(0);
  session.time = { column: 'start_time', value: new Date(originMs).toISOString() };

  for (const [step, call] of calls.entries()) {
    const { span, reply } = call;
    const { attributes } = span;
    const after = prerequisites[step] ?? [];
    const readyMs = Math.max(originMs, ...after.map((earlier) => calls[earlier]?.span.endMs ?? 0));
    session.step({
      last: addPrompt(call, key, session),
      after,
      pauseMs: span.startMs - readyMs,
      outputTokens:
        outputTokensIn(attributes, 'usage.output_tokens') ??
        outputTokensIn(attributes, 'usage.completion_tokens') ??
        (reply === undefined ? outputTokensIn(attributes, 'request.max_tokens') : undefined),
      written: reply === undefined ? undefined : [session.text(reply)],
      model: nameIn(attributes, 'request.model'),
      body: settingsOf(span, session),
    });
  }
}

export const OTEL_READER: SessionReader = {
  split: modelSpans,
  grouping: { by: 'id', linksOf: (span) => ({ id: nameIn(span, 'session') }) },
  read(rows, { session }) {
    const all = rows.map(({ value }) => value as ModelSpan);
    const spans = all.filter((span) => span.unsent === null).sort((a, b) => a.startMs - b.startMs);
    session.unsent.push(...all.flatMap((span) => span.unsent ?? []));
    addCalls(readCalls(spans, session), session);
  },
};
