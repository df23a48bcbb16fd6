import type { StudyContext } from '../context.js';
import { costPerMillion, hourlyPrice } from '../figures.js';
import { type FinishedStudy, runStudy, type StudyOutcome } from '../study.js';
import type { Trials } from '../trials.js';
import { findCapacity } from './find.js';
import { capacityPage } from './page.js';
import {
  type CapacityResult,
  capacityFindings,
  capacityGate,
  capacityOf,
  fleetFor,
  perGpu,
} from './result.js';
import type { CapacitySettings } from './settings.js';

export async function runCapacity(
  settings: CapacitySettings,
  context: StudyContext,
): Promise<FinishedStudy<CapacityResult>> {
  const { options, identity, plan, targetRate, replicas } = settings;
  const { hardware } = plan;
  const perHour = hourlyPrice(plan);
  const replicaPerHour = perHour && perHour / replicas;

  const run = async (trials: Trials): Promise<StudyOutcome<CapacityResult>> => {
    const searched = await findCapacity(settings, trials);
    const capacity = capacityOf(searched, settings);
    const fleet =
      targetRate === null ? null : fleetFor(capacity, targetRate, replicas, replicaPerHour);
    return {
      isComplete: searched.end === 'done',
      findings: capacityFindings(searched, settings),
      ...capacity,
      gate: capacityGate(searched, capacity),
      hardware: hardware ? { gpus: hardware.gpus, gpu_price_per_hour: hardware.gpuPrice } : null,
      capacity_sessions_per_gpu: perGpu(capacity.capacity_sessions, hardware),
      cost_per_million_output_tokens: costPerMillion(perHour, capacity.output_tokens_per_s),
      fleet,
    };
  };
  return runStudy({ kind: 'capacity', identity, options, run, page: capacityPage }, context);
}
