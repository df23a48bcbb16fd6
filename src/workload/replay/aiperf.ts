/** Replays AIPerf's multi-turn files, and its DAG files, whose sessions start other sessions. */
import type { JsonObject } from '../../core/json.js';
import type { Message } from '../../core/turn.js';
import { parseMessages } from '../dataset/messages.js';
import { BadRow, quoted } from '../dataset/table.js';
import { holdsSomething } from '../dataset/unsent.js';
import { placeMedia, takeMedia } from '../media/row-media.js';
import { badSession, SESSION_LIMITS } from '../sessions/validate.js';
import { type Branch, branchesOf, childrenOf, idsIn, roundsOf } from './aiperf-dag.js';
import type { SessionBuilder } from './builder.js';
import { amountIn, listIn, nameIn, objectsIn, outputTokensIn, without } from './fields.js';
import type { SessionReader, SessionRow } from './reader.js';
import type { RecordedStep, RoundPause } from './recorded.js';
import { stepTimes } from './step-times.js';

const SESSION_FIELDS = [
  ...['type', 'session_id', 'turns', 'context_mode', 'pre_session_spawns', 'orchestrator'],
  ...['spawns', 'rounds', 'think_time_ms', 'think_time_sigma', 'think_time_min_ms'],
  'think_time_max_ms',
];
/** The fields of a turn that are not its text. */
const TURN_FIELDS = ['type', 'model', 'max_tokens', 'output_length', 'extra', 'delay', 'timestamp'];
const DAG_TURN_FIELDS = [...TURN_FIELDS, 'messages', 'tools', 'forks', 'spawns'];

/** What each `context_mode` keeps for the next turn. */
const HISTORIES = new Map([
  ['deltas_without_responses', 'replies'],
  ['deltas_with_responses', 'prompt'],
  ['message_array_with_responses', 'nothing'],
]);

function settingsOf(turn: JsonObject, session: SessionBuilder): Partial<RecordedStep> {
  return {
    pauseMs: amountIn(turn, 'delay'),
    outputTokens: outputTokensIn(turn, 'max_tokens') ?? outputTokensIn(turn, 'output_length'),
    model: nameIn(turn, 'model'),
    body: session.body('turns[].extra', turn.extra),
  };
}

/** How a session of a DAG begins. */
interface Start {
  readonly after: readonly number[];
  readonly history: number | null;
  readonly depth: number;
  readonly roundPause?: RoundPause;
}

/** Expands a root and its descendants. A session is played anew each time that one names it. */
class DagReader {
  private readonly rows: ReadonlyMap<string | undefined, SessionRow>;

  constructor(
    rows: readonly SessionRow[],
    private readonly session: SessionBuilder,
  ) {
    this.rows = new Map(rows.map((row) => [nameIn(row.value, 'session_id'), row]));
  }

  /** Returns the steps with which the session ends. */
  play(row: SessionRow, start: Start): readonly number[] {
    const { value, place } = row;
    this.session.place = place;
    this.session.reportUnused(value, SESSION_FIELDS);
    if (start.depth > SESSION_LIMITS.depth) {
      const problem = `the session has more than ${SESSION_LIMITS.depth} levels of sub-agents`;
      throw badSession(this.session.where, problem, 'Split it into smaller sessions.');
    }

    const spawn = { ...start, history: null, depth: start.depth + 1 };
    if (value.orchestrator !== true) {
      for (const child of idsIn(value, 'pre_session_spawns')) this.playChild(child, spawn);
      return this.playTurns(row, start);
    }

    if (holdsSomething(value.turns)) throw new BadRow('an orchestrator has "turns"');
    let { after } = start;
    for (const { children, pause: roundPause } of roundsOf(value)) {
      const round = { ...spawn, after, roundPause };
      if (children.length === 0) throw new BadRow('an orchestrator has no "spawns"');
      after = children.flatMap((child) => this.playChild(child, round));
    }
    return after;
  }

  private playChild(id: string, start: Start): readonly number[] {
    const { place } = this.session;
    const row = this.rows.get(id);
    const ends = row === undefined ? [] : this.play(row, start);
    this.session.place = place;
    return ends;
  }

