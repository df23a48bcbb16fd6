import { keyedRandom } from '../../core/random.js';
import type { Message, Turn } from '../../core/turn.js';
import type { Conversation } from '../../core/workload.js';
import { drawAmount } from '../distribution.js';
import type { Writer } from '../synthetic/text-writer.js';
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
  readonly write: Writer;
  /** Whether lengths come from a tokenizer. */
  readonly isCounted: boolean;
}

function textOf(passage: MessageSpec, tokens: number, write: Writer, row: RowText | null): string {
  const isCut = tokens < passage.tokens;
  const pieces = isCut ? leadingSegments(passage.madeUp, tokens) : passage.madeUp;
  const madeUp = pieces.length === 0 ? '' : write(pieces);
  const left = tokens - totalTokens(pieces);
  if (passage.stored === null || row === null || left <= 0) return madeUp;

  const { message } = passage.stored;
  const stored = isCut ? row.cut(message, left) : (row.messages[message]?.content ?? '');
  return madeUp === '' ? stored : `${madeUp} ${stored}`;
}

/** A conversation as it is played. It holds no text of its own between turns. */
export class ScriptedConversation implements Conversation {
  readonly workload: string | null;
  readonly usesReplies: boolean;
  readonly counted: boolean;

  constructor(
    private readonly index: number,
    private readonly casting: ConversationAssignment,
    private readonly staging: RenderContext,
    private readonly row: RowText | null,
  ) {
    const { part, script } = casting;
    this.workload = part.name;
    this.usesReplies = part.history === 'live' && script.steps.length > 1;
    // A live reply is taken to be as long as was asked, which is an estimate.
    this.counted = staging.isCounted && !this.usesReplies;
  }

  turn(turn: number, replies: readonly string[]): Turn {
    const { script, model, source } = this.casting;
    const write = source.write ?? this.staging.write;
    const step = script.steps[turn];
    if (step === undefined) throw new RangeError(`The conversation has no turn ${turn}.`);

    const messages: Message[] = [];
    let prompt = '';
    let inputTokens = 0;
    let answered = 0;
    eachSent(script, step, (passage, tokens, place) => {
      while ((script.steps[answered]?.upTo ?? place) < place) answered++;
      const isReply = this.usesReplies && script.steps[answered]?.upTo === place;
      // Servers refuse an empty message, and a reply that was all reasoning leaves one.
      const live = isReply ? replies[answered] : undefined;
      const content = live || textOf(passage, tokens, write, this.row);
      prompt = messages.length === 0 ? content : `${prompt}\n${content}`;
      messages.push({ role: passage.role, content });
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
    const random = keyedRandom(this.staging.seed, 'think', this.index, turn);
    return Math.round(drawAmount(this.casting.part.thinkMs, random) * 1000);
  }

  private sessionHeaders(): Record<string, string> | undefined {
    const { part, script } = this.casting;
    if (part.sessionHeader === null) return undefined;
    const id = segmentKey('session', this.staging.seed, script.session ?? this.index);
    return { [part.sessionHeader]: id.toString(16).padStart(14, '0') };
  }
}
