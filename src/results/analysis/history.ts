/** The run and each workload over time: results by stage, breaches of SLOs, and slowdowns. */
import { groupBy } from '../../core/json.js';
import type { Slo } from '../../core/plan.js';
import { type StageSpan, stageSpans } from '../../core/rate-curve.js';
import type { Block } from '../../core/run-data.js';
import type {
  GroupSummary,
  Groups,
  SloResult,
  StageSummary,
  Summary,
  WorkloadSummary,
} from '../../core/summary.js';
import { durationsOf } from '../metrics/durations.js';
import { Group, summarizeGroup } from '../metrics/group.js';
import { judgeSlo, judgeWorkloadSlo } from '../metrics/slo.js';
import { BreachFinder } from './breaches.js';
import { sloDoubt } from './slo-noise.js';
import { slowdownOf } from './slowdown.js';
import { neverAdmittedBefore, type StoredRun, unsentBefore, wholeRun } from './stored-run.js';
import { WindowMetrics } from './window.js';

/** The requests of a run, or of one workload. */
class History {
  readonly finders: readonly BreachFinder[];
  private readonly stages: ReadonlyMap<string | null, Group>;

  constructor(
    private readonly run: StoredRun,
    readonly slos: readonly Slo[],
    whole: GroupSummary,
  ) {
    const { stages } = run.plan.load;
    this.finders = slos.map((slo) => new BreachFinder(slo, whole, wholeRun(run).toUs));
    this.stages = new Map(stages.length > 1 ? stages.map(({ name }) => [name, new Group()]) : []);
  }

  addBlock(block: Block): void {
    for (const finder of this.finders) finder.addBlock(block);
    for (const record of block.records) {
      this.stages.get(record.stage)?.add(record, durationsOf(record));
    }
    for (const { labels, series } of block.gaps) {
      this.stages.get(labels.stage)?.series.itl.merge(series);
    }
  }

  /** The results of `slos` come first among `results`, and in their order. */
  withBreaches(results: readonly SloResult[]): SloResult[] {
    return results.map((result, index) => {
      const breaches = this.finders[index]?.breaches(this.run.plan.load.stages);
      return breaches === undefined ? result : { ...result, breaches };
    });
  }

  /** Undefined without several stages. */
  byStage(
    summarize: (group: Group, span: StageSpan) => StageSummary,
  ): Groups<StageSummary> | undefined {
    const entries = stageSpans(this.run.plan.load.stages).flatMap((span) => {
      const group = this.stages.get(span.stage.name);
      return group === undefined ? [] : [[span.stage.name, summarize(group, span)] as const];
    });
    return entries.length === 0 ? undefined : Object.fromEntries(entries);
  }
}

function countIn(run: StoredRun, before: typeof unsentBefore, { fromMs, toMs }: StageSpan): number {
  return Math.round(before(run, toMs * 1000)) - Math.round(before(run, fromMs * 1000));
}

function runHistory(run: StoredRun, history: History, summary: Summary): Partial<Summary> {
  for (const finder of history.finders) finder.addUnsent((atUs) => unsentBefore(run, atUs));
  const stages = history.byStage((group, span) => {
    const unsent = countIn(run, unsentBefore, span);
    const slo = history.slos.map((one) => judgeSlo(one, group, unsent));
    return { ...(summary.by_stage?.[span.stage.name] as GroupSummary), slo };
  });
  return { slo: history.withBreaches(summary.slo), ...(stages && { by_stage: stages }) };
}

interface WorkloadHistory {
  readonly name: string;
  readonly summary: WorkloadSummary;
  readonly history: History;
  /** For the noise of its SLOs. Null without any. */
  readonly window: WindowMetrics | null;
}

function openWorkloads(run: StoredRun, { by_workload = {} }: Summary): WorkloadHistory[] {
  const { load, workload } = run.plan;
  // The journals count the whole run's unsent requests, which belong to no one workload.
  const recordsOnly = { ...run, journals: [] };
  return Object.entries(by_workload).flatMap(([name, summary]) => {
    const { slos = [] } = workload.parts.find((part) => part.name === name) ?? {};
    if (slos.length === 0 && load.stages.length < 2) return [];
    const window = slos.length > 0 ? new WindowMetrics(recordsOnly, wholeRun(run), true) : null;
    return { name, summary, history: new History(run, slos, summary), window };
  });
}

function addByWorkload(workloads: readonly WorkloadHistory[], block: Block): void {
  const records = groupBy(block.records, ({ workload }) => workload ?? '');
  const gaps = groupBy(block.gaps, ({ labels }) => labels.workload ?? '');
  for (const { name, history, window } of workloads) {
    const own = { ...block, records: records.get(name) ?? [], gaps: gaps.get(name) ?? [] };
    history.addBlock(own);
    window?.addBlock(own);
  }
}

function workloadSlos({ name, summary, history, window }: WorkloadHistory): SloResult[] {
  return history.withBreaches(summary.slo ?? []).map((result, index) => {
    const doubt = result.met && window && sloDoubt(history.slos[index] as Slo, window);
    return doubt ? { ...result, doubt: `${name}: ${doubt}` } : result;
  });
}

function withWorkload(run: StoredRun, whole: Summary, workload: WorkloadHistory): Summary {
  const { name, summary, history } = workload;
  const hasSlos = history.slos.length > 0;
  const stages = history.byStage((group, span) => {
    const unattributed = countIn(run, neverAdmittedBefore, span);
    const slo = history.slos.map((one) => judgeWorkloadSlo(one, name, group, unattributed));
    const unsent = whole.requests.unsent > 0 ? null : 0;
    return { ...summarizeGroup(group, { lost: 0, unsent }), ...(hasSlos && { slo }) };
  });
  const slowdown = stages && slowdownOf(run.plan, name, stages);
  const isReason = typeof slowdown === 'string';

  const analysed: WorkloadSummary = {
    ...summary,
    ...(hasSlos && { slo: workloadSlos(workload) }),
    ...(stages && { by_stage: stages, slowdown: isReason ? null : slowdown }),
  };
  const reason = isReason && { [`by_workload.${name}.slowdown`]: slowdown };
  return {
    ...whole,
    by_workload: { ...whole.by_workload, [name]: analysed },
    not_measured: { ...whole.not_measured, ...reason },
  };
}

/** One pass over the records, and none for a run without SLOs or workloads by stage. */
export async function withHistory(run: StoredRun, summary: Summary): Promise<Summary> {
  const history = run.plan.slos.length > 0 ? new History(run, run.plan.slos, summary) : null;
  const workloads = openWorkloads(run, summary);
  if (history === null && workloads.length === 0) return summary;

  for await (const block of run.blocks()) {
    history?.addBlock(block);
    if (workloads.length > 0) addByWorkload(workloads, block);
  }
  const whole = { ...summary, ...(history && runHistory(run, history, summary)) };
  return workloads.reduce((result, workload) => withWorkload(run, result, workload), whole);
}
