import type { Backend, ReplySink } from '../core/backend.js';
import { type JsonObject, tryParseJson } from '../core/json.js';
import {
  asCount,
  asObject,
  asText,
  CumulativeText,
  isDone,
  OPEN_BRACKET,
  readEvent,
  reasoningCount,
  reportFinish,
  unexpectedFrame,
} from './frame.js';
import { type BackendSettings, jsonBody } from './settings.js';

/** Once this much text has arrived cumulatively, detection stops. */
const DETECTION_CHARACTERS = 64;

/**
 * Detects whether events hold cumulative text or, with `--incremental-streaming-output`, deltas.
 */
class TextModeDetector {
  readonly #cumulative = new CumulativeText();
  #seen = '';
  #kind: 'unknown' | 'cumulative' | 'deltas' = 'unknown';

  /** `partialIds` is true when the event holds fewer token ids than have been generated. */
  next(text: string, partialIds: boolean): string {
    if (this.#kind === 'unknown' && text !== '') {
      const repeatedPiece = partialIds && text === this.#seen;
      if (repeatedPiece || !text.startsWith(this.#seen)) this.#kind = 'deltas';
      else if (this.#seen.length >= DETECTION_CHARACTERS) this.#kind = 'cumulative';
    }
    if (this.#kind === 'deltas') return text;

    const piece = this.#cumulative.next(text);
    if (this.#kind === 'unknown') this.#seen += piece;
    return piece;
  }
}

/** With `n` above 1, each choice has its own text and running counts. */
interface Choice {
  readonly text: TextModeDetector;
  outputTokens: number;
  reasoningTokens: number | null;
}

function reportUsage(meta: JsonObject, choices: Iterable<Choice>, reply: ReplySink): void {
  let output = 0;
  let reasoning: number | null = null;
  for (const { outputTokens, reasoningTokens } of choices) {
    output += outputTokens;
    if (reasoningTokens !== null) reasoning = (reasoning ?? 0) + reasoningTokens;
  }
  reply.usage(asCount(meta.prompt_tokens), output, asCount(meta.cached_tokens), reasoning);
}

function readChoice(event: JsonObject, index: number, reply: ReplySink): void {
  if (typeof event.text !== 'string') throw unexpectedFrame('an object with "text"');
  reply.state ??= new Map<number, Choice>();
  const choices = reply.state as Map<number, Choice>;
  const choice = choices.get(index) ?? {
    text: new TextModeDetector(),
    outputTokens: 0,
    reasoningTokens: null,
  };
  choices.set(index, choice);

  const meta = asObject(event.meta_info);
  const outputTokens = asCount(meta.completion_tokens) ?? choice.outputTokens;
  const ids = event.output_ids;
  const partialIds = Array.isArray(ids) && ids.length < outputTokens;
  reply.choice?.(index);
  reply.text(choice.text.next(event.text, partialIds));
  if (outputTokens > choice.outputTokens) reply.token?.();

  choice.outputTokens = outputTokens;
  choice.reasoningTokens = reasoningCount(meta) ?? choice.reasoningTokens;
  reportUsage(meta, choices.values(), reply);

  const { type, message } = asObject(meta.finish_reason);
  if (type === 'abort' && asText(message) !== '') reply.fail(asText(message));
  else reportFinish(type ?? meta.finish_reason, reply);
}

function decode(frame: Buffer, reply: ReplySink): void {
  if (isDone(frame)) {
    reply.end();
    return;
  }
  // Unstreamed, several choices come as a list.
  const list = frame[0] === OPEN_BRACKET ? tryParseJson(frame.toString()) : null;
  if (Array.isArray(list)) {
    for (const [index, choice] of list.entries()) readChoice(asObject(choice), index, reply);
    return;
  }
  const event = readEvent(frame, reply);
  if (event !== null) readChoice(event, asCount(event.index) ?? 0, reply);
}

export function sglang(settings: BackendSettings): Backend {
  const { stream, dialect } = settings;
  return {
    framing: stream ? 'sse' : 'json',
    marksEnd: stream,
    encode(turn) {
      const fields = {
        text: turn.prompt,
        sampling_params: {
          max_new_tokens: turn.outputTokens,
          ignore_eos: dialect.ignoreEos || undefined,
        },
        stream,
      };
      return { path: '/generate', body: jsonBody(fields, turn, settings) };
    },
    decode,
  };
}
