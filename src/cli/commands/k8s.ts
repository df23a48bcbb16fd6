import { Command } from 'commander';
import * as flags from '../../cluster/kubernetes/flags.js';
import { type Flag, tableFlags } from '../../io/flags.js';
import { CI_FLAGS, CI_OPTIONS } from '../../report/ci/files.js';
import { addOptions } from '../../terminal/add-flags.js';
import { JSON_FLAG, typedFlags, withRunFlags } from '../../terminal/run-flags.js';

const JOB_RUN_FLAGS = [...flags.POD_RUNNER_FLAGS, JSON_FLAG, ...CI_FLAGS];
const RENDER_FLAGS: readonly Flag[] = [
  ...tableFlags(flags.RENDER_OPTIONS),
  { usage: JSON_FLAG.usage, help: "put the summary into the Job's log as JSON" },
];
const POD_FLAGS = [...tableFlags(flags.POD_OPTIONS), JSON_FLAG];

const actions = () => import('../k8s-actions.js');

function subcommand(name: 'run' | 'render' | 'pod', ownFlags: readonly Flag[]): Command {
  return withRunFlags(new Command(name), ownFlags, async (options, own) =>
    (await actions())[name](options, own),
  );
}

export function command(): Command {
  const fetch: Command = addOptions(new Command('fetch'), {
    ...flags.FETCH_OPTIONS,
    json: JSON_FLAG,
    ...CI_OPTIONS,
  })
    .argument('<job>', 'the name that k8s run printed')
    .action(async (job: string) => (await actions()).fetch(job, typedFlags(fetch)));
  return new Command()
    .usage('<command> [options]')
    .addCommand(subcommand('run', JOB_RUN_FLAGS))
    .addCommand(subcommand('render', RENDER_FLAGS))
    .addCommand(fetch)
    .addCommand(subcommand('pod', POD_FLAGS), { hidden: true });
}
