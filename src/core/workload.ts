import type { BatchTask } from './batch.js';
import type { JsonObject } from './json.js';
import type { MediaPart, Message, Turn } from './turn.js';

/** A quantity that may vary: a length in tokens, a number of turns, or a pause in milliseconds. */
export type Distribution =
  | { readonly kind: 'fixed' | 'exponential'; readonly mean: number }
  | { readonly kind: 'uniform'; readonly least: number; readonly most: number }
  | { readonly kind: 'normal' | 'lognormal'; readonly mean: number; readonly deviation: number };

/** Inclusive at both ends. A null `most` is no limit. */
export interface Bounds {
  readonly least: number;
  readonly most: number | null;
}

export type TimeUnit = 's' | 'ms' | 'us' | 'ns';

/** How a trace's times become arrivals. */
export interface Replay {
  readonly speed: number;
  /** Milliseconds from the trace's first row. Its end is exclusive. */
  readonly window: Bounds;
  /** Null to detect it. */
  readonly unit: TimeUnit | null;
}

export type Container = 'json' | 'jsonl' | 'csv' | 'parquet' | 'text';

export interface ImageSize {
  readonly width: Distribution;
  readonly height: Distribution;
  readonly weight: number;
}

export interface ImagesSpec {
  readonly count: Distribution;
  readonly sizes: readonly ImageSize[];
  readonly format: 'jpeg' | 'png';
  /** How many different images there are; null if none repeats. */
  readonly pool: number | null;
}

export interface AudioSpec {
  readonly seconds: Distribution;
  readonly sampleRate: number;
}

export interface DatasetMedia {
  readonly kinds: readonly MediaPart['kind'][];
  /** The kinds of which some item is an address for the server to fetch. */
  readonly remoteKinds: readonly MediaPart['kind'][];
}

export type SessionFormat =
  'weka' | 'otel' | 'mlperf' | 'aiperf-dag' | 'aiperf-turns' | 'bailian' | 'mooncake' | 'log';

/** What `--dataset-field` can name. */
export const FIELD_ROLES = [
  ...(['time', 'body', 'session', 'tenant', 'model', 'messages', 'prompt', 'system'] as const),
  ...(['tools', 'reply', 'input-tokens', 'output-tokens', 'hash-ids'] as const),
];
export type FieldRole = (typeof FIELD_ROLES)[number];

export interface DatasetSpec {
  /** A file or a folder. Absolute. */
  readonly path: string;
  readonly container: Container;
  /** The format of its recorded sessions; absent if each row stands alone. */
  readonly sessions?: SessionFormat;
  /** The column or field that holds the prompt; null to guess. */
  readonly column: string | null;
  /** The dotted path of each role that the user named; absent without any. */
  readonly fields?: Readonly<Partial<Record<FieldRole, string>>>;
  /** Present when each row's body is sent unchanged. */
  readonly verbatim?: true;
  /** The encoding of its text; absent to detect it. */
  readonly encoding?: string;
  /** Present with `--no-dataset-media`, and with `--allow-outside-paths`. */
  readonly skipsMedia?: true;
  readonly allowsOutsidePaths?: true;
  /** Present in a study that the first release began: rows have no sessions, tools or media. */
  readonly isTextOnly?: true;
  /** Present once the workload is prepared, if it has kinds that the back end cannot send. */
  readonly uncarriedMedia?: readonly MediaPart['kind'][];
  /** Present once the workload is prepared, if any row has media. */
  readonly media?: DatasetMedia;
  /** Present when the back end takes batches, which a row may then hold. */
  readonly task?: BatchTask;
  /** The columns that a template or module sends. */
  readonly columns?: readonly string[];
  /** Present when its rows are whole batches. */
  readonly hasBatches?: true;
  readonly order: 'shuffled' | 'file';
  readonly filters: Readonly<Partial<Record<'input' | 'output' | 'total' | 'turns', Bounds>>>;
  /** Null unless the file's times are the arrivals. */
  readonly replay: Replay | null;
  /** The tokens that one of a trace's hash ids stands for. */
  readonly blockTokens: number;
  /** The SHA-256 of the file. Null until the workload is prepared. */
  readonly digest: string | null;
  /** How many rows were selected, and whether any were skipped. Null until prepared. */
  readonly taken: { readonly rows: number; readonly hasGaps: boolean } | null;
}

