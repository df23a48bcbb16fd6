/** What all front ends share: the command, and printing or running the translated options. */

import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Command } from 'commander';
import { UserError } from '../core/errors.js';
import type { Notifier } from '../core/finding.js';
import { deriveSeed } from '../core/random.js';
import { versionOf } from '../core/version.js';
import { checkWritable } from '../io/result-file.js';
import { counted } from '../io/text.js';
import { amountOf } from '../io/values.js';
import { optionsToArguments, shellLine, withoutSecrets } from '../options/command.js';
import { makePlan } from '../options/make-plan.js';
import type { RunOptions } from '../options/parse.js';
import type { FinishedRun } from '../results/store/run-folder.js';
import { withInterrupts } from '../terminal/interrupts.js';
import { presentRun, runInTerminal } from '../terminal/present.js';
import { printNotice, printResult, terminalNotifier } from '../terminal/print.js';
import type { CommandLine } from './command-line.js';

/** Maps a native flag to the tool's equivalent. */
export type FlagAliases = Readonly<Record<string, string>>;

/** A tool's command line as the options of a loadgen run. */
export interface Translation {
  readonly options: RunOptions;
  readonly aliases: FlagAliases;
}

interface Benchmark {
  /** The run that the warm-up is based on. */
  readonly first: Translation;
  /** Every planned run, if there is more than `first`. */
  readonly all?: () => Translation[];
  readonly resultPaths: readonly string[];
  readonly warmUps: number;
}

const COMMAND_LINE = /^( *)loadgen (--.*)$/gm;
/** The flags that an error's suggested command may change. */
const CORRECTABLE_FLAGS = ['--url', '--backend', '--endpoint', '--model'];
/** Warm-up drops the pacing, and the dataset, whose rows it would put in the server's cache. */
const NOT_IN_WARM_UP =
  /^(rate|conversationRate|arrival|burstiness|exactRate|stage|onOff|duration|warmup|startAt|slo|dataset.*|trace.*|sessions|session(Count|Start)|userRate|drain|junit|markdown)$/;

/** Passes its arguments on unparsed, since commander's rules differ from argparse's. */
export function frontEnd(usage: string, run: (words: readonly string[]) => Promise<void>): Command {
  const command = new Command().usage(usage).argument('[words...]');
  command.helpOption(false).allowUnknownOption().passThroughOptions();
  return command.action(async (words: string[]) => {
    if (words.length === 0) command.help({ error: true });
    if (words.includes('--help') || words.includes('-h')) command.help();
    if (words.includes('--version')) return printResult(`loadgen ${versionOf('loadgen')}`);
    await run(words);
  });
}

function shellWords(line: string): string[] {
  const words = line.match(/(?:'[^']*'|\\.|[^\s'\\])+/g) ?? [];
  return words.map((word) => word.replace(/'([^']*)'|\\(.)/g, '$1$2'));
}

function valuesOf(flag: string, words: readonly string[]): string[] {
  return words.filter((_, at) => words[at - 1] === flag);
}

/** Describes a suggested command by what it changes, so that no API key is echoed. */
function asChanges(suggested: string, options: RunOptions): string {
  const before = optionsToArguments(withoutSecrets(options));
  const after = shellWords(suggested);
  const changed = CORRECTABLE_FLAGS.filter(
    (flag) => valuesOf(flag, before).join() !== valuesOf(flag, after).join(),
  );
  const added = changed.flatMap((flag) => valuesOf(flag, after).flatMap((value) => [flag, value]));
  const removed = changed.filter((flag) => !after.includes(flag));
  const changes = [
    ...(removed.length > 0 ? [`without ${removed.join(' or ')}`] : []),
    ...(added.length > 0 ? [`with ${shellLine(added)}`] : []),
  ];
  return changes.length === 0
    ? `loadgen ${suggested}`
    : `the same command ${changes.join(', and ')}`;
}

