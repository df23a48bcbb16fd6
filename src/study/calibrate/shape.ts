/** Reduces the planned load to its peak, as a steady load that can be scaled. */

import type { Notifier } from '../../core/finding.js';
import type { Plan } from '../../core/plan.js';
import { formatFigure, formatMs } from '../../io/text.js';
import { mixEntries } from '../../options/mix-entries.js';
import type { RunOptions } from '../../options/parse.js';
import { LOAD_OPTIONS } from '../../options/table.js';
import { connectionCapacity } from '../../preflight/host.js';
import { prepareRun } from '../../run/prepare.js';
import { SILENT } from '../../run/run.js';
import { weightedParts } from '../../workload/demand.js';
import { openOutline } from '../../workload/open.js';
import { previewWorkload } from '../../workload/preview.js';
import type { CalibrateSettings } from './settings.js';

const DEFAULT_RATE = 200;
const ALL_PORTS = 65_535;
const NO_LIMIT = Number.POSITIVE_INFINITY;
const LOAD_KEYS = Object.keys(LOAD_OPTIONS);

export interface LoadShape {
  /** The user's options, without those that set the amount and duration of load. */
  readonly options: RunOptions;
  readonly plan: Plan;
  /** Requests per second; null in a closed loop. */
  readonly rate: number | null;
  readonly cap: number;
  /** The mean reply's duration at the planned pace. The next three fields follow from it. */
  readonly replyMs: number;
  readonly requestsPerS: number;
  readonly eventsPerS: number;
  readonly concurrency: number;
  /** Roughly how many connections this host can keep open. */
  readonly maxOpen: number;
}

/** The requests per second in a trace's busiest window. */
async function traceRate(plan: Plan, windowMs: number): Promise<number> {
  const outline = await openOutline(plan);
  const endUs = (plan.load.durationMs ?? NO_LIMIT) * 1000;
  let [oldest, inWindow, most] = [0, 0, 0];
  for (let newest = 0; newest < (plan.load.requests ?? NO_LIMIT); newest++) {
    const atUs = outline.startUs(newest);
    if (atUs === null || atUs >= endUs) break;
    inWindow += outline.turns(newest);
    while ((outline.startUs(oldest) ?? atUs) <= atUs - windowMs * 1000) {
      inWindow -= outline.turns(oldest++);
    }
    most = Math.max(most, inWindow);
  }
  return (most * 1000) / windowMs;
}

async function peakRate(plan: Plan, windowMs: number): Promise<number | null> {
  const { kind, rate, rateCounts, stages } = plan.load;
  if (kind === 'closed') return plan.load.userRate ?? null;
  if (kind === 'trace') return traceRate(plan, windowMs);
  const ends = stages.flatMap((stage) => [stage.rate?.from ?? 0, stage.rate?.to ?? 0]);
  const turns = rateCounts === 'requests' ? 1 : (await previewWorkload(plan)).turns.mean;
  return Math.max(rate ?? 0, ...ends) * turns;
}

function peakCap({ load }: Plan): number {
  const stages = load.stages.length > 0 ? load.stages : [null];
  return Math.max(
    ...stages.map((stage) => stage?.maxConcurrency ?? load.maxConcurrency ?? NO_LIMIT),
  );
}

function withoutAmounts(options: RunOptions, plan: Plan): RunOptions {
  const { arrival, burstiness } = options;
  const rest = Object.entries(options).filter(([key]) => !LOAD_KEYS.includes(key));
  const untimed = plan.workload.timed && {
    traceTimes: false,
    traceSpeed: undefined,
    traceWindow: undefined,
    traceUnit: undefined,
  };
  // The turns may have been implied by --sessions, which is left out.
  const turns = plan.workload.multiTurn && options.workloads === undefined && { multiTurn: true };
  const weights = weightedParts(plan).map(({ weight }) => weight);
  const unpaced = plan.load.paces && {
    workloads: mixEntries(options).map(({ name, own: { rate, stage, ...own } }, index) => ({
      ...own,
      name,
      weight: weights[index],
    })),
  };
  return { ...Object.fromEntries(rest), ...unpaced, arrival, burstiness, ...untimed, ...turns };
}

export async function readShape(
  given: RunOptions,
  settings: CalibrateSettings,
  notifier: Notifier,
  signal: AbortSignal,
): Promise<LoadShape> {
  const options = { workers: 1, ...given };
  const preparation = { notifier: { ...SILENT, status: notifier.status }, signal, offline: true };
  const { plan, host } = await prepareRun(options, preparation);
  const { load, workload, target } = plan;
  const hasCap = given.maxConcurrency !== undefined || load.sessions !== undefined;
  if (load.kind === 'closed' && load.stages.length === 0 && !hasCap) {
    notifier.note(`No load was given, so --rate ${DEFAULT_RATE} is assumed.`);
    return readShape({ ...given, rate: DEFAULT_RATE }, settings, notifier, signal);
  }

  const rate = await peakRate(plan, settings.windowMs);
  if (load.kind === 'trace') {
    const busiest = `The trace's busiest ${formatMs(settings.windowMs)}`;
    notifier.note(`${busiest} is sent as ${formatFigure(rate ?? 0)} Poisson arrivals a second.`);
  } else if (load.stages.length > 0 || load.onOff !== null) {
    notifier.note('The load varies, so its peak is what is calibrated.');
  }

  const cap = peakCap(plan);
  const replyMs = workload.outputTokens * settings.itlMs;
  const mostOpen = Math.min(cap, load.maxConversations ?? NO_LIMIT);
  const requestsPerS = Math.min(rate ?? NO_LIMIT, (mostOpen * 1000) / replyMs);
  return {
    options: withoutAmounts(options, plan),
    plan,
    rate,
    cap,
    replyMs,
    requestsPerS,
    eventsPerS: requestsPerS * (target.stream ? workload.outputTokens : 1),
    concurrency: (requestsPerS * replyMs) / 1000,
    maxOpen: Math.max(1, Math.min(ALL_PORTS, connectionCapacity(plan, host.workers).capacity)),
  };
}

/** The run options for a multiple of the planned load, with concurrency capped at `maxOpen`. */
export function scaledOptions(shape: LoadShape, scale: number, maxOpen: number): RunOptions {
  const scaled = (cap: number): number => Math.min(maxOpen, Math.max(1, Math.round(cap * scale)));
  const { maxConversations } = shape.plan.load;
  return {
    ...shape.options,
    rate: shape.rate === null ? undefined : shape.rate * scale,
    maxConcurrency: scaled(shape.cap),
    maxConversations: maxConversations === null ? undefined : scaled(maxConversations),
  };
}
