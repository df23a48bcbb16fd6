import type { Backend, ReplySink } from '../core/backend.js';
import type { JsonObject } from '../core/json.js';
import { errorText } from '../io/error-body.js';
import {
  asCount,
  asList,
  asObject,
  asText,
  isDone,
  readEvent,
  reasoningCount,
  reportFinish,
  reportToolCall,
  unexpectedFrame,
} from './frame.js';
import { responsesInput, responsesTool } from './messages/responses.js';
import { type BackendSettings, jsonBody } from './settings.js';

const REPLY_DELTAS = new Set(['response.output_text.delta', 'response.refusal.delta']);
const SUMMARY_DELTA = 'response.reasoning_summary_text.delta';
const REASONING_DELTAS = new Set(['response.reasoning_text.delta', SUMMARY_DELTA]);
const TOOL_DELTAS = new Set([
  'response.function_call_arguments.delta',
  'response.custom_tool_call_input.delta',
]);
const TERMINAL_EVENTS = new Set([
  'response.completed',
  'response.incomplete',
  'response.failed',
  'response.cancelled',
]);
const UNFINISHED_STATUSES = new Set(['failed', 'cancelled', 'queued', 'in_progress']);

function readFinish(response: JsonObject, status: string, reply: ReplySink): void {
  if (UNFINISHED_STATUSES.has(status) || errorText(response.error) !== null) {
    reply.fail(errorText(response.error) ?? `The response ended with status "${status}".`);
    return;
  }
  const usage = asObject(response.usage);
  const cached = asCount(asObject(usage.input_tokens_details).cached_tokens);
  reply.usage(
    asCount(usage.input_tokens),
    asCount(usage.output_tokens),
    cached,
    reasoningCount(usage),
  );

  const reason = asText(asObject(response.incomplete_details).reason);
  reportFinish(reason || (status === 'incomplete' ? status : 'stop'), reply);
}

function readUnstreamed(response: JsonObject, reply: ReplySink): void {
  for (const item of asList(response.output).map(asObject)) {
    reportToolCall(item.name, item.arguments, reply);
    for (const part of [...asList(item.summary), ...asList(item.content)].map(asObject)) {
      if (item.type === 'reasoning') reply.aside(asText(part.text), 'reasoning');
      else reply.text(asText(part.text ?? part.refusal));
    }
  }
  readFinish(response, asText(response.status), reply);
}

function decode(frame: Buffer, reply: ReplySink): void {
  // Some gateways add [DONE], but only a terminal event proves that the response is complete.
  if (isDone(frame)) return;
  const event = readEvent(frame, reply);
  if (event === null) return;

  const type = asText(event.type) || reply.event;
  if (REPLY_DELTAS.has(type)) {
    reply.text(asText(event.delta));
    reply.token?.();
  } else if (REASONING_DELTAS.has(type)) {
    reply.aside(asText(event.delta), 'reasoning');
    if (type === SUMMARY_DELTA) reply.hiddenReasoning?.();
  } else if (TOOL_DELTAS.has(type)) {
    reply.aside(asText(event.delta));
  } else if (type === 'response.output_item.added') {
    reportToolCall(asObject(event.item).name, '', reply);
  } else if (TERMINAL_EVENTS.has(type)) {
    // vLLM names the terminal event `completed` even when the response's status differs.
    const response = asObject(event.response);
    readFinish(response, asText(response.status) || type.slice('response.'.length), reply);
  } else if (type === 'response.error') {
    reply.fail(errorText(event) ?? JSON.stringify(event));
  } else if (Array.isArray(event.output)) {
    readUnstreamed(event, reply);
  } else if (type === '') {
    throw unexpectedFrame('a response or one of its events');
  }
}

export function openAiResponses(settings: BackendSettings): Backend {
  const { stream } = settings;
  return {
    framing: stream ? 'sse' : 'json',
    marksEnd: true,
    carries: ['tools', 'image', 'audio'],
    encode(turn) {
      const fields = {
        model: turn.model || undefined,
        input: responsesInput(turn.messages),
        tools: turn.tools?.map(responsesTool),
        max_output_tokens: turn.outputTokens,
        stream,
        store: false,
        // vLLM takes this field, and OpenAI refuses it.
        ignore_eos: settings.requiresIgnoreEos || undefined,
      };
      return { path: '/v1/responses', body: jsonBody(fields, turn, settings) };
    },
    decode,
  };
}
