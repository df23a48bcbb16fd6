/** Adapts a turn with tools to what its back end can carry. */
import type { Backend } from '../../core/backend.js';
import type { Finding } from '../../core/finding.js';
import { isToolMessage, plainMessage, toolsText } from '../../core/tools.js';
import type { Message, Turn } from '../../core/turn.js';

export const TOOLS_AS_TEXT: Finding = {
  code: 'tools-as-text',
  message:
    "This back end cannot carry tools, so the workload's tool definitions, calls and results are " +
    'sent as plain text. The openai-chat, openai-responses, anthropic and ollama back ends carry ' +
    'them, as does a module that lists "tools" in "carries".',
};

/** Many chat templates allow one system message, and require the other roles to alternate. */
function plainMessages({ messages, tools, body }: Turn): Message[] {
  const isInBody = body?.tools !== undefined;
  const plain: Message[] =
    tools && !isInBody ? [{ role: 'system', content: toolsText(tools) }] : [];
  for (const message of messages.map(plainMessage)) {
    const last = plain.at(-1);
    if (last?.role === message.role && last.media === undefined) {
      plain[plain.length - 1] = { ...message, content: `${last.content}\n${message.content}` };
    } else {
      plain.push(message);
    }
  }
  return plain;
}

/**
 * A recorded request has its tools in `body` too, as they were written. A back end that carries
 * tools writes them in its own form instead, and any other passes the field on.
 */
export function carriedTurn(backend: Backend, turn: Turn): Turn {
  if (backend.carries?.includes('tools')) {
    if (turn.tools === undefined || turn.body?.tools === undefined) return turn;
    const { tools, ...body } = turn.body;
    return { ...turn, body };
  }
  if (turn.tools === undefined && !turn.messages.some(isToolMessage)) return turn;
  return { ...turn, tools: undefined, messages: plainMessages(turn) };
}
