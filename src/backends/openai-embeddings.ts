import type { Backend, ReplySink } from '../core/backend.js';
import { asCount, asList, asObject, readEvent, unexpectedFrame } from './frame.js';
import { type BackendSettings, jsonBody } from './settings.js';

/** A vector is a list of numbers, or base64 text. */
function hasVector(item: unknown): boolean {
  const { embedding } = asObject(item);
  return (Array.isArray(embedding) || typeof embedding === 'string') && embedding.length > 0;
}

function decode(frame: Buffer, reply: ReplySink): void {
  const answer = readEvent(frame, reply);
  if (answer === null) return;
  const items = asList(answer.data);
  if (items.length === 0 || !items.every(hasVector)) throw unexpectedFrame('an embedding');

  reply.usage(asCount(asObject(answer.usage).prompt_tokens));
  reply.end();
}

export function openAiEmbeddings(settings: BackendSettings): Backend {
  return {
    framing: 'json',
    marksEnd: true,
    generates: false,
    encode(turn) {
      const fields = { model: turn.model || undefined, input: turn.prompt };
      return { path: '/v1/embeddings', body: jsonBody(fields, turn, settings) };
    },
    decode,
  };
}
