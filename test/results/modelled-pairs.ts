import { judgeFigures } from '../../src/report/compare/compare.js';
import { figuresToCompare, measureRun } from '../../src/results/analysis/run-figures.js';
import { reportedWindow } from '../../src/results/analysis/steady-state.js';
import { queueRun, summarized } from './modelled-run.js';

const SERVER = { slots: 8, serviceMs: 100 };

export const MODELS = {
  'open loop, half loaded': { ...SERVER, rate: 40 },
  'open loop, 85% loaded': { ...SERVER, rate: 68 },
  'closed loop': { ...SERVER, clients: 16 },
};

export async function sideOf(runs, options = {}, ending = {}) {
  return {
    name: 'side',
    runs: await Promise.all(runs.map((run) => summarized(run, options, ending))),
  };
}

/** `compare --max-regression`, on sides that have no folder. */
export async function compared(sides, limit = 0.05, gateOn = []) {
  const isSteady = sides.every(({ runs }) =>
    runs.every(({ summary }) => summary.steady_state.found),
  );
  const measure = async ({ run, summary }) =>
    measureRun(run, summary, isSteady ? await reportedWindow(run, summary.steady_state) : null);
  const measured = await Promise.all(sides.map(({ runs }) => Promise.all(runs.map(measure))));
  const labelled = sides.map((side, index) => ({ ...side, label: 'ABC'[index] }));
  return judgeFigures(
    { sides: labelled, measured, figures: figuresToCompare(false, false), gateOn },
    limit,
  );
}

/** What is planted in the second side. An outage hits only its first run. */
const CHANGES = {
  'no change': () => ({}),
  '12% slower': () => ({ serviceMs: 112 }),
  outage: (repeat) => ({ outageShare: repeat === 0 ? 0.2 : 0 }),
};

/** For each planted change, how many seeded pairs had each outcome under a limit of 10%. */
export async function gateOutcomes(model, { repeats, requests, pairs }) {
  let seed = 0;
  const side = (change) =>
    sideOf(
      Array.from({ length: repeats }, (_, repeat) =>
        queueRun({ ...model, requests, ...change(repeat), seed: seed++ }),
      ),
    );

  const counts = {};
  for (let pair = 0; pair < pairs; pair++) {
    const baseline = await side(CHANGES['no change']);
    for (const [name, change] of Object.entries(CHANGES)) {
      const { gate } = await compared([baseline, await side(change)], 0.1);
      counts[name] ??= { pass: 0, inconclusive: 0, fail: 0 };
      counts[name][gate.outcome]++;
    }
  }
  return counts;
}
