/** Matches tool results to their calls. Servers refuse a history in which either stands alone. */
import { isJsonObject } from '../../core/json.js';
import { callId, MAX_CALLS, messageText, plainMessage } from '../../core/tools.js';
import type { Message } from '../../core/turn.js';
import { parseRowJson } from './row-json.js';
import { BadRow } from './table.js';
import { jsonText } from './tools.js';
import type { ReportUnsent } from './unsent.js';

/** The results that directly follow the message at `at`. */
function resultsAfter(messages: readonly Message[], at: number): Message[] {
  let end = at + 1;
  while (messages[end]?.role === 'tool') end++;
  return messages.slice(at + 1, end);
}

/** ShareGPT has one message for the results of parallel calls, which holds them as a JSON list. */
function splitResults(results: readonly Message[], calls: number): readonly Message[] {
  const [only] = results;
  if (calls < 2 || only === undefined || results.length > 1 || only.toolCallId) return results;
  const list = parseRowJson(only.content);
  if (!Array.isArray(list) || list.length !== calls) return results;

  return list.map((item) => {
    const output = isJsonObject(item) && 'tool_call_id' in item ? (item.content ?? item) : item;
    return { role: 'tool', content: typeof output === 'string' ? output : jsonText(output) };
  });
}

/** Numbers the calls that have no id. Results without one answer the unanswered calls in order. */
export function withCallIds(messages: readonly Message[]): Message[] {
  const named: Message[] = [];
  let numbered = 0;
  for (let at = 0; at < messages.length; at++) {
    const message = messages[at] as Message;
    if (message.toolCalls === undefined) {
      named.push(message);
      continue;
    }

    const given = resultsAfter(messages, at);
    const results = splitResults(given, message.toolCalls.length);
    const hasIds = message.toolCalls.some((call) => call.id !== '');
    const toolCalls = message.toolCalls.map((call, place) => ({
      ...call,
      id: call.id || (!hasIds && results[place]?.toolCallId) || callId(++numbered),
    }));
    const answered = new Set(results.map((result) => result.toolCallId));
    const open = toolCalls.filter((call) => !answered.has(call.id)).values();

    named.push({ ...message, toolCalls });
    for (const result of results) {
      named.push({ ...result, toolCallId: result.toolCallId || open.next().value?.id });
    }
    at += given.length;
  }
  return named;
}

/** A reply and its results, with the calls and results that have no partner as plain text. */
function pairReply(reply: Message, results: readonly Message[], report: ReportUnsent): Message[] {
  const calls = reply.toolCalls ?? [];
  if (calls.length > MAX_CALLS) {
    throw new BadRow(`a message has more than ${MAX_CALLS} tool calls, the limit`);
  }
  const open = new Set(calls);
  const answers = new Set<Message>();
  for (const result of results) {
    const call = calls.find((it) => it.id === result.toolCallId && open.has(it));
    if (call !== undefined && open.delete(call)) answers.add(result);
  }
  const strays = results.filter((result) => !answers.has(result));
  if (strays.length > 0) report('toolText', 'role=tool');
  if (open.size === 0) return [reply, ...answers, ...strays.map(plainMessage)];

  report('toolText', 'tool_calls');
  const content = messageText({ ...reply, toolCalls: [...open] });
  const toolCalls = calls.filter((call) => !open.has(call));
  const asked = { role: reply.role, content, ...(toolCalls.length > 0 && { toolCalls }) };
  return [asked, ...answers, ...strays.map(plainMessage)];
}

/** The last message may be calls without results: it is the reply, and never part of a history. */
export function pairTools(messages: readonly Message[], report: ReportUnsent): Message[] {
  const paired: Message[] = [];
  for (let at = 0; at < messages.length; at++) {
    const message = messages[at] as Message;
    if (message.role === 'tool') {
      report('toolText', 'role=tool');
      paired.push(plainMessage(message));
    } else if (message.toolCalls === undefined || at === messages.length - 1) {
      paired.push(message);
    } else {
      const results = resultsAfter(messages, at);
      for (const kept of pairReply(message, results, report)) paired.push(kept);
      at += results.length;
    }
  }
  return paired;
}
