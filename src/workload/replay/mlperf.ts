/** Replays MLPerf's agent rows: one message a row, with the recorded replies among them. */
import type { JsonObject } from '../../core/json.js';
import type { Message } from '../../core/turn.js';
import { parseMessages } from '../dataset/messages.js';
import { BadRow } from '../dataset/table.js';
import { holdsSomething } from '../dataset/unsent.js';
import type { SessionBuilder } from './builder.js';
import { amountIn, countIn, nameIn, required, without } from './fields.js';
import type { SessionReader, SessionRow } from './reader.js';

/** The fields that are not part of the row's message. */
const ROW_FIELDS = [
  ...['conversation_id', 'turn', 'system', 'tools', 'delay_seconds'],
  ...['reasoning_content', 'model'],
];

function inTurnOrder(rows: readonly SessionRow[], session: SessionBuilder): SessionRow[] {
  const byTurn = new Map<number, SessionRow>();
  for (const row of rows) {
    session.place = row.place;
    const turn = required('turn', countIn(row.value, 'turn'));
    if (byTurn.has(turn)) throw new BadRow(`its conversation has turn ${turn} twice`);
    byTurn.set(turn, row);
  }

  const inOrder = [...byTurn].sort(([one], [other]) => one - other);
  const first = inOrder[0]?.[0] ?? 0;
  return inOrder.map(([turn, row], at) => {
    session.place = row.place;
    if (turn !== first + at) throw new BadRow(`its conversation lacks turn ${first + at}`);
    return row;
  });
}

/** Reads a conversation row by row. Each reply ends a request, and so does the last row. */
class ConversationReader {
  private last: number | null = null;
  private previous: number | null = null;
  private system: string | undefined;
  private model: string | undefined;
  /** Of the rows since the last reply. */
  private pauseMs: number | undefined;
  private isAsked = false;

  constructor(private readonly session: SessionBuilder) {}

  add(row: JsonObject): void {
    const { session } = this;
    this.model = nameIn(row, 'model') ?? this.model;
    if (holdsSomething(row.tools))
      this.last = session.withTools(this.last, session.tools('tools', row.tools));
    this.addSystem(nameIn(row, 'system'));

    const delay = amountIn(row, 'delay_seconds');
    if (delay !== undefined) this.pauseMs = (this.pauseMs ?? 0) + delay * 1000;

    const messages = parseMessages(
      [{ content: '', ...without(row, ROW_FIELDS) }],
      session.reporter(''),
    );
    const isReply = /^\s*assistant\s*$/i.test(String(row.role));
    const step = isReply ? this.endRequest(this.writtenIn(row, messages)) : undefined;
    for (const message of messages) {
      this.last = session.append(this.last, message, step);
      this.isAsked ||= message.role === 'user' || message.role === 'tool';
    }
    if (step !== undefined && !holdsSomething(row.tool_calls)) session.answer ??= step;
  }

  /** Returns its step, or undefined if nothing was asked since the last reply. */
  endRequest(written?: readonly number[]): number | undefined {
    const { last, previous, pauseMs, model } = this;
    if (!this.isAsked || last === null) return undefined;
    const after = previous === null ? [] : [previous];
    this.previous = this.session.step({ last, after, pauseMs, written, model });
    this.pauseMs = undefined;
    this.isAsked = false;
    return this.previous;
  }

  private addSystem(content: string | undefined): void {
    if (content === undefined || content === this.system) return;
    if (this.previous !== null || this.isAsked) {
      throw new BadRow('"system" changes after its conversation has begun');
    }
    this.system = content;
    this.last = this.session.append(this.last, { role: 'system', content });
  }

  private writtenIn(row: JsonObject, reply: readonly Message[]): number[] | undefined {
    const texts = [...reply];
    const reasoning = nameIn(row, 'reasoning_content');
    if (reasoning !== undefined) {
      texts.push({ role: 'assistant', content: reasoning });
      this.session.unsent.push({ kind: 'countedReasoning', name: 'reasoning_content' });
    }
    return texts.length === 0 ? undefined : texts.map((text) => this.session.text(text));
  }
}

export const MLPERF_READER: SessionReader = {
  grouping: {
    by: 'id',
    linksOf: (row) => ({ id: required('conversation_id', nameIn(row, 'conversation_id')) }),
  },
  read(rows, { session }) {
    const conversation = new ConversationReader(session);
    for (const { value, place } of inTurnOrder(rows, session)) {
      session.place = place;
      conversation.add(value);
    }
    conversation.endRequest();
  },
};
