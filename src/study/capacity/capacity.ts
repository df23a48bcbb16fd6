import { makePlan } from '../../options/make-plan.js';
import type { StudyContext } from '../context.js';
import { runIdentity } from '../identity.js';
import { costPerMillion, hourlyPrice } from '../price.js';
import { commonResultFields, type FinishedStudy, runStudy } from '../study.js';
import type { Trials } from '../trials.js';
import { findCapacity } from './find.js';
import { capacityPage } from './page.js';
import { type CapacityResult, capacityFindings, capacityOf, fleetFor } from './result.js';
import type { CapacitySettings } from './settings.js';

interface FleetRequest {
  readonly targetRate: number | null;
  /** How many replicas serve the search. Null means one per URL. */
  readonly replicas: number | null;
}

export async function runCapacity(
  settings: CapacitySettings,
  { targetRate, replicas: givenReplicas }: FleetRequest,
  context: StudyContext,
): Promise<FinishedStudy<CapacityResult>> {
  const { options, search, minLoad, maxLoad } = settings;
  const { plan } = await makePlan(search === 'rate' ? { ...options, rate: 1 } : options);
  const perHour = hourlyPrice(plan);
  const replicas = givenReplicas ?? Math.max(1, plan.target.endpoints.length);
  const replicaPerHour = perHour && perHour / replicas;

  const run = async (trials: Trials): Promise<CapacityResult> => {
    const searched = await findCapacity(settings, trials);
    const capacity = capacityOf(searched, settings);
    const findings = capacityFindings(searched, settings);
    const fleet =
      targetRate === null ? null : fleetFor(capacity, targetRate, replicas, replicaPerHour);
    return {
      ...commonResultFields('capacity', trials, options, {
        isComplete: searched.end === 'done',
        findings,
      }),
      ...capacity,
      cost_per_million_output_tokens: costPerMillion(perHour, capacity.output_tokens_per_s),
      fleet,
    };
  };
  // Prices affect no trial, so a finished search can be resumed with different ones.
  const { gpus, 'gpu-price': price, ...shared } = runIdentity(options);
  const identity = { ...shared, search, 'least load': minLoad, 'most load': maxLoad };
  return runStudy({ kind: 'capacity', identity, options, run, page: capacityPage }, context);
}
