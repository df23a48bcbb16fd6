/** Makes conversations fit the context, in the way that the user chose. */
import type { Plan } from '../core/plan.js';
import type { WorkloadEntry } from '../core/workload.js';
import { type ConversationScript, eachSent, isSystem, type ScriptTurn } from './sessions/script.js';

export interface Room {
  /** Null when nobody knows it. */
  readonly limit: number | null;
  readonly tooLong: WorkloadEntry['tooLong'];
  /** What the chat template adds to a first turn, and to each later one. */
  readonly first: number;
  readonly later: number;
}

export interface Fitted {
  /** It has no steps if its first was dropped. */
  readonly script: ConversationScript;
  /** How many of the turns, as they were written, do not fit. */
  readonly tooLong: number;
  /** The most context that any of those turns needs. */
  readonly longest: number;
}

export function roomFor(plan: Plan, part: WorkloadEntry): Room {
  return {
    limit: part.contextLimit ?? plan.server?.contextLimit ?? null,
    tooLong: part.tooLong,
    first: plan.workload.templateTokens?.first ?? 0,
    later: plan.workload.templateTokens?.later ?? 0,
  };
}

function templateOf(messages: number, room: Room): number {
  return room.first + Math.ceil(((messages - 1) * room.later) / 2);
}

function contextOf(script: ConversationScript, step: ScriptTurn, room: Room): number {
  let tokens = step.outputTokens;
  let messages = 0;
  eachSent(script, step, (_, kept) => {
    tokens += kept;
    messages++;
  });
  return tokens + templateOf(messages, room);
}

/** The context of each turn as it was written, in one pass however many turns there are. */
function writtenContexts({ passages, steps }: ConversationScript, room: Room): number[] {
  let sent = 0;
  let tokens = 0;
  return steps.map(({ upTo, outputTokens }) => {
    for (; sent < upTo; sent++) tokens += passages[sent]?.tokens ?? 0;
    return tokens + outputTokens + templateOf(upTo, room);
  });
}

/** Forgets the oldest exchanges as a chat application does, then cuts the newest message. */
function cutStep(
  script: ConversationScript,
  step: ScriptTurn,
  room: Room,
  limit: number,
): ScriptTurn | null {
  const { passages } = script;
  let cut = step;
  let excess = contextOf(script, cut, room) - limit;
  for (let from = step.from + 1; from < step.upTo && excess > 0; from++) {
    const before = passages[from - 1];
    if (passages[from]?.role !== 'user' || before === undefined || isSystem(before)) continue;
    cut = { ...step, from };
    excess = contextOf(script, cut, room) - limit;
  }
  if (excess <= 0) return cut;
  const cutTo = (passages[step.upTo - 1]?.tokens ?? 0) - excess;
  return cutTo > 0 ? { ...cut, cutTo } : null;
}

/** A turn that is dropped, or that no cut can save, ends its conversation. */
export function fit(script: ConversationScript, room: Room): Fitted {
  const { limit } = room;
  if (limit === null) return { script, tooLong: 0, longest: 0 };

  const needs = writtenContexts(script, room);
  const over = needs.filter((tokens) => tokens > limit);
  const counts = { tooLong: over.length, longest: Math.max(0, ...over) };
  if (over.length === 0 || room.tooLong === 'refuse' || room.tooLong === 'send') {
    return { script, ...counts };
  }

  const steps: ScriptTurn[] = [];
  for (const [turn, step] of script.steps.entries()) {
    const fits = (needs[turn] ?? 0) <= limit;
    if (!fits && room.tooLong === 'drop') break;
    // History that an earlier turn had to forget stays forgotten.
    const from = steps.at(-1)?.from ?? 0;
    const kept = fits ? step : cutStep(script, { ...step, from }, room, limit);
    if (kept === null) break;
    steps.push(kept);
  }
  return { script: { ...script, steps }, ...counts };
}

/** What fitting did to the conversations of a run. */
export class FitCount {
  requests = 0;
  tooLong = 0;
  dropped = 0;
  longest = 0;

  add(written: ConversationScript, fitted: Fitted): void {
    this.requests += written.steps.length;
    this.tooLong += fitted.tooLong;
    this.dropped += written.steps.length - fitted.script.steps.length;
    this.longest = Math.max(this.longest, fitted.longest);
  }
}
