/** Detects which version of vLLM's benchmark a command line was written for. */

import type { Notifier } from '../../core/finding.js';
import type { CommandLine } from '../command-line.js';

const DIALECTS = ['current', 'legacy', 'kubeai'] as const;
export type VllmDialect = (typeof DIALECTS)[number];

const TITLES: Readonly<Record<VllmDialect, string>> = {
  current: 'vllm bench serve',
  legacy: 'the older benchmark_serving.py',
  kubeai: "KubeAI's benchmark_serving.py",
};
const LEGACY_FLAGS = ['--dataset', '--best-of'];
const LEGACY_BACKENDS = ['tgi', 'tensorrt-llm', 'deepspeed-mii', 'lmdeploy', 'scalellm', 'sglang'];

/** Separates an optional leading `bench serve` or script name from the flags. */
export function splitProgram(words: readonly string[]): [program: string | null, flags: string[]] {
  const [first = '', second] = words;
  if (first === 'bench' && second === 'serve') return ['bench serve', words.slice(2)];
  return first.endsWith('.py') ? ['benchmark_serving.py', words.slice(1)] : [null, [...words]];
}

function infer(line: CommandLine, program: string | null): [VllmDialect, reason: string] {
  if (line.isPresent('--max-conversations')) return ['kubeai', 'it has --max-conversations'];
  if (program === 'bench serve') return ['current', 'it starts with bench serve'];

  const ratio = line.peek('--random-range-ratio');
  if (Number(ratio) === 0) return ['current', 'it has a --random-range-ratio of 0'];
  if (Number(ratio) === 1) return ['legacy', 'it has a --random-range-ratio of 1'];
  if (program !== null) return ['legacy', 'it starts with a script name'];

  const flag = LEGACY_FLAGS.find((name) => line.isPresent(name));
  if (flag) return ['legacy', `it has ${flag}`];
  const backend = LEGACY_BACKENDS.find((name) => name === line.peek('--backend'));
  if (backend) return ['legacy', `it has --backend ${backend}`];
  if (line.isPresent('--dataset-path') && !line.isPresent('--dataset-name')) {
    return ['legacy', 'it has --dataset-path without --dataset-name'];
  }
  return ['current', 'it has no legacy flag'];
}

export function readDialect(
  line: CommandLine,
  program: string | null,
  notifier: Notifier,
): VllmDialect {
  const chosen = line.choice('--dialect', DIALECTS);
  if (chosen !== undefined) return chosen;

  const [dialect, reason] = infer(line, program);
  const others = DIALECTS.filter((other) => other !== dialect).join(' or ');
  notifier.note(
    `Read as a command of ${TITLES[dialect]}, since ${reason}. Use --dialect ${others} to override.`,
  );
  return dialect;
}
