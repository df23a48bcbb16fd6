import type { FlagGroup, OneOrMore, Typed } from '../io/flags.js';

export interface LoadOptions {
  readonly rate?: Typed;
  readonly conversationRate?: Typed;
  readonly arrival?: string;
  readonly burstiness?: Typed;
  readonly exactRate?: boolean;
  readonly maxConcurrency?: Typed;
  readonly maxConversations?: Typed;
  readonly requests?: Typed;
  readonly duration?: Typed;
  readonly stage?: OneOrMore<string>;
  readonly onOff?: string;
  readonly warmup?: Typed;
  readonly timeout?: Typed;
  readonly drain?: Typed;
  readonly maxErrorRate?: Typed;
}

export const LOAD_FLAGS: FlagGroup = {
  title: 'Load',
  flags: [
    {
      usage: '--rate <per-second>',
      help: 'requests arrive at this rate, whatever the server does (an open loop)',
    },
    { usage: '--conversation-rate <per-second>', help: 'like --rate, but it counts conversations' },
    { usage: '--arrival <process>', help: 'poisson, gamma or constant (default: poisson)' },
    { usage: '--burstiness <shape>', help: 'implies gamma: 1 is Poisson, and less is burstier' },
    {
      usage: '--exact-rate',
      help: 'scale the gaps so that the last of --requests is due at requests/rate',
    },
    {
      usage: '--max-concurrency <n>',
      help: 'cap on open requests; without a rate, a closed loop (default: none, or 1 without a rate)',
    },
    { usage: '--max-conversations <n>', help: 'cap on open conversations' },
    { usage: '--requests <n>', help: 'arrivals end after this many' },
    {
      usage: '--duration <duration>',
      help: "arrivals end after this long (default: 30s, or a trace's end)",
    },
    {
      usage: '--stage <duration:load>',
      help: 'a stretch with its own result, repeatable: 30s:100, a ramp as 2m:10..200 or 2m:10..200,curve=exponential, or 30s:concurrency=8',
      repeatable: true,
    },
    { usage: '--on-off <on:off>', help: 'arrive at --rate in bursts, such as 5s:25s' },
    { usage: '--warmup <duration>', help: 'unmeasured load before the run' },
    { usage: '--timeout <duration>', help: 'deadline of a whole request (default: 10m)' },
    {
      usage: '--drain <duration>',
      help: 'how long the run goes on after arrivals end (default: the timeout)',
    },
    {
      usage: '--max-error-rate <share>',
      help: 'stop early once this share has failed, such as 20%',
    },
  ],
};
