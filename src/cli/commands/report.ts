import { Command } from 'commander';
import { EXIT, errorCode, errorMessage, UserError, userError } from '../../core/errors.js';
import type { JsonObject } from '../../core/json.js';
import type { Summary } from '../../core/summary.js';
import { type OptionTable, parseOptions } from '../../io/flags.js';
import { CI_OPTIONS, withCiFiles } from '../../report/ci/files.js';
import { runSource } from '../../report/ci/run.js';
import { reportFile, writeRunPage } from '../../report/run-page.js';
import { renderSummary } from '../../report/text.js';
import { readPlan } from '../../results/store/run-folder.js';
import { openSummary } from '../../run/finish.js';
import { addOptions } from '../../terminal/add-flags.js';
import { printJson, printNotice, printResult, terminalNotifier } from '../../terminal/print.js';
import { JSON_FLAG, VERBOSE_FLAG } from '../../terminal/run-flags.js';
import { refuseGroup, warnOfStrays } from '../stored-runs.js';

const OPTIONS = {
  json: JSON_FLAG,
  verbose: VERBOSE_FLAG,
  ...CI_OPTIONS,
} as const satisfies OptionTable;

async function writeReport(folder: string, summary: Summary): Promise<void> {
  try {
    for (const caveat of await writeRunPage(folder, summary)) terminalNotifier.warn(caveat);
    printNotice(`Report in ${reportFile(folder)}`);
  } catch (error) {
    if (error instanceof UserError || errorCode(error) === null) throw error;
    const explanation = {
      problem: `Cannot write ${reportFile(folder)}.`,
      evidence: errorMessage(error),
      fix: 'Copy the run to a folder that you may write to, on a disk with room.',
    };
    throw userError('report-not-saved', explanation, EXIT.failed);
  }
}

export function command(): Command {
  return addOptions(new Command(), OPTIONS)
    .argument('<run>', 'a run folder')
    .action(async (folder: string, given: JsonObject) => {
      const { json, verbose } = parseOptions(OPTIONS, given);
      await withCiFiles(runSource(folder), given, async () => {
        await refuseGroup(folder);
        const summary = await openSummary(folder);
        const plan = await readPlan(folder);
        await warnOfStrays(folder);
        if (json) printJson(summary);
        else printResult(renderSummary(summary, plan, verbose));
        await writeReport(folder, summary);
        return { folder, plan, summary };
      });
    });
}
