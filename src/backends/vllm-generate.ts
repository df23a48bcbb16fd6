import type { Backend, ReplySink } from '../core/backend.js';
import { CumulativeText, readEvent, unexpectedFrame } from './frame.js';
import { type BackendSettings, jsonBody } from './settings.js';

/**
 * Each frame holds the prompt and all output so far, once for each choice. Some derived servers
 * send a bare string.
 */
function decode(frame: Buffer, reply: ReplySink): void {
  const event = readEvent(frame, reply);
  if (event === null) return;
  const texts: unknown[] = Array.isArray(event.text) ? event.text : [event.text];
  reply.state ??= [];
  const choices = reply.state as CumulativeText[];

  for (const [index, whole] of texts.entries()) {
    if (typeof whole !== 'string') throw unexpectedFrame('an object with "text"');
    choices[index] ??= new CumulativeText(reply.turn.prompt);
    reply.choice?.(index);
    reply.text(choices[index].next(whole));
    // A frame is one step of the engine, but among several choices it may be another's.
    if (texts.length === 1) reply.token?.();
  }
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
