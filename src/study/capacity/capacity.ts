import { makePlan } from '../../options/make-plan.js';
import type { StudyContext } from '../context.js';
import { runIdentity } from '../identity.js';
import { costPerMillion, hourlyPrice } from '../price.js';
import { type FinishedStudy, resultHead, runStudy } from '../study.js';
import type { Trials } from '../trials.js';
import { findCapacity } from './find.js';
import { capacityPage } from './page.js';
import { type CapacityResult, capacityFindings, capacityOf, fleetFor } from './result.js';
import type { CapacitySettings } from './settings.js';

export interface FleetRequest {
  readonly targetRps: number | null;
  /** How many serve the search. Null for one behind each URL. */
  readonly replicas: number | null;
}

export async function runCapacity(
  settings: CapacitySettings,
  sizing: FleetRequest,
  context: StudyContext,
): Promise<FinishedStudy<CapacityResult>> {
  const { options, search, least, most } = settings;
  const { plan } = await makePlan(search === 'rate' ? { ...options, rate: 1 } : options);
  const perHour = hourlyPrice(plan);
  const replicas = sizing.replicas ?? Math.max(1, plan.target.endpoints.length);

  const conduct = async (trials: Trials): Promise<CapacityResult> => {
    const found = await findCapacity(settings, trials);
    const capacity = capacityOf(found, settings);
    const outcome = {
      isComplete: found.end === 'done',
      findings: capacityFindings(found, settings),
    };
    const { targetRps } = sizing;
    return {
      ...resultHead('capacity', trials, options, outcome),
      ...capacity,
      cost_per_million_output_tokens: costPerMillion(perHour, capacity.output_tokens_per_s),
      fleet:
        targetRps === null
          ? null
          : fleetFor(capacity, targetRps, replicas, perHour && perHour / replicas),
    };
  };
  // Prices change no trial, so a finished search can be asked again with others.
  const { gpus, 'gpu-price': price, ...run } = runIdentity(options);
  const identity = { ...run, search, 'least load': least, 'most load': most };
  return runStudy({ kind: 'capacity', identity, options, conduct, page: capacityPage }, context);
}
