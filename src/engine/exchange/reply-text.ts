import { LIMITS } from '../../core/limits.js';
import { callId, MAX_CALLS } from '../../core/tools.js';
import type { Message } from '../../core/turn.js';
import type { EventKind } from './token-events.js';

/** What a reply said. A conversation continues from its first choice. */
export class ReplyText {
  /** The first choice's reply text. */
  content = '';
  /** Reasoning, tool calls and the other choices. */
  private rest = '';
  private readonly calls: { readonly name: string; arguments: string }[] = [];

  get all(): string {
    return this.rest + this.content;
  }

  /** Returns false, and adds nothing, if the text would grow too long. */
  add(piece: string, kind: EventKind, choice: number): boolean {
    const isContent = kind === 'text' && choice === 0;
    if ((isContent ? this.content : this.rest).length + piece.length > LIMITS.bodyBytes)
      return false;
    if (isContent) this.content += piece;
    else this.rest += piece;

    const call = kind === 'aside' && choice === 0 ? this.calls.at(-1) : undefined;
    if (call !== undefined) call.arguments += piece;
    return true;
  }

  /** Later `aside` text is the call's arguments. Returns what `add` does. */
  startCall(name: string, choice: number): boolean {
    if (choice === 0 && this.calls.length < MAX_CALLS) this.calls.push({ name, arguments: '' });
    return this.add(name, 'marker', choice);
  }

  message(): Message {
    const message = { role: 'assistant', content: this.content };
    if (this.calls.length === 0) return message;
    const toolCalls = this.calls.map(({ name, arguments: args }, at) => ({
      id: callId(at),
      name,
      arguments: args || '{}',
    }));
    return { ...message, toolCalls };
  }
}
