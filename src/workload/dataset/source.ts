import type { Backend } from '../../core/backend.js';
import type { Plan } from '../../core/plan.js';
import type { VerbatimBody } from '../../core/turn.js';
import type { DatasetSpec, Replay, TimeUnit, WorkloadEntry } from '../../core/workload.js';
import { formatMs, formatNumber } from '../../io/text.js';
import { inBatches } from '../batches.js';
import { type ContextBudget, contextBudget, fit, hasLimit, toolForm } from '../fit.js';
import { uncarriedKinds } from '../media/carried.js';
import type { ConversationScript, ScriptSource } from '../sessions/script.js';
import type { Sizer } from '../tokenizer/sizer.js';
import { type DatasetIndex, type DatasetProgress, openIndex } from './dataset-index.js';
import type { IndexFacts } from './index-writer.js';
import { MessageLengths } from './lengths.js';
import type { RowContext } from './row-script.js';
import { type Quota, type Selection, scriptOf, select, takeFirst } from './selection.js';
import { shuffled } from './shuffle.js';
import { badDataset, quoted } from './table.js';
import { type TimeFacts, UNIT_MS } from './times.js';

/** The rows of a trace that are replayed, and when. */
interface TraceTimeline {
  readonly unit: TimeUnit;
  readonly firstRow: number;
  readonly rows: number;
  startUs(row: number): number;
}

function unitOf(path: string, replay: Replay, time: TimeFacts): TimeUnit {
  if (time.areDates && replay.unit !== null) {
    throw badDataset(path, {
      problem: `has dates in ${quoted(time.column)}, which have no unit`,
      fix: 'Leave out --trace-unit.',
    });
  }
  const unit = replay.unit ?? time.unit;
  if (unit !== null) return unit;
  throw badDataset(path, {
    problem: `does not show the unit of its times in ${quoted(time.column)}`,
    evidence: `It would last ${formatNumber(time.span, 1)} s if they are seconds, or ${formatMs(time.span)} if milliseconds.`,
    fix: time.mayBeDays
      ? "If they are a spreadsheet's day numbers, save them as dates. Else add --trace-unit s, ms, us or ns."
      : 'Add --trace-unit s, ms, us or ns.',
  });
}

/** `durationMs` is the run's time limit; later rows are not needed. */
function openTraceTimeline(
  index: DatasetIndex,
  path: string,
  replay: Replay,
  durationMs: number | null,
): TraceTimeline {
  const { time, rows } = index.facts;
  if (time === null) throw new Error('The index was made without times.');
  const unit = unitOf(path, replay, time);
  const timeMs = (row: number): number => index.time(row) * UNIT_MS[unit];
  const firstAt = (ms: number): number => {
    let [low, high] = [0, rows];
    while (low < high) {
      const middle = Math.floor((low + high) / 2);
      if (timeMs(middle) < ms) low = middle + 1;
      else high = middle;
    }
    return low;
  };

  const { window, speed } = replay;
  const endless = Number.POSITIVE_INFINITY;
  const endMs = Math.min(window.most ?? endless, window.least + (durationMs ?? endless) * speed);
  const firstRow = firstAt(window.least);
  const endRow = firstAt(endMs);
  if (endRow === firstRow) {
    throw badDataset(path, {
      problem: 'has no row in the time that would be replayed',
      evidence: `It lasts ${formatMs(time.span * UNIT_MS[unit])} from its first row.`,
      fix: 'Move or widen --trace-window.',
    });
  }
  const startUs = (row: number): number =>
    Math.round(((timeMs(row) - window.least) / speed) * 1000);
  return { unit, firstRow, rows: endRow - firstRow, startUs };
}

export interface OpenDataset {
  /** As requested, with any `uncarriedMedia` that was found. */
  readonly dataset: DatasetSpec;
  readonly source: ScriptSource;
  readonly facts: IndexFacts;
  readonly selection: Selection;
  /** How many rows there were to choose from. */
  readonly candidates: number;
  readonly timeline: TraceTimeline | null;
}

export interface DatasetRequest {
  /** Given while the workload is prepared, to leave out the media that it cannot send. */
  readonly backend?: Backend;
  readonly plan: Plan;
  readonly part: WorkloadEntry;
  readonly dataset: DatasetSpec;
  readonly sizer: Sizer | null;
  readonly quota: Quota;
  readonly progress: DatasetProgress;
}

