import { isDeepStrictEqual } from 'node:util';
import { loadBackend } from '../backends/load.js';
import { TOOLS_AS_TEXT } from '../backends/messages/plain.js';
import { epochToClockUs, nowUs } from '../core/clock.js';
import { userError } from '../core/errors.js';
import type { Finding, Notifier } from '../core/finding.js';
import type { Plan, Secrets } from '../core/plan.js';
import type { DatasetReading } from '../core/workload.js';
import { shareOf } from '../engine/schedule/shards.js';
import type { HostSettings } from '../engine/scheduler.js';
import { checkWorkers, usefulWorkers } from '../engine/worker-count.js';
import { formatMs } from '../io/text.js';
import { makePlan, shardOf } from '../options/make-plan.js';
import { isGiven, type ParsedOptions, type RunOptions } from '../options/parse.js';
import { parseUrl } from '../options/parsers/urls.js';
import { closesAfterStreams, NO_REUSE_NOTE } from '../preflight/connection-reuse.js';
import { checkHost } from '../preflight/host.js';
import { chooseModel, runPreflight } from '../preflight/preflight.js';
import { needsWorkloadProbe, probeWorkload } from '../preflight/probes/workload-probes.js';
import type { PreflightSettings } from '../preflight/settings.js';
import { checkAsEachTenant } from '../preflight/tenants.js';
import { checkWritable, defaultFolder } from '../results/store/new-folder.js';
import { asWeightedMix } from '../workload/demand.js';
import { extremeTurns } from '../workload/extremes.js';
import { checkMediaCarried } from '../workload/media/carried.js';
import { openWorkload } from '../workload/open.js';
import { prepareWorkload } from '../workload/prepare.js';
import { startSimulatorFor, usesSimulator } from './simulator.js';

/** A conversation index that no run uses, so the probe has the run's shape but warms no cache. */
const PROBE_CONVERSATION = -1_000_000_000;

export interface PrepareOptions {
  readonly notifier: Notifier;
  readonly signal?: AbortSignal;
  /** For `loadgen check`: also run the slower probes. */
  readonly thorough?: boolean;
  /** For a dry run: contact no server, and do not test the folder. */
  readonly offline?: boolean;
  /** An earlier plan for the same server and models. Its preflight results are reused. */
  readonly known?: Plan;
  readonly reading?: DatasetReading;
  /** Called once the options are validated, before anything slow. */
  readonly onValidated?: (host: HostSettings) => void;
}

export interface PreparedRun {
  readonly plan: Plan;
  readonly secrets: Secrets;
  readonly host: HostSettings;
  /** Checked to be writable, but not yet created. */
  readonly folder: string;
  /** Stops the built-in simulator, if one was started. */
  close(): Promise<void>;
}

function startAtBarrier(startMs: number | null): HostSettings['barrier'] {
  if (startMs === null) return undefined;
  const startUs = (): number => {
    const clockUs = epochToClockUs(startMs);
    if (clockUs > nowUs()) return clockUs;
    throw userError('start-missed', {
      problem: `--start-at was ${formatMs((nowUs() - clockUs) / 1000)} ago, and this host was not ready.`,
      fix: 'Choose an instant that leaves time for preflight and for loading any tokenizer or dataset.',
    });
  };
  startUs();
  return async () => startUs();
}

function hostOf(options: ParsedOptions, plan: Plan): HostSettings {
  const shard = shardOf(options, plan);
  return {
    workers: options.workers ?? usefulWorkers(plan.load, shard),
    shard,
    barrier: startAtBarrier(options.startAt),
    isStartFixed: options.startAt !== null,
  };
}

/** A notifier that also collects its notes and findings, for the plan. */
function recordingNotifier(notifier: Notifier): Notifier & Pick<Plan, 'notes' | 'findings'> {
  const notes: string[] = [];
  const findings: Finding[] = [];
  return {
    notes,
    findings,
    note(message) {
      notes.push(message);
      notifier.note(message);
    },
    warn(finding) {
      findings.push(finding);
      notifier.warn(finding);
    },
    status: (message) => notifier.status(message),
  };
}

function withKnownServer(plan: Plan, known: Plan): Plan {
  const { dialect, simulated } = known.target;
  const models = plan.target.models.length > 0 ? plan.target.models : known.target.models;
  return { ...plan, server: known.server, target: { ...plan.target, dialect, simulated, models } };
}

/** The plan with this shard's share of the concurrency cap, for the host checks. */
function shardPlan(plan: Plan, { shard }: HostSettings): Plan {
  const { maxConcurrency } = plan.load;
  return {
    ...plan,
    load: { ...plan.load, maxConcurrency: maxConcurrency && shareOf(maxConcurrency, shard) },
  };
}

