import { isAnswerSlo } from '../core/answers.js';
import { conflict, userError } from '../core/errors.js';
import type { Notifier } from '../core/finding.js';
import { HUB_SCHEME } from '../core/hub-dataset.js';
import { leavesOf } from '../core/json.js';
import { isTranscription } from '../core/media.js';
import { userOutputLimit, WITHOUT_IGNORE_EOS } from '../core/output-limit.js';
import {
  type Load,
  PLAN_FORMAT,
  type Plan,
  type Secrets,
  type Shard,
  type Target,
} from '../core/plan.js';
import { hasMarker } from '../core/secrets.js';
import type { DatasetReading, WorkloadSpec } from '../core/workload.js';
import { printable } from '../io/text.js';
import { amountOf } from '../io/values.js';
import { isFloor } from '../results/metrics/floors.js';
import { weightedParts } from '../workload/demand.js';
import { answerChecksOf } from './answers.js';
import { describeBackend } from './backend-needs.js';
import { optionsToArguments, withoutSecrets } from './command.js';
import { checkVerbatimBackend } from './logs.js';
import { forTranscription, withTranscriptLimit } from './media.js';
import { mixEntries } from './mix-entries.js';
import { overriddenNotes } from './overridden.js';
import { mixLoadOf } from './paces.js';
import {
  flagNameOf,
  isGiven,
  keysWhere,
  omit,
  type ParsedOptions,
  parseRunOptions,
  type RunOptions,
} from './parse.js';
import { suspiciousLimits } from './suspicious-limits.js';
import { targetOf } from './target.js';
import { meanLength, workloadOf } from './workload.js';

export const SINGLE_SHARD: Shard = { index: 0, count: 1 };

/** The only unseeded random number: a second run must not find its prompts in the server's cache. */
export function freshSeed(): number {
  return Math.floor(Math.random() * 2 ** 31);
}

/** Each host needs at least one slot of every cap. */
export function checkShardCount(plan: Plan, count: number): void {
  const { maxConcurrency, maxConversations, stages } = plan.load;
  const caps = [maxConcurrency, maxConversations, ...stages.map((stage) => stage.maxConcurrency)];
  const small = caps.find((cap) => cap !== null && cap < count);
  if (small === undefined) return;
  throw conflict(
    `A cap of ${small} cannot be shared among ${count} hosts.`,
    'Raise the cap, or use fewer hosts.',
  );
}

export function shardOf({ shard, seed }: ParsedOptions, plan: Plan): Shard {
  if (shard === null) return SINGLE_SHARD;
  if (seed === null && shard.count > 1) {
    throw conflict(
      '--shard needs --seed, so that all hosts follow one schedule.',
      'Give each host the same --seed.',
    );
  }
  checkShardCount(plan, shard.count);
  return shard;
}

/** These change what is reported, and not what is sent. */
function reportingOf(
  options: ParsedOptions,
): Pick<Plan, 'floors' | 'goodput' | 'hardware' | 'scraping'> {
  const { gpus, gpuPrice, serverMetrics: urls } = options;
  const limits = options.goodput.flat();
  if (new Set(limits.map(({ metric }) => metric)).size < limits.length) {
    throw conflict('--goodput has two limits on one metric.', 'Keep one of them.');
  }
  const floors = options.slo.filter(isFloor);
  if (limits.length === 0 && floors.some(({ metric }) => metric.startsWith('goodput'))) {
    throw conflict(
      'An SLO on goodput needs the limits that make a request good.',
      'Add them, such as --goodput ttft=500ms,tpot=50ms.',
    );
  }
  if (gpus === null && gpuPrice !== null) {
    throw conflict('--gpu-price is the price of one GPU, and needs their number.', 'Add --gpus.');
  }
  if (urls.length === 0 && isGiven(options.given, 'scrapeInterval')) {
    throw conflict('--scrape-interval has no page to scrape.', 'Add --server-metrics /metrics.');
  }
  return {
    floors: floors.length === 0 ? undefined : floors,
    goodput: limits.length === 0 ? undefined : limits,
    hardware: gpus === null ? undefined : { gpus, gpuPrice },
    scraping: urls.length === 0 ? undefined : { urls, intervalMs: options.scrapeInterval },
  };
}

