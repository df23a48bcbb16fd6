/** `summary.json`. Its field names are a promise to users' scripts. */
import type { FindingCode } from './codes.js';
import type { Finding } from './finding.js';
import type { Gate } from './gate.js';
import type { CountSource } from './record.js';

export const SUMMARY_FORMAT = 1;

export const METRICS = [
  'ttft',
  'e2e',
  'ttft_from_due',
  'e2e_from_due',
  'ttfa',
  'ttfa_from_due',
  'tpot',
  'itl',
  'cap_wait',
  'connect',
  'send_lag',
] as const;

export type Metric = (typeof METRICS)[number];

/** Milliseconds. Count, mean and extremes are exact; percentiles are nearest-rank, good to 0.1%. */
export interface Statistics {
  readonly count: number;
  readonly mean: number;
  readonly min: number;
  readonly p50: number;
  readonly p90: number;
  readonly p95: number;
  readonly p99: number;
  readonly max: number;
}

export interface RequestCounts {
  readonly due: number;
  readonly succeeded: number;
  readonly failed: number;
  readonly cancelled: number;
  readonly unsent: number;
  /** Requests whose outcome is unknown, because their records are gone. Absent when none are. */
  readonly lost?: number;
}

export interface TokenTotals {
  readonly input: number | null;
  readonly output: number | null;
  readonly input_source: CountSource | 'mixed' | null;
  readonly output_source: CountSource | 'mixed' | null;
  /** Input tokens that the server says it took from its prefix cache. */
  readonly cached: number | null;
  /** The part of `output` that the server counts as reasoning. Older summaries lack it. */
  readonly reasoning?: number | null;
  /** The output limits of the successes, added up. */
  readonly asked: number;
}

export interface GroupSummary {
  /** Unsent requests were never built, so among several groups `unsent` is null if there are any. */
  readonly requests: Omit<RequestCounts, 'unsent'> & { readonly unsent: number | null };
  readonly tokens: TokenTotals;
  readonly latency_ms: Readonly<Record<Metric, Statistics | null>>;
}

export type Groups<Group = GroupSummary> = Readonly<Record<string, Group>>;

export interface StageSummary extends GroupSummary {
  /** The SLOs on latency and errors, judged on the requests due in it. They decide no exit code. */
  readonly slo?: readonly SloResult[];
}

/** A workload's latencies from sent while the others' load was highest, over those while it was lowest. */
export interface Slowdown {
  readonly baseline_stage: string;
  readonly burst_stage: string;
  /** The planned requests per second in those two stages: the other workloads', and its own. */
  readonly others_rps: readonly [baseline: number, burst: number];
  readonly own_rps: readonly [baseline: number, burst: number];
  /** Each is null if either stage has no sample. */
  readonly ttft_p50: number | null;
  readonly ttft_p99: number | null;
  readonly tpot_p50: number | null;
  readonly e2e_p50: number | null;
}

export interface WorkloadSummary extends GroupSummary {
  /** Present when it has SLOs of its own. */
  readonly slo?: readonly SloResult[];
  /** Present in a run of several stages, once the records are analysed. */
  readonly by_stage?: Groups<StageSummary>;
  readonly slowdown?: Slowdown | null;
}

/** A period in which an SLO was broken, by the due times of its first and last requests over the limit. */
export interface Breach {
  readonly from_s: number;
  readonly to_s: number;
  readonly duration_s: number;
  /** False when the arrivals ended before the SLO was seen to hold again. */
  readonly recovered: boolean;
  /** The stage that it ended in, and how long after that stage began. Null without stages. */
  readonly end_stage: string | null;
  readonly end_into_stage_s: number | null;
}

export interface SessionsSummary {
  readonly started: number;
  /** Every request succeeded. */
  readonly completed: number;
  /** A request failed. */
  readonly failed: number;
  /** The run ended first. */
  readonly unfinished: number;
  /** Both count from the first request's due time, and leave out sessions that started part-way. */
  readonly duration_ms: Statistics | null;
  readonly first_answer_ms: Statistics | null;
}

export interface SloResult {
  /** The figure that was judged, such as `ttft_from_due.p99`, or `errors`. */
  readonly metric: string;
  /** Milliseconds, a share for `errors` and `goodput`, or a rate per second. */
  readonly limit: number;
  /** Present when the limit is a minimum, as for throughput and goodput. */
  readonly at_least?: true;
  /** Null when it is infinite or was not measured, and `reason` then says which. */
  readonly value: number | null;
  readonly met: boolean;
  readonly reason?: string;
  /** Present when it was met, but by so little or on so few requests that it may be chance. */
  readonly doubt?: string;
  /** The workload whose own SLO it is. */
  readonly workload?: string;
  /** Present for a latency or errors over the whole run, once the records are analysed. */
  readonly breaches?: readonly Breach[];
}

