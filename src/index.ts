/** The library. All that it exports is a promise to users, so it exports little. */

import type { Notifier } from './core/finding.js';
import type { Progress } from './core/runner.js';
import type { Summary } from './core/summary.js';
import type { OneOrMore, Typed } from './io/flags.js';
import type { RunOptions } from './options/parse.js';
import { withCiFiles } from './report/ci/files.js';
import { runSource } from './report/ci/run.js';
import type { Comparison } from './report/compare/compare.js';
import { openSummary } from './run/finish.js';
import { saveReport } from './run/report.js';
import { runOnce, SILENT } from './run/run.js';
import type { CapacityResult } from './study/capacity/result.js';
import type { StudyComparison } from './study/compare/studies.js';
import type { SweepResult } from './study/sweep/result.js';

export type { BackendOptions } from './backends/module.js';
export type { Backend, ContentKind, Framing, ReplySink, WireRequest } from './core/backend.js';
export { UserError } from './core/errors.js';
export type { MediaPart, Message, ToolCall, ToolDefinition, Turn } from './core/turn.js';
export type { CapacityResult, Comparison, Progress, StudyComparison, SweepResult };

interface CiOptions {
  readonly junit?: string;
  readonly markdown?: string;
}

type PublicRunOptions = RunOptions & CiOptions;

export type { PublicRunOptions as RunOptions };

/** Any amount can be a list, or a range such as `'1..64'`. */
export type SweepOptions = {
  readonly [Key in keyof PublicRunOptions]: Typed extends PublicRunOptions[Key]
    ? PublicRunOptions[Key] | readonly Typed[]
    : PublicRunOptions[Key];
} & {
  /** Values for any other option, such as `{ model: ['small', 'large'] }`. */
  readonly vary?: OneOrMore<string> | Readonly<Record<string, OneOrMore<Typed | boolean>>>;
  readonly repeats?: Typed;
  readonly cooldown?: Typed;
};

export interface CapacityOptions extends PublicRunOptions {
  readonly search?: CapacityResult['search'];
  readonly minRate?: Typed;
  readonly maxRate?: Typed;
  readonly precision?: Typed;
  readonly budget?: Typed;
  readonly targetRate?: Typed;
  readonly replicas?: Typed;
  readonly cooldown?: Typed;
}

export interface CompareOptions extends CiOptions {
  /** Each of these three has one value for each folder. */
  readonly label?: readonly string[];
  readonly gpus?: readonly Typed[];
  readonly gpuPrice?: readonly Typed[];
  readonly maxRegression?: Typed;
  readonly gateOn?: OneOrMore<string>;
  readonly strict?: boolean;
}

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

function notifierFor(onNotice: RunControls['onNotice']): Notifier {
  if (onNotice === undefined) return SILENT;
  return { note: onNotice, status: onNotice, warn: ({ message }) => onNotice(message) };
}

/** Sends load and writes a run folder. Bad options or a failed preflight throw a `UserError`. */
export async function run(
  { junit, markdown, ...options }: PublicRunOptions = {},
  { signal, onProgress, onNotice }: RunControls = {},
): Promise<{ summary: PublicSummary; folder: string }> {
  const notifier = notifierFor(onNotice);
  const { summary, folder } = await withCiFiles(
    runSource(options.out),
    { junit, markdown },
    async () => {
      const finished = await runOnce(options, { signal, onProgress, notifier });
      await saveReport(finished, notifier);
      return finished;
    },
  );
  return { summary, folder };
}

/** Runs every combination of the listed values. The same options resume a sweep that was stopped. */
export async function sweep(
  options: SweepOptions,
  { onNotice, ...controls }: RunControls = {},
): Promise<{ result: SweepResult; folder: string }> {
  const { sweepFromOptions } = await import('./study/library.js');
  return sweepFromOptions({ ...options }, { ...controls, notifier: notifierFor(onNotice) });
}

/** Finds the highest load that meets every SLO. The same options resume a search that was stopped. */
export async function capacity(
  options: CapacityOptions,
  { onNotice, ...controls }: RunControls = {},
): Promise<{ result: CapacityResult; folder: string }> {
  const { capacityFromOptions } = await import('./study/library.js');
  return capacityFromOptions({ ...options }, { ...controls, notifier: notifierFor(onNotice) });
}

/** Compares runs, repeats or studies with the first. A regression throws nothing: read `gate`. */
export async function compare(
  folders: readonly string[],
  options: CompareOptions = {},
  { onNotice }: Pick<RunControls, 'onNotice'> = {},
): Promise<Comparison | StudyComparison> {
  const { compareFromOptions } = await import('./study/library.js');
  return compareFromOptions(folders, { ...options }, notifierFor(onNotice));
}

/** The summary of a run folder, rebuilt from its records if the run crashed. */
export function readRun(folder: string): Promise<PublicSummary> {
  return openSummary(folder);
}
