import { Command } from 'commander';
import { mergeRuns } from '../../cluster/merge.js';
import type { JsonObject } from '../../core/json.js';
import { type OptionTable, parseOptions } from '../../io/flags.js';
import { readText } from '../../io/values.js';
import { CI_OPTIONS, withCiFiles } from '../../report/ci/files.js';
import { runSource } from '../../report/ci/run.js';
import { defaultFolder } from '../../results/store/new-folder.js';
import { addOptions } from '../../terminal/add-flags.js';
import { offerReport, presentRun } from '../../terminal/present.js';
import { JSON_FLAG, VERBOSE_FLAG } from '../../terminal/run-flags.js';
import { warnOfStrays } from '../stored-runs.js';

const OPTIONS = {
  out: {
    usage: '--out <folder>',
    help: 'the folder for the merged run, new or empty (default: loadgen-runs/<time>)',
    parse: readText,
  },
  json: JSON_FLAG,
  verbose: VERBOSE_FLAG,
  ...CI_OPTIONS,
} as const satisfies OptionTable;

export function command(): Command {
  return addOptions(new Command(), OPTIONS)
    .argument('<run...>', "each host's run folder")
    .action(async (folders: string[], given: JsonObject) => {
      const { out, json, verbose } = parseOptions(OPTIONS, given);
      const folder = out ?? defaultFolder();
      for (const source of folders) await warnOfStrays(source);
      await withCiFiles(runSource(folder), given, async () => {
        const merged = { ...(await mergeRuns(folders, folder)), folder };
        presentRun(merged, json, verbose);
        await offerReport(merged);
        return merged;
      });
    });
}