interface ErrorSummary {
  readonly kind: string;
  readonly count: number;
  readonly message: string;
  readonly url: string;
}

/** The client's audit of itself. */
export interface ClientSummary {
  readonly timestamps: 'kernel' | 'user' | 'mixed';
  /** The share of streams whose token gaps were timed: 1 unless the client had to sample. */
  readonly itl_sampled_share: number;
  /** The share of those streams' events that were read too late to have a time of their own. */
  readonly itl_untimed_share: number;
  /** For each success, how much of its TTFT can be the client's. It is never subtracted. */
  readonly ttft_error_bound_ms: Statistics | null;
  readonly loop_delay_ms: Statistics | null;
  readonly cpu_s: number | null;
  readonly throttled_s: number | null;
  readonly workers: number;
  readonly hosts: number;
  readonly connections_opened: number;
  /** gRPC calls sent again after a GOAWAY showed that they never started. Older summaries lack it. */
  readonly resends?: number;
  readonly token_events: number;
}

export type UnsteadyReason = 'queue-grew' | 'too-short' | 'load-varies' | 'no-successes';

/** The ends of a confidence interval. The upper one is null when the samples cannot bound it. */
export type Bounds95 = readonly [low: number, high: number | null];

export type PercentileIntervals = Readonly<Record<'p50' | 'p90' | 'p95' | 'p99', Bounds95>>;

/** The requests that were due between ramp and drain. */
export interface SteadySummary extends GroupSummary {
  readonly found: true;
  readonly from_s: number;
  readonly to_s: number;
  readonly throughput: Summary['throughput'];
  /** Present with `--gpus`. */
  readonly cost?: CostSummary;
  readonly interval_ms: Readonly<Partial<Record<Metric, PercentileIntervals>>>;
}

export interface NoSteadyState {
  readonly found: false;
  readonly reason: UnsteadyReason;
  readonly message: string;
}

interface GoodputSummary {
  readonly limits_ms: Readonly<Record<string, number>>;
  /** The requests that succeeded within every limit, and their share of all that were due. */
  readonly good: number;
  readonly attainment: number;
}

export interface CostSummary {
  readonly gpus: number;
  readonly gpu_price_per_hour: number | null;
  readonly output_tokens_per_s_per_gpu: number | null;
  /** Present for embeddings and rerank. */
  readonly items_per_s_per_gpu?: number;
  /** Each of these three is the whole cost of the run or window, divided by its unit. */
  readonly per_million_output_tokens: number | null;
  readonly per_million_tokens: number | null;
  readonly per_thousand_requests: number | null;
}

/** Of the successes that carried media. */
export interface MediaSummary {
  readonly images: number;
  readonly videos: number;
  readonly audio_clips: number;
  readonly audio_s: number | null;
  /** Seconds of audio for each second of the run, also known as RTFx. */
  readonly audio_s_per_s: number | null;
  readonly mean_body_bytes: number | null;
  /** From the start of the write until the last byte left this host. TTFT includes it. */
  readonly upload_ms: Statistics | null;
  /** The sum of the upload times over the sum of the TTFTs. */
  readonly upload_share_of_ttft: number | null;
}

/** In the order in which a request passes them. `unexplained` is what the others leave. */
export const TTFT_PARTS = [
  'client_wait',
  'connect',
  'upload',
  'round_trip',
  'server_load',
  'server_queue',
  'server_prefill',
  'unexplained',
] as const;

export type TtftPart = (typeof TTFT_PARTS)[number];

/** Means that add up to `total`, the mean TTFT from due of the same requests. */
export interface TtftBreakdown extends Readonly<Record<TtftPart, number | null>> {
  /** The streamed successes: if the server timed some of them, those alone. */
  readonly requests: number;
  readonly total: number;
}

/** Of the successes for which the server counted drafts. */
export interface SpeculationSummary {
  readonly requests: number;
  /** Tokens for each step: 1, plus the accepted tokens over the steps. */
  readonly acceptance_length: number;
  /** Accepted tokens over drafted ones. */
  readonly acceptance_rate: number;
}

/** How many replies were examined, and how many had each flaw. */
export interface FlawCounts {
  readonly checked: number;
  readonly empty: number;
  readonly garbage: number;
  readonly looping: number;
}

export interface CheckedAnswers extends FlawCounts {
  /** Checks whose reply lacks their code. */
  readonly wrong: number;
  /** Checks that failed or were cancelled. `checked` leaves them out. */
  readonly unanswered: number;
  /** Replies of any kind that hold another request's code. */
  readonly foreign: number;
  /** The workload's own first turns. Null when their length is forced. */
  readonly replies: FlawCounts | null;
}

