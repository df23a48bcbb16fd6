/** How much slower a workload was served while the others burst. */
import type { Plan } from '../../core/plan.js';
import { stageSpans } from '../../core/rate-curve.js';
import type { Groups, Slowdown } from '../../core/summary.js';
import { plannedRate } from '../../core/tenant.js';
import { rounded } from '../stats/histogram.js';
import { sumBy } from '../stats/statistics.js';

/** Each stage in which the workload sent, with the planned rates. Measured ones would break ties by chance. */
function loadedStages(plan: Plan, name: string, stages: Groups) {
  return stageSpans(plan.load.stages).flatMap(({ stage, fromMs, toMs }) => {
    const summary = stages[stage.name];
    if (!summary?.requests.due) return [];
    const rateOf = (isOwn: boolean): number => {
      const parts = plan.workload.parts.filter((part) => (part.name === name) === isOwn);
      return rounded(sumBy(parts, (part) => plannedRate(plan, part, fromMs, toMs)));
    };
    return {
      name: stage.name,
      latency: summary.latency_ms,
      own: rateOf(true),
      others: rateOf(false),
    };
  });
}

/** Text is the reason why there is none. Of equal stages the first is used: a later one may inherit a queue. */
export function slowdownOf(plan: Plan, name: string, stages: Groups): Slowdown | string {
  if (plan.load.paces === undefined) return 'No workload has a load of its own';

  const loaded = loadedStages(plan, name, stages);
  const rates = loaded.map(({ others }) => others);
  const baseline = loaded[rates.indexOf(Math.min(...rates))];
  const burst = loaded[rates.indexOf(Math.max(...rates))];
  if (baseline === undefined || burst === undefined || baseline === burst) {
    return "The other workloads' load did not change while it sent";
  }

  const ratio = (metric: 'ttft' | 'tpot' | 'e2e', statistic: 'p50' | 'p99'): number | null => {
    const before = baseline.latency[metric]?.[statistic];
    const during = burst.latency[metric]?.[statistic];
    return before && during !== undefined ? rounded(during / before) : null;
  };
  return {
    baseline_stage: baseline.name,
    burst_stage: burst.name,
    others_rps: [baseline.others, burst.others],
    own_rps: [baseline.own, burst.own],
    ttft_p50: ratio('ttft', 'p50'),
    ttft_p99: ratio('ttft', 'p99'),
    tpot_p50: ratio('tpot', 'p50'),
    e2e_p50: ratio('e2e', 'p50'),
  };
}