/** How a study has its datasets read. Empty for today's way. */
export type DatasetReading = Pick<DatasetSpec, 'isTextOnly'>;

/** How prompts are joined into one request. A null is the default. */
export interface BatchSpec {
  readonly task: BatchTask;
  readonly size: Distribution | null;
  readonly queryTokens: Distribution | null;
}

export interface ModelShare {
  readonly name: string;
  /** Null unless the user gave one. */
  readonly weight: number | null;
}

/** A limit on a statistic of a run, or of one of its workloads. */
export interface Slo {
  /** The figure that is judged: `ttft_from_due`, `ttft_from_sent`, `tpot` and so on, or `errors`. */
  readonly metric: string;
  /** `mean`, `max`, `p99.9` and the like; null for `errors` and for a floor. */
  readonly statistic: string | null;
  /** Milliseconds, or a share for `errors`. */
  readonly limit: number;
}

/** How one workload of a mix differs from the run in what the server sees. It holds no secret. */
export interface WorkloadIdentity {
  /** Empty to use the run's. */
  readonly models: readonly ModelShare[];
  /** Merged over the run's. */
  readonly extraBody: JsonObject;
  readonly headerNames: readonly string[];
}

/** Synthetic agents. A task is a message from the user, rounds of tool calls, and an answer. */
export interface AgentSpec {
  readonly tools: number;
  /** The length of each tool's description. */
  readonly toolTokens: Distribution;
  readonly rounds: Distribution;
  /** The calls of one round, and the result and duration of each. */
  readonly calls: Distribution;
  readonly resultTokens: Distribution;
  readonly delayMs: Distribution;
  /** `share` is of the rounds, and `depth` counts levels below the main agent. */
  readonly subagents: {
    readonly count: Distribution;
    readonly share: number;
    readonly depth: number;
  } | null;
  /** The context length that starts it, and the length of the summary. */
  readonly compaction: { readonly at: Distribution; readonly to: Distribution } | null;
}

/** The tokens of an agent's tool definitions, and those that a call or a result adds to a message. */
export interface ToolLengths {
  readonly definitions: number;
  readonly firstCall: number;
  readonly laterCall: number;
  readonly result: number;
}

/** One kind of traffic. A run has one, or a weighted mix of several. */
export interface WorkloadEntry {
  /** Null unless it is in a mix. */
  readonly name: string | null;
  readonly weight: number;
  /** Null when the dataset gives the lengths. */
  readonly input: Distribution | null;
  readonly output: Distribution | null;
  /** Null for all the turns that the dataset has. */
  readonly turns: Distribution | null;
  readonly multiTurn: boolean;
  readonly thinkMs: Distribution;
  /** A cap on each pause. Absent unless it was asked for, like `sessionStart`. */
  readonly maxPauseMs?: number;
  /** How far through their requests sessions start, as a range of shares. */
  readonly sessionStart?: { readonly least: number; readonly most: number };
  readonly history: 'live' | 'scripted';
  readonly prefix: SharedPrefix | null;
  /** A system message that every conversation shares. It excludes `prefix`. */
  readonly systemTokens?: number;
  /** A user message of each conversation's own, before its first turn. */
  readonly userContextTokens?: number;
  /** How many different conversations there are before they repeat; null for no limit. */
  readonly pool: number | null;
  readonly tooLong: 'refuse' | 'drop' | 'cut' | 'send';
  /** The user's limit, which replaces the server's. */
  readonly contextLimit: number | null;
  readonly sessionHeader: string | null;
  readonly dataset: DatasetSpec | null;
  /** Synthetic media in each message from the user. Absent without any. */
  readonly images?: ImagesSpec;
  readonly audio?: AudioSpec;
  readonly batch?: BatchSpec;
  /** Present when it has a model, key, header or body field of its own. */
  readonly identity?: WorkloadIdentity;
  /** Judged on its own requests. Absent without any. */
  readonly slos?: readonly Slo[];
  readonly agent?: AgentSpec;
  /** Present once an agent's workload is prepared with a tokenizer. */
  readonly toolLengths?: ToolLengths;
}

/** `ordered` and `shuffled` give every prefix to `uses` conversations, and then begin again. */
export type PrefixChoice =
  | { readonly kind: 'ordered' | 'shuffled'; readonly uses: number }
  | { readonly kind: 'zipf'; readonly exponent: number };

