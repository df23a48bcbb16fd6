import { loadBackend } from '../backends/load.js';
import { epochToClockUs, nowUs } from '../core/clock.js';
import { userError } from '../core/errors.js';
import type { Finding, Notifier } from '../core/finding.js';
import { userOutputLimit } from '../core/output-limit.js';
import type { Plan, Secrets } from '../core/plan.js';
import { defaultWorkers } from '../engine/cgroup.js';
import type { HostSettings } from '../engine/host-settings.js';
import { shareOf } from '../engine/schedule/shards.js';
import { formatMs, printable } from '../io/text.js';
import {
  ifGiven,
  readDurationMs,
  readInstantMs,
  readInteger,
  readSwitch,
  readText,
} from '../io/values.js';
import { makePlan, readShard } from '../options/make-plan.js';
import { checkOptions, type RunOptions } from '../options/table.js';
import { readTarget } from '../options/target.js';
import { chooseModel, examineServer, type PreflightSettings } from '../preflight/examine.js';
import { checkHost } from '../preflight/host.js';
import { probeWorkload } from '../preflight/probes/workload-probe.js';
import { defaultFolder, testFolder } from '../results/store/new-folder.js';
import { openWorkload } from '../workload/open.js';
import { prepareWorkload } from '../workload/prepare.js';
import { startSimulatorFor, usesSimulator } from './simulator.js';

const MOST_WORKERS = 256;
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

function startAtBarrier(options: RunOptions): HostSettings['barrier'] {
  const startMs = ifGiven('--start-at', options.startAt, readInstantMs);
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

function readHost(options: RunOptions, plan: Plan): HostSettings {
  const shard = readShard(options, plan);
  const given = ifGiven('--workers', options.workers, (flag, value) =>
    readInteger(flag, value, 1, MOST_WORKERS),
  );
  const { maxConcurrency, stages } = plan.load;
  const useful =
    maxConcurrency === null || stages.length > 0 ? MOST_WORKERS : shareOf(maxConcurrency, shard);
  return {
    workers: given ?? Math.min(defaultWorkers(), useful),
    shard,
    barrier: startAtBarrier(options),
    isStartFixed: options.startAt !== undefined,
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

/** A limit in `--extra-body` is the one that is sent, so the workload is fitted and judged by it. */
function withOneOutputLimit(options: RunOptions, notifier: Notifier): RunOptions {
  const limit = userOutputLimit(readTarget(options).target);
  if (limit === null || !Number.isInteger(limit)) return options;
  const { outputTokens } = options;
  if (outputTokens !== undefined && Number(outputTokens) !== limit) {
    const loser = printable(String(outputTokens));
    notifier.note(
      `The output limit of ${limit} in --extra-body wins over --output-tokens ${loser}.`,
    );
  }
  return { ...options, outputTokens: limit };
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
  const options = withOneOutputLimit(checkOptions(given), notifier);
  const isSimulated = usesSimulator(options);
  const { plan: draft, secrets } = await makePlan(options);
  const host = readHost(options, draft);
  const folder = ifGiven('--out', options.out, readText) ?? defaultFolder();
  const hasPreflight = readSwitch('--no-preflight', options.preflight ?? true);
  const waitMs = readDurationMs('--wait', options.wait ?? 0, true);
  const verbose = readSwitch('--verbose', options.verbose ?? false);

  if (!offline) await testFolder(folder);
  const { proxy } = draft.target;
  if (proxy !== null)
    notifier.note(`Load goes through the proxy ${proxy}, whose delay is in every figure.`);
  preparation.onSettled?.(host);

  const simulator = isSimulated && !offline ? await startSimulatorFor(options) : null;
  const close = async (): Promise<void> => simulator?.stop();
  try {
    let plan = draft;
    if (isSimulated) {
      const { endpoints } = readTarget({ ...options, url: simulator?.url ?? 'localhost' }).target;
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
