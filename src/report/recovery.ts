/** When SLOs were broken, and how they fared in each stage. */
import type { Breach, Groups, SloResult, StageSummary, Summary } from '../core/summary.js';
import { counted, formatMs, printable } from '../io/text.js';
import { sumBy } from '../results/stats/statistics.js';
import { describeLimit, inSloUnits } from './slo-text.js';

const MAX_BREACHES = 5;

function seconds(amount: number): string {
  return formatMs(amount * 1000);
}

function describeBreach(breach: Breach): string {
  const { from_s, to_s, duration_s, end_stage: stage, end_into_stage_s: intoS } = breach;
  const when =
    duration_s === 0
      ? `Broken at ${seconds(from_s)}`
      : `Broken for ${seconds(duration_s)}, from ${seconds(from_s)} to ${seconds(to_s)}`;
  if (!breach.recovered) return `${when}, and not recovered when the arrivals ended.`;
  if (stage === null || intoS === null) return `${when}, and then recovered.`;
  return `${when}; it recovered ${seconds(intoS)} into stage "${printable(stage, 60)}".`;
}

/** Sentences. An SLO that the whole run met may still have been broken for a while. */
export function describeBreaches({ breaches = [] }: SloResult): string[] {
  const rest = breaches.slice(MAX_BREACHES);
  const restS = sumBy(rest, (breach) => breach.duration_s);
  const more = `Broken ${counted(rest.length, 'more time')}, for ${seconds(restS)} in all.`;
  return [
    ...breaches.slice(0, MAX_BREACHES).map(describeBreach),
    ...(rest.length > 0 ? [more] : []),
  ];
}

function stageRows(stages: Groups<StageSummary> = {}): string[][] {
  const all = Object.entries(stages).filter(([, { requests }]) => requests.due > 0);
  const count = all[0]?.[1].slo?.length ?? 0;
  return Array.from({ length: count }).flatMap((_, index) =>
    all.map(([name, stage]) => {
      const slo = stage.slo?.[index] as SloResult;
      const infinite = slo.reason?.startsWith('Infinite') ? 'infinite' : 'n/a';
      const value = slo.value === null ? infinite : inSloUnits(slo, slo.value);
      return [
        printable(describeLimit(slo), 140),
        printable(name, 60),
        value,
        slo.met ? 'met' : 'MISSED',
      ];
    }),
  );
}

/** A table, header first, of each SLO in each stage that had requests. Empty if there is none. */
export function sloStageRows({ by_stage, by_workload = {} }: Summary): string[][] {
  const scopes = [by_stage, ...Object.values(by_workload).map((workload) => workload.by_stage)];
  const rows = scopes.flatMap(stageRows);
  return rows.length === 0 ? [] : [['SLO by stage', 'stage', 'value', 'result'], ...rows];
}
