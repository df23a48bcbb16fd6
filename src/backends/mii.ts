import type { Backend, ReplySink } from '../core/backend.js';
import { tryParseJson } from '../core/json.js';
import { asCount, asObject, readEvent, reportFinish, unexpectedFrame } from './frame.js';
import { type BackendSettings, jsonBody } from './settings.js';

function decode(frame: Buffer, reply: ReplySink): void {
  // Early releases encode their JSON twice.
  const parsed = tryParseJson(frame.toString());
  const results = typeof parsed === 'string' ? tryParseJson(parsed) : parsed;
  if (!Array.isArray(results) && readEvent(frame, reply) === null) return;

  const result = asObject(Array.isArray(results) ? results[0] : null);
  if (typeof result.generated_text !== 'string') {
    throw unexpectedFrame('a list of objects with "generated_text"');
  }
  reply.text(result.generated_text);
  reply.usage(asCount(result.prompt_length), asCount(result.generated_length));
  reportFinish(result.finish_reason, reply);
}

/** DeepSpeed-MII's REST gateway, which cannot stream. The model is the deployment's name. */
export function mii(settings: BackendSettings): Backend {
  return {
    framing: 'json',
    encode(turn) {
      const fields = {
        prompts: [turn.prompt],
        max_new_tokens: turn.outputTokens,
        ignore_eos: settings.dialect.ignoreEos || undefined,
      };
      const path = `/mii/${encodeURIComponent(turn.model)}`;
      return { path, body: jsonBody(fields, turn, settings) };
    },
    decode,
  };
}
