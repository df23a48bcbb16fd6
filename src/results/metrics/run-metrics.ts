import type { AnswerCounts } from '../../core/answers.js';
import type { Plan } from '../../core/plan.js';
import type { RequestRecord } from '../../core/record.js';
import type { Block, HistogramData, HostFacts, JournalEntry, Labels } from '../../core/run-data.js';
import { LatencyHistogram } from '../stats/histogram.js';
import { sumBy } from '../stats/statistics.js';
import { AnswerTally } from './answer-tally.js';
import { durationsOf, tokensInEvents, tpotObstacle } from './durations.js';
import { addCounts, Group, type GroupData, type GroupDimension } from './group.js';
import { MediaMetrics, type MediaMetricsData } from './media.js';
import { SessionMetrics, type SessionMetricsData } from './sessions.js';
import { addDrafts, type DraftCounts, NO_DRAFTS } from './speculation.js';
import { type BreakdownData, BreakdownMetrics } from './ttft-breakdown.js';

/** Later turns share a group, which bounds memory. */
const MAX_TURNS = 32;
const MAX_FINISH_REASONS = 20;
const MAX_ERROR_CAUSES = 50;
/** A heartbeat this late means that the event loop was blocked. */
const STALL_US = 20_000;

/** The counters behind the findings. Their names are stored in `histograms.json`. */
const ZERO_COUNTERS = {
  sent: 0,
  waitedForSlot: 0,
  connectionsOpened: 0,
  checksum: 0,
  /** The total delay of heartbeats that were at least `STALL_US` late. */
  stalledUs: 0,
  /** Requests with a read that has no kernel timestamp. */
  userStamped: 0,
  resends: 0,
  // The remaining counters cover successes only.
  events: 0,
  streamedTokens: 0,
  unstreamed: 0,
  severalEvents: 0,
  oneRead: 0,
  /** Streams that were left out of the sample of token gaps, and their events. */
  unsampled: 0,
  unsampledEvents: 0,
  /** Events of the sampled streams that have no individual timestamp. */
  untimedEvents: 0,
  /** Streams that have no TPOT, by `TpotObstacle`. */
  'fewer-tokens': 0,
  'hidden-tokens': 0,
  uncounted: 0,
  short: 0,
  long: 0,
  awaitingCount: 0,
  /** Input tokens of the requests that both the server and the client counted. */
  bothCounted: 0,
  serverInput: 0,
  clientInput: 0,
  /** Sums for a least-squares line through (sent, time to the first output), in seconds. */
  sumX: 0,
  sumY: 0,
  sumXX: 0,
  sumXY: 0,
  sumYY: 0,
};

/** The first and last of some instants, or null before any. */
type TimeSpan = readonly [firstUs: number, lastUs: number] | null;

function spanUnion(span: TimeSpan, other: TimeSpan): TimeSpan {
  if (span === null || other === null) return span ?? other;
  return [Math.min(span[0], other[0]), Math.max(span[1], other[1])];
}

interface ErrorCount {
  readonly kind: string;
  readonly message: string;
  readonly replica: number;
  readonly count: number;
}

/** Failures by cause. Messages that differ only in their numbers or ids are one cause. */
class ErrorList {
  private readonly causes = new Map<string, ErrorCount>();

  add(error: ErrorCount): void {
    const family = `${error.replica} ${error.kind}`;
    let key = `${family} ${error.message.replace(/[\w-]*\d[\w-]*/g, '#')}`;
    let { message } = error;
    if (!this.causes.has(key) && this.causes.size >= MAX_ERROR_CAUSES) {
      key = family;
      message = 'Other messages (see the per-request records)';
    }
    const known = this.causes.get(key) ?? { ...error, message, count: 0 };
    this.causes.set(key, { ...known, count: known.count + error.count });
  }

  countOf(isWanted: (kind: string) => boolean): number {
    return sumBy(this.list(), ({ kind, count }) => (isWanted(kind) ? count : 0));
  }

  /** Most frequent first. */
  list(): ErrorCount[] {
    return [...this.causes.values()].sort((first, second) => second.count - first.count);
  }
}

