import { Command } from 'commander';
import * as flags from '../../cluster/kubernetes/flags.js';
import { type Flag, tableFlags } from '../../io/flags.js';
import { addFlags } from '../../terminal/add-flags.js';
import { addRunFlags, JSON_FLAG, readRunFlags, typedFlags } from '../../terminal/run-flags.js';

const JOB_RUN_FLAGS = [...flags.POD_RUNNER_FLAGS, JSON_FLAG];
const RENDER_FLAGS: readonly Flag[] = [
  ...tableFlags(flags.RENDER_OPTIONS),
  { usage: JSON_FLAG.usage, help: "put the summary into the Job's log as JSON" },
];
const FETCH_FLAGS = [...tableFlags(flags.FETCH_OPTIONS), JSON_FLAG];
const POD_FLAGS = [...tableFlags(flags.POD_OPTIONS), JSON_FLAG];

const DESCRIPTION = `Spread one run over Kubernetes pods. Each runs a shard of one schedule.

  loadgen k8s run --pods 4 --image IMAGE --url vllm:8000 --rate 2000
  loadgen k8s render --pods 1 --image IMAGE --url vllm:8000 > job.yaml

loadgen sweep and loadgen capacity take --pods and --image too.`;

const actions = () => import('../k8s-actions.js');

function withRunFlags(
  name: 'run' | 'render' | 'pod',
  description: string,
  own: readonly Flag[],
): Command {
  const command = new Command(name).description(description);
  return addRunFlags(command, own).action(async () => {
    const settings = await readRunFlags(command, own);
    await (await actions())[name](settings.options, settings.own);
  });
}

function fetchCommand(): Command {
  const fetch = new Command('fetch')
    .description('Bring back the run of a terminal that died, and remove its Job')
    .argument('<job>', 'the name that k8s run printed');
  return addFlags(fetch, [{ title: 'Options', flags: FETCH_FLAGS }]).action(async (job: string) =>
    (await actions()).fetch(job, typedFlags(fetch)),
  );
}

export function command(): Command {
  const run = 'Make a Job with kubectl, bring back one run folder, and remove the Job';
  const render = 'Print the manifests of a Job that needs no terminal';
  return new Command()
    .description(DESCRIPTION)
    .addCommand(withRunFlags('run', run, JOB_RUN_FLAGS))
    .addCommand(withRunFlags('render', render, RENDER_FLAGS))
    .addCommand(fetchCommand())
    .addCommand(withRunFlags('pod', 'What the pods of a Job run', POD_FLAGS), { hidden: true });
}
