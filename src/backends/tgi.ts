import type { Backend, ReplySink } from '../core/backend.js';
import { isJsonObject } from '../core/json.js';
import { asCount, asObject, asText, readEvent, reportFinish, unexpectedFrame } from './frame.js';
import { type BackendSettings, jsonBody } from './settings.js';

/** The last event holds a token and also the whole text. An unstreamed reply has only the text. */
function decode(frame: Buffer, reply: ReplySink): void {
  const event = readEvent(frame, reply);
  if (event === null) return;
  const { token, generated_text: fullText } = event;

  if (isJsonObject(token)) {
    if (token.special !== true) reply.text(asText(token.text));
    reply.token?.();
  } else if (typeof fullText === 'string') {
    reply.text(fullText);
  } else {
    throw unexpectedFrame('an object with "token" or "generated_text"');
  }
  if (typeof fullText !== 'string') return;

  const details = asObject(event.details);
  reply.usage(asCount(details.input_length), asCount(details.generated_tokens));
  reportFinish(details.finish_reason, reply);
  reply.end();
}

/** Text Generation Inference. The route alone decides whether it streams. */
export function tgi(settings: BackendSettings): Backend {
  const path = settings.route ?? (settings.stream ? '/generate_stream' : '/generate');
  const isSse = path.endsWith('_stream');
  return {
    framing: isSse ? 'sse' : 'json',
    streams: isSse && settings.stream,
    marksEnd: true,
    encode(turn) {
      const parameters = { max_new_tokens: turn.outputTokens, details: true };
      return { path, body: jsonBody({ inputs: turn.prompt, parameters }, turn, settings) };
    },
    decode,
  };
}
