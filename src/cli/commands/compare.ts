import { Command } from 'commander';
import { conflict } from '../../core/errors.js';
import type { JsonObject } from '../../core/json.js';
import { type OptionTable, parseOptions } from '../../io/flags.js';
import { oneOf } from '../../io/values.js';
import { comparisonExitCode } from '../../report/ci/comparison.js';
import { CI_OPTIONS, withCiFiles } from '../../report/ci/files.js';
import {
  COMPARE_OPTIONS,
  type ComparedFolders,
  compareFolders,
} from '../../study/compare/folders.js';
import { COMPARISON_SOURCE, renderComparison } from '../../study/compare/output.js';
import { addOptions } from '../../terminal/add-flags.js';
import { printJson, printResult, terminalNotifier } from '../../terminal/print.js';
import { JSON_FLAG } from '../../terminal/run-flags.js';

const OPTIONS = {
  format: {
    usage: '--format <format>',
    help: 'text, markdown or html, on stdout',
    parse: oneOf(['text', 'markdown', 'html']),
    default: 'text',
  },
  ...COMPARE_OPTIONS,
  ...CI_OPTIONS,
  json: JSON_FLAG,
} as const satisfies OptionTable;

async function compare(folders: readonly string[], given: JsonObject): Promise<ComparedFolders> {
  const { format, json } = parseOptions(OPTIONS, given);
  if (json && given.format)
    throw conflict('--json and --format name two formats.', 'Keep one of them.');

  const compared = await compareFolders(folders, given, terminalNotifier);
  if (json) printJson(compared.comparison);
  else if (format === 'html') process.stdout.write(await renderComparison(compared, format));
  else printResult(await renderComparison(compared, format));

  process.exitCode = comparisonExitCode(compared.comparison.gate, compared.isStrict);
  return compared;
}

export function command(): Command {
  return addOptions(new Command(), OPTIONS)
    .argument('<baseline>', 'a run, a folder of repeats, a sweep or a capacity search')
    .argument('<others...>', 'each is compared with the baseline')
    .action(async (baseline: string, others: string[], given: JsonObject) => {
      await withCiFiles(COMPARISON_SOURCE, given, () => compare([baseline, ...others], given));
    });
}
