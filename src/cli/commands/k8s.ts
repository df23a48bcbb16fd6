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

const DESCRIPTION = `Spread one run over Kubernetes pods. Each runs a shard of one schedule.

  loadgen k8s run --pods 4 --image IMAGE --url vllm:8000 --rate 2000
  loadgen k8s render --pods 1 --image IMAGE --url vllm:8000 > job.yaml

loadgen sweep and loadgen capacity take --pods and --image too.`;

const actions = () => import('../k8s-actions.js');

function subcommand(
  name: 'run' | 'render' | 'pod',
  help: string,
  ownFlags: readonly Flag[],
): Command {
  return withRunFlags(new Command(name).description(help), ownFlags, async (options, own) =>
    (await actions())[name](options, own),
  );
}

export function command(): Command {
  const run = 'Make a Job with kubectl, bring back one run folder, and remove the Job';
  const render = 'Print the manifests of a Job that needs no terminal';
  const fetch: Command = addOptions(new Command('fetch'), {
    ...flags.FETCH_OPTIONS,
    json: JSON_FLAG,
    ...CI_OPTIONS,
  })
    .description('Bring back the run of a terminal that died, and remove its Job')
    .argument('<job>', 'the name that k8s run printed')
    .action(async (job: string) => (await actions()).fetch(job, typedFlags(fetch)));
  return new Command()
    .description(DESCRIPTION)
    .addCommand(subcommand('run', run, JOB_RUN_FLAGS))
    .addCommand(subcommand('render', render, RENDER_FLAGS))
    .addCommand(fetch)
    .addCommand(subcommand('pod', 'What the pods of a Job run', POD_FLAGS), { hidden: true });
}
