/** The flags that say what vLLM's table and result file hold, and where the file goes. */
import { isAbsolute, join } from 'node:path';
import { badValue, readChoice, readNonNegative } from '../../io/values.js';
import { readGoodput } from '../goodput.js';
import type { TypedLine } from '../typed-line.js';
import { VLLM_METRICS, type VllmChoices } from './figures.js';

export interface ResultFile {
  readonly label: string | null;
  readonly metadata: Readonly<Record<string, string>>;
  readonly isDetailed: boolean;
  readonly isAppended: boolean;
  /** The path, given the name that vLLM would choose. */
  pathOf(defaultName: string): string;
}

function readPercent(value: string): number {
  const percent = readNonNegative('--metric-percentiles', value);
  if (percent <= 100) return percent;
  throw badValue('--metric-percentiles', value, 'numbers from 0 to 100');
}

export function readChoices(line: TypedLine, generates: boolean): VllmChoices {
  const metrics = line.text('--percentile-metrics') ?? (generates ? 'ttft,tpot,itl' : 'e2el');
  return {
    metrics: metrics.split(',').map((it) => readChoice('--percentile-metrics', it, VLLM_METRICS)),
    percents: (line.text('--metric-percentiles') ?? '99').split(',').map(readPercent),
    goodput: readGoodput(line, ['ttft', 'tpot', 'e2el']),
  };
}

function readPair(pair: string): [string, string] {
  const [name = '', value] = pair.split(/=(.*)/s);
  if (value === undefined) throw badValue('--metadata', pair, 'pairs such as tp=2');
  return [name.trim(), value.trim()];
}

/** Null when no file is asked for. */
export function readResultFile(line: TypedLine): ResultFile | null {
  const isAppended = line.has('--append-result');
  if (!line.has('--save-result') && !isAppended) return null;
  const folder = line.text('--result-dir') ?? '';
  const name = line.text('--result-filename');
  return {
    label: line.text('--label') ?? null,
    metadata: Object.fromEntries(line.all('--metadata').map(readPair)),
    isDetailed: line.has('--save-detailed'),
    isAppended,
    pathOf: (defaultName) => (name && isAbsolute(name) ? name : join(folder, name ?? defaultName)),
  };
}
