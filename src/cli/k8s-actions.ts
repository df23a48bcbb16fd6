/** The actions of `loadgen k8s`, loaded on demand. `own` holds the values of their own flags. */

import { joinSecrets, secretsFrom } from '../cluster/credentials.js';
import * as flags from '../cluster/kubernetes/flags.js';
import { KubernetesJob } from '../cluster/kubernetes/job.js';
import { checkRun, renderManifests } from '../cluster/kubernetes/render.js';
import { PodRunner } from '../cluster/kubernetes/runner.js';
import { runPod } from '../cluster/pod.js';
import { clusterError } from '../cluster/protocol.js';
import { describeClocks, readRecord } from '../cluster/record.js';
import { collectRun } from '../cluster/remote.js';
import type { JsonObject } from '../core/json.js';
import type { Plan } from '../core/plan.js';
import type { Progress } from '../core/runner.js';
import { parseOptions } from '../io/flags.js';
import { planHash } from '../options/identity.js';
import type { RunOptions } from '../options/parse.js';
import { withCiFiles } from '../report/ci/files.js';
import { runSource } from '../report/ci/run.js';
import { renderSummary } from '../report/text.js';
import { createRunFolder, defaultFolder } from '../results/store/new-folder.js';
import { type FinishedRun, readPlan } from '../results/store/run-folder.js';
import type { StudyRunner } from '../study/context.js';
import { withInterrupts } from '../terminal/interrupts.js';
import { offerReport, presentRun, runInTerminal, showProgress } from '../terminal/present.js';
import { terminalNotifier as notifier, printNotice, printResult } from '../terminal/print.js';
import { isVerbose } from '../terminal/run-flags.js';

const HANGUP_EXIT_CODE = 129;

async function withProgress<Result>(
  plan: Plan,
  signal: AbortSignal,
  work: (onProgress: (progress: Progress) => void) => Promise<Result>,
): Promise<Result> {
  const view = showProgress(plan, signal);
  return work((progress) => view.update(progress)).finally(() => view.close());
}

async function present(
  finished: FinishedRun,
  own: JsonObject,
  options: RunOptions = {},
): Promise<FinishedRun> {
  const record = await readRecord(finished.folder);
  const clocks = record && describeClocks(record);
  if (clocks) printNotice(clocks);
  presentRun(finished, own.json === true, isVerbose(options));
  await offerReport(finished);
  return finished;
}

async function runOnPods(
  runner: Pick<StudyRunner, 'prepare' | 'run'>,
  options: RunOptions,
  signal: AbortSignal,
  onPrepared = (): void => {},
): Promise<FinishedRun> {
  const { plan, secrets, folder } = await runner.prepare(options, { notifier, signal });
  onPrepared();
  const summary = await withProgress(plan, signal, (onProgress) =>
    runner.run({ plan, secrets, folder, signal, onProgress }),
  );
  return { plan, summary, folder };
}

/** When the terminal or ssh session closes, exits without stopping the run, to be fetched later. */
function detachOnHangup(): void {
  process.prependOnceListener('SIGHUP', () => process.exit(HANGUP_EXIT_CODE));
}

export async function run(options: RunOptions, own: JsonObject): Promise<void> {
  const runner = await PodRunner.open(own, notifier);
  await checkRun(options, runner.settings.pods, runner.settings.dataClaim === null);
  const onPrepared = (): void => {
    detachOnHangup();
    printNotice(`If this terminal dies, the run goes on. Get it with: ${runner.job.fetchCommand}`);
  };
  await withInterrupts(async (signal) => {
    try {
      await withCiFiles(runSource(options.out), own, async () =>
        present(await runOnPods(runner, options, signal, onPrepared), own, options),
      );
    } finally {
      await runner.close();
    }
  });
}

export async function render(options: RunOptions, own: JsonObject): Promise<void> {
  const { resultsClaim } = parseOptions(flags.RENDER_OPTIONS, own);
  const rendering = { resultsClaim, asJson: own.json === true, notifier };
  const manifests = await renderManifests(options, await flags.readJobSettings(own), rendering);
  printResult(manifests.trimEnd());
}

/** Whether the folder holds a partial copy of this run, which a fetch may complete. */
async function isCopyOf(folder: string, job: KubernetesJob, plan: Plan): Promise<boolean> {
  if ((await readRecord(folder))?.job !== job.name) return false;
  return planHash(await readPlan(folder)) === planHash(plan);
}

/** Follows the latest run of a Job to its end, downloads it, and then removes the Job. */
async function fetchRun(
  job: KubernetesJob,
  folder: string,
  signal: AbortSignal,
): Promise<FinishedRun> {
  const remote = await job.attach(signal);
  const plan = await remote.latestPlan();
  if (plan === null) {
    throw clusterError('nothing-to-fetch', {
      problem: `The Job ${job.name} holds no run: its terminal exited before the load started.`,
      fix: `Remove it with: ${job.deleteCommand}`,
    });
  }

  if (!(await isCopyOf(folder, job, plan))) await createRunFolder(folder, plan);
  const { summary, isComplete } = await withProgress(plan, signal, (onProgress) =>
    collectRun(remote, { folder, signal, onProgress }),
  );
  if (isComplete) await job.remove();
  return { plan, summary, folder };
}

export async function fetch(typedName: string, own: JsonObject): Promise<void> {
  const name = flags.readObjectName('The Job', typedName);
  const { out, ...access } = parseOptions(flags.FETCH_OPTIONS, own);
  const job = new KubernetesJob(name, access, notifier);
  const folder = out ?? defaultFolder();
  detachOnHangup();
  await withInterrupts(async (signal) => {
    await withCiFiles(runSource(folder), own, async () =>
      present(await fetchRun(job, folder, signal).finally(() => job.detach()), own),
    );
  });
}

export async function pod(options: RunOptions, own: JsonObject): Promise<void> {
  const given = parseOptions(flags.POD_OPTIONS, own);
  const pods = flags.requirePods(given.pods);
  await withInterrupts(async (signal) => {
    if (pods === 1 && given.keep === null) {
      const withSecrets = joinSecrets(options, secretsFrom(process.env));
      await present(await runInTerminal(withSecrets, signal), own, options);
      return;
    }
    await runPod({
      pods,
      startTimeoutMs: given.startTimeout,
      lostAfterMs: given.lostAfter,
      keepMs: given.keep,
      signal,
      runUnattended: async (coordinator) => {
        await present(await runOnPods(coordinator, options, signal), own, options);
      },
      log: (plan, summary) => printResult(renderSummary(summary, plan)),
    });
  });
}
