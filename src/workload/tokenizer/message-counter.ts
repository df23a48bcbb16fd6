/**
 * Counts messages that hold tools. A chat template wraps them in instructions and markup of its
 * own, often longer than their text, so they are counted as the template writes them.
 */
import { tryParseJson } from '../../core/json.js';
import { callId, isToolMessage, messageText, TOOLS_ROLE } from '../../core/tools.js';
import type { Message, ToolCall, ToolDefinition } from '../../core/turn.js';
import type { TokenCounter, Tokenizer } from './tokenizer.js';

export type MessageCounter = (message: Message) => number;

interface Chat {
  readonly messages: readonly object[];
  readonly tools?: readonly object[];
}

const WORD = 'one';
const SYSTEM = { role: 'system', content: WORD };
const USER = { role: 'user', content: WORD };
const CALL: ToolCall = { id: callId(1), name: WORD, arguments: '{}' };

/** Servers give a template the arguments as an object. */
function replyWith(content: string, calls: readonly ToolCall[]): object {
  const toolCalls = calls.map(({ id, name, arguments: args }) => ({
    id,
    type: 'function',
    function: { name, arguments: tryParseJson(args) },
  }));
  return { role: 'assistant', content, tool_calls: toolCalls };
}

function resultOf({ id, name }: ToolCall, content: string): object {
  return { role: 'tool', tool_call_id: id, name, content };
}

/** A short chat with the message, and the same chat with plain, empty text in its place. */
function chatsFor({ role, content, toolCalls = [] }: Message): [Chat, Chat] {
  if (role === TOOLS_ROLE) {
    const definitions: ToolDefinition[] = JSON.parse(content);
    const tools = definitions.map((tool) => ({ type: 'function', function: tool }));
    return [{ messages: [SYSTEM, USER], tools }, { messages: [SYSTEM, USER] }];
  }
  if (role === 'tool') {
    const before = [USER, replyWith('', [CALL])];
    return [
      { messages: [...before, resultOf(CALL, content)] },
      { messages: [...before, { role: 'user', content: '' }] },
    ];
  }
  return [
    { messages: [USER, replyWith(content, toolCalls), USER] },
    { messages: [USER, { role, content: '' }, USER] },
  ];
}

/** Where the template is missing, or ignores or rejects tools, their plain text is counted. */
export function templateCounter(
  render: Tokenizer['renderChat'],
  count: TokenCounter,
): MessageCounter {
  const rendered = ({ messages, tools }: Chat): string | null => render(messages, tools);

  return (message) => {
    if (!isToolMessage(message)) return count(message.content);
    const [whole = null, rest = null] = chatsFor(message).map(rendered);
    const names = message.toolCalls?.map((call) => call.name) ?? [];
    const isWritten = whole !== null && whole !== rest && names.every((it) => whole.includes(it));
    return isWritten && rest !== null ? count(whole) - count(rest) : count(messageText(message));
  };
}
