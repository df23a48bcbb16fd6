import type { Plan } from '../core/plan.js';
import { keyedRandom } from '../core/random.js';
import type { Message, Turn } from '../core/turn.js';
import type { Conversation, Outline, Workload } from '../core/workload.js';
import { drawAmount } from './distribution.js';
import type { ConversationAssignment, Mix } from './sessions/mix.js';
import {
  eachSent,
  leadingSegments,
  type MessageSpec,
  type RowText,
  segmentKey,
  totalTokens,
} from './sessions/script.js';
import { isExact, openMix, sizerFor, writerFor } from './sessions/sources.js';
import type { TextWriter } from './synthetic/text-writer.js';

/** What a worker needs to turn a script into requests. */
interface RenderContext {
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
class ScriptedConversation implements Conversation {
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

    return {
      conversation: this.index,
      turn,
      model,
      messages,
      prompt,
      inputTokens,
      outputTokens: step.outputTokens,
      body: this.row?.body ?? undefined,
      headers: this.sessionHeaders(),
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

/** Does all slow work up front, so that building a conversation takes microseconds under load. */
export async function openWorkload(plan: Plan): Promise<Workload> {
  const sizer = await sizerFor(plan.workload);
  const mix = await openMix(plan, sizer);
  const context = { seed: plan.seed, write: writerFor(plan, sizer), isCounted: isExact(sizer) };

  return {
    conversation(index) {
      const assignment = mix.assign(index);
      const reading = assignment.source.read(assignment.script);
      if (reading === null) return new ScriptedConversation(index, assignment, context, null);
      return reading.then((row) => new ScriptedConversation(index, assignment, context, row));
    },
    close: () => mix.close(),
  };
}

/** An outline has no `close`, and a study opens one per run, so files close on garbage collection. */
const openFiles = new FinalizationRegistry<Mix>((mix) => void mix.close());

/** The turn counts and arrival times that the scheduler needs from a prepared workload. */
export async function openOutline(plan: Plan): Promise<Outline> {
  const { multiTurn, timed } = plan.workload;
  if (!multiTurn && !timed) return { turns: () => 1, startUs: () => null };

  const mix = await openMix(plan, await sizerFor(plan.workload));
  const inUse = { ...mix };
  openFiles.register(inUse, mix);
  return {
    turns: (conversation) => (multiTurn ? inUse.assign(conversation).script.steps.length : 1),
    startUs: (conversation) => inUse.sources[0]?.startUs(conversation) ?? null,
  };
}
