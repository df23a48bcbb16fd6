/** Puts sweeps and capacity searches side by side. `StudyComparison` is what `--json` prints. */
import { type Finding, findingsIn } from '../../core/finding.js';
import type { Hardware, Plan } from '../../core/plan.js';
import { differenceOfWork, withLabels } from '../../report/compare/sides.js';
import type { LabelledLine } from '../../report/overview.js';
import { setupOf } from '../../report/setup.js';
import { describeLimit } from '../../report/slo-text.js';
import { withSeverity } from '../../results/metrics/verdict.js';
import { type Capacity, capacityPoints, perGpu, pricedPlans } from '../capacity/result.js';
import { costPerMillion, hourlyPrice } from '../figures.js';
import { type OperatingPoint, withParetoFront } from '../interactivity/points.js';
import { byRisingLoad, sweepPoints } from '../sweep/result.js';
import { withHardware } from '../trial-plans.js';
import type { StoredCapacity, StoredStudy } from './stored-study.js';

const STUDY_COMPARISON_FORMAT = 1;

export interface ComparedCapacity
  extends Pick<
    Capacity,
    'capacity_rps' | 'interval_rps' | 'limited_by' | 'binding' | 'items_per_s'
  > {
  readonly slos: readonly string[];
  readonly capacity_rps_per_gpu: number | null;
  /** These three are null unless sessions were searched. */
  readonly capacity_sessions: number | null;
  readonly interval_sessions: Capacity['interval_sessions'];
  readonly capacity_sessions_per_gpu: number | null;
  readonly cost_per_million_output_tokens: number | null;
}

interface ComparedStudy {
  /** Its folder, as given. */
  readonly name: string;
  readonly label: string;
  readonly study: StoredStudy['kind'];
  readonly setup: readonly LabelledLine[];
  /** Null for a sweep. */
  readonly capacity: ComparedCapacity | null;
}

export interface StudyComparison {
  readonly format: typeof STUDY_COMPARISON_FORMAT;
  readonly simulated: boolean;
  readonly basis: 'studies';
  readonly sides: readonly ComparedStudy[];
  readonly warnings: readonly Finding[];
  /** Of all sides, each by its label. The Pareto front is over them all. */
  readonly operating_points: readonly (OperatingPoint & { readonly side: string })[];
  readonly gate: null;
}

/** What the command line gave for one side, in place of what it stored. */
export interface SideOverrides {
  readonly label?: string;
  readonly gpus?: number;
  readonly gpuPrice?: number;
}

type LabelledStudy = StoredStudy & { readonly label: string };

const firstPlan = ({ plans }: StoredStudy): Plan => [...plans.values()][0] as Plan;

function withOverrides(stored: StoredStudy, { gpus, gpuPrice }: SideOverrides): StoredStudy {
  const plans =
    stored.kind === 'capacity' ? pricedPlans(stored.result, stored.plans) : stored.plans;
  const study = { ...stored, plans };
  if (gpus === undefined) return study;
  const hardware: Hardware = {
    gpus,
    gpuPrice: gpuPrice ?? firstPlan(study).hardware?.gpuPrice ?? null,
  };
  return { ...study, plans: withHardware(plans, hardware) };
}

function pointsOf(study: StoredStudy): OperatingPoint[] {
  if (study.kind === 'capacity') return capacityPoints(study.result, study.plans);
  const { points } = study.result;
  return byRisingLoad(points, sweepPoints(points, study.plans));
}

function comparedCapacity(result: StoredCapacity, plan: Plan): ComparedCapacity {
  const { capacity_rps, interval_rps, limited_by, binding, output_tokens_per_s } = result;
  const { capacity_sessions = null, interval_sessions = null } = result;
  return {
    capacity_rps,
    interval_rps,
    limited_by,
    binding,
    items_per_s: result.items_per_s,
    slos: result.slo.map(describeLimit).sort(),
    capacity_rps_per_gpu: perGpu(capacity_rps, plan.hardware),
    capacity_sessions,
    interval_sessions,
    capacity_sessions_per_gpu: perGpu(capacity_sessions, plan.hardware),
    cost_per_million_output_tokens: costPerMillion(hourlyPrice(plan), output_tokens_per_s),
  };
}

function comparedStudy(study: LabelledStudy): ComparedStudy {
  const { folder, label, kind, plans, startedAt } = study;
  return {
    name: folder,
    label,
    study: kind,
    setup: setupOf([...plans.values()], startedAt),
    capacity: study.kind === 'capacity' ? comparedCapacity(study.result, firstPlan(study)) : null,
  };
}

/** How its SLOs differ from the baseline's. They decide a capacity, and which points are usable. */
function sloMismatch(base: LabelledStudy, study: LabelledStudy): string | false {
  const [one, other] = [base, study].map((side) => {
    const { slos, floors = [], goodput = [] } = firstPlan(side);
    const limits = [...slos, ...floors, ...(floors.length > 0 ? goodput : [])];
    return limits.map((limit) => JSON.stringify(limit)).sort();
  });
  return `${one}` !== `${other}` && `was judged by other SLOs than ${base.label}.`;
}

function warningsOf(study: LabelledStudy, all: readonly LabelledStudy[]): Finding[] {
  const { result, label, plans } = study;
  const base = all[0] ?? study;
  const difference = differenceOfWork([...base.plans.values()], [...plans.values()]);
  const lacksGpus = !firstPlan(study).hardware && all.some((one) => firstPlan(one).hardware);
  const found = findingsIn({
    'workloads-differ':
      difference !== null && `had a different workload from ${base.label}: ${difference}.`,
    'slos-differ': sloMismatch(base, study),
    'partial-run': result.status === 'partial' && 'is unfinished.',
    'simulated-and-real':
      result.simulated !== base.result.simulated &&
      `is ${result.simulated ? 'simulated' : 'real'}, and ${base.label} is not.`,
    'gpus-unknown':
      lacksGpus &&
      'has no GPU count, so whole servers are compared. Give compare one --gpus for each folder.',
  });
  return [
    ...found.map(({ code, message }) => ({ code, message: `${label} ${message}` })),
    ...result.findings.map(({ code, message }) => ({ code, message: `${label}: ${message}` })),
  ];
}

export function compareStudies(
  stored: readonly StoredStudy[],
  overrides: readonly SideOverrides[],
): StudyComparison {
  const studies = withLabels(
    stored.map((study, index) => ({
      ...withOverrides(study, overrides[index] ?? {}),
      name: study.folder,
      label: overrides[index]?.label ?? study.result.label ?? undefined,
    })),
  );
  const points = studies.flatMap((study) =>
    pointsOf(study).map((point) => ({ side: study.label, ...point })),
  );
  return {
    format: STUDY_COMPARISON_FORMAT,
    simulated: studies.some(({ result }) => result.simulated),
    basis: 'studies',
    sides: studies.map(comparedStudy),
    warnings: studies.flatMap((study) => warningsOf(study, studies)).map(withSeverity),
    operating_points: withParetoFront(points),
    gate: null,
  };
}
