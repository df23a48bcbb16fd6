/** The library. All that it exports is a promise to users, so it exports little. */

import type { Progress } from './core/runner.js';
import type { Summary } from './core/summary.js';
import type { RunOptions } from './options/parse.js';
import { openSummary } from './run/finish.js';
import { saveReport } from './run/report.js';
import { runOnce, SILENT } from './run/run.js';

export type { BackendOptions } from './backends/module.js';
export type { Backend, ContentKind, Framing, ReplySink, WireRequest } from './core/backend.js';
export { UserError } from './core/errors.js';
export type { MediaPart, Message, ToolCall, ToolDefinition, Turn } from './core/turn.js';
export type { Progress, RunOptions };

/** Its finding codes are any string, since a later release may add some. */
type PublicSummary = Summary<string>;

export type { PublicSummary as Summary };

export interface RunControls {
  /** Ends the run early. Once load has begun, the result is a partial summary and not an error. */
  readonly signal?: AbortSignal;
  /** Called twice a second on the thread that schedules arrivals, so it must be quick. */
  readonly onProgress?: (progress: Progress) => void;
  /** Gets what the command line would print before the load, and why a report was not written. */
  readonly onNotice?: (message: string) => void;
}

/** Sends load and writes a run folder. Bad options or a failed preflight throw a `UserError`. */
export async function run(
  options: RunOptions = {},
  { signal, onProgress, onNotice }: RunControls = {},
): Promise<{ summary: PublicSummary; folder: string }> {
  const notifier = onNotice && {
    note: onNotice,
    status: onNotice,
    warn: ({ message }: { message: string }) => onNotice(message),
  };
  const finished = await runOnce(options, {
    signal,
    onProgress,
    notifier: notifier ?? SILENT,
  });
  await saveReport(finished, notifier ?? SILENT);
  return { summary: finished.summary, folder: finished.folder };
}

/** The summary of a run folder, rebuilt from its records if the run crashed. */
export function readRun(folder: string): Promise<PublicSummary> {
  return openSummary(folder);
}
