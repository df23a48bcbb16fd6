/** What the subcommands of `loadgen k8s` do. `own` holds the values of their own flags. */

import { checkRun } from '../cluster/check-run.js';
import { joinSecrets, secretsFrom } from '../cluster/credentials.js';
import { fetchRun } from '../cluster/kubernetes/fetch.js';
import { KubernetesJob } from '../cluster/kubernetes/job.js';
import { PodRunner } from '../cluster/kubernetes/runner.js';
import * as settings from '../cluster/kubernetes/settings.js';
import { runPod } from '../cluster/pod.js';
import { describeClocks, readRecord } from '../cluster/record.js';
import type { JsonObject } from '../core/json.js';
import type { Plan } from '../core/plan.js';
import type { Summary } from '../core/summary.js';
import { ifGiven, readDurationMs, readText } from '../io/values.js';
import type { RunOptions } from '../options/parse.js';
import { describeLoad, describeTarget } from '../report/plan-text.js';
import { renderSummary } from '../report/text.js';
import { defaultFolder } from '../results/store/new-folder.js';
import type { FinishedRun } from '../run/run.js';
import type { StudyRunner } from '../study/runner.js';
import { withInterrupts } from '../terminal/interrupts.js';
import { offerReport, presentRun, runInTerminal } from '../terminal/present.js';
import { terminalNotifier as notifier, printNotice, printResult } from '../terminal/print.js';
import { type ProgressView, showProgress } from '../terminal/progress.js';

const HANGUP_EXIT_CODE = 129;

function announce(plan: Plan, signal: AbortSignal): ProgressView {
  printNotice(`${describeTarget(plan)}: ${describeLoad(plan.load)}, seed ${plan.seed}`);
  return showProgress(plan, signal);
}

async function present(finished: FinishedRun, own: JsonObject): Promise<void> {
  const record = await readRecord(finished.folder);
  const clocks = record && describeClocks(record);
  if (clocks) printNotice(clocks);
  presentRun(finished, own.json === true);
  await offerReport(finished);
}

async function playOverPods(
  runner: Pick<StudyRunner, 'prepare' | 'run'>,
  options: RunOptions,
  signal: AbortSignal,
  onPrepared = (): void => {},
): Promise<FinishedRun> {
  const { plan, secrets, folder } = await runner.prepare(options, { notifier, signal });
  onPrepared();
  const view = announce(plan, signal);
  try {
    const summary = await runner.run({
      plan,
      secrets,
      folder,
      signal,
      onProgress: (progress) => view.update(progress),
    });
    return { plan, summary, folder };
  } finally {
    view.close();
  }
}

/** A closed terminal or a dropped ssh session is no wish to end a run that can still be fetched. */
function leaveOnHangup(): void {
  process.prependOnceListener('SIGHUP', () => process.exit(HANGUP_EXIT_CODE));
}

export async function run(options: RunOptions, own: JsonObject): Promise<void> {
  const runner = await PodRunner.open(own, notifier);
  await checkRun(options, runner.settings.pods, runner.settings.dataClaim === null);
  const onPrepared = (): void => {
    leaveOnHangup();
    printNotice(`If this terminal dies, the run goes on. Get it with: ${runner.job.fetchCommand}`);
  };
  await withInterrupts(async (signal) => {
    try {
      await present(await playOverPods(runner, options, signal, onPrepared), own);
    } finally {
      await runner.close();
    }
  });
}

export async function render(options: RunOptions, own: JsonObject): Promise<void> {
  const { renderManifests } = await import('../cluster/kubernetes/render.js');
  const resultsClaim = ifGiven('--results-claim', own.resultsClaim, settings.readObjectName);
  const rendering = { resultsClaim, asJson: own.json === true, notifier };
  const manifests = await renderManifests(options, await settings.readJobSettings(own), rendering);
  printResult(manifests.trimEnd());
}

export async function fetch(name: string, own: JsonObject): Promise<void> {
  const job = new KubernetesJob(
    settings.readObjectName('The Job', name),
    settings.readAccess(own),
    notifier,
  );
  const folder = ifGiven('--out', own.out, readText) ?? defaultFolder();
  leaveOnHangup();
  await withInterrupts(async (signal) => {
    let view: ProgressView | undefined;
    const finished = await fetchRun(job, folder, {
      signal,
      onPlan(plan) {
        view = announce(plan, signal);
      },
      onProgress: (progress) => view?.update(progress),
    }).finally(() => view?.close());
    await present(finished, own);
  });
}

export async function pod(options: RunOptions, own: JsonObject): Promise<void> {
  const pods = settings.readPods(own);
  const keepMs = ifGiven('--keep', own.keep, readDurationMs);
  await withInterrupts(async (signal) => {
    if (pods === 1 && keepMs === null) {
      const whole = joinSecrets(options, secretsFrom(process.env));
      return present(await runInTerminal(whole, signal), own);
    }
    await runPod({
      ...settings.readTiming(own),
      pods,
      keepMs,
      signal,
      lead: async (coordinator) => present(await playOverPods(coordinator, options, signal), own),
      log: (plan: Plan, summary: Summary) => printResult(renderSummary(summary, plan)),
    });
  });
}