/** `RunMetrics` as plain data, to pass between threads and to save as `histograms.json`. */
export interface RunMetricsData {
  readonly all: GroupData;
  readonly groups: readonly (readonly [GroupDimension, string, GroupData])[];
  readonly evidence: Readonly<typeof ZERO_COUNTERS>;
  readonly errors: readonly ErrorCount[];
  readonly finishReasons: readonly (readonly [string, number])[];
  readonly errorBound: HistogramData;
  readonly loopDelay: HistogramData;
  /** Older runs lack it. */
  readonly media?: MediaMetricsData;
  readonly dueSpan: TimeSpan;
  readonly sentSpan: TimeSpan;
  readonly endSpan: TimeSpan;
  /** Older files lack these. */
  readonly answers?: AnswerCounts;
  readonly breakdown?: BreakdownData;
  readonly drafts?: DraftCounts;
  readonly sessions?: SessionMetricsData;
}

/**
 * Everything that the summary needs, in constant memory. Workers fill it block by block, crash
 * recovery fills it from the same blocks on disk, and `merge` combines workers and hosts.
 */
export class RunMetrics {
  readonly all = new Group();
  readonly groups = new Map<GroupDimension, Map<string, Group>>();
  readonly evidence = { ...ZERO_COUNTERS };
  readonly errors = new ErrorList();
  readonly finishReasons = new Map<string, number>();
  readonly errorBound = new LatencyHistogram();
  readonly loopDelay = new LatencyHistogram();
  readonly sessions = new SessionMetrics();
  readonly media = new MediaMetrics();
  readonly answers = new AnswerTally();
  readonly breakdown = new BreakdownMetrics();
  readonly drafts = { ...NO_DRAFTS };
  dueSpan: TimeSpan = null;
  sentSpan: TimeSpan = null;
  endSpan: TimeSpan = null;

  constructor(private readonly plan: Plan) {}

  addBlock(block: Block): void {
    for (const record of block.records) this.addRecord(record);
    for (const check of block.checks ?? []) this.answers.addCheck(check);
    for (const { labels, series } of block.gaps) {
      for (const group of this.groupsOf(labels)) group.series.itl.merge(series);
    }

    const { buckets } = block.loopDelay;
    for (let at = 0; at < buckets.length; at += 2) {
      const lateUs = buckets[at] as number;
      if (lateUs >= STALL_US) this.evidence.stalledUs += lateUs * (buckets[at + 1] as number);
    }
    this.loopDelay.merge(block.loopDelay);
    this.evidence.connectionsOpened += block.connectionsOpened;
  }

  addRecord(record: RequestRecord): void {
    const { evidence } = this;
    const { dueUs, sentUs, endUs, failure } = record;
    const durations = durationsOf(record);
    for (const group of this.groupsOf(record)) group.add(record, durations);
    this.sessions.add(record);

    this.dueSpan = spanUnion(this.dueSpan, [dueUs, dueUs]);
    this.endSpan = spanUnion(this.endSpan, [endUs, endUs]);
    if (sentUs !== null) {
      this.sentSpan = spanUnion(this.sentSpan, [sentUs, sentUs]);
      evidence.sent++;
    }
    if (record.isKernelStamped === false) evidence.userStamped++;
    evidence.resends += record.resends ?? 0;
    if (record.clearedUs > dueUs) evidence.waitedForSlot++;
    evidence.checksum = (evidence.checksum + record.bodyChecksum) % 2 ** 48;

    this.media.add(record, durations.ttft);
    if (record.replyState) this.answers.replies[record.replyState]++;
    if (failure !== null) this.errors.add({ ...failure, replica: record.replica, count: 1 });
    if (record.outcome !== 'succeeded') return;
    this.errorBound.record(record.firstWaitUs);
    this.countFinish(record.finishReason ?? 'not given', 1);
    this.countSuccess(record);
    this.breakdown.add(record);
    addDrafts(this.drafts, record);
    this.addToTrend((sentUs ?? 0) / 1e6, (durations.ttft ?? durations.e2e ?? 0) / 1e6);
  }

  merge(data: RunMetricsData): void {
    this.all.merge(data.all);
    for (const [dimension, name, group] of data.groups) this.group(dimension, name).merge(group);
    addCounts(this.evidence, data.evidence);
    this.evidence.checksum %= 2 ** 48;
    for (const error of data.errors) this.errors.add(error);
    for (const [reason, count] of data.finishReasons) this.countFinish(reason, count);
    this.errorBound.merge(data.errorBound);
    this.loopDelay.merge(data.loopDelay);
    if (data.answers) this.answers.merge(data.answers);
    if (data.breakdown) this.breakdown.merge(data.breakdown);
    addCounts(this.drafts, data.drafts ?? {});
    if (data.media) this.media.merge(data.media);
    if (data.sessions !== undefined) this.sessions.merge(data.sessions);
    this.dueSpan = spanUnion(this.dueSpan, data.dueSpan);
    this.sentSpan = spanUnion(this.sentSpan, data.sentSpan);
    this.endSpan = spanUnion(this.endSpan, data.endSpan);
  }