export interface AnswersSummary extends CheckedAnswers {
  /** The same, from the idle server. */
  readonly baseline: CheckedAnswers;
}

export interface Level {
  readonly mean: number;
  readonly max: number;
}

/** From the server's Prometheus pages during the run. Null where no page had the metric. */
export interface ServerMetricsSummary {
  readonly sources: readonly {
    readonly url: string;
    readonly scrapes: number;
    readonly failures: number;
    readonly counter_resets: number;
    readonly last_error: string | null;
  }[];
  readonly waiting_requests: Level | null;
  readonly running_requests: Level | null;
  readonly kv_cache_usage: Level | null;
  readonly gpu_utilization: Level | null;
  readonly power_w: Level | null;
  readonly prefix_hit_share: number | null;
  readonly preemptions: number | null;
  /** Of speculative decoding. Older summaries lack it. */
  readonly acceptance_length?: number | null;
  readonly input_tokens: number | null;
  readonly output_tokens: number | null;
  readonly ttft_mean_ms: number | null;
  /** The client's mean TTFT minus the server's: the share of the network and of any gateway. */
  readonly ttft_outside_server_ms: number | null;
  readonly queue_time_mean_ms: number | null;
  /** Only from Triton. */
  readonly queue_time_mean_ms_by_model?: Readonly<Record<string, number>>;
  /** True when requests queue where the scraped pages do not show it. */
  readonly is_queue_hidden?: boolean;
  readonly energy_j: number | null;
  readonly joules_per_output_token: number | null;
}

export interface Summary<Code extends string = FindingCode> {
  readonly format: typeof SUMMARY_FORMAT;
  readonly status: 'complete' | 'partial';
  /** Why a partial run ended: `interrupted`, `error-rate`, `broke`, `crashed` or `missing-shards`. */
  readonly stop_cause: string | null;
  readonly simulated: boolean;
  /** Present when replies hold no text, as with embeddings. */
  readonly generates_text?: false;
  /** Present with `--label`. */
  readonly label?: string;
  readonly seed: number;
  readonly started_at: string | null;
  /** From the first due time to the end of the last request. */
  readonly duration_s: number | null;
  readonly verdict: { readonly trustworthy: boolean; readonly findings: readonly Finding<Code>[] };
  readonly requests: RequestCounts;
  readonly load: {
    readonly offered_rps: number | null;
    readonly sent_rps: number | null;
    readonly peak_concurrency: number | null;
  };
  readonly tokens: TokenTotals & {
    /** The share of input that a perfect prefix cache could have served. */
    readonly predicted_cached_share: number | null;
  };
  readonly throughput: {
    readonly requests_per_s: number | null;
    readonly output_tokens_per_s: number | null;
    /** 1,000 divided by the median TPOT in ms. */
    readonly output_tokens_per_s_per_user: number | null;
    readonly goodput_rps: number | null;
    /** Embedded inputs or ranked documents. Older summaries lack these two. */
    readonly items_per_s?: number | null;
    readonly input_tokens_per_s?: number | null;
  };
  readonly latency_ms: Readonly<Record<Metric, Statistics | null>>;
  /** Older summaries lack these three. */
  readonly answers?: AnswersSummary | null;
  readonly ttft_breakdown_ms?: TtftBreakdown | null;
  readonly speculative_decoding?: SpeculationSummary | null;
  /** Null without sessions. Older summaries lack it. */
  readonly sessions?: SessionsSummary | null;
  /** Present when a request carried images, audio or video. */
  readonly media?: MediaSummary;
  /** Why a field is null, by its path. */
  readonly not_measured: Readonly<Record<string, string>>;
  readonly slo: readonly SloResult[];
  /** Present with SLOs. */
  readonly gate?: Gate;
  readonly errors: readonly ErrorSummary[];
  readonly finish_reasons: Readonly<Record<string, number>>;
  readonly client: ClientSummary;
  /** The same for two runs that sent the same bodies, in whatever order. */
  readonly bodies_digest: string;
  readonly by_model: Groups;
  /** Each of these is present when the run has several. Turns count from 1. */
  readonly by_replica?: Groups;
  readonly by_turn?: Groups;
  /** With sessions: by input length, in ranges such as `8k-16k`. */
  readonly by_context?: Groups;
  readonly by_stage?: Groups<StageSummary>;
  readonly by_workload?: Groups<WorkloadSummary>;
  /** Absent only when the records could not be analysed, and a finding then says why. */
  readonly steady_state?: SteadySummary | NoSteadyState;
  /** Each of these is present when its flags were given. */
  readonly goodput?: GoodputSummary;
  readonly cost?: CostSummary;
  readonly server_metrics?: ServerMetricsSummary;
}
