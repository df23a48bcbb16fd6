import { ifGiven, readChoice, readPositive } from '../core/values.js';
import type { ModelChoice, WorkloadPart, WorkloadSpec } from '../core/workload.js';
import { meanOf } from './distribution.js';
import type { WorkloadOptions } from './flags.js';
import { readParts } from './mix-options.js';
import { DEFAULT_INPUT_TOKENS, DEFAULT_OUTPUT_TOKENS } from './script.js';
import { readTokenizerReference } from './tokenizer/reference.js';

export { WORKLOAD_FLAGS, type WorkloadOptions } from './flags.js';

function readModelChoice(flag: string, value: unknown): ModelChoice {
  const [, exponent] = /^zipf:(.*)$/i.exec(String(value)) ?? [];
  if (exponent !== undefined) return { kind: 'zipf', exponent: readPositive(flag, exponent) };
  const kind = readChoice(flag, value, ['round-robin', 'random', 'zipf']);
  return kind === 'zipf' ? { kind, exponent: 1 } : { kind };
}

function meanLength(parts: readonly WorkloadPart[], side: 'input' | 'output'): number {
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
