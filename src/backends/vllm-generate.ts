import type { Backend, ReplySink } from '../core/backend.js';
import { CumulativeText, readEvent, unexpectedFrame } from './frame.js';
import { type BackendSettings, jsonBody } from './settings.js';

/** Each frame holds the prompt and all output so far. Some derived servers send a bare string. */
function decode(frame: Buffer, reply: ReplySink): void {
  const event = readEvent(frame, reply);
  if (event === null) return;
  const whole: unknown = Array.isArray(event.text) ? (event.text[0] ?? '') : event.text;
  if (typeof whole !== 'string') throw unexpectedFrame('an object with "text"');

  reply.state ??= new CumulativeText(reply.turn.prompt);
  reply.text((reply.state as CumulativeText).next(whole));
}

/** vLLM's demo server. It treats unknown fields as sampling parameters, so no model is sent. */
export function vllmGenerate(settings: BackendSettings): Backend {
  const { stream, dialect } = settings;
  return {
    framing: stream ? 'ndjson' : 'json',
    encode(turn) {
      const fields = {
        prompt: turn.prompt,
        max_tokens: turn.outputTokens,
        ignore_eos: dialect.ignoreEos || undefined,
        stream,
      };
      return { path: '/generate', body: jsonBody(fields, turn, settings) };
    },
    decode,
  };
}