  toData(): RunMetricsData {
    const groups = [...this.groups].flatMap(([dimension, named]) =>
      [...named].map(([name, group]) => [dimension, name, group.toData()] as const),
    );
    return {
      all: this.all.toData(),
      groups,
      evidence: this.evidence,
      errors: this.errors.list(),
      finishReasons: [...this.finishReasons],
      errorBound: this.errorBound.toData(),
      loopDelay: this.loopDelay.toData(),
      media: this.media.toData(),
      answers: this.answers.toData(),
      breakdown: this.breakdown.data,
      drafts: this.drafts,
      dueSpan: this.dueSpan,
      sentSpan: this.sentSpan,
      endSpan: this.endSpan,
      sessions: this.sessions.toData(),
    };
  }

  private groupsOf({ model, replica, turn, stage, workload, context }: Labels): Group[] {
    const groups = [this.all, this.group('model', model)];
    if (this.plan.target.endpoints.length > 1) groups.push(this.group('replica', String(replica)));
    if (this.plan.workload.multiTurn) {
      groups.push(this.group('turn', turn < MAX_TURNS ? `${turn + 1}` : `${MAX_TURNS + 1}+`));
    }
    if (context) groups.push(this.group('context', context));
    if (stage !== null) groups.push(this.group('stage', stage));
    if (workload !== null) groups.push(this.group('workload', workload));
    return groups;
  }

  private group(dimension: GroupDimension, name: string): Group {
    const known = this.groups.get(dimension)?.get(name);
    if (known !== undefined) return known;
    const group = new Group();
    this.groups.set(dimension, (this.groups.get(dimension) ?? new Map()).set(name, group));
    return group;
  }

  private countFinish(reason: string, count: number): void {
    const hasRoom = this.finishReasons.has(reason) || this.finishReasons.size < MAX_FINISH_REASONS;
    const name = hasRoom ? reason : 'other';
    this.finishReasons.set(name, (this.finishReasons.get(name) ?? 0) + count);
  }

  private countSuccess(record: RequestRecord): void {
    const { evidence } = this;
    const { events, outputTokens, outputSource } = record;
    const askedTokens = record.askedTokens * (record.choices ?? 1);
    const obstacle = tpotObstacle(record);
    if (obstacle !== null) evidence[obstacle]++;
    evidence.events += events;
    if (events === 0) evidence.unstreamed++;
    else evidence.streamedTokens += tokensInEvents(record);
    // A late read makes any stream look buffered.
    if (events >= 4 && !record.untimedEvents) {
      evidence.severalEvents++;
      if (record.reads === 1) evidence.oneRead++;
    }
    if (record.gapWeight === 0) {
      evidence.unsampled++;
      evidence.unsampledEvents += events;
    } else {
      evidence.untimedEvents += record.untimedEvents ?? 0;
    }

    // Only the server's own token count can contradict a finish reason of `length`.
    const isServerCount = outputSource === 'server';
    const mayBeShort = isServerCount || record.finishReason !== 'length';
    if (outputTokens !== null && mayBeShort && outputTokens < askedTokens * 0.95) evidence.short++;
    if (outputTokens !== null && outputTokens > askedTokens * 1.25 + 2) evidence.long++;
    if (record.text && !isServerCount && outputSource !== 'tokenizer') evidence.awaitingCount++;

    // The server counts media too, which the client cannot.
    if (record.inputSource === 'server' && record.promptTokens !== null && !record.media) {
      evidence.bothCounted++;
      evidence.serverInput += record.inputTokens ?? 0;
      evidence.clientInput += record.promptTokens;
    }
  }

  private addToTrend(sentS: number, latencyS: number): void {
    const { evidence } = this;
    evidence.sumX += sentS;
    evidence.sumY += latencyS;
    evidence.sumXX += sentS * sentS;
    evidence.sumXY += sentS * latencyS;
    evidence.sumYY += latencyS * latencyS;
  }
}

/** One host's results. */
export interface ShardResult {
  readonly host: HostFacts;
  /** The last journal entry. It has no `end` after a crash, and is null after an early crash. */
  readonly last: JournalEntry | null;
  readonly metrics: RunMetrics;
  /** Present when stored records are lost: how many requests `metrics` lacks for that reason. */
  readonly lost?: number;
}

/** What a worker's task returns. */
export interface WorkerResult {
  readonly metrics: RunMetricsData;
  /** Why some of its records are not on disk, or null. */
  readonly writeError: string | null;
}
