import type { CheckRecord } from '../src/core/answers.js';
import { isTranscription } from '../src/core/media.js';
import { userOutputLimit } from '../src/core/output-limit.js';
import type { Plan } from '../src/core/plan.js';
import { stageAt } from '../src/core/rate-curve.js';
import type { CountSource, Observation, RequestRecord } from '../src/core/record.js';
import type { Block, Labels } from '../src/core/run-data.js';
import type { Transport } from '../src/core/transport.js';
import type { EventTimes } from '../src/engine/exchange/event-times.js';
import type { Reply } from '../src/engine/exchange/reply.js';
import type { ScheduledRequest } from '../src/engine/schedule/admission.js';
import { precedingEvents } from '../src/results/metrics/durations.js';
import { RunMetrics } from '../src/results/metrics/run-metrics.js';
import { contextRange } from '../src/results/metrics/sessions.js';
import { SparseHistogram } from '../src/results/stats/histogram.js';
import { sumOf } from '../src/results/stats/statistics.js';
import { storedBlock } from '../src/results/store/blocks.js';
import { LogWriter } from '../src/results/store/log-file.js';
import type { PreparedRequest } from './request-builder.js';
import type { WorkerSession } from './sessions.js';

/** Blocks are small, so that a flush is brief and a crash loses little. */
const BLOCK_US = 250_000;
const BLOCK_RECORDS = 48;

interface GapGroup {
  readonly labels: Labels;
  readonly histogram: SparseHistogram;
}

export interface RecordContext {
  readonly plan: Plan;
  /** The value of `nowUs` at the run's time 0. */
  readonly zeroUs: number;
  readonly redactReply: (text: string) => string;
}

type TokenCount = readonly [tokens: number | null, source: CountSource | null];

function inputCount(
  observation: Observation,
  { counted, turn, media }: PreparedRequest,
): TokenCount {
  if (observation.inputTokens !== null) return [observation.inputTokens, 'server'];
  if (counted && !media && turn.inputTokens !== null) return [turn.inputTokens, 'tokenizer'];
  return [null, null];
}

/** Replies are tokenized only after the run, when that cannot affect timestamps. */
function outputCount(observation: Observation): TokenCount {
  if (observation.outputTokens !== null) return [observation.outputTokens, 'server'];
  return observation.events > 0 ? [observation.events, 'events'] : [null, null];
}

export function makeRecord(
  { plan, zeroUs, redactReply }: RecordContext,
  scheduled: ScheduledRequest,
  prepared: PreparedRequest,
  reply: Reply,
  observation: Observation,
  session: WorkerSession | null,
): RequestRecord {
  const sinceZero = (us: number): number => Math.round(us - zeroUs);
  const sinceZeroOrNull = (us: number | null): number | null =>
    us === null ? null : sinceZero(us);
  const [inputTokens, inputSource] = inputCount(observation, prepared);
  const [outputTokens, outputSource] = outputCount(observation);
  const isTranscribed = isTranscription(plan.target);
  const isUnlimited = isTranscribed
    ? userOutputLimit(plan.target) === Number.POSITIVE_INFINITY
    : prepared.turn.verbatim?.isLimited === false;
  const needsCount =
    plan.workload.tokenizer !== null &&
    outputSource !== 'server' &&
    observation.outcome === 'succeeded';
  const { outcome } = observation;
  const answerUs = sinceZeroOrNull(observation.answerUs ?? null);
  const lastUs = sinceZeroOrNull(observation.lastUs);
  const endUs = sinceZero(observation.endUs);

  return {
    conversation: scheduled.conversation,
    turn: scheduled.turn,
    model: prepared.turn.model,
    replica: prepared.replica,
    workload: prepared.workload,
    stage: stageAt(plan.load.stages, scheduled.dueUs)?.name ?? null,
    context: session && contextRange(inputTokens ?? prepared.turn.inputTokens ?? 0),
    session: session?.end({ turn: scheduled.turn, outcome, answerUs, lastUs, endUs }) ?? null,
    outcome,
    failure: observation.failure,
    status: observation.status,
    dueUs: scheduled.dueUs,
    clearedUs: scheduled.clearedUs,
    sentUs: sinceZeroOrNull(observation.sentUs),
    connectUs: Math.round(observation.connectUs),
    roundTripUs: observation.roundTripUs ?? null,
    serverReport: observation.serverReport ?? null,
    firstUs: sinceZeroOrNull(observation.firstUs),
    answerUs,
    lastUs,
    endUs,
    firstWaitUs: observation.firstWaitUs === null ? null : Math.round(observation.firstWaitUs),
    isKernelStamped: observation.isKernelStamped,
    gapWeight: observation.gapWeight,
    untimedEvents: observation.untimedEvents,
    events: observation.events,
    reads: observation.reads,
    inputTokens,
    inputSource,
    outputTokens,
    outputSource,
    cachedTokens: observation.cachedTokens,
    reasoningTokens: observation.reasoningTokens,
    tpotBasis: observation.tpotBasis,
    choices: observation.choices,
    resends: observation.resends,
    items: observation.items,
    promptTokens: isTranscribed ? 0 : prepared.turn.inputTokens,
    askedTokens: isUnlimited ? 0 : prepared.turn.outputTokens,
    finishReason: observation.finishReason,
    media: prepared.media ? { ...prepared.media, bodyBytes: prepared.bytes } : null,
    uploadUs: observation.uploadUs ?? null,
    bodyChecksum: prepared.checksum,
    eventsUs: plan.recordEvents
      ? reply.tokens.times
          .timedUs()
          .slice(0, observation.events)
          .map((atUs) => (Number.isNaN(atUs) ? null : sinceZero(atUs)))
      : null,
    eventChoices: plan.recordEvents ? reply.tokens.times.choices : null,
    text: plan.recordEvents || needsCount ? redactReply(reply.kept?.all ?? '') : null,
  };
}