export interface SharedPrefix {
  readonly tokens: number;
  readonly count: number;
  readonly share: number;
  /** Absent when each conversation draws one with equal chances. */
  readonly choice?: PrefixChoice;
}

export type ModelChoice =
  | { readonly kind: 'round-robin' | 'random' }
  | { readonly kind: 'zipf'; readonly exponent: number };

export interface TemplateTokens {
  readonly first: number;
  readonly later: number;
  /** What a system message adds. Negative where it replaces the template's own; absent if unknown. */
  readonly system?: number;
}

/** What to send. Saved in the plan, so it is plain JSON. */
export interface WorkloadSpec {
  /** A hub id or an absolute path. */
  readonly tokenizer: string | null;
  /** Its `tokenizer.json` on this host, and that file's SHA-256. Null until prepared. */
  readonly tokenizerFile: { readonly path: string; readonly digest: string } | null;
  /** Whether any conversation has more than one turn. */
  readonly multiTurn: boolean;
  /** Whether requests hold tool definitions, calls or results. Absent until prepared. */
  readonly hasTools?: boolean;
  /** Whether a trace gives the arrival times. */
  readonly timed: boolean;
  /** The means per request. For a dataset they are known only once the workload is prepared. */
  readonly inputTokens: number;
  readonly outputTokens: number;
  readonly parts: readonly WorkloadEntry[];
  readonly modelChoice: ModelChoice;
  /** What a chat template adds to a first turn and to each later one. Null until prepared. */
  readonly templateTokens: TemplateTokens | null;
  /** The share of input tokens that a perfect prefix cache could serve. Null until prepared. */
  readonly predictedCachedShare: number | null;
  /** With sessions: the mean tokens of one that a perfect cache holds from other sessions. */
  readonly sharedTokensPerSession?: number;
  /** How many requests can be sent before a prompt repeats; null if none does. */
  readonly reusedAfter: number | null;
}

/** One request of a session. */
export interface SessionStep {
  /** The earlier steps that must succeed first. */
  readonly after: readonly number[];
  /** From the last of their ends, or from the session's start if there are none. */
  readonly pauseUs: number;
  /** From the session's start. */
  readonly notBeforeUs: number;
  /** The start of its prompt that the session's earlier steps sent, or got as a reply. */
  readonly historyTokens: number;
  /** 0 or absent for the main agent, 1 for its sub-agents, and so on. */
  readonly depth?: number;
}

/** The order of a session's requests. In a chat, each step waits for the one before it. */
export interface SessionGraph {
  readonly steps: readonly SessionStep[];
  readonly maxPauseUs: number;
  /** The step whose reply is the first that the user sees. */
  readonly answer: number;
  /** Whether its first steps were skipped. */
  readonly isPartWay: boolean;
}

/** One conversation, on the worker that owns it. */
export interface Conversation {
  /** The name of its workload in a mix, or of its tenant in a log, else null. */
  readonly workload: string | null;
  /** Whether later turns carry the server's replies, which must then be kept. */
  readonly usesReplies: boolean;
  /** Whether `Turn.inputTokens` was counted by a tokenizer, and is not an estimate. */
  readonly counted: boolean;
  /** Builds a turn, given the replies so far, by turn. Fast: it runs on a timing thread. */
  turn(turn: number, replies: readonly (Message | undefined)[]): Turn;
  graph(): SessionGraph;
}

/** A worker's source of conversations: a pure function of the plan and the number. */
export interface Workload {
  /** A promise only when the text must be read from disk. Negative numbers are the warm-up. */
  conversation(index: number): Conversation | Promise<Conversation>;
  /** Present if turns hold placeholders for their text. It completes the latest turn's body. */
  readonly fillBody?: (body: string) => Buffer;
  close(): Promise<void>;
}

/** The start of one conversation. */
export interface Arrival {
  readonly conversation: number;
  readonly turns: number;
  /** From the run's start. In a closed loop, the earliest possible start. */
  readonly dueUs: number;
}

/** The scheduler's view of a workload, without text. Conversations are queried in rising order. */
export interface Outline {
  /** How many turns the conversation has. */
  turns(conversation: number): number;
  graph(conversation: number): SessionGraph;
  /** When a timed trace starts this conversation, from the run's start; null past its end. */
  startUs(conversation: number): number | null;
  /** Present when workloads have rates of their own: all their conversations, in time order. */
  pacedArrivals?(): Iterable<Arrival>;
}
