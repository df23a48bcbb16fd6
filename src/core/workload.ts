import type { Turn } from './turn.js';

/** What to send. Saved in the plan, so it is plain JSON. */
export interface WorkloadSpec {
  /** A hub id or an absolute path. */
  readonly tokenizer: string | null;
  /** Whether any conversation has more than one turn. */
  readonly multiTurn: boolean;
  /** Whether a trace gives the arrival times. */
  readonly timed: boolean;
  readonly inputTokens: number;
  readonly outputTokens: number;
}

/** One conversation, on the worker that owns it. */
export interface Conversation {
  /** The name of its workload in a mix, else null. */
  readonly workload: string | null;
  /** Whether later turns carry the server's replies, which must then be kept. */
  readonly usesReplies: boolean;
  /** Whether `Turn.inputTokens` was counted by a tokenizer, and is not an estimate. */
  readonly counted: boolean;
  /** Builds a turn, given the replies to those before it. Fast: it runs on a timing thread. */
  turn(turn: number, replies: readonly string[]): Turn;
  /** The pause between the end of the turn before and this one. */
  thinkUs(turn: number): number;
}

/** A worker's source of conversations: a pure function of the plan and the number. */
export interface Workload {
  /** A promise only when the text must be read from disk. Negative numbers are the warm-up. */
  conversation(index: number): Conversation | Promise<Conversation>;
  close(): Promise<void>;
}

/** What the scheduler must know of a workload. It is asked for rising numbers, and holds no text. */
export interface Outline {
  /** How many turns the conversation has. */
  turns(conversation: number): number;
  /** When a timed trace starts this conversation, from the run's start; null past its end. */
  startUs(conversation: number): number | null;
}
