import { keyedRandom } from '../../core/random.js';
import type { Message, Turn } from '../../core/turn.js';
import type { Conversation } from '../../core/workload.js';
import { drawAmount } from '../distribution.js';
import type { TextWriter } from '../synthetic/text-writer.js';
import type { ConversationAssignment } from './mix.js';
import {
  eachSent,
  leadingSegments,
  type MessageSpec,
  type RowText,
  segmentKey,
  totalTokens,
} from './script.js';

/** What a worker needs to turn a script into requests. */
export interface RenderContext {
  readonly seed: number;
  readonly write: TextWriter;
  /** Whether lengths come from a tokenizer. */
  readonly isCounted: boolean;
}

function textOf(
  message: MessageSpec,
  tokens: number,
  write: TextWriter,
  row: RowText | null,
): string {
  const isCut = tokens < message.tokens;
  const segments = isCut ? leadingSegments(message.synthetic, tokens) : message.synthetic;
  const synthetic = segments.length === 0 ? '' : write(segments);
  const left = tokens - totalTokens(segments);
  if (message.stored === null || row === null || left <= 0) return synthetic;

  const index = message.stored.message;
  const stored = isCut ? row.cut(index, left) : (row.messages[index]?.content ?? '');
  return synthetic === '' ? stored : `${synthetic} ${stored}`;
}

/** Renders a script's turns as requests. It keeps no generated text between turns. */
export class ScriptedConversation implements Conversation {
  readonly workload: string | null;
  readonly usesReplies: boolean;
  readonly counted: boolean;

  constructor(
    private readonly index: number,
    private readonly assignment: ConversationAssignment,
    private readonly context: RenderContext,
    private readonly row: RowText | null,
  ) {
    const { part, script } = assignment;
    this.workload = part.name;
    this.usesReplies = part.history === 'live' && script.steps.length > 1;
    // A live reply is assumed to have the requested length, which is an estimate.
    this.counted = context.isCounted && !this.usesReplies;
  }

  turn(turn: number, replies: readonly string[]): Turn {
    const { script, model, source } = this.assignment;
    const write = source.write ?? this.context.write;
    const step = script.steps[turn];
    if (step === undefined) throw new RangeError(`The conversation has no turn ${turn}.`);

    const messages: Message[] = [];
    let prompt = '';
    let inputTokens = 0;
    let answered = 0;
    eachSent(script, step, (message, tokens, place) => {
      while ((script.steps[answered]?.upTo ?? place) < place) answered++;
      const isReply = this.usesReplies && script.steps[answered]?.upTo === place;
      // Servers reject an empty message, which a reply of only reasoning would produce.
      const live = isReply ? replies[answered] : undefined;
      const content = live || textOf(message, tokens, write, this.row);
      prompt = messages.length === 0 ? content : `${prompt}\n${content}`;
      messages.push({ role: message.role, content });
      inputTokens += tokens;
    });

    const { outputTokens } = step;
    const body = this.row?.body ?? undefined;
    const headers = this.sessionHeaders();
    const conversation = this.index;
    return {
      conversation,
      turn,
      model,
      messages,
      prompt,
      inputTokens,
      outputTokens,
      body,
      headers,
    };
  }

  thinkUs(turn: number): number {
    const random = keyedRandom(this.context.seed, 'think', this.index, turn);
    return Math.round(drawAmount(this.assignment.part.thinkMs, random) * 1000);
  }

  private sessionHeaders(): Record<string, string> | undefined {
    const { part, script } = this.assignment;
    if (part.sessionHeader === null) return undefined;
    const id = segmentKey('session', this.context.seed, script.session ?? this.index);
    return { [part.sessionHeader]: id.toString(16).padStart(14, '0') };
  }
}