/** Whether all rows are known to be usable without examining each, as in most long traces. */
function isAllUsable(
  { longest }: IndexFacts,
  request: DatasetRequest,
  budget: ContextBudget,
): boolean {
  const { part, dataset } = request;
  const needsNoCounts = longest !== null || request.sizer === null;
  if (dataset.taken !== null) return needsNoCounts && !dataset.taken.hasGaps;
  if (longest === null || Object.keys(dataset.filters).length > 0) return false;
  const needed = longest + budget.first + (part.prefix?.tokens ?? 0);
  return (
    !hasLimit(budget) ||
    (part.output === null && needed <= Math.min(budget.limit, budget.inputLimit))
  );
}

function isFreshOnReuse(dataset: DatasetSpec | null): boolean | undefined {
  if (dataset?.verbatim) return false;
  return dataset?.sessions === undefined ? undefined : true;
}

function sourceOf(
  index: DatasetIndex,
  selection: Selection,
  context: RowContext,
  budget: ContextBudget,
  timeline: TraceTimeline | null,
): ScriptSource {
  // The scheduler asks for a conversation's script several times in a row.
  let latest: ConversationScript | undefined;
  return {
    size: selection.size,
    isFreshOnReuse: isFreshOnReuse(context.part.dataset),
    script(rank) {
      const row = selection.rowAt(rank % selection.size);
      if (latest?.row !== row)
        latest = fit(scriptOf(index, index.entry(row), row, context), budget).script;
      return latest;
    },
    startUs: (rank) =>
      timeline !== null && rank >= 0 && rank < selection.size
        ? timeline.startUs(selection.rowAt(rank))
        : null,
    read({ row, messages }) {
      // A warm-up has no row. It borrows the first one's columns, which the back end needs.
      const hasColumns = context.part.dataset?.columns !== undefined;
      if (!hasColumns && messages.every((message) => message.stored === null)) return null;
      const entry = index.entry(row ?? 0);
      if (entry.text === null) return null;
      return index.content(entry.text).then(({ messages, body, columns, verbatim }) => {
        const cut = (message: number, tokens: number): string =>
          context.lengths.cut(entry, message, tokens, messages[message]?.content ?? '');
        const verbatimBody = (step: number): VerbatimBody | undefined =>
          verbatim?.[step] && index.verbatimBody(verbatim[step]);
        return { messages, body, columns, cut, verbatimBody };
      });
    },
    close: async () => index.close(),
  };
}

/** Indexes, counts and selects rows, using caches. Every thread makes the same selection. */
export async function openDataset(request: DatasetRequest): Promise<OpenDataset> {
  const { plan, part, dataset, quota, progress, backend } = request;
  const index = await openIndex(dataset, progress);
  const { media } = index.facts;
  const uncarriedMedia = media && backend ? uncarriedKinds(media, plan, backend) : [];
  if (uncarriedMedia.length > 0) {
    index.close();
    return openDataset({ ...request, dataset: { ...dataset, uncarriedMedia }, backend: undefined });
  }

  try {
    const { facts } = index;
    const { path, replay, blockTokens } = dataset;
    if (facts.media !== undefined && dataset.taken === null) {
      const { checkMediaFiles } = await import('../media/check-files.js');
      await checkMediaFiles(index, dataset, progress.signal);
    }
    const timeline = replay && openTraceTimeline(index, path, replay, plan.load.durationMs);
    const isShuffled = dataset.order === 'shuffled';
    const order = isShuffled ? shuffled(facts.rows, plan.seed, `rows ${part.name}`) : Number;
    const candidates = timeline
      ? { size: timeline.rows, rowAt: (place: number) => timeline.firstRow + place }
      : { size: facts.rows, rowAt: order };

    const budget = contextBudget(plan, part);
    const lengths = new MessageLengths(index, dataset, request.sizer, toolForm(plan));
    const unitMs = timeline && UNIT_MS[timeline.unit];
    const context = { part, seed: plan.seed, blockTokens, models: facts.models, lengths, unitMs };
    const selection = isAllUsable(facts, request, budget)
      ? takeFirst(candidates, quota)
      : await select(candidates, quota, { index, dataset, context, budget, progress });
    lengths.save();

    const source = inBatches(
      sourceOf(index, selection, context, budget, timeline),
      part,
      plan.seed,
    );
    return { dataset, source, facts, selection, candidates: candidates.size, timeline };
  } catch (error) {
    index.close();
    throw error;
  }
}
