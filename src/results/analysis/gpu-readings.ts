import type { GpuReading } from '../../core/scrape.js';
import { GPU_NAMES, type KnownName } from './metric-names.js';

const MOST_GPUS = 256;

export interface PrometheusSample {
  readonly labels: string;
  readonly value: number;
}

/** Each GPU's own figures, by its UUID. Undefined for a page that names none. */
export function gpuReadings(
  pick: (names: readonly (string | KnownName)[]) => readonly PrometheusSample[],
): Record<string, GpuReading> | undefined {
  const gpus = new Map<string, GpuReading>();
  for (const [quantity, names] of Object.entries(GPU_NAMES)) {
    for (const { labels, value } of pick(names)) {
      const id = /[{,]\s*(?:gpu_uuid|UUID)="([\w:./-]{1,100})"/.exec(labels)?.[1];
      if (id === undefined || (!gpus.has(id) && gpus.size >= MOST_GPUS)) continue;
      gpus.set(id, { ...gpus.get(id), [quantity]: value });
    }
  }
  return gpus.size === 0 ? undefined : Object.fromEntries(gpus);
}
