/** Tool definitions, calls and results, apart from any protocol's form of them. */
import { isJsonObject, tryParseJson } from './json.js';
import type { Message, ToolCall, ToolDefinition } from './turn.js';

/** The role of the stored message whose content is `toolsText`. It is never sent as a message. */
export const TOOLS_ROLE = 'tools';

/** The most tool calls in one message. */
export const MAX_CALLS = 1000;

export function toolsText(tools: readonly ToolDefinition[]): string {
  return JSON.stringify(tools);
}

function callText({ name, arguments: args }: ToolCall): string {
  return `{"name": ${JSON.stringify(name)}, "arguments": ${args || '{}'}}`;
}

/** A message's text, then each of its tool calls as a line of JSON. */
export function messageText({ content, toolCalls }: Message): string {
  if (toolCalls === undefined) return content;
  return [content, ...toolCalls.map(callText)].filter((line) => line !== '').join('\n');
}

export function isToolMessage({ role, toolCalls }: Pick<Message, 'role' | 'toolCalls'>): boolean {
  return role === 'tool' || role === TOOLS_ROLE || toolCalls !== undefined;
}

/** A call as the assistant's text, or a result as the user's. */
export function plainMessage(message: Message): Message {
  const { toolCalls, toolCallId, ...rest } = message;
  const role = message.role === 'tool' ? 'user' : message.role;
  return { ...rest, role, content: messageText(message) };
}

/** Nine letters and digits, which is the only form that Mistral's templates accept. */
export function callId(number: number): string {
  return `call${String(number).padStart(5, '0')}`;
}

/** Servers parse the arguments of earlier calls, and refuse a request in which they cannot. */
export function isWellFormed(call: ToolCall): boolean {
  return isJsonObject(tryParseJson(call.arguments));
}

/**
 * The message that stands for the server's reply in later requests. The scripted results follow it,
 * and each must answer a call, so live calls take the scripted ids. A reply that cannot be followed
 * by those results gives way to the scripted one.
 */
export function liveMessage(scripted: Message, reply: Message): Message {
  if (scripted.toolCalls === undefined) {
    // Servers reject an empty message, which a reply of only reasoning would produce.
    const content = messageText(reply);
    return content === '' ? scripted : { role: scripted.role, content };
  }

  const live = (reply.toolCalls ?? []).filter(isWellFormed);
  if (live.length === 0) return scripted;
  const toolCalls = scripted.toolCalls.map((call, at) => ({ ...(live[at] ?? call), id: call.id }));
  return { role: scripted.role, content: reply.content, toolCalls };
}
