import type { ModelChoice, WorkloadEntry, WorkloadSpec } from '../core/workload.js';
import { ifGiven, readChoice, readPositive } from '../io/values.js';
import { meanOf } from '../workload/distribution.js';
import { DEFAULT_INPUT_TOKENS, DEFAULT_OUTPUT_TOKENS } from '../workload/sessions/script.js';
import { readTokenizerReference } from '../workload/tokenizer/reference.js';
import { readParts } from './mix.js';
import type { WorkloadOptions } from './workload-flags.js';

export { WORKLOAD_FLAGS, type WorkloadOptions } from './workload-flags.js';

function readModelChoice(flag: string, value: unknown): ModelChoice {
  const [, exponent] = /^zipf:(.*)$/i.exec(String(value)) ?? [];
  if (exponent !== undefined) return { kind: 'zipf', exponent: readPositive(flag, exponent) };
  const kind = readChoice(flag, value, ['round-robin', 'random', 'zipf']);
  return kind === 'zipf' ? { kind, exponent: 1 } : { kind };
}

function meanLength(parts: readonly WorkloadEntry[], side: 'input' | 'output'): number {
  const unknown = side === 'input' ? DEFAULT_INPUT_TOKENS : DEFAULT_OUTPUT_TOKENS;
  let tokens = 0;
  let weight = 0;
  for (const part of parts) {
    const lengths = part[side];
    tokens += part.weight * (lengths === null ? unknown : meanOf(lengths));
    weight += part.weight;
  }
  return Math.round(tokens / weight);
}

/** Checks the workload's settings, and looks into any dataset far enough to know its kind. */
export async function readWorkload(options: WorkloadOptions): Promise<WorkloadSpec> {
  const parts = await readParts(options);
  return {
    tokenizer: ifGiven('--tokenizer', options.tokenizer, readTokenizerReference),
    tokenizerFile: null,
    multiTurn: parts.some((part) => part.multiTurn),
    timed: parts.some((part) => part.dataset?.replay),
    inputTokens: meanLength(parts, 'input'),
    outputTokens: meanLength(parts, 'output'),
    parts,
    modelChoice: readModelChoice('--model-choice', options.modelChoice ?? 'round-robin'),
    templateTokens: null,
    predictedCachedShare: null,
    reusedAfter: null,
  };
}
