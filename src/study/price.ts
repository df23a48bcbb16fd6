import type { Plan } from '../core/plan.js';

/** The hourly cost of the run's hardware, or null without a price. */
export function hourlyPrice({ hardware }: Plan): number | null {
  return hardware?.gpuPrice == null ? null : hardware.gpus * hardware.gpuPrice;
}

export function costPerMillion(perHour: number | null, tokensPerS: number | null): number | null {
  if (perHour === null || !tokensPerS) return null;
  return Number(((perHour * 1e6) / (tokensPerS * 3600)).toPrecision(4));
}
