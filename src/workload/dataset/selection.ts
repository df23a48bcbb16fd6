/** Selects a run's rows: ordered, filtered and fitted to the context. */

import { setImmediate } from 'node:timers/promises';
import type { DatasetSpec } from '../../core/workload.js';
import { counted } from '../../io/text.js';
import { type ContextBudget, FitCount, fit } from '../fit.js';
import { sessionScript } from '../replay/session-script.js';
import {
  type ConversationScript,
  eachSent,
  inputTokensOf,
  totalTokens,
} from '../sessions/script.js';
import type { DatasetIndex, DatasetProgress } from './dataset-index.js';
import type { IndexEntry } from './entry.js';
import { NumberList } from './number-list.js';
import { exchangesOf, messagesUsed, type RowContext, rowScript, turnsIn } from './row-script.js';

const YIELD_INTERVAL_MS = 100;
const STATUS_INTERVAL_MS = 5000;

/**
 * For a CPU-bound loop: periodically yields to the event loop, checks for abort and reports
 * progress.
 */
function periodicYield(
  progress: DatasetProgress,
  describe: () => string,
): () => Promise<void> | null {
  let yieldedAtMs = performance.now();
  let reportedAtMs = yieldedAtMs;
  return () => {
    const nowMs = performance.now();
    if (nowMs - yieldedAtMs < YIELD_INTERVAL_MS) return null;
    yieldedAtMs = nowMs;
    progress.signal?.throwIfAborted();
    if (nowMs - reportedAtMs >= STATUS_INTERVAL_MS) {
      progress.status(describe());
      reportedAtMs = nowMs;
    }
    return setImmediate();
  };
}

/** The rows to choose from, in order. */
export interface Candidates {
  readonly size: number;
  rowAt(place: number): number;
}

/** Selection stops at whichever limit is reached first. */
export interface Quota {
  readonly rows: number;
  readonly requests: number;
}

export interface Selection extends Candidates {
  /** How many candidates were examined, and how many of them a filter excluded. */
  readonly seen: number;
  readonly filtered: number;
  readonly fit: FitCount;
  readonly requests: number;
}

export interface SelectionContext {
  readonly index: DatasetIndex;
  readonly dataset: DatasetSpec;
  readonly context: RowContext;
  readonly budget: ContextBudget;
  readonly progress: DatasetProgress;
}

/** The script of a row as it is written, before it is fitted to the context. */
export function scriptOf(
  index: DatasetIndex,
  entry: IndexEntry,
  row: number,
  context: RowContext,
): ConversationScript {
  const script =
    entry.graph === undefined
      ? rowScript(entry, row, context)
      : sessionScript(entry, index.graph(entry.graph), row, context);
  return entry.tenant === null ? script : { ...script, tenant: index.facts.tenants[entry.tenant] };
}

function passes(
  filters: DatasetSpec['filters'],
  entry: IndexEntry,
  script: ConversationScript,
): boolean {
  const [step] = script.steps;
  if (step === undefined) return false;
  const input = inputTokensOf(script, step) - (script.prefix?.tokens ?? 0);
  const output = step.outputTokens;
  const turns = entry.graph === undefined ? turnsIn(entry) : script.steps.length;
  const sizes = { input, output, total: input + output, turns };
  return (['input', 'output', 'total', 'turns'] as const).every((name) => {
    const { least = 0, most = null } = filters[name] ?? {};
    return sizes[name] >= least && (most === null || sizes[name] <= most);
  });
}

async function computeCuts(
  entry: IndexEntry,
  script: ConversationScript,
  { lengths }: RowContext,
): Promise<void> {
  const cuts: [message: number, tokens: number][] = [];
  for (const step of script.steps.filter(({ cutTo }) => cutTo !== null)) {
    eachSent(script, step, ({ stored, synthetic, tokens: whole }, tokens) => {
      const kept = tokens - totalTokens(synthetic);
      if (stored && tokens < whole && kept > 0) cuts.push([stored.message, kept]);
    });
  }
  for (const [message, tokens] of cuts) await lengths.computeCut(entry, message, tokens);
}

/** Takes the first candidates unexamined. Valid only if none needs filtering or token counting. */
export function takeFirst(candidates: Candidates, quota: Quota): Selection {
  const size = Math.min(candidates.size, quota.rows, quota.requests);
  return { ...candidates, size, seen: size, filtered: 0, fit: new FitCount(), requests: size };
}

export async function select(
  candidates: Candidates,
  quota: Quota,
  { index, dataset, context, budget, progress }: SelectionContext,
): Promise<Selection> {
  const rows = new NumberList();
  const count = new FitCount();
  let [seen, filtered, requests] = [0, 0, 0];
  const yieldIfDue = periodicYield(
    progress,
    () => `Counted the tokens of ${counted(seen, 'row')} so far.`,
  );

  while (seen < candidates.size && rows.length < quota.rows && requests < quota.requests) {
    const row = candidates.rowAt(seen++);
    const entry = index.entry(row);
    const used = entry.graph
      ? [...entry.messages.keys()]
      : messagesUsed(exchangesOf(entry, row, context), context.part);
    if (!context.lengths.areKnown(entry, used)) await context.lengths.countMessages(entry, used);
    const pause = yieldIfDue();
    if (pause !== null) await pause;

    const written = scriptOf(index, entry, row, context);
    if (!passes(dataset.filters, entry, written)) {
      filtered++;
      continue;
    }
    const fitted = fit(written, budget);
    count.add(written, fitted);
    if (fitted.script.steps.length === 0) continue;
    if (fitted.tooLong > 0) await computeCuts(entry, fitted.script, context);
    rows.push(row);
    requests += fitted.script.steps.length;
  }

  const chosen = Uint32Array.from(rows.view());
  return { size: chosen.length, rowAt: rowsOf(chosen), seen, filtered, fit: count, requests };
}

/** Separate from `select`, so that the closure retains only the list. */
function rowsOf(chosen: Uint32Array): Candidates['rowAt'] {
  return (place) => chosen[place] ?? 0;
}
