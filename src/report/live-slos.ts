/** The state of each SLO so far. It is a guide: the summary judges them, from every record. */

import type { Plan, Slo } from '../core/plan.js';
import type { Progress, RecentLatencies, WorkloadProgress } from '../core/runner.js';
import { workloadSlos } from '../core/tenant.js';
import { allowedShare, sloLabel, sloMetric, sloName } from '../results/metrics/slo.js';

/** Counts take the place of samples, so that the scheduling thread sorts and keeps nothing. */
interface Tally {
  readonly slo: Slo;
  readonly workload?: string;
  samples: number;
  over: number;
  sumMs: number;
}

function scopeOf({ workload }: Tally, now: Progress): WorkloadProgress | undefined {
  return workload === undefined ? now : now.workloads?.[workload];
}

/** Null while there is nothing to judge. Failures rank as infinitely slow, as in the summary. */
function isHolding(tally: Tally, now: Progress): boolean | null {
  const { slo, samples, over, sumMs } = tally;
  const { succeeded = 0, failed = 0 } = scopeOf(tally, now) ?? {};
  if (slo.statistic === null) {
    return succeeded + failed === 0 ? null : failed <= slo.limit * (succeeded + failed);
  }
  if (samples === 0) return succeeded === 0 && failed > 0 ? false : null;

  const allowed = allowedShare(slo);
  if (allowed === null) return failed === 0 && sumMs / samples <= slo.limit;
  // Pods report a sample of their latencies, so the count is scaled to all the successes.
  return (over / samples) * succeeded + failed <= allowed * (succeeded + failed) + 1e-9;
}

function isAboveFloor({ metric, limit }: Slo, now: Progress): boolean | null {
  if (now.elapsedS <= 0 || now.succeeded === 0) return null;
  if (metric === 'requests_per_s') return now.succeeded / now.elapsedS >= limit;
  return metric === 'output_tokens_per_s' ? now.outputTokens / now.elapsedS >= limit : null;
}

export class LiveSlos {
  private readonly tallies: readonly Tally[];
  private readonly floors: readonly Slo[];

  constructor(plan: Plan) {
    const { floors = [] } = plan;
    const limits = [...plan.slos.map((slo) => ({ slo })), ...workloadSlos(plan)];
    this.tallies = limits.map((limit) => ({ ...limit, samples: 0, over: 0, sumMs: 0 }));
    this.floors = floors;
  }

  add(now: Progress): void {
    if (now.phase === 'warm-up') return;
    for (const tally of this.tallies) {
      const recent = scopeOf(tally, now)?.recent;
      for (const ms of recent?.[sloMetric(tally.slo) as keyof RecentLatencies] ?? []) {
        tally.samples++;
        tally.sumMs += ms;
        if (ms > tally.slo.limit) tally.over++;
      }
    }
  }

  /** Empty without SLOs. */
  line(now: Progress): string {
    const describe = (slo: Slo, isMet: boolean | null, workload?: string): string => {
      const label = sloLabel({ metric: sloName(slo), workload });
      if (isMet === null) return `${label} not yet known`;
      return `${label} ${isMet ? 'met' : 'MISSED'}`;
    };
    const states = [
      ...this.tallies.map((tally) => describe(tally.slo, isHolding(tally, now), tally.workload)),
      ...this.floors.map((floor) => describe(floor, isAboveFloor(floor, now))),
    ];
    return states.length === 0 || now.phase === 'warm-up'
      ? ''
      : `SLOs so far: ${states.join(', ')}`;
  }
}
