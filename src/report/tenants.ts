/** Each workload by stage, and its slowdown while the others burst. */
import type { Groups, Slowdown, Summary } from '../core/summary.js';
import { counted, formatFigure, formatNumber, printable } from '../io/text.js';
import { groupRows } from './tables.js';

const RATIOS = {
  ttft_p50: 'median TTFT',
  ttft_p99: 'p99 TTFT',
  tpot_p50: 'median TPOT',
  e2e_p50: 'median end to end',
} as const;

function describeChange([from, to]: Slowdown['others_rps']): string {
  return `from ${formatNumber(from, from % 1 === 0 ? 0 : 2)} to ${formatNumber(to, to % 1 === 0 ? 0 : 2)} requests/s`;
}

function describeSlowdown(name: string, slowdown: Slowdown, stages: Groups = {}): string {
  const { baseline_stage, burst_stage, others_rps, own_rps } = slowdown;
  const [before, during] = [stages[baseline_stage]?.requests, stages[burst_stage]?.requests];
  const ratios = Object.entries(RATIOS).flatMap(([key, label]) => {
    const ratio = slowdown[key as keyof typeof RATIOS];
    return ratio === null ? [] : `${label} ×${formatFigure(ratio)}`;
  });
  const unserved = during ? during.due - during.succeeded : 0;
  const sentences = [
    `${name}: ${ratios.join(', ') || 'no latency to compare'} when the others went ${describeChange(others_rps)}`,
    `(${counted(during?.succeeded ?? 0, 'request')} in stage "${burst_stage}", against`,
    `${formatNumber(before?.succeeded ?? 0)} in "${baseline_stage}").`,
    unserved > 0 && `Another ${formatNumber(unserved)} in the burst did not succeed.`,
    own_rps[0] !== own_rps[1] && `Its own load also changed, ${describeChange(own_rps)}.`,
  ];
  return printable(sentences.filter(Boolean).join(' '), 1000);
}

export function describeSlowdowns({ by_workload = {} }: Summary): string[] {
  return Object.entries(by_workload).flatMap(([name, { slowdown, by_stage }]) =>
    slowdown ? describeSlowdown(name, slowdown, by_stage) : [],
  );
}

/** A table for each workload of a mix, header first. */
export function workloadStageTables(
  { by_workload = {} }: Summary,
  nameWidth: number,
): string[][][] {
  const workloads = Object.entries(by_workload);
  if (workloads.length < 2) return [];
  return workloads.flatMap(([name, { by_stage }]) =>
    by_stage ? [groupRows(`${printable(name, nameWidth)} by stage`, by_stage, nameWidth)] : [],
  );
}