/** Batches request records into blocks, and adds each block to the histograms and the log file. */
export class Recorder {
  readonly metrics: RunMetrics;
  private readonly file: LogWriter | null;
  private records: RequestRecord[] = [];
  private checks: CheckRecord[] = [];
  private readonly gaps = new Map<string, GapGroup>();
  private lastGroup: GapGroup | null = null;
  private loopDelay = new SparseHistogram();
  private flushedUs = 0;
  private connectionsWritten = 0;

  /** Without a path, nothing is saved. */
  constructor(
    plan: Plan,
    path: string | null,
    private readonly transports: readonly Transport[],
  ) {
    this.metrics = new RunMetrics(plan);
    this.file = path === null ? null : new LogWriter(path);
  }

  add(record: RequestRecord, times: EventTimes): void {
    this.records.push(record);
    const { outcome, events, gapWeight = 1 } = record;
    if (outcome !== 'succeeded' || events < 2 || gapWeight === 0) return;

    const histogram = this.gapHistogram(record);
    const timesUs = times.timedUs();
    const preceding = times.choices && precedingEvents(times.choices);
    for (let event = 1; event < events; event++) {
      const before = preceding === null ? event - 1 : (preceding[event] as number);
      if (before === -1) continue;
      const gapUs = (timesUs[event] as number) - (timesUs[before] as number);
      if (gapUs >= 0) histogram.record(Math.round(gapUs), gapWeight);
    }
  }

  addCheck(check: CheckRecord): void {
    this.checks.push(check);
  }

  onTick(atUs: number, lateUs: number): void {
    if (atUs < 0) return;
    this.loopDelay.record(Math.round(lateUs));
    if (this.records.length >= BLOCK_RECORDS || atUs - this.flushedUs >= BLOCK_US) this.flush(atUs);
  }

  /** Returns the disk error that kept blocks from being saved, or null. */
  async close(atUs: number): Promise<string | null> {
    this.flush(atUs);
    await this.file?.close();
    return this.file?.writeError ?? null;
  }

  private gapHistogram({
    model,
    replica,
    turn,
    stage,
    workload,
    context,
  }: Labels): SparseHistogram {
    const last = this.lastGroup;
    const isLast =
      last?.labels.model === model &&
      last.labels.replica === replica &&
      last.labels.turn === turn &&
      last.labels.stage === stage &&
      last.labels.context === context &&
      last.labels.workload === workload;
    if (isLast) return last.histogram;

    const key = `${replica}\0${turn}\0${stage}\0${context}\0${workload}\0${model}`;
    const labels = { model, replica, turn, stage, workload, context };
    this.lastGroup = this.gaps.get(key) ?? { labels, histogram: new SparseHistogram() };
    this.gaps.set(key, this.lastGroup);
    return this.lastGroup.histogram;
  }

  private flush(atUs: number): void {
    const connections = sumOf(this.transports.map((transport) => transport.connectionsOpened));
    const block: Block = {
      atUs: Math.round(atUs),
      records: this.records,
      ...(this.checks.length > 0 && { checks: this.checks }),
      gaps: [...this.gaps.values()].map(({ labels, histogram }) => ({
        labels,
        series: histogram.toData(),
      })),
      loopDelay: this.loopDelay.toData(),
      connectionsOpened: connections - this.connectionsWritten,
    };
    this.records = [];
    this.checks = [];
    this.gaps.clear();
    this.lastGroup = null;
    this.loopDelay = new SparseHistogram();
    this.flushedUs = atUs;
    this.connectionsWritten = connections;

    this.metrics.addBlock(block);
    // Serialized even without a file, so that the warm-up compiles this code too.
    const entry = storedBlock(block);
    this.file?.append(entry);
  }
}
