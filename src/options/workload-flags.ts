import type { FlagGroup, OneOrMore, Typed } from '../io/flags.js';

/** The settings that each workload of a mix may have for itself. */
export interface PartOptions {
  readonly inputTokens?: Typed;
  readonly outputTokens?: Typed;
  readonly prefixTokens?: Typed;
  readonly prefixCount?: Typed;
  readonly prefixShare?: Typed;
  readonly promptPool?: Typed;
  readonly tooLong?: string;
  readonly contextLimit?: Typed;
  readonly multiTurn?: boolean;
  readonly turns?: Typed;
  readonly thinkTime?: Typed;
  readonly history?: string;
  readonly sessionHeader?: string;
  readonly dataset?: string;
  readonly datasetColumn?: string;
  readonly datasetOrder?: string;
  readonly datasetFilter?: OneOrMore<string>;
  readonly traceSpeed?: Typed;
  readonly traceWindow?: string;
  readonly traceUnit?: string;
  readonly traceBlockTokens?: Typed;
  readonly traceTimes?: boolean;
}

export interface MixEntry extends PartOptions {
  readonly name: string;
  /** 1 unless given. */
  readonly weight?: Typed;
}

export interface WorkloadOptions extends PartOptions {
  readonly tokenizer?: string;
  readonly modelChoice?: string;
  /** A weighted mix. The settings beside it are the defaults of its entries. */
  readonly workloads?: readonly MixEntry[];
}

export const WORKLOAD_FLAGS: readonly FlagGroup[] = [
  {
    title: 'Prompts',
    flags: [
      {
        usage: '--input-tokens <length>',
        help: 'tokens of text per prompt: N, uniform:LEAST:MOST, normal:MEAN:SD or lognormal:MEAN:SD (default: 512)',
      },
      {
        usage: '--output-tokens <length>',
        help: "tokens to ask for, in the same forms (default: the dataset's, else 128)",
      },
      {
        usage: '--tokenizer <id-or-path>',
        help: 'hub id, folder or tokenizer.json, for exact lengths',
      },
      { usage: '--prefix-tokens <n>', help: 'put a shared prefix of this length before prompts' },
      { usage: '--prefix-count <n>', help: 'how many different prefixes there are (default: 1)' },
      {
        usage: '--prefix-share <share>',
        help: 'the share of conversations that have a prefix (default: 100%)',
      },
      { usage: '--prompt-pool <n>', help: 'send only this many different prompts, over and over' },
      {
        usage: '--model-choice <rule>',
        help: 'how a conversation gets its model: round-robin, random or zipf[:EXPONENT] (default: round-robin)',
      },
      {
        usage: '--too-long <action>',
        help: 'for prompts that cannot fit the context: refuse, drop, cut or send (default: refuse)',
      },
      { usage: '--context-limit <tokens>', help: "the context to fit (default: the server's)" },
    ],
  },
  {
    title: 'Conversations',
    flags: [
      { usage: '--multi-turn', help: 'play whole conversations, each turn with its history' },
      {
        usage: '--turns <count>',
        help: "turns per conversation, in the forms of a length; implies --multi-turn (default: the dataset's, else 4)",
      },
      {
        usage: '--think-time <duration>',
        help: 'the pause before a next turn: 2s, uniform:1s:5s, exponential:3s and so on (default: 0)',
      },
      {
        usage: '--history <replies>',
        help: "live for the server's replies, or scripted for byte-identical runs (default: live)",
      },
      {
        usage: '--session-header <name>',
        help: "send each conversation's id in this header, for sticky routing",
      },
    ],
  },
  {
    title: 'Datasets and traces',
    flags: [
      {
        usage: '--dataset <file>',
        help: 'conversations, prompts or a timed trace: JSON, JSONL, CSV, Parquet or text, gzipped or not',
      },
      {
        usage: '--dataset-column <name>',
        help: 'the column or field that holds the prompt (default: guessed)',
      },
      { usage: '--dataset-order <order>', help: 'shuffled or file (default: shuffled)' },
      {
        usage: '--dataset-filter <range>',
        help: 'keep only rows in a range of input, output, total or turns, such as input=4..1024',
        repeatable: true,
      },
      { usage: '--trace-speed <factor>', help: 'replay this many times as fast (default: 1)' },
      { usage: '--trace-window <range>', help: 'replay only a part, such as 10m..25m' },
      {
        usage: '--trace-unit <unit>',
        help: "the unit of the trace's times: s, ms, us or ns (default: detected)",
      },
      {
        usage: '--trace-block-tokens <n>',
        help: 'the tokens that one hash id stands for (default: 512)',
      },
      { usage: '--no-trace-times', help: "use a trace's lengths, but not its times" },
    ],
  },
];
