import { Command } from 'commander';
import { conflict, EXIT, userError } from '../../core/errors.js';
import { gateExitCode } from '../../core/gate.js';
import type { JsonObject } from '../../core/json.js';
import { type OptionTable, parseOptions } from '../../io/flags.js';
import { oneOf, readShare, readSwitch } from '../../io/values.js';
import { suspiciousLimit } from '../../options/suspicious-limits.js';
import { compareSides } from '../../report/compare/compare.js';
import type { Side } from '../../report/compare/sides.js';
import { comparisonMarkdown, comparisonText } from '../../report/compare/text.js';
import { type FinishedRun, readPlan, runsInside } from '../../results/store/run-folder.js';
import { openSummary } from '../../run/finish.js';
import { addOptions } from '../../terminal/add-flags.js';
import { printJson, printResult, terminalNotifier } from '../../terminal/print.js';
import { JSON_FLAG } from '../../terminal/run-flags.js';
import { warnOfStrays, withoutCopies } from '../stored-runs.js';

const MAX_SIDES = 26;

const OPTIONS = {
  format: {
    usage: '--format <format>',
    help: 'text, markdown or html, on stdout',
    parse: oneOf(['text', 'markdown', 'html']),
    default: 'text',
  },
  maxRegression: {
    usage: '--max-regression <share>',
    help: 'exit with 3 if a figure is worse beyond the noise and by more than this, such as 5%',
    parse: readShare,
  },
  strict: {
    usage: '--strict',
    help: 'exit with 4 if such a regression is neither shown nor ruled out',
    parse: readSwitch,
    default: false,
  },
  json: JSON_FLAG,
} as const satisfies OptionTable;

async function openSide(name: string): Promise<Side> {
  const inside = await runsInside(name);
  const runs: FinishedRun[] = [];
  for (const folder of inside.length > 0 ? inside : [name]) {
    runs.push({ folder, plan: await readPlan(folder), summary: await openSummary(folder) });
    await warnOfStrays(folder);
  }
  return { name, runs: withoutCopies(runs) };
}

async function compare(folders: readonly string[], given: JsonObject): Promise<void> {
  const { format, maxRegression, strict, json } = parseOptions(OPTIONS, given);
  if (json && given.format)
    throw conflict('--json and --format name two formats.', 'Keep one of them.');
  if (strict && maxRegression === null) {
    throw conflict(
      '--strict has no gate to apply to.',
      'Add a limit, such as --max-regression 5%.',
    );
  }
  if (folders.length > MAX_SIDES) {
    throw userError('too-many-runs', {
      problem: `At most ${MAX_SIDES} runs or groups can be compared, not ${folders.length}.`,
      fix: 'Repeats belong in one folder, which counts as one group.',
    });
  }

  suspiciousLimit('--max-regression', given.maxRegression).forEach(terminalNotifier.warn);

  const sides: Side[] = [];
  for (const folder of folders) sides.push(await openSide(folder));
  const { comparison, measured } = await compareSides(sides, maxRegression);
  if (json) printJson(comparison);
  else if (format === 'text') printResult(comparisonText(comparison));
  else if (format === 'markdown') printResult(comparisonMarkdown(comparison));
  else {
    const { comparisonPage } = await import('../../report/compare/page.js');
    process.stdout.write(await comparisonPage(comparison, measured));
  }
  process.exitCode = comparison.gate ? gateExitCode(comparison.gate, strict) : EXIT.done;
}

export function command(): Command {
  return addOptions(new Command(), OPTIONS)
    .argument('<baseline>', 'a run folder, or a folder of repeats')
    .argument('<others...>', 'each is compared with the baseline')
    .action((baseline: string, others: string[], given: JsonObject) =>
      compare([baseline, ...others], given),
    );
}