async function completePlan(
  draft: Plan,
  secrets: Secrets,
  settings: PreflightSettings,
  mode: 'preflight' | 'model-only' | 'offline',
): Promise<Plan> {
  let plan = draft;
  if (mode === 'preflight') plan = await checkAsEachTenant(runPreflight, plan, secrets, settings);
  if (mode === 'model-only') plan = await checkAsEachTenant(chooseModel, plan, secrets, settings);
  const backend = await loadBackend(plan.target, secrets);
  plan = await prepareWorkload(plan, settings.notifier, settings.signal, backend);
  settings.signal?.throwIfAborted();
  checkMediaCarried(plan, backend);
  if (plan.workload.hasTools && !backend.carries?.includes('tools')) {
    settings.notifier.warn(TOOLS_AS_TEXT);
  }
  if (mode !== 'preflight' || !needsWorkloadProbe(plan)) return plan;
  return checkAsEachTenant(probeRealSizes, plan, secrets, settings);
}

async function probeRealSizes(
  plan: Plan,
  secrets: Secrets,
  settings: PreflightSettings,
): Promise<Plan> {
  const workload = await openWorkload(plan);
  try {
    const typical = (await workload.conversation(PROBE_CONVERSATION)).turn(0, []);
    const extremes = await extremeTurns(plan, workload);
    await probeWorkload(plan, secrets, { typical, extremes }, settings);
  } finally {
    await workload.close();
  }
  return plan;
}

/** A study's trials share a baseline while their workload is the same. */
async function withAnswerBaseline(
  plan: Plan,
  secrets: Secrets,
  settings: PreflightSettings,
  known?: Plan,
): Promise<Plan> {
  const { answers } = plan;
  if (answers === undefined) return plan;
  const lengthsOf = ({ workload }: Plan): unknown =>
    workload.parts.map(({ input, output, dataset }) => [input, output, dataset?.path]);
  const earlier = known && isDeepStrictEqual(lengthsOf(known), lengthsOf(plan)) && known.answers;
  if (earlier) return { ...plan, answers: { ...answers, baseline: earlier.baseline } };

  const { answerBaseline } = await import('../preflight/probes/answer-baseline.js');
  const workload = await openWorkload(asWeightedMix(plan));
  try {
    const baseline = await answerBaseline(plan, secrets, workload, settings);
    return { ...plan, answers: { ...answers, baseline } };
  } finally {
    await workload.close();
  }
}

/** Everything before the load: options, the output folder, preflight and workload preparation. */
export async function prepareRun(
  given: RunOptions,
  preparation: PrepareOptions,
): Promise<PreparedRun> {
  const { offline, known, thorough, reading, signal = new AbortController().signal } = preparation;
  const notifier = recordingNotifier(preparation.notifier);
  const { plan: draft, secrets, options } = await makePlan(given, reading, notifier, signal);
  const isSimulated = usesSimulator(options);
  const host = hostOf(options, draft);
  const folder = options.out ?? defaultFolder();
  const { preflight: hasPreflight, wait: waitMs, verbose } = options;

  if (!offline) checkWorkers(host.workers);
  if (!offline) await checkWritable(folder);
  const { proxy } = draft.target;
  if (proxy !== null)
    notifier.note(`Load goes through the proxy ${proxy}, whose delay is in every figure.`);
  preparation.onValidated?.(host);

  const simulator = isSimulated && !offline ? await startSimulatorFor(draft) : null;
  const close = async (): Promise<void> => simulator?.stop();
  try {
    let plan = draft;
    if (isSimulated) {
      const endpoints = [
        parseUrl('--url', simulator?.url ?? 'localhost', options.endpoint).endpoint,
      ];
      plan = { ...plan, target: { ...plan.target, endpoints, simulated: true } };
    }
    if (!offline && hasPreflight) checkHost(shardPlan(plan, host), host.workers, notifier);
    if (known) plan = withKnownServer(plan, known);
    // A bad template or module is bad input, whether or not preflight would have loaded it.
    await loadBackend(plan.target, secrets);

    const mode = offline || known ? 'offline' : hasPreflight ? 'preflight' : 'model-only';
    const settings = { notifier, waitMs, verbose, signal, thorough };
    plan = await completePlan(plan, secrets, settings, mode);
    if (closesAfterStreams(plan) && !isGiven(options.given, 'connectionReuse')) {
      if (!known) notifier.note(NO_REUSE_NOTE);
      plan = { ...plan, target: { ...plan.target, connectionReuse: 'never' } };
    }
    if (!offline && !thorough) plan = await withAnswerBaseline(plan, secrets, settings, known);
    const { notes, findings } = notifier;
    return { plan: { ...plan, notes, findings }, secrets, host, folder, close };
  } catch (error) {
    await close();
    throw error;
  }
}