  private playTurns({ value }: SessionRow, start: Start): readonly number[] {
    const { session } = this;
    const mode = nameIn(value, 'context_mode')?.toLowerCase() ?? 'deltas_without_responses';
    const kept = HISTORIES.get(mode);
    if (kept === undefined) throw new BadRow(`the "context_mode" ${quoted(mode)} is not known`);
    const turns = objectsIn(value, 'turns');
    if (turns.length === 0) throw new BadRow('a session has no "turns"');

    const { depth } = start;
    let { history, roundPause } = start;
    /** What each turn waits for. After the last come the session's ends. */
    const waits = [[...start.after], ...turns.map((): number[] => [])];
    for (const [at, turn] of turns.entries()) {
      session.reportUnused(turn, DAG_TURN_FIELDS, 'turns[].');
      if (Array.isArray(turn.tools))
        history = session.withTools(history, session.tools('turns[].tools', turn.tools));
      const messages = parseMessages(
        listIn(turn, 'messages'),
        session.reporter('turns[].messages[].'),
      );
      const last = session.appendAll(history, messages);
      const after = waits[at] ?? [];
      const step = session.step({ ...settingsOf(turn, session), last, after, depth, roundPause });

      roundPause = undefined;
      waits[at + 1]?.push(step);
      history = kept === 'replies' ? session.replyTo(step) : kept === 'prompt' ? last : null;
      for (const branch of branchesOf(turn)) {
        const joinAt = this.joinOf(branch, at, turns.length);
        const child = { after: [step], history: branch.isFork ? history : null, depth: depth + 1 };
        const ends = this.playChild(branch.child, child);
        if (joinAt !== null) waits[joinAt]?.push(...ends);
      }
    }
    return waits.at(-1) ?? [];
  }

  /** The turn that waits for a branch of turn `at`, or null. `turns` stands for the session's end. */
  private joinOf(
    { child, isFork, isBackground, joinAt }: Branch,
    at: number,
    turns: number,
  ): number | null {
    const { where } = this.session;
    const isLast = at + 1 === turns;
    if (isFork && !isBackground && !isLast) {
      const problem = `the fork ${quoted(child)} ends its parent, which has more turns`;
      throw badSession(where, problem, 'Move it to the last turn, or give it "background": true.');
    }
    if (joinAt !== undefined && (joinAt <= at || joinAt >= turns)) {
      const problem = `"join_at" is ${joinAt}, which is not a turn after turn ${at}`;
      throw badSession(where, problem, `Turns count from 0, and the session has ${turns}.`);
    }
    if (isFork) return isBackground ? null : turns;
    return joinAt ?? (isLast ? null : at + 1);
  }
}

export const DAG_READER: SessionReader = {
  grouping: {
    by: 'children',
    linksOf: (row) => ({ id: nameIn(row, 'session_id'), refersTo: childrenOf(row) }),
  },
  read(rows, { session }) {
    const [root] = rows;
    if (root) new DagReader(rows, session).play(root, { after: [], history: null, depth: 0 });
  },
};

interface Exchange {
  readonly turn: JsonObject;
  readonly asked: readonly Message[];
  reply?: Message;
}

function turnMessages(fields: JsonObject, session: SessionBuilder): Message[] {
  const report = session.reporter('turns[].');
  const taken = takeMedia(fields);
  if (taken === null) return parseMessages([fields], report);

  const hasText = holdsSomething(taken.rest.text ?? taken.rest.texts);
  const messages = hasText ? parseMessages([taken.rest], report) : [{ role: 'user', content: '' }];
  return placeMedia(messages, taken.media, taken.rest);
}

/** A turn of the system is sent with the next, and one of the assistant is the last one's reply. */
function exchangesOf(rows: readonly SessionRow[], session: SessionBuilder): Exchange[] {
  const exchanges: Exchange[] = [];
  let asked: Message[] = [];
  for (const { value, place } of rows) {
    session.place = place;
    session.reportUnused(value, ['type', 'session_id', 'turns']);
    for (const turn of objectsIn(value, 'turns')) {
      const messages = turnMessages(without(turn, TURN_FIELDS), session);
      const [last, message] = [exchanges.at(-1), messages.at(-1)];
      if (message?.role === 'assistant' && last !== undefined && last.reply === undefined) {
        last.reply = message;
        continue;
      }
      asked.push(...messages);
      if (message?.role !== 'user' && message?.role !== 'tool') continue;
      exchanges.push({ turn, asked });
      asked = [];
    }
  }
  for (const { role } of asked) session.reporter('turns[].')('unasked', `role=${role}`);
  return exchanges;
}

export const TURNS_READER: SessionReader = {
  grouping: { by: 'id', linksOf: (row) => ({ id: nameIn(row, 'session_id') }) },
  read(rows, context) {
    const { session } = context;
    const exchanges = exchangesOf(rows, session);
    const stamps = exchanges.map(({ turn: { timestamp: value } }) =>
      holdsSomething(value) ? { column: 'timestamp', value } : null,
    );
    const times = stepTimes(stamps, context);

    let history: number | null = null;
    for (const [step, { turn, asked, reply }] of exchanges.entries()) {
      const last = session.appendAll(history, asked);
      const after = step === 0 ? [] : [step - 1];
      const written = reply && [session.text(reply)];
      session.step({ ...settingsOf(turn, session), last, after, at: times[step], written });
      history = reply === undefined ? session.replyTo(step) : session.append(last, reply, step);
    }
  },
};
