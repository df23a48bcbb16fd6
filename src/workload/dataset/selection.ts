/** Chooses a run's rows: in its order, within its filters, and made to fit. */

import type { DatasetSpec } from '../../core/workload.js';
import { counted } from '../../io/text.js';
import { FitCount, fit, type Room } from '../fit.js';
import { type ConversationScript, inputTokensOf, totalTokens } from '../sessions/script.js';
import type { DatasetIndex } from './dataset-index.js';
import type { IndexEntry } from './entry.js';
import { NumberList } from './number-list.js';
import { type DatasetProgress, pacer } from './progress.js';
import { exchangesOf, messagesUsed, rowScript, type Setting, turnsIn } from './row-script.js';

/** The rows to choose from, in order. */
export interface Candidates {
  readonly size: number;
  rowAt(place: number): number;
}

/** Choosing stops at whichever is reached first. */
export interface Quota {
  readonly rows: number;
  readonly requests: number;
}

export interface Selection extends Candidates {
  /** How many candidates were looked at, and how many of them a filter left out. */
  readonly seen: number;
  readonly filtered: number;
  readonly fit: FitCount;
  readonly requests: number;
}

export interface Chooser {
  readonly index: DatasetIndex;
  readonly dataset: DatasetSpec;
  readonly setting: Setting;
  readonly room: Room;
  readonly progress: DatasetProgress;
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
  const sizes = { input, output, total: input + output, turns: turnsIn(entry) };
  return (['input', 'output', 'total', 'turns'] as const).every((name) => {
    const { least = 0, most = null } = filters[name] ?? {};
    return sizes[name] >= least && (most === null || sizes[name] <= most);
  });
}

async function learnCuts(
  entry: IndexEntry,
  script: ConversationScript,
  { lengths }: Setting,
): Promise<void> {
  for (const { cutTo, upTo } of script.steps) {
    const { stored, madeUp = [] } = script.passages[upTo - 1] ?? {};
    const kept = (cutTo ?? 0) - totalTokens(madeUp);
    if (stored && kept > 0) await lengths.learnCut(entry, stored.message, kept);
  }
}

/** Takes the first candidates as they are, when it is known that none would be left out or counted. */
export function takeUnseen(candidates: Candidates, quota: Quota): Selection {
  const size = Math.min(candidates.size, quota.rows, quota.requests);
  return { ...candidates, size, seen: size, filtered: 0, fit: new FitCount(), requests: size };
}

export async function select(
  candidates: Candidates,
  quota: Quota,
  { index, dataset, setting, room, progress }: Chooser,
): Promise<Selection> {
  const rows = new NumberList();
  const count = new FitCount();
  let [seen, filtered, requests] = [0, 0, 0];
  const pace = pacer(progress, () => `Counted the tokens of ${counted(seen, 'row')} so far.`);

  while (seen < candidates.size && rows.length < quota.rows && requests < quota.requests) {
    const row = candidates.rowAt(seen++);
    const entry = index.entry(row);
    const used = messagesUsed(exchangesOf(entry, row, setting), setting.part);
    if (!setting.lengths.areKnown(entry, used)) await setting.lengths.learn(entry, used);
    const pause = pace();
    if (pause !== null) await pause;

    const written = rowScript(entry, row, setting);
    if (!passes(dataset.filters, entry, written)) {
      filtered++;
      continue;
    }
    const fitted = fit(written, room);
    count.add(written, fitted);
    if (fitted.script.steps.length === 0) continue;
    if (fitted.tooLong > 0) await learnCuts(entry, fitted.script, setting);
    rows.push(row);
    requests += fitted.script.steps.length;
  }

  const chosen = Uint32Array.from(rows.view());
  return { size: chosen.length, rowAt: rowsOf(chosen), seen, filtered, fit: count, requests };
}

/** Apart from `select`, so that the result holds on to nothing but the list. */
function rowsOf(chosen: Uint32Array): Candidates['rowAt'] {
  return (place) => chosen[place] ?? 0;
}
