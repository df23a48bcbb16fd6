/** Renders a script's steps as requests. */

import { type JsonObject, mergeJson } from '../../core/json.js';
import { liveMessage, messageText, TOOLS_ROLE } from '../../core/tools.js';
import type { Message, ToolDefinition, Turn } from '../../core/turn.js';
import type { Conversation, SessionGraph } from '../../core/workload.js';
import { standInMedia, syntheticMedia } from '../media/synthetic.js';
import type { TextWriter } from '../synthetic/text-writer.js';
import { graphOf } from './graph.js';
import type { ConversationAssignment } from './mix.js';
import {
  type ConversationScript,
  eachSent,
  leadingSegments,
  type MessageSpec,
  type RowText,
  repeatedTokens,
  replyOf,
  type ScriptTurn,
  segmentKey,
  totalTokens,
} from './script.js';

/** What a worker needs to turn a script into requests. */
interface RenderContext {
  readonly seed: number;
  readonly write: TextWriter;
  /** Whether lengths come from a tokenizer. */
  readonly isCounted: boolean;
}

/** The stored or inline part of a message, cut to `tokens` if that is not null. */
function heldPart(spec: MessageSpec, tokens: number | null, row: RowText | null): Message | null {
  if (spec.inline !== undefined) {
    const { message, segment } = spec.inline;
    if (tokens === null) return message;
    const characters = Math.floor((message.content.length * tokens) / Math.max(1, segment.tokens));
    const content = message.content.slice(0, characters).replace(/\p{Surrogate}$/u, '');
    return { ...message, content };
  }

  const index = spec.stored?.message ?? -1;
  const message = row?.messages[index];
  if (row === null || message === undefined) return null;
  if (tokens === null) return message;
  return { ...message, content: tokens > 0 ? row.cut(index, tokens) : '' };
}

function messageOf(
  spec: MessageSpec,
  tokens: number,
  write: TextWriter,
  row: RowText | null,
): Message {
  const isCut = tokens < spec.tokens;
  const segments = isCut ? leadingSegments(spec.synthetic, tokens) : spec.synthetic;
  const synthetic = segments.length === 0 ? '' : write(segments);
  const held = heldPart(spec, isCut ? tokens - totalTokens(segments) : null, row);
  if (held === null) return { role: spec.role, content: synthetic };

  const separator = synthetic === '' || held.content === '' ? '' : ' ';
  return { ...held, role: spec.role, content: synthetic + separator + held.content };
}

/** The step whose live reply replaces each message, by the message's index. */
function repliedMessages(script: ConversationScript): Map<number, number> {
  const answered = script.steps.slice(0, -1);
  return new Map(
    answered.flatMap((step, turn) => {
      const place = replyOf(step);
      return place === null ? [] : [[place, turn] as const];
    }),
  );
}

/** Keeps no generated text between turns, so an idle session takes little memory. */
export class ScriptedConversation implements Conversation {
  readonly workload: string | null;
  readonly usesReplies: boolean;
  readonly counted: boolean;
  private readonly replied: ReadonlyMap<number, number> | null;

  constructor(
    private readonly index: number,
    private readonly assignment: ConversationAssignment,
    private readonly context: RenderContext,
    private readonly row: RowText | null,
  ) {
    const { part, script } = assignment;
    this.workload = part.name ?? script.tenant ?? null;
    const isLive = part.history === 'live' && script.steps.length > 1;
    this.replied = isLive ? repliedMessages(script) : null;
    this.usesReplies = Boolean(this.replied?.size);
    // A live reply is assumed to have the requested length, which is an estimate.
    this.counted = context.isCounted && !this.usesReplies;
  }

  graph(): SessionGraph {
    const { script, part } = this.assignment;
    return graphOf(script, part, this.context.seed, this.index);
  }

  turn(turn: number, replies: readonly (Message | undefined)[]): Turn {
    const { script, modelOf, source } = this.assignment;
    const write = source.write ?? this.context.write;
    const step = script.steps[turn];
    if (step === undefined) throw new RangeError(`The conversation has no turn ${turn}.`);

    const messages: Message[] = [];
    let tools: ToolDefinition[] | undefined;
    let prompt = '';
    let inputTokens = repeatedTokens(script);
    const add = (message: Message): void => {
      const text = messageText(message);
      prompt = messages.length === 0 && tools === undefined ? text : `${prompt}\n${text}`;
      // Synthetic text before the tools opens the system message, as many templates allow only one.
      const [first] = messages;
      if (tools && messages.length === 1 && first?.role === 'system' && message.role === 'system') {
        messages[0] = { ...message, content: `${first.content}\n${message.content}` };
      } else {
        messages.push(message);
      }
    };
    eachSent(script, step, (spec, tokens, place) => {
      inputTokens += tokens;
      if (spec.role === TOOLS_ROLE) {
        if (spec.synthetic.length > 0) add({ role: 'system', content: write(spec.synthetic) });
        const definitions = heldPart(spec, null, this.row)?.content ?? '[]';
        tools = JSON.parse(definitions);
        prompt = prompt === '' ? definitions : `${prompt}\n${definitions}`;
        return;
      }

      const scripted = messageOf(spec, tokens, write, this.row);
      if (scripted.role === 'user') {
        add(this.withMedia(scripted, spec, place, messages));
        return;
      }
      const answered = this.replied?.get(spec.copyOf ?? place);
      const live = answered === undefined ? undefined : replies[answered];
      add(live === undefined ? scripted : liveMessage(scripted, live));
    });

    // A warm-up must leave none of the run's prompts in the server's cache.
    const verbatim = this.index < 0 ? undefined : this.row?.verbatimBody?.(step.recorded ?? 0);
    return {
      conversation: this.index,
      turn,
      model: verbatim === undefined ? modelOf(step) : (step.model ?? script.model ?? ''),
      messages,
      tools,
      prompt,
      inputTokens,
      outputTokens: step.outputTokens,
      body: this.bodyOf(step),
      verbatim,
      columns: this.row?.columns,
      headers: this.sessionHeaders(),
    };
  }

  private withMedia(
    message: Message,
    spec: MessageSpec,
    place: number,
    earlier: readonly Message[],
  ): Message {
    const { part, script } = this.assignment;
    const standsIn = this.index < 0 ? part.dataset?.media?.kinds : undefined;
    if (!part.images && !part.audio && !standsIn) return message;

    // A prompt of --prompt-pool repeats with its media.
    const isPooled = part.pool !== null && this.index >= 0;
    const prompt = isPooled ? (script.row ?? spec.synthetic.at(-1)?.key ?? 0) : this.index;
    const { seed } = this.context;
    const media = [...(message.media ?? []), ...syntheticMedia(part, seed, prompt, place)];
    if (standsIn && !earlier.some(({ role }) => role === 'user')) {
      media.push(...standInMedia(standsIn, segmentKey('stand-in', seed, prompt)));
    }
    return media.length === 0 ? message : { ...message, media };
  }

  private bodyOf({ body }: ScriptTurn): JsonObject | undefined {
    const shared = this.row?.body ?? undefined;
    return shared && body ? mergeJson(shared, body) : (body ?? shared);
  }

  private sessionHeaders(): Record<string, string> | undefined {
    const { part, script } = this.assignment;
    if (part.sessionHeader === null) return undefined;
    const session = script.session ?? this.index;
    const id = segmentKey('session', this.context.seed, session, script.pass);
    return { [part.sessionHeader]: id.toString(16).padStart(14, '0') };
  }
}
