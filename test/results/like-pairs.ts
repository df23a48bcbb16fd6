import { compareFigures } from '../../src/report/compare/compare.js';
import { figuresToCompare, measureRun } from '../../src/results/analysis/run-figures.js';
import { findSteadyState } from '../../src/results/analysis/steady-state.js';
import { queueRun } from './modelled-run.js';

const SERVER = { slots: 8, serviceMs: 100, requests: 2000 };

export const MODELS = {
  'open loop, half loaded': { ...SERVER, rate: 40 },
  'open loop, 85% loaded': { ...SERVER, rate: 68 },
  'closed loop': { ...SERVER, clients: 16 },
};

async function measured(settings) {
  const run = queueRun(settings);
  const perSecond = (settings.requests * 1e6) / run.endUs;
  const throughput = { requests_per_s: perSecond, output_tokens_per_s: perSecond * 11 };
  return measureRun(run, { throughput, client: {} }, (await findSteadyState(run)).window);
}

/**
 * Over seeded pairs of sides with `repeats` runs each: how often any figure of like sides is called
 * different, and how often a server that is 10% slower is called worse.
 */
export async function alarmShares(model, repeats, pairs) {
  let seed = 0;
  const side = (serviceMs) =>
    Promise.all(
      Array.from({ length: repeats }, () => measured({ ...model, serviceMs, seed: seed++ })),
    );
  const verdicts = (...sides) =>
    compareFigures(figuresToCompare(false, false), sides).map(
      ({ differences }) => differences[0].verdict,
    );

  let [falseAlarms, found] = [0, 0];
  for (let pair = 0; pair < pairs; pair++) {
    const baseline = await side(model.serviceMs);
    const alike = verdicts(baseline, await side(model.serviceMs));
    if (alike.includes('worse') || alike.includes('better')) falseAlarms++;
    if (verdicts(baseline, await side(model.serviceMs * 1.1)).includes('worse')) found++;
  }
  return { falseAlarms: falseAlarms / pairs, found: found / pairs };
}
