/** What the front ends share: their command, and the running of a translation. */

import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Command } from 'commander';
import { deriveSeed } from '../core/random.js';
import { versionOf } from '../core/version.js';
import { counted } from '../io/text.js';
import { optionsToArguments, shellLine, withoutSecrets } from '../options/command.js';
import { makePlan } from '../options/make-plan.js';
import type { RunOptions } from '../options/parse.js';
import type { FinishedRun } from '../run/run.js';
import { runInTerminal } from '../terminal/present.js';
import { printNotice, printResult } from '../terminal/print.js';
import { describeFlags, type ToolFlagGroup } from './flag-table.js';
import { respellError, respellingNotifier, type Spellings } from './respell.js';

export interface Translation {
  readonly options: RunOptions;
  readonly spellings: Spellings;
}

/** The pacing, and the dataset: its rows would be in the server's cache when the run sends them. */
const NOT_IN_WARM_UP =
  /^(rate|conversationRate|arrival|burstiness|exactRate|stage|onOff|duration|warmup|startAt|slo|dataset.*|trace.*)$/;
const OWN_FLAGS_HINT =
  'Any other flag of `loadgen run` works here too, such as --too-long, --slo and --out.';

/** A command that hands its words over unread, since commander's rules are not argparse's. */
export function frontEnd(
  usage: string,
  groups: readonly ToolFlagGroup[],
  run: (words: readonly string[]) => Promise<void>,
): Command {
  const command = new Command().usage(usage).argument('[words...]');
  command.helpOption(false).allowUnknownOption().passThroughOptions();
  command.addHelpText('after', `\n${describeFlags(groups)}\n\n${OWN_FLAGS_HINT}`);
  return command.action(async (words: string[]) => {
    if (words.length === 0) command.help({ error: true });
    if (words.includes('--help') || words.includes('-h')) command.help();
    if (words.includes('--version')) return printResult(`loadgen ${versionOf('loadgen')}`);
    await run(words);
  });
}

/** Does work on a translation. Whatever it explains is explained in the tool's flags. */
export async function speaking<Result>(
  { options, spellings }: Translation,
  work: () => Promise<Result>,
): Promise<Result> {
  try {
    return await work();
  } catch (error) {
    throw respellError(error, options, spellings);
  }
}

export async function printCommand(translation: Translation): Promise<void> {
  const { options } = translation;
  await speaking(translation, () => makePlan(options));
  printResult(shellLine(['loadgen', ...optionsToArguments(withoutSecrets(options))]));
}

export function runTranslation(
  translation: Translation,
  signal: AbortSignal,
): Promise<FinishedRun> {
  const notifier = respellingNotifier(translation.spellings);
  return speaking(translation, () => runInTerminal(translation.options, signal, notifier));
}

/** A short closed loop before the run. Its made-up prompts are not the run's. */
export async function warmUp(
  translation: Translation,
  requests: number,
  signal: AbortSignal,
): Promise<void> {
  if (requests === 0) return;
  const { options } = translation;
  const kept = Object.entries(options).filter(([key]) => !NOT_IN_WARM_UP.test(key));
  const out = await mkdtemp(join(tmpdir(), 'loadgen-warm-up-'));
  const warming: RunOptions = {
    ...Object.fromEntries(kept),
    ...(options.dataset !== undefined && { tooLong: 'cut' }),
    requests,
    maxConcurrency: options.maxConcurrency ?? requests,
    seed: deriveSeed(Number(options.seed), 'warm-up'),
    out,
  };
  try {
    printNotice(`Warming up with ${counted(requests, 'request')}.`);
    await runTranslation({ ...translation, options: warming }, signal);
  } finally {
    await rm(out, { recursive: true, force: true });
  }
  signal.throwIfAborted();
}

/** The tool's table goes to stdout, unless that is kept for JSON. */
export function printTable(table: string, asJson: boolean): void {
  (asJson ? printNotice : printResult)(table);
}
