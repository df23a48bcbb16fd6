import type { Backend, ReplySink } from '../core/backend.js';
import {
  asCount,
  asObject,
  asText,
  CumulativeText,
  isDone,
  readEvent,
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

function decode(frame: Buffer, reply: ReplySink): void {
  if (isDone(frame)) {
    reply.end();
    return;
  }
  const event = readEvent(frame, reply);
  if (event === null) return;
  if (typeof event.text !== 'string') throw unexpectedFrame('an object with "text"');

  const meta = asObject(event.meta_info);
  const outputTokens = asCount(meta.completion_tokens);
  const ids = event.output_ids;
  const partialIds = Array.isArray(ids) && ids.length < (outputTokens ?? 0);
  reply.state ??= new TextModeDetector();
  reply.text((reply.state as TextModeDetector).next(event.text, partialIds));
  reply.usage(asCount(meta.prompt_tokens), outputTokens, asCount(meta.cached_tokens));

  const { type, message } = asObject(meta.finish_reason);
  if (type === 'abort' && asText(message) !== '') reply.fail(asText(message));
  else reportFinish(type ?? meta.finish_reason, reply);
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
