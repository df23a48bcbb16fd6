import type { AnswerChecks } from './answers.js';
import type { BatchTask } from './batch.js';
import type { Dialect } from './dialect.js';
import type { Finding } from './finding.js';
import type { JsonObject } from './json.js';
import type { ServerFacts } from './server-facts.js';
import type { ModelShare, Slo, WorkloadSpec } from './workload.js';

export type { ModelShare, Slo };

export const PLAN_FORMAT = 1;

/** Where receive times come from. */
export type TimestampSource = 'kernel' | 'user';

export const TIMESTAMP_CHOICES = ['auto', 'kernel', 'user'] as const;
export type TimestampChoice = (typeof TIMESTAMP_CHOICES)[number];

export const CONNECTION_REUSES = ['pooled', 'never'] as const;

/** One replica, without its secrets. */
export interface Endpoint {
  /** Such as `https://host:8443`. */
  readonly origin: string;
  /** The path before any route, without a trailing slash: `/openai`, or empty. */
  readonly base: string;
  /** The route that the user gave, which replaces the back end's; else null. */
  readonly route: string | null;
  /** Without the `?`. */
  readonly query: string;
}

export interface Target {
  readonly endpoints: readonly Endpoint[];
  /** True for the built-in simulator, and for a `loadgen sim` that preflight recognised. */
  readonly simulated: boolean;
  /** A built-in name, or the absolute path of a template or module. */
  readonly backend: string;
  /** What a template or module says of itself. Read them with `taskOf` and `generatesText`. */
  readonly task?: BatchTask;
  readonly generates?: false;
  /** Empty until preflight has chosen, and for servers without model names. */
  readonly models: readonly ModelShare[];
  readonly stream: boolean;
  /** Whether to generate up to the output limit; null lets preflight choose. */
  readonly ignoreEos: boolean | null;
  readonly dialect: Dialect;
  /** Merged into every body. A null value removes that field. */
  readonly extraBody: JsonObject;
  /** The names alone: every header value is treated as a secret. */
  readonly headerNames: readonly string[];
  /** A header that carries `<conversation>-<turn>`, to join records with a server's log. */
  readonly requestIdHeader: string | null;
  /** PEM text. */
  readonly caCertificates: string | null;
  readonly insecure: boolean;
  /** The origin of an HTTP proxy to tunnel through, else null. */
  readonly proxy: string | null;
  readonly connectTimeoutMs: number;
  readonly connectionReuse: (typeof CONNECTION_REUSES)[number];
}

/** What must reach the server but never a file or a terminal. It is passed separately from the plan. */
export interface Secrets {
  /** The options that the table marks secret, such as `apiKey`, if they were given. */
  readonly options: Readonly<Record<string, string>>;
  /** By lower-case name. */
  readonly headers: Readonly<Record<string, string>>;
  /** Query parameters that look like keys, without the `?`. */
  readonly query: string;
  /** Fields of `--extra-body` that look like keys. */
  readonly body: JsonObject;
  readonly proxyAuthorization: string | null;
  /** The text behind each marker in the plan's queries and `extraBody`. Absent if there is none. */
  readonly withheld?: Readonly<Record<string, string>>;
  /** What workloads of a mix have of their own, by name. Absent if none has any. */
  readonly workloads?: Readonly<Record<string, WorkloadSecrets>>;
}

export type WorkloadSecrets = Pick<Secrets, 'options' | 'headers' | 'body'>;

/** A period of the run with its own load and its own results. */
export interface Stage {
  readonly name: string;
  readonly durationMs: number;
  /** Per second, at the stage's start and end. Null in a closed loop. */
  readonly rate: { readonly from: number; readonly to: number } | null;
  readonly curve: 'linear' | 'exponential';
  /** Replaces the run's cap during this stage. */
  readonly maxConcurrency: number | null;
}