/** A limit in `--extra-body` is the one that is sent, so the workload is fitted and judged by it. */
function withOneOutputLimit(
  options: ParsedOptions,
  target: Target,
  notifier?: Notifier,
): ParsedOptions {
  const limit = userOutputLimit(target);
  if (limit === null || !Number.isInteger(limit)) return options;
  const { outputTokens } = options.given;
  if (outputTokens !== undefined && amountOf(outputTokens) !== limit) {
    const overridden = printable(String(outputTokens));
    notifier?.note(
      `The output limit of ${limit} in --extra-body wins over --output-tokens ${overridden}.`,
    );
  }
  return parseRunOptions({ ...options.given, outputTokens: limit });
}

function warnOfUnsentIgnoreEos(
  { backend, ignoreEos, extraBody }: Target,
  notifier?: Notifier,
): void {
  if (ignoreEos !== true || 'ignore_eos' in extraBody || !WITHOUT_IGNORE_EOS.test(backend)) return;
  notifier?.warn({
    code: 'ignore-eos-not-sent',
    message:
      `--ignore-eos is not sent: ${printable(backend)} has no field for it, so replies may end ` +
      'before the output limit. If this server has one, give it in --extra-body.',
  });
}

/** A saved command has markers in place of its secrets, and the server would get them as values. */
function refuseMarkers(given: RunOptions): void {
  const key = keysWhere((spec) => spec.publicPart).find((name) =>
    leavesOf(given[name]).some((value) => hasMarker(String(value))),
  );
  if (key === undefined) return;
  throw userError('bad-value', {
    problem: `--${flagNameOf(key)} holds a [redacted-…] marker, which stands for a value that was not saved.`,
    fix: 'Put the value in its place. In a pod, give it under "withheld" in LOADGEN_CREDENTIALS.',
  });
}

/** Weights alone do not give the mean lengths of workloads that have rates of their own. */
function withPacedLengths(workload: WorkloadSpec, load: Load): WorkloadSpec {
  if (load.paces === undefined) return workload;
  const parts = weightedParts({ workload, load });
  return {
    ...workload,
    inputTokens: meanLength(parts, 'input'),
    outputTokens: meanLength(parts, 'output'),
  };
}

function namesHubDataset({ dataset, workloads }: ParsedOptions): boolean {
  return leavesOf([dataset, workloads]).some((value) => String(value).startsWith(HUB_SCHEME));
}

/** Checks every option and fills the defaults. It may download a dataset, but sends no probe. */
export async function makePlan(
  given: RunOptions,
  reading: DatasetReading = {},
  notifier?: Notifier,
  signal?: AbortSignal,
): Promise<{ plan: Plan; secrets: Secrets; options: ParsedOptions }> {
  const parsed = parseRunOptions(given);
  const { target: typed, secrets } = targetOf(parsed);
  const { target, needs } = await describeBackend(withTranscriptLimit(typed, parsed), secrets);
  refuseMarkers(parsed.given);
  const options = withOneOutputLimit(parsed, target, notifier);
  const settings = [options.given, ...mixEntries(options.given).map(({ own }) => own)];
  for (const finding of settings.flatMap(suspiciousLimits)) notifier?.warn(finding);
  warnOfUnsentIgnoreEos(target, notifier);
  const seed = options.seed ?? freshSeed();
  const local = namesHubDataset(options)
    ? await (await import('./hub-datasets.js')).withHubDatasets(options, notifier, signal)
    : options;
  const described = await workloadOf(local, { ...needs, ...reading });
  checkVerbatimBackend(target.backend, described.parts);
  const workload = isTranscription(target) ? forTranscription(described, options) : described;
  const load = mixLoadOf(options, workload.timed);
  const repeatable = omit(withoutSecrets(options.given, target), (spec) => spec.perHost);

  const plan: Plan = {
    format: PLAN_FORMAT,
    seed,
    target,
    load,
    workload: withPacedLengths(workload, load),
    slos: options.slo.filter((slo) => !isFloor(slo) && !isAnswerSlo(slo)),
    answers: answerChecksOf(options, target, load),
    ...reportingOf(options),
    ...(options.label !== null && { label: options.label }),
    ...(options.strict && { strict: true }),
    recordEvents: options.recordEvents,
    timestamps: options.timestamps,
    server: null,
    notes: [],
    findings: [],
    command: optionsToArguments({ ...repeatable, seed }),
  };
  for (const note of overriddenNotes(options, plan)) notifier?.note(note);
  return { plan, secrets, options };
}
