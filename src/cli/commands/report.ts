import { Command } from 'commander';
import { renderSummary } from '../../report/text.js';
import { openSummary } from '../../run/finish.js';
import { readPlan } from '../../store/run-folder.js';
import { JSON_FLAG } from '../run-flags.js';
import { printJson, printResult } from '../terminal.js';

export function command(): Command {
  return new Command()
    .argument('<run>', 'a run folder')
    .option(JSON_FLAG.usage, JSON_FLAG.help)
    .action(async (folder: string, flags: { json?: boolean }) => {
      const summary = await openSummary(folder);
      if (flags.json) printJson(summary);
      else printResult(renderSummary(summary, await readPlan(folder)));
    });
}
