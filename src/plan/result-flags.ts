import type { FlagGroup, OneOrMore } from '../core/flags.js';

export interface ResultOptions {
  readonly out?: string;
  readonly slo?: OneOrMore<string>;
  readonly recordEvents?: boolean;
}

export const RESULT_FLAGS: FlagGroup = {
  title: 'Results',
  flags: [
    { usage: '--out <folder>', help: 'new or empty (default: loadgen-runs/<time>)' },
    {
      usage: '--slo <limit>',
      help: 'such as ttft.p99=500ms or errors=1%; a miss exits with 3; repeatable',
      repeatable: true,
    },
    { usage: '--record-events', help: "also store each event's time and the reply text" },
  ],
};
