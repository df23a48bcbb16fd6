import { Command } from 'commander';
import { mergeRuns } from '../../cluster/merge.js';
import { ifGiven, readText } from '../../io/values.js';
import { defaultFolder } from '../../results/store/new-folder.js';
import { offerReport, presentRun } from '../../terminal/present.js';
import { JSON_FLAG } from '../../terminal/run-flags.js';

const DESCRIPTION = `Join the runs of hosts that each played a stripe of one schedule.

  loadgen --url ... --seed 1 --start-at TIME --shard 0/3 --out a
  loadgen merge a b c --out all`;

export function command(): Command {
  return new Command()
    .description(DESCRIPTION)
    .argument('<run...>', "each host's run folder")
    .option('--out <folder>', 'new or empty (default: loadgen-runs/<time>)')
    .option(JSON_FLAG.usage, JSON_FLAG.help)
    .action(async (folders: string[], flags: { out?: string; json?: boolean }) => {
      const folder = ifGiven('--out', flags.out, readText) ?? defaultFolder();
      const merged = { ...(await mergeRuns(folders, folder)), folder };
      presentRun(merged, flags.json === true);
      await offerReport(merged);
    });
}
