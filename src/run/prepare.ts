import { loadBackend } from '../backends/load.js';
import { epochToClockUs, nowUs } from '../core/clock.js';
import { userError } from '../core/errors.js';
import type { Finding, Notifier } from '../core/finding.js';
import type { Plan, Secrets } from '../core/plan.js';
import { defaultWorkers } from '../engine/cgroup.js';
import type { HostSettings } from '../engine/host-settings.js';
import { shareOf } from '../engine/schedule/shards.js';
import { formatMs } from '../io/text.js';
import { makePlan, shardOf } from '../options/make-plan.js';
import type { ParsedOptions, RunOptions } from '../options/parse.js';
import { parseUrl } from '../options/parsers/urls.js';
import { MOST_WORKERS } from '../options/table.js';
import { chooseModel, examineServer } from '../preflight/examine.js';
import { checkHost } from '../preflight/host.js';
import { probeWorkload } from '../preflight/probes/workload-probe.js';
import type { PreflightSettings } from '../preflight/settings.js';
import { defaultFolder, testFolder } from '../results/store/new-folder.js';
import { openWorkload } from '../workload/open.js';
import { prepareWorkload } from '../workload/prepare.js';
import { startSimulatorFor, usesSimulator } from './simulator.js';

/** Shaped like a measured conversation, with text that no run sends, so it warms no cache. */
const PROBE_CONVERSATION = -1_000_000_000;

export interface Preparation {
  readonly notifier: Notifier;
  readonly signal?: AbortSignal;
  /** For `loadgen check`: the slower diagnoses too. */
  readonly thorough?: boolean;
  /** For a dry run: ask no server, and test no folder. */
  readonly offline?: boolean;
  /** An earlier plan for the same server and models. What its preflight found is taken over. */
  readonly known?: Plan;
  /** Called once the settings are known to be good, before anything slow. */
  readonly onSettled?: (host: HostSettings) => void;
}

export interface PreparedRun {
  readonly plan: Plan;
  readonly secrets: Secrets;
  readonly host: HostSettings;
  /** Tested, and not yet made. */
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
  const { maxConcurrency, stages } = plan.load;
  const useful =
    maxConcurrency === null || stages.length > 0 ? MOST_WORKERS : shareOf(maxConcurrency, shard);
  return {
    workers: options.workers ?? Math.min(defaultWorkers(), useful),
    shard,
    barrier: startAtBarrier(options.startAt),
    isStartFixed: options.startAt !== null,
  };
}

/** A notifier that also keeps what belongs in the plan. */
function keeping(notifier: Notifier): Notifier & Pick<Plan, 'notes' | 'findings'> {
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

function adopting(plan: Plan, known: Plan): Plan {
  const { dialect, simulated } = known.target;
  const models = plan.target.models.length > 0 ? plan.target.models : known.target.models;
  return { ...plan, server: known.server, target: { ...plan.target, dialect, simulated, models } };
}

/** The caps that one host must be able to hold. */
function oneHostsShare(plan: Plan, { shard }: HostSettings): Plan {
  const { maxConcurrency } = plan.load;
  return {
    ...plan,
    load: { ...plan.load, maxConcurrency: maxConcurrency && shareOf(maxConcurrency, shard) },
  };
}

async function examineAndSurvey(
  draft: Plan,
  secrets: Secrets,
  settings: PreflightSettings,
  way: 'preflight' | 'model-only' | 'offline',
): Promise<Plan> {
  let plan = draft;
  if (way === 'preflight') plan = await examineServer(plan, secrets, settings);
  if (way === 'model-only') plan = await chooseModel(plan, secrets, settings);
  plan = await prepareWorkload(plan, settings.notifier, settings.signal);
  settings.signal?.throwIfAborted();
  if (way !== 'preflight') return plan;

  const workload = await openWorkload(plan);
  try {
    const turn = (await workload.conversation(PROBE_CONVERSATION)).turn(0, []);
    await probeWorkload(plan, secrets, turn, settings);
  } finally {
    await workload.close();
  }
  return plan;
}

/** Everything before the load: settings, the output folder, preflight and the workload's survey. */
export async function prepareRun(
  given: RunOptions,
  preparation: Preparation,
): Promise<PreparedRun> {
  const { offline, known, thorough, signal = new AbortController().signal } = preparation;
  const notifier = keeping(preparation.notifier);
  const { plan: draft, secrets, options } = await makePlan(given, notifier);
  const isSimulated = usesSimulator(options);
  const host = hostOf(options, draft);
  const folder = options.out ?? defaultFolder();
  const { preflight: hasPreflight, wait: waitMs, verbose } = options;

  if (!offline) await testFolder(folder);
  const { proxy } = draft.target;
  if (proxy !== null)
    notifier.note(`Load goes through the proxy ${proxy}, whose delay is in every figure.`);
  preparation.onSettled?.(host);

  const simulator = isSimulated && !offline ? await startSimulatorFor(options.model) : null;
  const close = async (): Promise<void> => simulator?.stop();
  try {
    let plan = draft;
    if (isSimulated) {
      const endpoints = [
        parseUrl('--url', simulator?.url ?? 'localhost', options.endpoint).endpoint,
      ];
      plan = { ...plan, target: { ...plan.target, endpoints, simulated: true } };
    }
    if (!offline && hasPreflight) checkHost(oneHostsShare(plan, host), host.workers, notifier);
    if (known) plan = adopting(plan, known);
    // A bad template or module is bad input, whether or not preflight would have loaded it.
    await loadBackend(plan.target, secrets);

    const way = offline || known ? 'offline' : hasPreflight ? 'preflight' : 'model-only';
    plan = await examineAndSurvey(
      plan,
      secrets,
      { notifier, waitMs, verbose, signal, thorough },
      way,
    );
    const { notes, findings } = notifier;
    return { plan: { ...plan, notes, findings }, secrets, host, folder, close };
  } catch (error) {
    await close();
    throw error;
  }
}