/** One of a run's independent arrival processes. It has a rate or stages. */
export interface Pace extends Pick<Load, 'rate' | 'stages'> {
  /** Null for the run's own, which the workloads without a pace share by weight. */
  readonly workload: string | null;
}

export interface Load {
  /** `closed`: a request is due when a slot frees. `trace`: the workload gives the times. */
  readonly kind: 'open' | 'closed' | 'trace';
  /** Per second. Null in a closed loop, with a trace and with stages. */
  readonly rate: number | null;
  readonly rateCounts: 'requests' | 'conversations';
  readonly arrival: 'poisson' | 'gamma' | 'constant';
  /** The gamma shape. */
  readonly burstiness: number;
  /** Scales the gaps so that the last request is due at `requests / rate` exactly. */
  readonly rescale: boolean;
  readonly stages: readonly Stage[];
  /** Present when a workload has its own rate or stages. `rate` and `stages` are then the total. */
  readonly paces?: readonly Pace[];
  /** Arrivals come only in the `on` part of each cycle. */
  readonly onOff: { readonly onMs: number; readonly offMs: number } | null;
  readonly maxConcurrency: number | null;
  readonly maxConversations: number | null;
  /** Present in a closed loop of sessions, where it equals `maxConversations`. */
  readonly sessions?: number;
  /** Present when arrivals end after this many sessions. */
  readonly sessionCount?: number;
  /** Present when the sessions' users are paced: their requests per second, added up. */
  readonly userRate?: number;
  /** The time over which the first `sessions` start. */
  readonly sessionRampMs?: number;
  readonly requests: number | null;
  readonly durationMs: number | null;
  readonly warmupMs: number;
  readonly timeoutMs: number;
  readonly drainMs: number;
  readonly maxErrorRate: number | null;
}

/** A limit on each request, for goodput. */
export interface RequestLimit {
  readonly metric: `${'ttft' | 'ttfa' | 'e2e'}${'' | '_from_due'}` | 'tpot';
  readonly limitMs: number;
}

/** What the server runs on, for figures of cost. */
export interface Hardware {
  readonly gpus: number;
  /** Of one GPU for an hour, in any currency. */
  readonly gpuPrice: number | null;
}

/** Prometheus pages to read during the run. */
export interface Scraping {
  /** Without secrets. One that starts with `/` is a path on each replica. */
  readonly urls: readonly string[];
  readonly intervalMs: number;
}

/** One host's share of the schedule: every `count`th conversation. */
export interface Shard {
  readonly index: number;
  readonly count: number;
}

/** Everything that a run needs but its secrets. Versioned JSON, saved as `plan.json`. */
export interface Plan {
  readonly format: typeof PLAN_FORMAT;
  readonly seed: number;
  readonly target: Target;
  readonly load: Load;
  readonly workload: WorkloadSpec;
  readonly slos: readonly Slo[];
  /** The SLOs on throughput and goodput, whose limits are minimums. Absent without any. */
  readonly floors?: readonly Slo[];
  /** Each of these three is absent unless it was asked for. */
  readonly goodput?: readonly RequestLimit[];
  readonly hardware?: Hardware;
  readonly scraping?: Scraping;
  /** Present with `--check-answers`. */
  readonly answers?: AnswerChecks;
  /** The configuration's name in reports. Present with `--label`. */
  readonly label?: string;
  /** Present with `--strict`. */
  readonly strict?: true;
  readonly recordEvents: boolean;
  readonly timestamps: TimestampChoice;
  /** Null without preflight. */
  readonly server: ServerFacts | null;
  /** Messages about what was detected or chosen before the load. */
  readonly notes: readonly string[];
  /** Caveats found before the load. They are added to the verdict. */
  readonly findings: readonly Finding[];
  /** The flags that repeat this run, with its seed and without its secrets. */
  readonly command: readonly string[];
}

/** Whether requests are counted in sessions, even if each session has only one. */
export function hasSessions({ workload, load }: Plan): boolean {
  return workload.multiTurn || load.sessions !== undefined || load.sessionCount !== undefined;
}
