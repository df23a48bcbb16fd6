import type { Backend } from '../core/backend.js';
import { inputsOf } from '../core/batch.js';
import { isJsonObject } from '../core/json.js';
import { countResults, type ResultForm, sentCount } from './batch-reply.js';
import { type BackendSettings, jsonBody } from './settings.js';

const VECTORS: ResultForm = {
  name: 'an embedding',
  fields: ['data'],
  /** A vector is a list of numbers, or base64 text. TEI sends it without an object around it. */
  isResult(item) {
    const vector = isJsonObject(item) ? item.embedding : item;
    return (Array.isArray(vector) || typeof vector === 'string') && vector.length > 0;
  },
};

function embeddings(path: string, field: 'input' | 'inputs', settings: BackendSettings): Backend {
  return {
    framing: 'json',
    marksEnd: true,
    generates: false,
    encode(turn) {
      const model = field === 'input' && turn.model !== '' ? turn.model : undefined;
      return { path, body: jsonBody({ model, [field]: inputsOf(turn) }, turn, settings) };
    },
    decode(frame, reply) {
      const count = countResults(frame, reply, VECTORS);
      if (count !== null) reply.results?.(count, sentCount(field, reply.turn, settings));
    },
  };
}

export function openAiEmbeddings(settings: BackendSettings): Backend {
  return embeddings('/v1/embeddings', 'input', settings);
}

export function teiEmbeddings(settings: BackendSettings): Backend {
  return embeddings('/embed', 'inputs', settings);
}
