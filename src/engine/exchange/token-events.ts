/**
 * What a token event holds.
 * - `text`: reply text, which a conversation's history keeps.
 * - `aside`: a tool call, or other output that is not reply text.
 * - `reasoning`: reasoning text, or a summary of it.
 * - `empty`: no text. It is a token, such as a special one, unless the server's count rules it out.
 * - `marker`: no text, beside a role or a finish reason. It is a token only if the server's count needs it.
 */
export type EventKind = TextKind | 'empty' | 'marker';
export type TextKind = 'text' | 'aside' | 'reasoning';

/** Consecutive events of one kind and one choice. A plain reply is a single run. */
export interface EventRun {
  readonly kind: EventKind;
  readonly choice: number;
  /** The index of its first event among the reply's event times. */
  readonly start: number;
  events: number;
  /** The size of its text, and of its first event's. */
  bytes: number;
  readonly firstBytes: number;
}

export function hasText({ kind }: EventRun): boolean {
  return kind !== 'empty' && kind !== 'marker';
}

/** Whether the run is part of the answer: reply text or a tool call, and not reasoning. */
export function isAnswer({ kind }: EventRun): boolean {
  return kind === 'text' || kind === 'aside';
}

export function eventsIn(runs: readonly EventRun[]): number {
  return runs.reduce((sum, run) => sum + run.events, 0);
}

export interface TokenRuns {
  /** The runs whose events are tokens, in order. */
  readonly runs: readonly EventRun[];
  /** Empty events before their choice's first text. They never start a clock. */
  readonly leading: number;
  /** True when only some of the empty events are tokens, and the last token could be any of them. */
  readonly isEndUnknown: boolean;
}

function emptyEventsIn(runs: readonly EventRun[]): number {
  return eventsIn(runs.filter((run) => run.kind === 'empty'));
}

function withoutLeading(all: readonly EventRun[]): EventRun[] {
  const begun = new Set<number>();
  return all.filter((run) => {
    if (hasText(run)) begun.add(run.choice);
    return begun.has(run.choice);
  });
}

/** Keeps the earliest `limit` empty events. */
function withEmptyLimit(runs: readonly EventRun[], limit: number): EventRun[] {
  let left = limit;
  return runs.flatMap((run) => {
    if (hasText(run)) return [run];
    const events = Math.min(run.events, left);
    left -= events;
    return events > 0 ? [{ ...run, events }] : [];
  });
}

/**
 * Decides which events without text were tokens. A keep-alive or a finish chunk looks the same as
 * a special token, so only the server's count of the streamed `tokens` can tell them apart.
 */
export function findTokenRuns(
  all: readonly EventRun[],
  unlistedLeading: number,
  tokens: number | null,
): TokenRuns {
  if (all.every(hasText)) return { runs: all, leading: unlistedLeading, isEndUnknown: false };

  const begun = withoutLeading(all);
  const leading = unlistedLeading + emptyEventsIn(all) - emptyEventsIn(begun);
  const open = begun.filter((run) => run.kind !== 'marker');
  if (tokens === null) return { runs: open, leading, isEndUnknown: false };

  const spare = tokens - eventsIn(open);
  if (spare >= 0) {
    const markers = eventsIn(begun) - eventsIn(open);
    const continuesEmptyRun = spare >= markers && open.at(-1)?.kind === 'empty';
    const needsMarkers = spare === markers || spare === markers + leading || continuesEmptyRun;
    return { runs: needsMarkers ? begun : open, leading, isEndUnknown: false };
  }

  const limit = Math.max(0, tokens - eventsIn(open.filter(hasText)));
  const isMixed = open.findIndex((run) => !hasText(run)) < open.findLastIndex(hasText);
  const isEndUnknown = limit > 0 && isMixed && open.at(-1)?.kind === 'empty';
  return { runs: withEmptyLimit(open, limit), leading, isEndUnknown };
}