function applyAliases(text: string, aliases: FlagAliases): string {
  return text.replace(/(?<![\w-])--[a-z][a-z-]*/g, (flag) => aliases[flag] ?? flag);
}

function aliasedError(error: unknown, options: RunOptions, aliases: FlagAliases): unknown {
  if (!(error instanceof UserError)) return error;
  const fix = error.fix?.replace(
    COMMAND_LINE,
    (_, indent: string, suggested: string) => indent + asChanges(suggested, options),
  );
  // The evidence quotes the server, so it is not rewritten.
  const explanation = {
    problem: applyAliases(error.problem, aliases),
    evidence: error.evidence,
    fix: fix && applyAliases(fix, aliases),
  };
  return new UserError(error.code, explanation, error.exitCode);
}

function aliasedNotifier(aliases: FlagAliases): Notifier {
  return {
    ...terminalNotifier,
    note: (message) => terminalNotifier.note(applyAliases(message, aliases)),
    warn: ({ code, message }) =>
      terminalNotifier.warn({ code, message: applyAliases(message, aliases) }),
  };
}

/** Runs `work`, and rewrites any user error to name the tool's flags. */
export async function withAliasedErrors<Result>(
  { options, aliases }: Translation,
  work: () => Promise<Result>,
): Promise<Result> {
  try {
    return await work();
  } catch (error) {
    throw aliasedError(error, options, aliases);
  }
}

async function printCommand(translation: Translation): Promise<void> {
  const { options } = translation;
  await withAliasedErrors(translation, () => makePlan(options));
  printResult(shellLine(['loadgen', ...optionsToArguments(withoutSecrets(options))]));
}

export function runTranslation(
  translation: Translation,
  signal: AbortSignal,
): Promise<FinishedRun> {
  const notifier = aliasedNotifier(translation.aliases);
  return withAliasedErrors(translation, () => runInTerminal(translation.options, signal, notifier));
}

/** A short closed-loop run, with synthetic prompts that differ from the measured run's. */
async function warmUp(
  translation: Translation,
  requests: number,
  signal: AbortSignal,
): Promise<void> {
  if (requests === 0) return;
  const { options } = translation;
  const kept = Object.entries(options).filter(([key]) => !NOT_IN_WARM_UP.test(key));
  const out = await mkdtemp(join(tmpdir(), 'loadgen-warm-up-'));
  const warmUpOptions: RunOptions = {
    ...Object.fromEntries(kept),
    ...(options.dataset !== undefined && { tooLong: 'cut' }),
    requests,
    maxConcurrency: options.maxConcurrency ?? requests,
    seed: deriveSeed(amountOf(options.seed), 'warm-up'),
    out,
  };
  try {
    printNotice(`Warming up with ${counted(requests, 'request')}.`);
    await runTranslation({ ...translation, options: warmUpOptions }, signal);
  } finally {
    await rm(out, { recursive: true, force: true });
  }
  signal.throwIfAborted();
}

/** Handles `--print-command`, or else checks the result paths, warms up and calls `measure`. */
export async function runBenchmark(
  line: CommandLine,
  { first, all, resultPaths, warmUps }: Benchmark,
  measure: (signal: AbortSignal) => Promise<void>,
): Promise<void> {
  if (line.isPresent('--print-command')) {
    for (const translation of all?.() ?? [first]) await printCommand(translation);
    return;
  }

  for (const path of resultPaths) await checkWritable(path);
  await withInterrupts(async (signal) => {
    await warmUp(first, warmUps, signal);
    await measure(signal);
  });
}

/** Prints the tool's table and then loadgen's summary. With `--json`, stdout holds only JSON. */
export function presentResults(table: string, run: FinishedRun, line: CommandLine): void {
  const asJson = line.isPresent('--json');
  (asJson ? printNotice : printResult)(table);
  presentRun(run, asJson, line.isPresent('--verbose'));
}
