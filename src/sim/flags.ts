import type { FlagGroup } from '../io/flags.js';
import { FAULTS } from './faults.js';
import { ROUTERS } from './router.js';

/** As a user would type them. The costs bring 200 requests/s of 512 + 128 tokens to 1,550 streams. */
export const SIM_DEFAULTS = {
  host: '127.0.0.1',
  port: '8000',
  model: 'sim-model',
  context: '32768',
  maxBatch: '2048',
  stepTokens: '16384',
  stepTime: '1.75ms',
  batchCost: '4ms',
  prefillCost: '2us',
  kvTokens: '2000000',
  blockSize: '16',
  ttft: '0',
  itl: '0',
  replicas: '1',
  router: 'least-load',
  startup: '0',
  seed: '0',
} as const;

function flag(usage: string, help: string, key: keyof typeof SIM_DEFAULTS) {
  return { usage, help: `${help} (default: ${SIM_DEFAULTS[key]})` };
}

export const SIM_FLAGS: readonly FlagGroup[] = [
  {
    title: 'Server',
    flags: [
      flag('--host <address>', 'Address to listen on', 'host'),
      flag('--port <number>', 'Port to listen on; 0 picks a free one', 'port'),
      { ...flag('--model <name>', 'A base model; repeatable', 'model'), repeatable: true },
      {
        usage: '--adapter <name>',
        help: 'A LoRA adapter of the first model; repeatable',
        repeatable: true,
      },
      flag('--context <tokens>', 'Most tokens in a prompt and its reply', 'context'),
      flag('--replicas <count>', 'Replicas, each with its own queue and cache', 'replicas'),
      flag('--router <name>', ROUTERS.join(', '), 'router'),
    ],
  },
  {
    title: 'Continuous batching (the default mode)',
    flags: [
      flag('--max-batch <count>', 'Most requests running at once', 'maxBatch'),
      flag('--step-tokens <tokens>', 'Most tokens computed in one step', 'stepTokens'),
      flag('--step-time <duration>', 'Fixed cost of a step', 'stepTime'),
      flag(
        '--batch-cost <duration>',
        'Added to a step, times the cube root of the batch size',
        'batchCost',
      ),
      flag(
        '--prefill-cost <duration>',
        'Added to a step for each uncached prompt token',
        'prefillCost',
      ),
    ],
  },
  {
    title: 'Fixed timing (any of these turns it on)',
    flags: [
      flag('--ttft <duration>', 'Time to the first token', 'ttft'),
      flag('--itl <duration>', 'Gap between tokens', 'itl'),
      {
        usage: '--slots <count>',
        help: 'Requests served at once; the rest queue (default: no limit)',
      },
    ],
  },
  {
    title: 'KV cache',
    flags: [
      flag('--kv-tokens <tokens>', 'KV memory of each replica', 'kvTokens'),
      flag('--block-size <tokens>', 'Tokens in a cache block', 'blockSize'),
      { usage: '--no-prefix-cache', help: 'Never reuse the blocks of an earlier request' },
    ],
  },
  {
    title: 'Faults',
    flags: [
      {
        usage: '--fault <kind[=share]>',
        help: `Spoil a share of replies (all, if none is given), as in cut=5%; repeatable. Kinds: ${FAULTS.join(', ')}`,
        repeatable: true,
      },
      flag('--startup <duration>', 'Answer 503 for this long after starting', 'startup'),
      flag('--seed <number>', 'Decides which requests get a fault', 'seed'),
    ],
  },
];
