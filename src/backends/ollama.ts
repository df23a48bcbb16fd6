import type { Backend, ReplySink } from '../core/backend.js';
import { mediaOf } from '../core/media.js';
import {
  asCount,
  asList,
  asObject,
  asText,
  readEvent,
  reportFinish,
  reportToolCall,
  unexpectedFrame,
} from './frame.js';
import { chatTool } from './messages/chat.js';
import { ollamaImages } from './messages/media.js';
import { ollamaMessages } from './messages/ollama.js';
import { readOllamaReport } from './server-report.js';
import { type BackendSettings, jsonBody } from './settings.js';

function decode(frame: Buffer, reply: ReplySink, stream: boolean): void {
  const line = readEvent(frame, reply);
  if (line === null) return;
  if (typeof line.done !== 'boolean') throw unexpectedFrame('an object with "done"');

  const message = asObject(line.message);
  reply.aside(asText(message.thinking ?? line.thinking), 'reasoning');
  reply.text(asText(message.content ?? line.response));
  for (const call of asList(message.tool_calls)) {
    const { name, arguments: args } = asObject(asObject(call).function);
    reportToolCall(name, args, reply);
  }
  reply.token?.(line.done);
  if (!line.done) {
    if (!stream) reply.fail('The server ended the reply with "done": false.');
    return;
  }

  const cached = asCount(line.prompt_eval_cached_count);
  reply.usage(asCount(line.prompt_eval_count), asCount(line.eval_count), cached);
  readOllamaReport(line, reply);
  reportFinish(line.done_reason, reply);
  reply.end();
}

/** Ollama's own API: `/api/chat`, or `/api/generate` when the URL ends in that. */
export function ollama(settings: BackendSettings): Backend {
  const { stream } = settings;
  const chat = !/\/generate\/?$/.test(settings.route ?? '');
  return {
    framing: stream ? 'ndjson' : 'json',
    marksEnd: true,
    carries: chat ? ['tools', 'image'] : ['image'],
    encode(turn) {
      const fields = {
        model: turn.model || undefined,
        ...(chat
          ? { messages: ollamaMessages(turn.messages), tools: turn.tools?.map(chatTool) }
          : { prompt: turn.prompt, images: ollamaImages(mediaOf(turn)) }),
        options: { num_predict: turn.outputTokens },
        stream,
      };
      return { path: chat ? '/api/chat' : '/api/generate', body: jsonBody(fields, turn, settings) };
    },
    decode: (frame, reply) => decode(frame, reply, stream),
  };
}
