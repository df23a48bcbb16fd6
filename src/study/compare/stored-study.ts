/** Reads a sweep's or a capacity search's folder, of this release or an earlier one. */
import { join } from 'node:path';
import * as v from 'valibot';
import { conflict, userError } from '../../core/errors.js';
import { printable } from '../../io/text.js';
import { MAPPING, mappingOf } from '../../io/validate.js';
import { readChecked } from '../../results/store/run-folder.js';
import type { CapacityResult } from '../capacity/result.js';
import { readStudyFile } from '../checkpoint.js';
import { RESULT_FORMAT } from '../study.js';
import type { SweepResult } from '../sweep/result.js';
import { readTrialPlans, type TrialPlans } from '../trial-plans.js';

const FIGURE = v.nullable(v.number());
const FIGURES = mappingOf(v.string(), FIGURE);
const FINDINGS = v.array(v.object({ code: v.string(), message: v.string() }));
const SLOS = v.array(v.object({ metric: v.string(), limit: v.number(), value: FIGURE }));
const COMMON = { simulated: v.boolean(), findings: FINDINGS, label: v.nullish(v.string()) };

const RESULTS = {
  sweep: v.object({
    ...COMMON,
    points: v.array(
      v.object({
        settings: MAPPING,
        mean: FIGURES,
        runs: v.array(v.object({ folder: v.string(), findings: FINDINGS })),
      }),
    ),
  }),
  capacity: v.object({
    ...COMMON,
    search: v.string(),
    capacity_rps: FIGURE,
    interval_rps: v.tuple([FIGURE, FIGURE]),
    capacity_sessions: v.optional(FIGURE),
    interval_sessions: v.nullish(v.tuple([FIGURE, FIGURE])),
    output_tokens_per_s: FIGURE,
    items_per_s: v.optional(FIGURE),
    slo: SLOS,
    gate: v.optional(v.object({ reasons: v.array(v.string()) })),
    hardware: v.nullish(v.object({ gpus: v.number(), gpu_price_per_hour: FIGURE })),
    trials: v.array(
      v.object({ load: v.number(), load_s: v.number(), slo: SLOS, figures: FIGURES }),
    ),
  }),
};

/** An earlier release's result lacks these fields. */
type Stored<Result, Later extends keyof Result> = Omit<Result, Later> & Partial<Result>;
export type StoredCapacity = Stored<CapacityResult, 'label' | 'started_at' | 'gate' | 'hardware'>;
type StoredSweep = Pick<SweepResult, 'simulated' | 'status' | 'findings' | 'points'> &
  Partial<SweepResult>;

export type StoredStudy = {
  readonly folder: string;
  readonly startedAt: string;
  readonly plans: TrialPlans;
} & (
  | { readonly kind: 'sweep'; readonly result: StoredSweep }
  | { readonly kind: 'capacity'; readonly result: StoredCapacity }
);

/** Null if the folder is not a study's. Nothing is written. */
export async function readStudy(folder: string): Promise<StoredStudy | null> {
  const checkpoint = await readStudyFile(folder);
  if (checkpoint === null) return null;

  const { kind, started_at: startedAt } = checkpoint;
  const name = printable(folder);
  if (kind !== 'sweep' && kind !== 'capacity') {
    throw conflict(
      `${name} is a ${printable(kind)} study, and only sweeps and capacity searches can be compared.`,
      'Its own report.html ranks its settings. Each folder in its trials/ is a run.',
    );
  }

  const result = await readChecked(join(folder, 'result.json'), RESULT_FORMAT, RESULTS[kind]);
  if (result === null) {
    throw userError('not-a-run', {
      problem: `The study in ${name} has no result.json yet.`,
      fix: 'Let it end, or repeat its command to resume it.',
    });
  }
  const plans = await readTrialPlans(folder);
  if (plans.size === 0) {
    throw userError('not-a-run', {
      problem: `${name} has no trials, which would say what it measured.`,
      fix: 'Copy the whole folder, with trials/*/plan.json.',
    });
  }
  return { folder, startedAt, plans, kind, result } as StoredStudy;
}
